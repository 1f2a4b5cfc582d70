"""The label log: appending rows, and reading them back as a generation's examples.

Workers read the log as it grows, so what a generation reads at a position must never change. Yet
a label may move to another text. Its subjects' rows are then rewritten as if it had always been
there, for generations to come. Those that exist read the rows as they were, from `former_labels`,
and after them one more that corrects what they have learnt.
"""

import itertools
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import orjson
from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    CompoundSelect,
    Connection,
    Table,
    and_,
    bindparam,
    false,
    func,
    select,
    true,
    union_all,
)

from streamer.store import generations
from streamer.store.database import Database
from streamer.store.generations import Generation
from streamer.store.labels.chain import (
    DERIVED,
    LogRow,
    as_tuple,
    derived,
    is_learnt,
    link,
    unpack_truth,
)
from streamer.store.messages.recent import unpack_signals
from streamer.store.packing import pack
from streamer.store.schema import counters, former_labels, labels
from streamer.text.document import Document
from streamer.training.example import Example
from streamer.verdict import Served

_IN_FORCE = and_(labels.c.effective, labels.c.superseded_at.is_(None), labels.c.truth.is_not(None))
# Each selects at most one row of a subject: the one in the figures, and the one in the model.
STANDS = and_(_IN_FORCE, ~labels.c.outranked)
LEARNT = and_(_IN_FORCE, labels.c.learn)
IS_SEED, IS_FEEDBACK = labels.c.seed == true(), labels.c.seed == false()

_EXAMPLE = (
    "position", "subject", "text", "traits", "truth", "signals", "author", "served", "answer",
    "replaces", "labelled_at", "superseded_at", "learn", "automatic",
)  # fmt: skip


def _page_of(columns: Callable[[Table], Iterable[Any]]) -> CompoundSelect[Any]:
    seed = bindparam("seed", type_=Boolean)
    after, cutoff = (bindparam(name, type_=BigInteger) for name in ("after", "cutoff"))
    now, before = labels.c, former_labels.c
    both = union_all(
        select(*columns(labels), now.effective).where(
            now.seed == seed, now.position > after, now.rewritten_at <= cutoff
        ),
        select(*columns(former_labels), true()).where(
            ~seed, before.position > after, before.rewritten_at <= cutoff, before.until > cutoff
        ),
    )
    return both.order_by("position").limit(bindparam("limit"))


_PAGE = _page_of(lambda table: table.c[_EXAMPLE])
_LENGTHS = _page_of(lambda table: (func.length(table.c.text), table.c.position))
_RELINKED_AT_ONCE = 5000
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
    where = {"seed": seed, "after": after, "cutoff": generation.cutoff, "limit": limit}
    ends = list(itertools.accumulate(connection.scalars(_LENGTHS, where).all()))
    limit = min(limit, bisect(ends, _PAGE_CHARACTERS) + 1)
    rows = connection.execute(_PAGE, where | {"limit": limit}).all()
    examples = [example for row in rows if (example := _example(row, seed, generation.cutoff))]
    return Page(examples, rows[-1].position if rows else after, len(rows) < limit)


def _example(row: Sequence[Any], seed: bool, cutoff: int) -> Example | None:
    (position, subject, text, traits, truth, signals, author, served, answer, replaces,
     labelled_at, superseded_at, learn, automatic, effective) = row  # fmt: skip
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
    return None if packed is None else Served(*orjson.loads(packed))


def rows_where(connection: Connection, condition: ColumnElement[bool]) -> list[LogRow]:
    found = connection.execute(select(labels).where(condition).order_by(labels.c.position))
    return [LogRow(**row) for row in found.mappings()]


