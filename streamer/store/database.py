"""Connections and transactions, on SQLite or PostgreSQL."""

import re
import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, Executable, Row, Select, exc, func, select

from streamer.errors import Unavailable, UsageError
from streamer.store import locks, postgres
from streamer.store.locks import Lock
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
        # Both are for `streamer.store.watchdog`.
        self.writer_kind = Lock.OTHER_WRITER
        self.writing_since: list[float] = []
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
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                postgres.begin(connection, "REPEATABLE READ", LOCK_SECONDS)
            yield connection

    @contextmanager
    def write(
        self,
        *,
        lock: Lock | None = Lock.LOG,
        ids: Collection[int] = (),
        wait_seconds: float | None = None,
    ) -> Iterator[Connection]:
        """Those who name the same lock take turns, so log positions are committed in order. So do
        those who name the key of one id, so a label cannot miss a message that is being stored.
        On SQLite all writers take turns."""
        self.writing_since.append(since := time.monotonic())
        try:
            with self.connect() as connection:
                self._begin_writing(connection, lock, ids, wait_seconds)
                yield connection
                if not self.is_sqlite:
                    postgres.commit(connection)
                connection.commit()
        finally:
            self.writing_since.remove(since)
        # Check after the commit too: SQLite reports success for a write to a deleted file.
        self._files.check()

    def is_free(self, lock: Lock) -> bool:
        """Whether a writer would get it at once. SQLite is not asked."""
        with self.connect() as connection:
            return locks.take_if_free(connection, lock)

    def beside(self, writing: Connection) -> AbstractContextManager[Connection]:
        """For statements that other writers must see while this transaction goes on. On PostgreSQL
        each commits by itself. On SQLite there is no other writer."""
        return nullcontext(writing) if self.is_sqlite else self.connect()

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

    def execute(self, *statements: Executable, lock: Lock | None = Lock.LOG) -> None:
        """Run statements that write, in one transaction."""
        with self.write(lock=lock) as connection:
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

    def vacuum(self) -> None:
        """Rewrite SQLite's whole file, which stops all writers meanwhile."""
        if self.is_sqlite:
            self._script("VACUUM")

    def _begin_writing(
        self,
        connection: Connection,
        lock: Lock | None,
        ids: Collection[int],
        wait_seconds: float | None,
    ) -> None:
        if self.is_sqlite:
            with waiting_briefly(connection, wait_seconds) if wait_seconds else nullcontext():
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            return
        first = [locks.lock_sql(self.writer_kind, shared=True)]
        first += [locks.hold_ids_sql(ids)] if ids else []
        first += [locks.lock_sql(lock)] if lock else []
        postgres.begin(connection, "READ COMMITTED", wait_seconds or LOCK_SECONDS, *first)

    def _open_sqlite(self) -> sqlite3.Connection:
        connection = self._files.open(LOCK_SECONDS)
        # FULL makes a transaction survive a power cut, which it must: Kafka's offsets are committed
        # after it. Erasure relies on secure_delete, which zeroes each page that is freed. These
        # settings also make SQLite open all its files, as `note_opened` needs.
        connection.executescript(
            """PRAGMA synchronous = FULL; PRAGMA cache_size = -32000; PRAGMA temp_store = FILE;
            PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864;
            PRAGMA secure_delete = ON;"""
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


@contextmanager
def waiting_briefly(connection: Connection, seconds: float) -> Iterator[None]:
    """For SQLite's locks."""
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")
    try:
        yield
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000:.0f}")
