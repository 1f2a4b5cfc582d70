"""What only PostgreSQL needs. Nothing here outlives its transaction, such as a session's settings
or a prepared statement: behind PgBouncer, the next transaction may get another session."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any

import sqlalchemy as sa
from sqlalchemy import URL, Connection, Engine, Table, event, exc, inspect, text

from streamer.errors import UsageError

READ_ONLY = "25006"  # the error during a failover and, on some hosts, when the disk is full
_NOT_PERMITTED = "42501"
_WRITERS_LOCK = int.from_bytes(b"streamer")
TRANSACTION_ID = text("SELECT CAST(pg_current_xact_id() AS text)")
# Counts the older transactions, here or on a standby, for which PostgreSQL keeps deleted rows.
OLDER_TRANSACTIONS = text(
    """SELECT count(*) FROM (
        SELECT backend_xid FROM pg_stat_activity
        UNION ALL SELECT backend_xmin FROM pg_stat_activity
            WHERE datname IS NULL OR datname = current_database()
        UNION ALL SELECT xmin FROM pg_replication_slots
        UNION ALL SELECT transaction FROM pg_prepared_xacts
    ) AS held (id) WHERE age(id) > age(CAST(CAST(:mark AS xid8) AS xid))"""
)


def open_engine(url: URL, timeout: int) -> Engine:
    arguments = {"connect_timeout": timeout, "client_encoding": "UTF8", "prepare_threshold": None}
    try:
        engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args=arguments,
            hide_parameters=True,
            pool_pre_ping=True,
        )
    except ImportError:
        raise UsageError("PostgreSQL needs Streamer's `postgres` extra") from None
    _refuse_unknown_options(url.difference_update_query(arguments))
    event.listen(engine, "connect", _refuse_other_encodings)
    return engine


def _refuse_unknown_options(url: URL) -> None:
    from psycopg.pq import Conninfo

    known = {option.keyword.decode() for option in Conninfo.get_defaults()}
    if unknown := [name for name in url.query if name not in known]:
        # The name is not shown, since it may be part of a password that was not escaped.
        close = get_close_matches(unknown[0], known, n=1, cutoff=0.8)
        hint = f"is it {close[0]}?" if close else "in a password, write & as %26 and @ as %40"
        raise UsageError(f"the database URL has an option that PostgreSQL does not know: {hint}")


def _refuse_other_encodings(connection: Any, _: object) -> None:
    """SQL_ASCII would store any text, but would search and measure it byte by byte."""
    encoding, name = connection.info.parameter_status("server_encoding"), connection.info.dbname
    if encoding != "UTF8":
        connection.close()
        raise UsageError(
            f"the database {name} is encoded in {encoding}, and messages need UTF8. Make one with "
            "`createdb --encoding UTF8 --locale C --template template0 NEW`, copy any store that "
            f"you have with `pg_dump {name} | psql NEW`, and point STREAMER_STORE at it"
        )


def begin(isolation: str, lock_seconds: int) -> str:
    # The last limit frees the writers' lock if its holder's machine vanishes.
    return (
        f"SET TRANSACTION ISOLATION LEVEL {isolation}; SET LOCAL lock_timeout = '{lock_seconds}s'; "
        "SET LOCAL idle_in_transaction_session_timeout = '120s'"
    )


def begin_write(lock_seconds: int) -> str:
    lock = f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})"
    return f"{begin('READ COMMITTED', lock_seconds)}; {lock}"


def copy_rows(connection: Connection, table: Table, rows: Sequence[Any]) -> None:
    """In binary, since an error in a COPY of text quotes the row, here and in the server's log."""
    types = [column.type.compile(connection.dialect).lower() for column in table.c]
    driver: Any = connection.connection.driver_connection
    statement = f"COPY {table.name} FROM STDIN (FORMAT BINARY)"
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        copy.set_types(types)
        for row in rows:
            copy.write_row(row)


def stream_rows(connection: Connection, query: sa.Select[Any]) -> Iterator[tuple[Any, ...]]:
    """One row in memory at a time. The query must have no parameters."""
    driver: Any = connection.connection.driver_connection
    with driver.cursor(binary=True) as cursor:
        yield from cursor.stream(str(query.compile(connection)))


def rewrite(connection: Connection, table: Table) -> None:
    """CLUSTER does what VACUUM FULL does, but inside a transaction, and so under its time limit."""
    index = inspect(connection).get_pk_constraint(table.name)["name"]
    try:
        connection.exec_driver_sql(f'CLUSTER {table.name} USING "{index}"; ANALYZE {table.name}')
    except exc.ProgrammingError as error:
        if getattr(error.orig, "sqlstate", "") != _NOT_PERMITTED:
            raise
        raise UsageError(f"not finished: run this as the owner of the table {table.name}") from None
