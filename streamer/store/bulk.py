"""Many values in one statement, in the way that is fast on each database."""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson
from sqlalchemy import ARRAY, BigInteger, ColumnElement, Connection, Table, func, literal
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from streamer.store import postgres

Rows = Sequence[tuple[Any, ...]]


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among, "sqlite")
def _among_in_sqlite(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"{column} IN (SELECT value FROM json_each('[' || {values} || ']'))"


@compiles(_Among, "postgresql")
def _among_in_postgresql(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"{column} = ANY (CAST(string_to_array({values}, ',') AS BIGINT[]))"


def among(column: ColumnElement[Any], numbers: Iterable[int]) -> ColumnElement[bool]:
    """Like `column.in_(numbers)`, but with one parameter however many numbers there are."""
    with_commas = orjson.dumps(list(numbers)).decode().strip("[]")
    return _Among(column, literal(with_commas)).as_comparison(1, 2)


def each_of(connection: Connection, numbers: list[int]) -> ColumnElement[int]:
    """A column that has one row for each number."""
    if connection.dialect.name == "sqlite":
        return func.json_each(orjson.dumps(numbers).decode()).table_valued("value").c.value
    return func.unnest(literal(numbers, ARRAY(BigInteger))).column_valued()


def insert_rows(connection: Connection, table: Table, rows: Rows) -> None:
    """Insert tuples that hold every column, without SQLAlchemy's cost for each value."""
    if not rows:
        return
    if connection.dialect.name != "sqlite":
        postgres.copy_rows(connection, table, rows)
        return
    # sqlite3 is slow to bind None, for which it seeks an adapter. So empty columns are left out.
    columns = zip(table.c.keys(), zip(*rows, strict=True), strict=True)
    filled = {name: values for name, values in columns if values != (None,) * len(rows)}
    names, marks = '", "'.join(filled), ", ".join("?" * len(filled))
    statement = f'INSERT INTO {table.name} ("{names}") VALUES ({marks})'
    connection.exec_driver_sql(statement, list(zip(*filled.values(), strict=True)))


def insert_new(connection: Connection, table: Table, rows: Rows) -> set[tuple[Any, ...]]:
    """Insert and return those whose primary key is not there yet."""
    result = _upsert(connection, table, rows, "NOTHING RETURNING *") if rows else ()
    return set(map(tuple, result))


def replace_rows(connection: Connection, table: Table, rows: Rows) -> None:
    _update_or_insert(connection, table, rows, "{column} = excluded.{column}")


def add_counts(connection: Connection, table: Table, rows: Rows) -> None:
    """Where a row's primary key is there already, its other columns are added to that row's."""
    _update_or_insert(connection, table, rows, "{column} = {table}.{column} + excluded.{column}")


def _update_or_insert(connection: Connection, table: Table, rows: Rows, change: str) -> None:
    if rows:
        names = (column.name for column in table.c if not column.primary_key)
        changes = ", ".join(change.format(table=table.name, column=name) for name in names)
        _upsert(connection, table, rows, f"UPDATE SET {changes}")


def _upsert(connection: Connection, table: Table, rows: Rows, on_conflict: str) -> Iterable[Any]:
    """One statement, with the rows in JSON for SQLite and in an array a column for PostgreSQL."""
    values: tuple[Any, ...]
    if connection.dialect.name == "sqlite":
        columns = ", ".join(f"json_extract(value, '$[{at}]')" for at in range(len(table.c)))
        source, values = f"{columns} FROM json_each(?) WHERE true", (orjson.dumps(rows).decode(),)
    else:
        arrays = ", ".join(f"CAST(%s AS {c.type.compile(connection.dialect)}[])" for c in table.c)
        source, values = f"* FROM unnest({arrays})", tuple(map(list, zip(*rows, strict=True)))
    key = ", ".join(column.name for column in table.primary_key)
    statement = f"INSERT INTO {table.name} SELECT {source} ON CONFLICT ({key}) DO {on_conflict}"
    return connection.exec_driver_sql(statement, values)
