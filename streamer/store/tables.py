"""Declare a table with Python's types, so that the class of a row can give its columns."""

from types import NoneType
from typing import Any, get_args

import sqlalchemy as sa

metadata = sa.MetaData()

_TYPES = {int: sa.BigInteger, float: sa.Double, bool: sa.Boolean, str: sa.Text}
# SQLite stores rows by their primary key only if its type is spelt INTEGER.
_ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# Stores of 0.1 have these columns so, and PostgreSQL's binary COPY needs the exact type.
_32_BIT_COLUMNS = "revision", "source_partition"


def table(
    name: str, /, *, primary_key: str = "", rowid: bool = True, **annotations: Any
) -> sa.Table:
    """Each further keyword is a column, which may be null only if its type allows None.
    `primary_key` names its columns, with spaces between them."""
    columns = []
    for column, annotation in annotations.items():
        kind, *others = get_args(annotation) or [annotation]
        sql_type: Any = sa.LargeBinary if kind is bytes else _TYPES[kind]
        if column in _32_BIT_COLUMNS:
            sql_type = sa.Integer
        elif column == primary_key and kind is int:
            sql_type = _ROW_ID
        nullable = NoneType in others
        columns.append(sa.Column(column, sql_type, nullable=nullable, autoincrement=False))
    key = sa.PrimaryKeyConstraint(*primary_key.split())
    return sa.Table(name, metadata, *columns, key, sqlite_with_rowid=rowid)


def partial_index(name: str, *columns: sa.Column[Any], where: sa.ColumnElement[bool]) -> None:
    where = sa.and_(sa.true(), where)  # SQLite's queries spell a flag `flag = 1`, and so must this.
    sa.Index(name, *columns, sqlite_where=where, postgresql_where=where)
