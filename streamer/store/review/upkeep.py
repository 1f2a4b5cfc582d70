"""Writes that a page view would like made, but can do without.

Most views have none. The others wait only a moment for the writers' lock, and leave the work to a
later view if they do not get it.
"""

from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import Connection

from streamer.errors import Unavailable
from streamer.store.database import Database

WAIT_SECONDS = 0.5
T = TypeVar("T")


def attempt(db: Database, write: Callable[[Connection], T]) -> T | None:
    """None if it could not be done."""
    try:
        with db.write(wait_seconds=WAIT_SECONDS) as connection:
            return write(connection)
    except Unavailable:
        return None
