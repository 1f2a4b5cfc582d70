"""SQLite zeroes the pages that it frees, but leaves stray copies of rows in those that it keeps.
So every page of the table must be freed."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, Table, inspect, text

from streamer.store.database import waiting_briefly
from streamer.store.rewriting.rewriter import (
    BEFORE_ANY_KEY,
    Rewriter,
    key_of,
    repeating_delete,
    twin_of,
)
from streamer.store.rewriting.steps import STEP_SECONDS, Pace, end_of_step, wait_while

_EVENTS = "insert", "update", "delete"
_A_DAY = 86400
# The table and its indexes. Those that SQLite makes for a primary key have no SQL.
_TREES = text(
    """SELECT name, rootpage, sql FROM sqlite_master
    WHERE tbl_name = :table AND type IN ('table', 'index') ORDER BY type DESC"""
)
_MOVE_ROOT = text("UPDATE sqlite_master SET rootpage = :page WHERE name = :name")


class SqliteRewriter(Rewriter):
    @contextmanager
    def alone(self) -> Iterator[None]:
        """The lock is that of an empty database, which SQLite frees if its holder dies."""
        file = Path(f"{self.db.file}-erasing")
        file.touch(mode=0o600)
        with closing(sqlite3.connect(file, _A_DAY, isolation_level=None)) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            yield

    def wait_for_readers(self, seconds: float) -> None:
        """They keep their own view of the schema. `finish` waits for them."""

    def start_twin(self, table: Table) -> bool:
        name, twin = table.name, twin_of(table.name)
        with self.db.write() as connection:
            run = connection.exec_driver_sql
            # From the stored SQL, since an upgraded store has its columns in another order.
            for tree in connection.execute(_TREES, {"table": name}).all():
                head, _, definition = (tree.sql or "").partition("(")
                if tree.name == name:
                    run(f"CREATE TABLE {twin} ({definition}")
                elif tree.sql:
                    kind = " ".join(head.upper().partition("INDEX")[:2])
                    run(f'{kind} "{twin_of(tree.name)}" ON {twin} ({definition}')
            new = ", ".join(f'NEW."{c["name"]}"' for c in inspect(connection).get_columns(name))
            insert, delete = f"INSERT INTO {twin} VALUES ({new});", f"{repeating_delete(table)};"
            for event, body in zip(_EVENTS, (insert, delete + insert, delete), strict=True):
                run(f"CREATE TRIGGER {twin}_{event} AFTER {event} ON {name} BEGIN {body} END")
        return True

    def copying(self) -> AbstractContextManager[Connection]:
        return self.db.write()

    def between_steps(self) -> None:
        """Move the journal's pages into the file, which a worker's commit would otherwise do."""
        with self.db.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()

    def swap(self, table: Table) -> None:
        """The two exchange their pages and keep their names, as SQLite cannot rename an index."""
        twin = twin_of(table.name)
        with self.db.write() as connection:
            _drop_triggers(connection, table)  # This also makes others read the schema again.
            old = connection.execute(_TREES, {"table": table.name}).all()
            new = {row.name: row.rootpage for row in connection.execute(_TREES, {"table": twin})}
            moves = []
            for tree in old:
                other = twin_of(tree.name) if tree.sql else tree.name.replace(table.name, twin)
                moves += [{"name": tree.name, "page": new[other]}]
                moves += [{"name": other, "page": tree.rootpage}]
            connection.exec_driver_sql("PRAGMA writable_schema = ON")
            try:
                connection.execute(_MOVE_ROOT, moves)
            finally:
                connection.exec_driver_sql("PRAGMA writable_schema = RESET")

    def drop_twin(self, table: Table) -> None:
        twin, key = twin_of(table.name), key_of(table)
        with self.db.write() as connection:
            if not inspect(connection).has_table(twin):
                return
            _drop_triggers(connection, table)
        pace = Pace(self.between_steps)
        while True:
            with pace.step(self.db.write()) as connection:
                if (end := end_of_step(connection, twin, key, BEFORE_ANY_KEY, pace.size)) is None:
                    connection.exec_driver_sql(f"DROP TABLE {twin}")
                    return
                connection.execute(text(f"DELETE FROM {twin} WHERE {key} <= :end"), {"end": end})

    def finish(self, seconds: float) -> None:
        """The freed pages stay in the file, for new messages or for expiry to give back."""
        reason = "another program is reading the store's journal"
        wait_while(self._journal_is_in_use, reason, seconds)

    def _journal_is_in_use(self) -> bool:
        """Tries to empty it. That stops all writers while it waits for readers."""
        self.between_steps()
        with self.db.connect() as connection, waiting_briefly(connection, STEP_SECONDS):
            return bool(connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar())


def _drop_triggers(connection: Connection, table: Table) -> None:
    for event in _EVENTS:
        connection.exec_driver_sql(f"DROP TRIGGER IF EXISTS {twin_of(table.name)}_{event}")
