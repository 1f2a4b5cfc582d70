"""Long work in short transactions, between which other writers get their turn."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import Connection, text

from streamer.errors import Unavailable

# SQLite has no queue of writers. One that has waited for a step looks again every 25 ms.
STEP_SECONDS, _PAUSE_SECONDS = 0.08, 0.04
# Rows may suddenly get larger, so a step never takes very many.
_FIRST_SIZE, _LARGEST_SIZE = 100, 20_000


class Pace:
    def __init__(self, between_steps: Callable[[], object] = lambda: None) -> None:
        self.size = _FIRST_SIZE  # how many rows to take, for a step of about `STEP_SECONDS`
        self._between_steps = between_steps

    @contextmanager
    def step(self, transaction: AbstractContextManager[Connection]) -> Iterator[Connection]:
        with transaction as connection:
            started = time.monotonic()
            yield connection
        took, ended = time.monotonic() - started, time.monotonic()
        fitting = int(self.size * STEP_SECONDS / took)
        self.size = max(1, min(fitting, 2 * self.size, _LARGEST_SIZE))
        self._between_steps()
        time.sleep(max(0, ended + min(took, _PAUSE_SECONDS) - time.monotonic()))


def end_of_step(connection: Connection, table: str, key: str, after: int, size: int) -> int | None:
    """The last key of the next rows, or None if there are no more."""
    rows = f"SELECT {key} FROM {table} WHERE {key} > :after ORDER BY {key} LIMIT :size"
    query = text(f"SELECT max({key}) FROM ({rows}) AS step")
    end: int | None = connection.scalar(query, {"after": after, "size": size})
    return end


def wait_while(is_held: Callable[[], object], reason: str, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while is_held():
        if time.monotonic() > deadline:
            raise Unavailable(f"not finished: {reason}. Run this again when that has ended.")
        time.sleep(0.05)
