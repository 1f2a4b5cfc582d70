"""The label log: appending rows, and reading them back as a generation's examples.

Workers read the log as it grows, so what a generation reads at a position must never change. Yet
a label may move to another text. The rows of both texts are then rewritten, for later generations,
as if the label had always been there. Generations that exist already read the old rows from
`former_labels`, followed by one more row that corrects what they have learnt.
"""

import itertools
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from copy import copy
from dataclasses import replace
from operator import attrgetter
from typing import Any, Literal, NamedTuple, get_args

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection, Table, bindparam, false, func, select, true

from streamer.store import generations
from streamer.store.bulk import among, insert_rows
from streamer.store.generations import Generation
from streamer.store.labels.chain import LogRow, as_tuple, differences, from_tuple, unpack_truth
from streamer.store.labels.precedence import DERIVED, is_learnt, link
from streamer.store.messages.stored import unpack_signals
from streamer.store.schema import counters, former_labels, labels
from streamer.text.document import Document
from streamer.training.example import Example
from streamer.verdict import decode_served

IS_SEED, IS_FEEDBACK = labels.c.seed == true(), labels.c.seed == false()
IS_STARTER, IS_OWN_SEED = labels.c.starter == true(), IS_SEED & ~labels.c.starter

# A model learns the parts of the log in this order, whichever was logged first.
Part = Literal["starter", "seed", "feedback"]
PARTS: tuple[Part, ...] = get_args(Part)
IN_PART = {"starter": IS_STARTER, "seed": IS_OWN_SEED, "feedback": IS_FEEDBACK}

# The columns from which `example_of` makes an example.
_READ = {"position", "subject", "text", "traits", "truth", "signals", "author", "channel", "served"}
_READ |= {"labelled_at", "learn", "automatic", "community", *DERIVED}
_learnt_from = attrgetter(
    "position", "replaces", "answer", "served", "signals", "author", "channel", "document"
)


def _page_of(part: Part, columns: Callable[[Table], Iterable[Any]]) -> sa.Executable:
    after, cutoff = (bindparam(name, type_=sa.BigInteger) for name in ("after", "cutoff"))
    now, before = labels.c, former_labels.c
    current = select(*columns(labels)).where(
        IN_PART[part], now.position > after, now.rewritten_at <= cutoff
    )
    former = select(*columns(former_labels)).where(
        before.position > after, before.rewritten_at <= cutoff, before.until > cutoff
    )
    current = current.order_by(now.position).limit(limit := bindparam("limit", type_=sa.Integer))
    if part != "feedback":
        return current
    # Without a limit inside the union, PostgreSQL sorts all the rest of the log for every page.
    return sa.union_all(select(current.subquery()), former).order_by("position").limit(limit)


_PAGE = {p: _page_of(p, lambda table: (c for c in table.c if c.name in _READ)) for p in PARTS}
_LENGTHS = {
    p: _page_of(p, lambda table: (func.length(table.c.text), table.c.position)) for p in PARTS
}
_RELINKED_AT_ONCE = 5000
_PAGE_CHARACTERS = 4_000_000
_HEAD = generations.NEWEST.join(counters, true()).add_columns(
    *counters.c["last_label", "stale_since"]
)


class Head(NamedTuple):
    generation: Generation
    position: int
    stale_since: float | None  # when a label was first changed in this generation


class Page(NamedTuple):
    examples: list[Example]
    position: int
    is_last: bool


def head(connection: Connection) -> Head:
    row = connection.execute(_HEAD).one()
    return Head(generations.from_row(row), row.last_label, row.stale_since)


def page(
    connection: Connection, generation: Generation, part: Part, after: int, limit: int
) -> Page:
    """Up to `limit` rows of one part, and fewer if their texts are long."""
    where = {"after": after, "cutoff": generation.cutoff, "limit": limit}
    ends = list(itertools.accumulate(connection.scalars(_LENGTHS[part], where).all()))
    limit = min(limit, bisect(ends, _PAGE_CHARACTERS) + 1)
    rows = connection.execute(_PAGE[part], where | {"limit": limit}).all()
    examples = [example for row in rows if (example := example_of(row, part, generation.cutoff))]
    return Page(examples, rows[-1].position if rows else after, len(rows) < limit)


def example_of(row: sa.Row[Any] | LogRow, part: Part, cutoff: int) -> Example | None:
    if not row.effective or (row.superseded_at is not None and row.superseded_at <= cutoff):
        return None
    truth = row.truth if row.learn else None
    replaces = row.replaces if row.position > cutoff else None
    if truth is None and replaces is None:
        return None
    return Example(
        key=row.subject,
        document=Document(row.text, row.traits or "", row.community),
        truth=unpack_truth(truth),
        signals=unpack_signals(row.signals),
        author=row.author,
        seed=part != "feedback",
        served=decode_served(row.served),
        answer=row.answer,
        replaces=unpack_truth(replaces),
        at=row.labelled_at,
        automatic=row.automatic,
        channel=row.channel,
        starter=part == "starter",
    )


def rows_where(connection: Connection, *conditions: ColumnElement[bool]) -> list[LogRow]:
    """In log order."""
    found = connection.execute(select(labels).where(*conditions).order_by(labels.c.position))
    return list(map(from_tuple, found))


