"""The steps that both databases take. A table gets an empty *twin*, to which triggers repeat every
change. Its rows are copied there a few at a time, the two change places, and the old pages go."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress

from sqlalchemy import Connection, Table, func, select, text

from streamer.errors import Unavailable
from streamer.store import database
from streamer.store.database import Database
from streamer.store.rewriting.steps import Pace, end_of_step

BEFORE_ANY_KEY = -(2**63)


def twin_of(name: str) -> str:
    return f"{name}_rewritten"


def key_of(table: Table) -> str:
    """The first column of its primary key, which must be a number."""
    return table.primary_key.columns[0].name


def repeating_delete(table: Table) -> str:
    same = " AND ".join(f'"{c.name}" = OLD."{c.name}"' for c in table.primary_key)
    return f"DELETE FROM {twin_of(table.name)} WHERE {same}"


class Rewriter(ABC):
    def __init__(self, db: Database) -> None:
        self.db = db

    def rewrite(self, tables: Sequence[Table]) -> None:
        with self.alone():
            self._drop_twins(tables)  # A run that was killed may have left some.
            try:
                self.wait_for_readers(database.LOCK_SECONDS)
                started = time.monotonic()
                twinned = [table for table in tables if self.start_twin(table)]
                for table in twinned:
                    self._copy(table)
                # To give up would mean copying again, so a reader gets as long as that would take.
                patience = database.LOCK_SECONDS + time.monotonic() - started
                self.wait_for_readers(patience)
                for table in twinned:
                    self.swap(table)
            except BaseException:
                with suppress(Unavailable):
                    self._drop_twins(tables)
                raise
            self._drop_twins(tables)
            self.finish(patience)

    @abstractmethod
    def alone(self) -> AbstractContextManager[object]:
        """Waits for any other rewrite to end, and keeps the next waiting."""

    @abstractmethod
    def wait_for_readers(self, seconds: float) -> None:
        """Those who still see the store as it was before this call."""

    @abstractmethod
    def start_twin(self, table: Table) -> bool:
        """Returns False if it rewrote the table at once instead."""

    @abstractmethod
    def copying(self) -> AbstractContextManager[Connection]:
        """A transaction in which no row that it reads is updated or deleted."""

    @abstractmethod
    def between_steps(self) -> None: ...

    @abstractmethod
    def swap(self, table: Table) -> None: ...

    @abstractmethod
    def drop_twin(self, table: Table) -> None:
        """With its triggers, if it has one."""

    @abstractmethod
    def finish(self, seconds: float) -> None:
        """It may wait that long for readers."""

    def _drop_twins(self, tables: Sequence[Table]) -> None:
        for table in tables:
            self.drop_twin(table)

    def _copy(self, table: Table) -> None:
        """Rows past today's last reach the twin through the triggers."""
        key, after = key_of(table), BEFORE_ANY_KEY
        (last,) = self.db.values(select(func.max(table.c[key])))
        copy = text(
            f"INSERT INTO {twin_of(table.name)} SELECT * FROM {table.name} "
            f"WHERE {key} > :after AND {key} <= :end ON CONFLICT DO NOTHING"
        )
        pace = Pace(self.between_steps)
        while last is not None and after < last:
            with pace.step(self.copying()) as connection:
                if (end := end_of_step(connection, table.name, key, after, pace.size)) is None:
                    return
                connection.execute(copy, {"after": after, "end": end})
            after = end
