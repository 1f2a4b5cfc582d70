"""The labels that stand, in the order in which a new generation would learn them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import select

from streamer.store.database import Database
from streamer.store.labels import log
from streamer.store.labels.chain import LogRow, from_tuple
from streamer.store.labels.precedence import LEARNT, STANDS
from streamer.store.schema import labels
from streamer.training.example import Example

_PAGE_ROWS = 200


class Standing(NamedTuple):
    example: Example
    is_learnt: bool
    is_truth: bool  # a person's own judgement of this text, by which a verdict may be measured
    served_at: float | None


def pages(db: Database, part: log.Part, end: int) -> Iterator[list[Standing]]:
    """Up to the position `end`. Each page is a short transaction, which holds up no erasure."""
    query = select(labels).where(log.IN_PART[part], LEARNT | STANDS, labels.c.position <= end)
    query, after = query.order_by(labels.c.position).limit(_PAGE_ROWS), 0
    while rows := list(map(from_tuple, db.rows(query.where(labels.c.position > after)))):
        yield [_standing(row, part, end) for row in rows]
        after = rows[-1].position


def _standing(row: LogRow, part: log.Part, end: int) -> Standing:
    example = log.example_of(row if row.learn else replace(row, learn=True), part, end)
    assert example is not None
    is_truth = not (row.starter or row.automatic or row.bulk or row.outranked)
    return Standing(example, row.learn, is_truth, row.served_at)
