"""Find messages by the hash of their id, without paying a random write for each one.

Random keys in one large SQLite index dirty a page apiece. So they go to a small table first, and
every batch moves one slice of the key space, in order, to the large one. The slice follows from
the messages' sequence numbers, so workers need not agree on anything.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection, Table, exists, or_, select, union_all

from streamer.store.bulk import among, among_given, each_given, listed
from streamer.store.keys import KEY_SPACE
from streamer.store.messages.stored import StoredMessage
from streamer.store.schema import messages, new_keys, settled_keys

# The slices cover the whole key space once in this many messages.
SWEEP_PERIOD = 1 << 17
_NEWEST_FIRST = select(messages).order_by(messages.c.seq.desc())


def messages_where(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[StoredMessage]:
    """The matching messages, from the last that was stored back."""
    rows = connection.execute(_NEWEST_FIRST.where(*conditions).limit(limit))
    return list(map(StoredMessage._make, rows))


def has_key(connection: Connection, keys: Iterable[int]) -> ColumnElement[bool]:
    """Matches the messages with these keys."""
    keys, tables = sorted(keys), _tables(connection.dialect.name)
    return messages.c.seq.in_(
        union_all(*(select(t.c.seq).where(among(t.c.key, keys)) for t in tables))
    )


def stored_keys(connection: Connection, keys: Iterable[int]) -> set[int]:
    """Those that have a stored message."""
    query = _stored_keys(connection.dialect.name)
    return set(connection.scalars(query, {"keys": listed(sorted(keys))}))


@cache
def _stored_keys(dialect: str) -> sa.Select[Any]:
    key = each_given(dialect, "keys")
    found = (exists().where(t.c.key == key, t.c.seq == messages.c.seq) for t in _tables(dialect))
    return select(key).where(or_(*found))


def _tables(dialect: str) -> list[Table]:
    """PostgreSQL needs no small table."""
    return [new_keys, settled_keys] if dialect == "sqlite" else [settled_keys]


def add(connection: Connection, seqs: Sequence[int]) -> None:
    """Index the messages that have just been stored, whose `seqs` are in order."""
    if connection.dialect.name != "sqlite":
        connection.execute(_SETTLE, {"seqs": listed(seqs)})
        return
    first, end = seqs[0], seqs[-1] + 1
    connection.execute(_ADD_NEW, {"first": first})
    # A slice is moved once in 256 messages, so most small batches have none to move.
    if first >> 8 != end >> 8:
        due = _slice(new_keys, first >> 8, end >> 8, SWEEP_PERIOD >> 8)
        connection.execute(_copy(select(new_keys).where(due), settled_keys))
        connection.execute(new_keys.delete().where(due))


def _copy(rows: sa.Select[Any, Any], table: Table) -> sa.Insert:
    # A failure undoes the whole transaction, so SQLite need not journal this statement apart.
    return table.insert().prefix_with("OR FAIL", dialect="sqlite").from_select(["key", "seq"], rows)


_KEYS = select(messages.c.key, messages.c.seq).order_by(messages.c.key)
_ADD_NEW = _copy(_KEYS.where(messages.c.seq >= sa.bindparam("first")), new_keys)
_SETTLE = _copy(_KEYS.where(among_given(messages.c.seq, "seqs")), settled_keys)


def prune(connection: Connection, first: int, end: int, kept: int) -> None:
    """After messages from `first` up to `end` have expired, drop a share of the dead keys."""
    period = 1 << (kept // 4).bit_length()
    for table in (new_keys, settled_keys):
        is_dead = (table.c.seq < end) & ~exists().where(messages.c.seq == table.c.seq)
        connection.execute(table.delete().where(_slice(table, first, end, period), is_dead))


def _slice(table: Table, first: int, end: int, period: int) -> ColumnElement[bool]:
    """Matches the keys whose turn comes with the messages from `first` up to `end`."""
    start, width = first % period, KEY_SPACE // period
    stop = start + min(end - first, period)
    spans = [(start, min(stop, period)), *([(0, stop - period)] if stop > period else [])]
    return or_(*(table.c.key.between(a * width, b * width - 1) for a, b in spans))
