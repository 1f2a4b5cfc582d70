"""Long work in short transactions, between which other writers get their turn."""

import time
from collections.abc import Callable, Iterator

from sqlalchemy import Connection, text

from streamer.errors import Unavailable
from streamer.store import database

STEP_SECONDS = 0.04
# Rows may suddenly get larger, so a step never takes very many.
_FIRST_SIZE, _LARGEST_SIZE = 100, 10_000


def paced_sizes() -> Iterator[int]:
    """How many rows to take next, for a step of about `STEP_SECONDS`. A pause follows each: SQLite
    has no queue of writers, and one that waits only looks again from time to time."""
    size = _FIRST_SIZE
    while True:
        started = time.monotonic()
        yield size
        took = time.monotonic() - started
        time.sleep(min(took, STEP_SECONDS))
        size = max(1, min(int(size * STEP_SECONDS / took), 2 * size, _LARGEST_SIZE))


def end_of_step(connection: Connection, table: str, key: str, after: int, size: int) -> int | None:
    """The last key of the next rows, or None if there are no more."""
    rows = f"SELECT {key} FROM {table} WHERE {key} > :after ORDER BY {key} LIMIT :size"
    query = text(f"SELECT max({key}) FROM ({rows}) AS step")
    end: int | None = connection.scalar(query, {"after": after, "size": size})
    return end


def wait_while(is_held: Callable[[], object], reason: str) -> None:
    deadline = time.monotonic() + database.LOCK_SECONDS
    while is_held():
        if time.monotonic() > deadline:
            raise Unavailable(f"not finished: {reason}. Run this again when that has ended.")
        time.sleep(0.05)
