"""Read a whole store at one moment, in today's schema, and leave it as it is."""

import sqlite3
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, Table, select

from streamer.store import migrate, postgres
from streamer.store.bulk import Rows, insert_rows
from streamer.store.database import Database
from streamer.store.labels import log
from streamer.store.schema import VERSION
from streamer.store.tables import metadata

BATCH_ROWS, BATCH_BYTES = 5000, 8_000_000
_ONLY_IN_OLDER_STORES = "alembic_version", "leases"

Batch = tuple[Table, Rows]
Batches = Generator[Batch, None, None]


def read_tables(db: Database, tables: Iterable[Table]) -> Batches:
    """The rows have their columns in the schema's order, whatever the order in the database."""
    with db.read() as connection:
        if migrate.version_of(connection) == VERSION:
            yield from _batches(connection, tables)
            return
        with _scratch_database() as scratch:
            _copy_as_it_is(connection, scratch)
            connection.rollback()
            migrate.upgrade(scratch)
            log.relink_all(scratch, time.time())
            yield from _batches(scratch, tables)


@contextmanager
def _scratch_database() -> Iterator[Connection]:
    """An older store is upgraded here, since its workers would fail on one upgraded in place.
    With no name, SQLite uses a file that it has already deleted, so a kill leaves no text."""
    engine = sa.create_engine(
        "sqlite://",
        creator=lambda: sqlite3.connect(""),
        poolclass=sa.NullPool,
        hide_parameters=True,
    )
    with engine.connect() as connection:
        yield connection


def _copy_as_it_is(source: Connection, scratch: Connection) -> None:
    older, ours = sa.MetaData(), {*metadata.tables, *_ONLY_IN_OLDER_STORES}
    older.reflect(source, only=lambda name, _: name in ours)
    for table in older.tables.values():
        for column in table.c:
            column.type, column.server_default = column.type.as_generic(), None
    older.create_all(scratch)
    with closing(_batches(source, older.tables.values())) as batches:
        for table, rows in batches:
            insert_rows(scratch, table, rows)


def _batches(connection: Connection, tables: Iterable[Table]) -> Batches:
    for table in tables:
        sized = [at for at, c in enumerate(table.c) if c.type.python_type in (str, bytes)]
        batch, size = [], 0
        with closing(_rows(connection, table)) as rows:
            for row in rows:
                batch.append(row)
                size += sum([len(value) for at in sized if (value := row[at])])
                if len(batch) == BATCH_ROWS or size > BATCH_BYTES:
                    yield table, batch
                    batch, size = [], 0
        yield table, batch


def _rows(connection: Connection, table: Table) -> Generator[tuple[Any, ...], None, None]:
    """In the order of the key, in which they are cheapest to insert."""
    query = select(table).order_by(*table.primary_key)
    if connection.dialect.name == "sqlite":
        with connection.execute(query) as rows:
            yield from map(tuple, rows)
    else:
        yield from postgres.stream_rows(connection, query)