def append(
    db: Database,
    connection: Connection,
    rows: Sequence[LogRow],
    now: float,
    moves: Sequence[tuple[LogRow, LogRow]] = (),
) -> None:
    """Give the rows their positions, and work out which take effect. Each of `moves` is a logged
    row, and the same row on another text."""
    if not (rows or moves):
        return
    last = connection.execute(select(counters.c.last_label)).scalar_one()
    for row in rows:
        row.position = last = last + 1
    subjects = {row.subject for row in itertools.chain(rows, *moves)}
    stored = rows_where(connection, db.among(labels.c.subject, subjects))
    moved = {new.position: new for _, new in moves}
    relinked = [moved.get(row.position) or copy(row) for row in stored]
    before, after = _chains(stored), _linked([*relinked, *rows])
    former, end = [], last - len(rows)
    is_stale = any(row.replaces not in (None, row.truth if row.learn else None) for row in rows)
    for subject in [*before, *sorted({row.subject for row in moved.values()} - before.keys())]:
        if _taught(before[subject], end) != _taught(after[subject], end):
            last, is_stale = last + 1, True
            former += _rewrite(before[subject], after[subject], last)
    _save_derived(connection, stored, relinked)
    if moved:
        connection.execute(labels.delete().where(db.among(labels.c.position, moved)))
    db.insert_rows(connection, labels, list(map(as_tuple, (*moved.values(), *rows))))
    db.insert_rows(connection, former_labels, former)
    values: dict[str, Any] = {"last_label": last}
    if is_stale:
        values["stale_since"] = func.coalesce(counters.c.stale_since, now)
    connection.execute(counters.update().values(values))


def _taught(chain: list[LogRow], end: int) -> list[tuple[object, ...]]:
    """What a worker that has read up to this position has learnt from a subject's feedback."""
    return [
        (row.position, row.replaces, row.answer, row.served, row.signals, row.author)
        for row in chain
        if row.effective and (row.learn or row.replaces) and row.position <= end and not row.seed
    ]


def _rewrite(before: list[LogRow], after: list[LogRow], at: int) -> list[tuple[object, ...]]:
    """Hide a subject's rows from the generations that exist. Returns what those read instead."""
    former = [row for row in before if row.effective]
    old, new = (next(filter(is_learnt, chain), None) for chain in (before, after))
    said = [row and (row.truth, row.answer, row.automatic) for row in (old, new)]
    if (row := new or old) and said[0] != said[1]:
        change: dict[str, Any] = {"truth": new and new.truth, "replaces": old and old.truth}
        former.append(replace(row, position=at, rewritten_at=0, **change))
    for row in after:
        row.rewritten_at = at
    names = former_labels.c.keys()
    return [
        tuple(at if name == "until" else getattr(row, name) for name in names) for row in former
    ]


def relink(db: Database, connection: Connection, subjects: Iterable[int]) -> bool:
    """Derive these subjects' columns again, for a new generation. Returns whether any changed."""
    stored = rows_where(connection, db.among(labels.c.subject, subjects))
    _linked(relinked := list(map(copy, stored)))
    return _save_derived(connection, stored, relinked)


def relink_all(db: Database, connection: Connection, now: float) -> None:
    """After an upgrade, which may have changed which label stands. No snapshot outlives one."""
    contested = select(labels.c.subject).group_by(labels.c.subject).having(func.count() > 1)
    subjects = connection.scalars(contested).all()
    for start in range(0, len(subjects), _RELINKED_AT_ONCE):
        if relink(db, connection, subjects[start : start + _RELINKED_AT_ONCE]):
            stale_since = func.coalesce(counters.c.stale_since, now)
            connection.execute(counters.update().values(stale_since=stale_since))


def _chains(rows: Iterable[LogRow]) -> dict[int, list[LogRow]]:
    chains = defaultdict(list)
    for row in rows:
        chains[row.subject].append(row)
    return chains


def _linked(rows: Iterable[LogRow]) -> dict[int, list[LogRow]]:
    chains = _chains(rows)
    for chain in chains.values():
        link(chain)
    return chains


def _save_derived(connection: Connection, before: list[LogRow], after: list[LogRow]) -> bool:
    changed = [
        {"at": row.position, **dict(zip(DERIVED, derived(row), strict=True))}
        for was, row in zip(before, after, strict=True)
        if derived(row) != derived(was)
    ]
    if changed:
        connection.execute(labels.update().where(labels.c.position == bindparam("at")), changed)
    return bool(changed)
