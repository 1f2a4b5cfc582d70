"""Transactions, and the few places where SQLite and PostgreSQL differ."""

import re
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, Executable, Row, Select, Table, exc, func, select

from streamer.errors import Unavailable, UsageError
from streamer.store import postgres
from streamer.store.sqlite_files import SqliteFiles

LOCK_SECONDS = 10


class Database:
    def __init__(self, url: str) -> None:
        try:
            parsed = sa.make_url(url)
        except (exc.ArgumentError, ValueError):
            raise UsageError("the store setting is not a database URL") from None
        # The rest of the password would be taken for the host, which errors and the log name.
        if re.match(r"postgres[^/]*//[^:/]*:[^@]*@[^?]*@", url):
            raise UsageError("the store's URL has an @ in its password: write it as %40")
        backend = parsed.get_backend_name()
        self.is_sqlite = backend == "sqlite"
        self.file = Path(parsed.database or "") if self.is_sqlite else None
        self.name = str(self.file or f"postgresql://{parsed.host or ''}/{parsed.database or ''}")
        self._files = SqliteFiles(self.file or Path())  # With PostgreSQL it never opens any.
        # hide_parameters keeps message text out of errors, and so out of logs.
        if self.is_sqlite and parsed.database not in (None, "", ":memory:"):
            self.engine = sa.create_engine(parsed, creator=self._open_sqlite, hide_parameters=True)
        elif backend in ("postgresql", "postgres"):
            self.engine = postgres.open_engine(parsed, LOCK_SECONDS)
        else:
            raise UsageError("the store must be a sqlite:///FILE or postgresql:// URL")

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        self._files.check()
        driver: Any = self.engine.dialect.loaded_dbapi
        try:
            with self.engine.connect() as connection:
                yield connection
        except exc.TimeoutError as error:
            raise self._unavailable(error) from None
        except (exc.DBAPIError, driver.Error) as error:
            # SQLAlchemy wraps the driver's errors, except where the driver is called directly.
            cause = getattr(error, "orig", error)
            if (
                isinstance(cause, driver.OperationalError | driver.InterfaceError)
                or getattr(error, "connection_invalidated", False)
                or getattr(cause, "sqlstate", "") == postgres.READ_ONLY
            ):
                raise self._unavailable(cause) from None
            if type(cause) is sqlite3.DatabaseError:
                raise UsageError(f"{self.name}: {cause}; restore it from a backup") from None
            raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction whose queries all see the same state."""
        with self.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else postgres.begin("REPEATABLE READ", LOCK_SECONDS)
            )
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Writers take turns. So log positions are committed in order, and a label cannot miss
        its message while another worker is storing that message."""
        with self.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN IMMEDIATE" if self.is_sqlite else postgres.begin_write(LOCK_SECONDS)
            )
            yield connection
            connection.commit()
        # Check after the commit too: SQLite reports success for a write to a deleted file.
        self._files.check()

    def rows(self, query: Executable) -> Sequence[Row[*tuple[Any, ...]]]:
        """Run one query, in a transaction of its own."""
        with self.read() as connection:
            return connection.execute(query).all()

    def values(self, query: Executable) -> list[Any]:
        """Like `rows`, for a query with one column."""
        with self.read() as connection:
            return list(connection.scalars(query))

    def count(self, query: Select[*tuple[Any, ...]]) -> int:
        return int(self.values(select(func.count()).select_from(query.subquery()))[0])

    def execute(self, *statements: Executable) -> None:
        """Run statements that write, in one transaction."""
        with self.write() as connection:
            for statement in statements:
                connection.execute(statement)

    def shrink(self) -> None:
        """Give some free pages back to the disk. PostgreSQL's autovacuum does its own."""
        if self.is_sqlite:
            self._script("PRAGMA incremental_vacuum(2000)")

    def prepare_file(self) -> None:
        if not self.file:
            return
        if not (self.file.exists() and self.file.stat().st_size):
            self.file.touch(mode=0o600)
            # Both can be set only before the first table. Larger pages make a commit cheaper.
            self._script("PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL")
        # A restored copy has lost both the journal mode and, often, its permissions.
        if self.file.stat().st_mode & 0o007:
            with suppress(PermissionError):  # Another user restored it.
                self.file.chmod(0o600)
        self._script("PRAGMA journal_mode = WAL")
        self.close()  # The next connection opens the journal's files, and takes note of them.

    def scrub(self, tables: Sequence[Table]) -> None:
        """Rewrite the files, so that deleted rows are in no free page and no SQLite journal."""
        if self.is_sqlite:
            self._script("VACUUM")
            with self.connect() as connection:
                _wait_while(
                    lambda: connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar(),
                    "another program is reading the store's journal",
                )
            return
        with self.write() as connection:
            mark = connection.scalar(postgres.TRANSACTION_ID)
        _wait_while(
            lambda: self.values(postgres.OLDER_TRANSACTIONS.bindparams(mark=mark))[0],
            "PostgreSQL keeps the deleted rows for an older transaction or a replication slot",
        )
        for table in tables:
            with self.write() as connection:
                postgres.rewrite(connection, table)

    def _open_sqlite(self) -> sqlite3.Connection:
        connection = self._files.open(LOCK_SECONDS)
        # FULL makes a transaction survive a power cut, which it must: Kafka's offsets are committed
        # after it. These settings also make SQLite open all its files, as `note_opened` needs.
        connection.executescript(
            """PRAGMA synchronous = FULL; PRAGMA cache_size = -32000; PRAGMA temp_store = FILE;
            PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864;"""
        )
        self._files.note_opened()
        return connection

    def _unavailable(self, cause: object) -> Unavailable:
        first_line = str(cause).partition("\n")[0]
        return Unavailable(f"the store ({self.name}) cannot serve: {first_line}")

    def _script(self, script: str) -> None:
        with self.connect() as connection:
            driver: Any = connection.connection.driver_connection
            driver.executescript(script)

    def close(self) -> None:
        self.engine.dispose()
        self._files.note_closed()


def _wait_while(is_held: Callable[[], object], reason: str) -> None:
    deadline = time.monotonic() + LOCK_SECONDS
    while is_held():
        if time.monotonic() > deadline:
            raise Unavailable(f"not finished: {reason}. Run this again when that has ended.")
        time.sleep(0.05)
