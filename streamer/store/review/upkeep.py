"""Writes that a page view would like made, but can do without.

Most views have none. The others wait only a moment for the writers' lock, and leave the work to a
later view if they do not get it.
"""

from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import Connection

from streamer.errors import Unavailable
from streamer.store import postgres
from streamer.store.database import LOCK_SECONDS, Database

WAIT_SECONDS = 0.5
T = TypeVar("T")


def attempt(db: Database, write: Callable[[Connection], T]) -> T | None:
    """None if it could not be done."""
    try:
        with db.connect() as connection:
            _begin(db, connection)
            done = write(connection)
            connection.commit()
    except Unavailable:
        return None
    return done


def _begin(db: Database, connection: Connection) -> None:
    run = connection.exec_driver_sql
    if not db.is_sqlite:
        run(postgres.begin_write(WAIT_SECONDS))  # type: ignore[arg-type]
        return
    run(f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000:.0f}")
    try:
        run("BEGIN IMMEDIATE")
    finally:
        run(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}")