def of_subjects(connection: Connection, subjects: Iterable[int]) -> list[LogRow]:
    return rows_where(connection, among(labels.c.subject, subjects))


def latest(connection: Connection, *conditions: ColumnElement[bool], limit: int) -> list[LogRow]:
    """From the newest back."""
    query = select(labels).where(*conditions).order_by(labels.c.position.desc()).limit(limit)
    return list(map(from_tuple, connection.execute(query)))


def number(connection: Connection, rows: Sequence[LogRow]) -> int:
    """Give these rows the log's next positions. Returns the last position in use."""
    advance = counters.update().values(last_label=counters.c.last_label + len(rows))
    last: int = connection.execute(advance.returning(counters.c.last_label)).scalar_one()
    for position, row in enumerate(rows, last - len(rows) + 1):
        row.position = position
    return last


def save(connection: Connection, stored: Iterable[LogRow], wanted: Iterable[LogRow]) -> bool:
    """Put the `wanted` rows in place of the `stored` ones. Returns whether any was altered."""
    old, new = ({row.position: row for row in rows} for rows in (stored, wanted))
    if gone := old.keys() - new.keys():
        connection.execute(labels.delete().where(among(labels.c.position, gone)))
    insert_rows(connection, labels, [as_tuple(row) for at, row in new.items() if at not in old])
    altered = {at: row for at, row in new.items() if at in old and row != old[at]}
    if altered:
        # Setting only the columns that differ spares the indexes of the others.
        names = {name for at, row in altered.items() for name in differences(row, old[at])}
        values = [{"at": at} | {n: getattr(row, n) for n in names} for at, row in altered.items()]
        connection.execute(labels.update().where(labels.c.position == bindparam("at")), values)
    return bool(altered)


def append(
    connection: Connection,
    rows: Sequence[LogRow],
    now: float,
    moves: Sequence[tuple[LogRow, LogRow]] = (),
) -> None:
    """Log these rows, and work out which take effect. Each of `moves` is a logged row, and the
    same row bound to another text."""
    if not (rows or moves):
        return
    last = number(connection, rows)
    stored = of_subjects(connection, {row.subject for row in itertools.chain(rows, *moves)})
    moved = {new.position: new for _, new in moves}
    relinked = [moved.get(row.position) or copy(row) for row in stored]
    before, after = chains_of(stored), _linked([*relinked, *rows])
    former, end = [], last - len(rows)
    # A model that has learnt a label and then its correction is stale until the next generation.
    is_stale = any(row.replaces not in (None, row.truth if row.learn else None) for row in rows)
    for subject in [*before, *sorted({row.subject for row in moved.values()} - before.keys())]:
        if _taught(before[subject], end) != _taught(after[subject], end):
            last, is_stale = last + 1, True
            former += _rewrite(before[subject], after[subject], last)
    save(connection, stored, [*relinked, *rows])
    insert_rows(connection, former_labels, former)
    if is_stale:
        connection.execute(_mark_stale(now).values(last_label=last))


def _mark_stale(now: float) -> sa.Update:
    return counters.update().values(stale_since=func.coalesce(counters.c.stale_since, now))


def _taught(chain: list[LogRow], end: int) -> list[tuple[object, ...]]:
    """What a worker that has read up to this position has learnt from a subject's feedback."""
    return [
        _learnt_from(row)
        for row in chain
        if row.effective and (row.learn or row.replaces) and row.position <= end and not row.seed
    ]


def _rewrite(before: list[LogRow], after: list[LogRow], at: int) -> list[tuple[object, ...]]:
    """Hide a subject's rows from existing generations. Returns the `former_labels` that they read
    instead: the rows as they were and, if the label has changed, a correction at position `at`."""
    former = [row for row in before if row.effective]
    old, new = (next(filter(is_learnt, chain), None) for chain in (before, after))
    old_label, new_label = (row and (row.truth, row.answer, row.automatic) for row in (old, new))
    if (row := new or old) and old_label != new_label:
        change: dict[str, Any] = {"truth": new and new.truth, "replaces": old and old.truth}
        former.append(replace(row, position=at, rewritten_at=0, **change))
    for row in after:
        row.rewritten_at = at
    return [(at, *as_tuple(row)) for row in former]


def relink(connection: Connection, subjects: Iterable[int]) -> bool:
    """Derive these subjects' columns again, for a new generation. Returns whether any changed."""
    stored = of_subjects(connection, subjects)
    _linked(relinked := list(map(copy, stored)))
    return save(connection, stored, relinked)


def relink_all(connection: Connection, now: float, only: Container[int] | None = None) -> None:
    """For an upgrade or a merge, which may change which label stands, and rebuild the model."""
    contested = select(labels.c.subject).group_by(labels.c.subject).having(func.count() > 1)
    subjects = [each for each in connection.scalars(contested) if only is None or each in only]
    for start in range(0, len(subjects), _RELINKED_AT_ONCE):
        if relink(connection, subjects[start : start + _RELINKED_AT_ONCE]):
            connection.execute(_mark_stale(now))


def chains_of(rows: Iterable[LogRow]) -> dict[int, list[LogRow]]:
    chains = defaultdict(list)
    for row in rows:
        chains[row.subject].append(row)
    return chains


def _linked(rows: Iterable[LogRow]) -> dict[int, list[LogRow]]:
    chains = chains_of(rows)
    for chain in chains.values():
        link(chain)
    return chains
