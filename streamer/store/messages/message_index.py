"""Find messages by the hash of their id, without paying a random write for each one.

Random keys in one large SQLite index dirty a page apiece. So they go to a small table first, and
every batch moves one slice of the key space, in order, to the large one. The slice follows from
the messages' sequence numbers, so workers need not agree on anything.
"""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    Connection,
    Insert,
    Select,
    Table,
    false,
    or_,
    select,
    union_all,
)

from streamer.store.database import Database
from streamer.store.keys import KEY_SPACE
from streamer.store.schema import messages, new_keys, settled_keys

# The sweep goes round once in this many messages.
SWEEP_PERIOD = 1 << 17


def seqs_of(db: Database, keys: Iterable[int]) -> CompoundSelect[int]:
    keys = sorted(keys)
    tables = (new_keys, settled_keys) if db.is_sqlite else (settled_keys,)
    return union_all(*(select(t.c.seq).where(db.among(t.c.key, keys)) for t in tables))


def add(db: Database, connection: Connection, first: int, end: int) -> None:
    """Index the messages numbered from `first` up to `end`."""
    stored = select(messages.c.key, messages.c.seq).where(messages.c.seq >= first)
    table = new_keys if db.is_sqlite else settled_keys
    connection.execute(_copy(stored.order_by(messages.c.key), table))
    # Whole slices of 256 spare most small batches the work.
    if db.is_sqlite and first >> 8 != end >> 8:
        due = _slice(new_keys, first >> 8, end >> 8, SWEEP_PERIOD >> 8)
        connection.execute(_copy(select(new_keys).where(due), settled_keys))
        connection.execute(new_keys.delete().where(due))


def _copy(rows: Select[Any, Any], table: Table) -> Insert:
    # A failure undoes the whole transaction, so SQLite need not journal this statement apart.
    return table.insert().prefix_with("OR FAIL", dialect="sqlite").from_select(["key", "seq"], rows)


def prune(connection: Connection, first: int, end: int, kept: int) -> None:
    """After the messages from `first` up to `end` have expired, drop a share of the dead keys."""
    period = 1 << (kept // 4).bit_length()
    for table in (new_keys, settled_keys):
        connection.execute(
            table.delete().where(_slice(table, first, end, period), table.c.seq < end)
        )


def _slice(table: Table, first: int, end: int, period: int) -> ColumnElement[bool]:
    start, width = first % period, KEY_SPACE // period
    stop = start + min(end - first, period)
    spans = [(start, min(stop, period)), *([(0, stop - period)] if stop > period else [])]
    return or_(false(), *(table.c.key.between(a * width, b * width - 1) for a, b in spans))
