"""Many values in one statement, in the way that is fast on each database.

A change *at the commit* is for rows that many writers share: see `postgres.send_with_commit`. The
transaction must not read it back.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, islice
from math import nan
from typing import Any

import orjson
from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Connection,
    Delete,
    Dialect,
    Table,
    Text,
    Update,
    bindparam,
    cast,
    func,
    literal,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from streamer.store import postgres

Rows = Sequence[tuple[Any, ...]]
_ROWS_A_STATEMENT = 50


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
    return _Among(column, literal(listed(numbers))).as_comparison(1, 2)


def among_given(column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
    """For a statement that is built once. Its parameter `name` takes the result of `listed`."""
    return _Among(column, bindparam(name, type_=Text)).as_comparison(1, 2)


def listed(numbers: Iterable[int]) -> str:
    return orjson.dumps(list(numbers)).decode().strip("[]")


def each_given(dialect: str, name: str) -> ColumnElement[int]:
    """A column with a row for each number. The parameter `name` is as for `among_given`."""
    given = bindparam(name, type_=Text)
    if dialect == "sqlite":
        return func.json_each("[" + given + "]").table_valued("value").c.value
    return func.unnest(cast(func.string_to_array(given, ","), ARRAY(BigInteger))).column_valued()


def insert_rows(connection: Connection, table: Table, rows: Rows) -> None:
    """Insert tuples that hold every column, without SQLAlchemy's cost for each value."""
    if rows:
        insert_columns(connection, table, list(zip(*rows, strict=True)))


def insert_columns(connection: Connection, table: Table, columns: Sequence[Sequence[Any]]) -> None:
    """The same, from a sequence of values for each column."""
    if connection.dialect.name != "sqlite":
        postgres.copy_rows(connection, table, zip(*columns, strict=True))
        return
    count, names, bound = len(columns[0]), [], []
    for (name, kind), values in zip(_kinds_of(table), columns, strict=True):
        if values[0] is not None or values.count(None) < count:
            names.append(name)
            bound.append(_quick_to_bind(values, kind))
    # A failure undoes the whole transaction, so SQLite need not journal each statement apart.
    start = f"INSERT OR FAIL INTO {table.name} ({', '.join(names)}) VALUES "
    marks, flat = f"({', '.join('?' * len(names))})", chain.from_iterable(zip(*bound, strict=True))
    for rows, times in (
        (_ROWS_A_STATEMENT, count // _ROWS_A_STATEMENT),
        (1, count % _ROWS_A_STATEMENT),
    ):
        if times:
            groups = [tuple(islice(flat, rows * len(names))) for _ in range(times)]
            connection.exec_driver_sql(start + ", ".join([marks] * rows), groups)


@lru_cache
def _kinds_of(table: Table) -> list[tuple[str, type]]:
    return [(f'"{column.name}"', column.type.python_type) for column in table.c]


def _quick_to_bind(values: Sequence[Any], kind: type) -> Iterable[Any]:
    """For None, a bool or bytes, sqlite3 first seeks an adapter, which takes three times as long
    as the rest. SQLite stores a NaN as NULL."""
    if kind is bytes:
        return [nan if value is None else bytearray(value) for value in values]
    if kind is bool:
        return [nan if value is None else +value for value in values]
    return [nan if value is None else value for value in values] if None in values else values


def update_rows(
    connection: Connection, table: Table, names: Sequence[str], rows: Rows, at_commit: bool = False
) -> None:
    """Each row holds the new values of the named columns, and then its primary key."""
    if not rows:
        return
    key = [column.name for column in table.primary_key]
    if connection.dialect.name == "sqlite":
        changes, same = ([f"{name} = ?" for name in each] for each in (names, key))
        statement = f"UPDATE {table.name} SET {', '.join(changes)} WHERE {' AND '.join(same)}"
        connection.exec_driver_sql(statement, list(rows))
        return
    given = [*names, *key]
    arrays = (f"CAST(%b AS {table.c[name].type.compile(connection.dialect)}[])" for name in given)
    statement = (
        f"UPDATE {table.name} SET {', '.join(f'{name} = new.{name}' for name in names)} "
        f"FROM unnest({', '.join(arrays)}) AS new ({', '.join(given)}) "
        f"WHERE {' AND '.join(f'{table.name}.{name} = new.{name}' for name in key)}"
    )
    _send_columns(connection, statement, rows, at_commit)


def execute_at_commit(connection: Connection, statement: Update | Delete) -> None:
    """Its values must all be numbers or flags."""
    if connection.dialect.name == "sqlite":
        connection.execute(statement)
    else:
        written = statement.compile(connection, compile_kwargs={"literal_binds": True})
        postgres.send_with_commit(connection, str(written), ())


def insert_new(connection: Connection, table: Table, rows: Rows, at_commit: bool = False) -> None:
    """Those whose primary key is not there yet."""
    _upsert(connection, table, rows, "NOTHING", at_commit)


def add_counts(connection: Connection, table: Table, rows: Rows) -> None:
    """At the commit. Where a row's primary key is there already, its other columns are added."""
    changes = (f"{name} = {table.name}.{name} + excluded.{name}" for name in _values_of(table))
    _upsert(connection, table, rows, f"UPDATE SET {', '.join(changes)}", at_commit=True)


def keep_greatest(connection: Connection, table: Table, rows: Rows, but_replace: str) -> None:
    """At the commit. Where a row's primary key is there already, each column keeps the greater
    value. The one that `but_replace` names takes the new value, unless that is None."""
    greatest = "max" if connection.dialect.name == "sqlite" else "greatest"
    changes = (
        f"{name} = {'coalesce' if name == but_replace else greatest}"
        f"(excluded.{name}, {table.name}.{name})"
        for name in _values_of(table)
    )
    _upsert(connection, table, rows, f"UPDATE SET {', '.join(changes)}", at_commit=True)


@lru_cache
def _values_of(table: Table) -> list[str]:
    return [column.name for column in table.c if not column.primary_key]


def _upsert(connection: Connection, table: Table, rows: Rows, action: str, at_commit: bool) -> None:
    if not rows:
        return
    # In one order for all writers, so that two cannot each hold a row that the other needs.
    statement, rows = _upsert_statement(table, action, connection.dialect), sorted(rows)
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(statement, rows)
    else:
        _send_columns(connection, statement, rows, at_commit)


def _send_columns(connection: Connection, statement: str, rows: Rows, at_commit: bool) -> None:
    """PostgreSQL gets an array for each column, which saves a statement for each row."""
    columns = tuple(map(list, zip(*rows, strict=True)))
    if at_commit:
        postgres.send_with_commit(connection, statement, columns)
    else:
        connection.exec_driver_sql(statement, columns)


@lru_cache
def _upsert_statement(table: Table, action: str, dialect: Dialect) -> str:
    if dialect.name == "sqlite":
        source = f"VALUES ({', '.join('?' * len(table.c))})"
    else:
        arrays = (f"CAST(%s AS {column.type.compile(dialect)}[])" for column in table.c)
        source = f"SELECT * FROM unnest({', '.join(arrays)})"
    key = ", ".join(column.name for column in table.primary_key)
    return f"INSERT INTO {table.name} {source} ON CONFLICT ({key}) DO {action}"
