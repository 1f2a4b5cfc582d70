"""Transactions, and the few places where SQLite and PostgreSQL differ."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Connection,
    Table,
    any_,
    create_engine,
    event,
    exc,
    func,
    literal,
    make_url,
    select,
    text,
)

from streamer.errors import Unavailable, UsageError
from streamer.store.sqlite_files import SqliteFiles

LOCK_SECONDS = 10
_ADVISORY_LOCK = int.from_bytes(b"streamer")
_READ_ONLY = "25006"  # PostgreSQL's answer during a failover, and some hosts' when the disk is full
# What PostgreSQL keeps deleted rows for: snapshots here or on a standby, and any open write.
_OLDER_TRANSACTIONS = text(
    """SELECT count(*) FROM (
        SELECT backend_xid FROM pg_stat_activity
        UNION ALL SELECT backend_xmin FROM pg_stat_activity
            WHERE datname IS NULL OR datname = current_database()
        UNION ALL SELECT xmin FROM pg_replication_slots
        UNION ALL SELECT transaction FROM pg_prepared_xacts
    ) AS held (id) WHERE age(id) > age(CAST(CAST(:mark AS xid8) AS xid))"""
)

# sqlite3 seeks an adapter for every value of these types, and to find none takes it longest.
sqlite3.register_adapter(bool, int)
sqlite3.register_adapter(bytes, bytes)
sqlite3.register_adapter(type(None), {None: None}.get)


class Database:
    def __init__(self, url: str) -> None:
        try:
            parsed = make_url(url)
        except (exc.ArgumentError, ValueError):
            raise UsageError("the store setting is not a database URL") from None
        backend = parsed.get_backend_name()
        self.is_sqlite = backend == "sqlite"
        self.file = Path(parsed.database or "") if self.is_sqlite else None
        self.name = str(self.file or f"postgresql://{parsed.host or ''}/{parsed.database or ''}")
        self._files = SqliteFiles(self.file or Path())  # With PostgreSQL it never opens any.
        # hide_parameters keeps message text out of errors, and so out of logs.
        if self.is_sqlite and parsed.database not in (None, "", ":memory:"):
            self.engine = create_engine(parsed, creator=self._open_sqlite, hide_parameters=True)
        elif backend in ("postgresql", "postgres"):
            try:
                self.engine = create_engine(
                    parsed.set(drivername="postgresql+psycopg"),
                    connect_args={"connect_timeout": LOCK_SECONDS},
                    hide_parameters=True,
                    pool_pre_ping=True,
                )
            except ImportError:
                raise UsageError("PostgreSQL needs Streamer's `postgres` extra") from None
            event.listen(self.engine, "connect", _configure_postgres)
        else:
            raise UsageError("the store must be a sqlite:///FILE or postgresql:// URL")

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        self._files.check()
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
            raise self._unavailable(getattr(error, "orig", error)) from None
        except exc.DatabaseError as error:
            if error.connection_invalidated or getattr(error.orig, "sqlstate", "") == _READ_ONLY:
                raise self._unavailable(error.orig) from None
            if type(error.orig) is sqlite3.DatabaseError:
                raise UsageError(f"{self.name}: {error.orig}; restore it from a backup") from None
            raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view."""
        with self.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Writers take turns. So positions commit in order, and a label cannot slip past its
        message while another worker stores it."""
        with self.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN IMMEDIATE"
                if self.is_sqlite
                else f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})"
            )
            yield connection
            connection.commit()
        # After the commit, or a write to a file that was deleted meanwhile would pass for stored.
        self._files.check()

    def among(self, column: ColumnElement[Any], values: Iterable[int]) -> ColumnElement[bool]:
        """IN, with one parameter however many values there are."""
        if self.is_sqlite:
            each = func.json_each(orjson.dumps(list(values)).decode()).table_valued("value")
            return column.in_(select(each.c.value))
        return column == any_(literal(list(values), ARRAY(BigInteger)))

    def insert_rows(self, connection: Connection, table: Table, rows: Sequence[Any]) -> None:
        """Tuples in the table's column order, without SQLAlchemy's cost for each value."""
        if not rows:
            return
        names = ", ".join(f'"{column.name}"' for column in table.columns)
        marks = ", ".join(["?" if self.is_sqlite else "%s"] * len(table.columns))
        connection.exec_driver_sql(f"INSERT INTO {table.name} ({names}) VALUES ({marks})", rows)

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
            self.file.chmod(0o600)
        self._script("PRAGMA journal_mode = WAL")
        self.close()  # The next connection opens the journal's files, and takes note of them.

    def scrub(self, tables: Sequence[Table]) -> None:
        """Rewrite the files, so that deleted rows are in no free page and no SQLite journal."""
        with self.connect() as connection:
            if self.is_sqlite:
                _scrub_sqlite(connection)
            else:
                _scrub_postgres(connection, tables)

    def _open_sqlite(self) -> sqlite3.Connection:
        connection = self._files.open(LOCK_SECONDS)
        # FULL: offsets are committed on the strength of a transaction, which must outlive a power
        # cut. These settings also make SQLite read the database.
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
            try:
                driver.executescript(script)
            except sqlite3.OperationalError as error:
                raise self._unavailable(error) from None

    def close(self) -> None:
        self.engine.dispose()
        self._files.note_closed()


def _scrub_sqlite(connection: Connection) -> None:
    connection.exec_driver_sql("VACUUM")
    _wait_while(
        lambda: connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar(),
        "another program is reading the store's journal",
    )


def _scrub_postgres(connection: Connection, tables: Sequence[Table]) -> None:
    connection.execution_options(isolation_level="AUTOCOMMIT")
    mark = {"mark": connection.scalar(text("SELECT CAST(pg_current_xact_id() AS text)"))}
    _wait_while(
        lambda: connection.scalar(_OLDER_TRANSACTIONS, mark),
        "PostgreSQL keeps the deleted rows for an older transaction or a replication slot",
    )
    for table in tables:
        file = text(f"SELECT pg_relation_filenode('{table.name}')")
        before = connection.scalar(file)
        connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {table.name}")
        # For any other user, VACUUM only warns.
        if connection.scalar(file) == before:
            raise UsageError(f"not finished: run this as the owner of the table {table.name}")


def _wait_while(is_held: Callable[[], object], reason: str) -> None:
    deadline = time.monotonic() + LOCK_SECONDS
    while is_held():
        if time.monotonic() > deadline:
            raise Unavailable(f"not finished: {reason}. Run this again when that has ended.")
        time.sleep(0.05)


def _configure_postgres(connection: Any, _: object) -> None:
    # The second limit frees the lock if its holder's machine vanishes.
    connection.execute(f"SET lock_timeout = '{LOCK_SECONDS}s'")
    connection.execute("SET idle_in_transaction_session_timeout = '120s'")
    connection.commit()
