"""What only PostgreSQL needs. Nothing here outlives its transaction, such as a session's settings
or a prepared statement: behind PgBouncer, the next transaction may get another session."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any

import sqlalchemy as sa
from sqlalchemy import URL, Connection, Engine, Table, event, exc

from streamer.errors import UsageError

READ_ONLY = "25006"  # the error during a failover and, on some hosts, when the disk is full
IDLE_SECONDS = 120.0  # after which a command whose machine has vanished loses its locks
_WITH_COMMIT = "with commit"


def open_engine(url: URL, timeout: int) -> Engine:
    arguments = {"connect_timeout": timeout, "client_encoding": "UTF8", "prepare_threshold": None}
    arguments["autocommit"] = True  # Otherwise psycopg spends a round trip on its own BEGIN.
    try:
        engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args=arguments,
            hide_parameters=True,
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


def begin(connection: Connection, isolation: str, lock_seconds: float, *statements: str) -> None:
    """Start a transaction with these statements, in one round trip."""
    start = (
        f"BEGIN ISOLATION LEVEL {isolation}; {limiting_waits(lock_seconds)}; "
        f"SET LOCAL idle_in_transaction_session_timeout = {IDLE_SECONDS * 1000:.0f}"
    )
    script = "; ".join([start, *statements])
    try:
        connection.exec_driver_sql(script)
    except exc.DBAPIError as error:
        if not error.connection_invalidated:
            raise
        connection.rollback()  # The server may have closed it while it was in the pool.
        connection.exec_driver_sql(script)
    connection.info[_WITH_COMMIT] = []


def limiting_waits(seconds: float) -> str:
    return f"SET LOCAL lock_timeout = {seconds * 1000:.0f}"


def send_with_commit(connection: Connection, statement: str, parameters: Sequence[Any]) -> None:
    """So that the rows that it changes are never locked while the server waits for this process."""
    from psycopg import ClientCursor

    driver: Any = connection.connection.driver_connection
    connection.info[_WITH_COMMIT].append(ClientCursor(driver).mogrify(statement, parameters))


def commit(connection: Connection) -> None:
    script = "; ".join([*connection.info.pop(_WITH_COMMIT), "COMMIT"])
    connection.exec_driver_sql(script, execution_options={"no_parameters": True})


def copy_rows(connection: Connection, table: Table, rows: Iterable[Sequence[Any]]) -> None:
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
