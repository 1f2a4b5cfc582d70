"""The label log: appending rows, and reading them back as a generation's examples."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, and_, bindparam, false, func, select, true

from streamer.learning.example import Example, Served
from streamer.store import generations
from streamer.store.chain import DERIVED, LogRow, as_tuple, derived, link, unpack_truth
from streamer.store.database import Database
from streamer.store.generations import Generation
from streamer.store.messages import unpack_signals
from streamer.store.packing import pack
from streamer.store.schema import counters, labels
from streamer.text.document import Document

_IN_FORCE = and_(labels.c.effective, labels.c.superseded_at.is_(None), labels.c.truth.is_not(None))
# Each selects at most one row of a subject: the one in the figures, and the one in the model.
STANDS = and_(_IN_FORCE, ~labels.c.outranked)
LEARNT = and_(_IN_FORCE, labels.c.learn)
IS_SEED, IS_FEEDBACK = labels.c.seed == true(), labels.c.seed == false()

_TO_LEARN = select(
    *labels.c[
        "position", "subject", "text", "traits", "truth", "signals", "author", "seed", "served",
        "answer", "replaces", "labelled_at", "effective", "superseded_at", "learn", "automatic",
    ]
)  # fmt: skip
_PAGE = (
    _TO_LEARN.where(labels.c.seed == bindparam("seed"), labels.c.position > bindparam("after"))
    .order_by(labels.c.position)
    .limit(bindparam("limit"))
)
_LENGTHS = _PAGE.with_only_columns(func.length(labels.c.text))
_PAGE_CHARACTERS = 4_000_000
_COUNTERS = select(counters.c.last_label, counters.c.stale_since)


class Head(NamedTuple):
    generation: Generation
    position: int
    stale_since: float | None  # when a label was first changed in this generation


class Page(NamedTuple):
    examples: list[Example]
    position: int
    is_last: bool


def head(connection: Connection) -> Head:
    position, stale_since = connection.execute(_COUNTERS).one()
    return Head(generations.newest(connection), position, stale_since)


def page(
    connection: Connection, generation: Generation, seed: bool, after: int, limit: int
) -> Page:
    where = {"seed": seed, "after": after, "limit": limit}
    ends = list(accumulate(connection.scalars(_LENGTHS, where).all()))
    limit = min(limit, bisect(ends, _PAGE_CHARACTERS) + 1)
    rows = connection.execute(_PAGE, where | {"limit": limit}).all()
    examples = [example for row in rows if (example := _example(row, generation.cutoff))]
    return Page(examples, rows[-1].position if rows else after, len(rows) < limit)


def _example(row: Sequence[Any], cutoff: int) -> Example | None:
    (position, subject, text, traits, truth, signals, author, seed, served, answer, replaces,
     labelled_at, effective, superseded_at, learn, automatic) = row  # fmt: skip
    if not effective or (superseded_at is not None and superseded_at <= cutoff):
        return None
    truth, replaces = truth if learn else None, replaces if position > cutoff else None
    if truth is None and replaces is None:
        return None
    return Example(
        subject,
        Document(text, traits or ""),
        unpack_truth(truth),
        unpack_signals(signals),
        author,
        seed,
        unpack_served(served),
        answer,
        unpack_truth(replaces),
        labelled_at,
        automatic=automatic,
    )


def pack_served(served: Served | None) -> bytes | None:
    return None if served is None else pack(tuple(served))


def unpack_served(packed: bytes | None) -> Served | None:
    return None if packed is None else Served._make(orjson.loads(packed))


def rows_where(connection: Connection, condition: ColumnElement[bool]) -> list[LogRow]:
    found = connection.execute(select(labels).where(condition).order_by(labels.c.position))
    return [LogRow(**row) for row in found.mappings()]


def append(db: Database, connection: Connection, rows: Sequence[LogRow], now: float) -> None:
    """Give the rows their positions, and work out which take effect."""
    if not rows:
        return
    last = connection.execute(select(counters.c.last_label)).scalar_one()
    for position, row in enumerate(rows, last + 1):
        row.position = position
    relink(db, connection, {row.subject for row in rows}, rows)
    db.insert_rows(connection, labels, list(map(as_tuple, rows)))
    values: dict[str, Any] = {"last_label": rows[-1].position}
    if any(row.replaces not in (None, row.truth if row.learn else None) for row in rows):
        values["stale_since"] = func.coalesce(counters.c.stale_since, now)
    connection.execute(counters.update().values(values))


def relink(
    db: Database, connection: Connection, subjects: Iterable[int], new: Sequence[LogRow] = ()
) -> None:
    stored = rows_where(connection, db.among(labels.c.subject, subjects))
    before = list(map(derived, stored))
    chains = defaultdict(list)
    for row in (*stored, *new):
        chains[row.subject].append(row)
    for chain in chains.values():
        link(chain)
    changed = [
        {"at": row.position, **dict(zip(DERIVED, derived(row), strict=True))}
        for row, was in zip(stored, before, strict=True)
        if derived(row) != was
    ]
    if changed:
        connection.execute(labels.update().where(labels.c.position == bindparam("at")), changed)


def last_row_by(connection: Connection, position: int) -> tuple[int, ...]:
    """The position and fingerprint of the last row up to this position."""
    query = select(labels.c.position, labels.c.fingerprint).where(labels.c.position <= position)
    return tuple(
        connection.execute(query.order_by(labels.c.position.desc()).limit(1)).first() or ()
    )
