"""Which of the labels on one subject take effect.

Every label is logged, even one that loses or merely agrees: undoing another may make it count.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from operator import attrgetter

import orjson

from streamer.store.packing import pack
from streamer.task import Truth
from streamer.text.document import Document


@dataclass(slots=True, kw_only=True)
class LogRow:
    """The columns of `labels`, in order."""

    position: int
    fingerprint: int
    subject: int
    message_key: int | None
    message_id: str | None
    revision: int | None = None
    seed: bool = False
    truth: bytes | None
    moderator: str | None = None
    labelled_at: float
    source_partition: int = 0
    source_offset: int = 0
    recorded_at: float
    audit: bool = False
    learn: bool = True
    undone: bool = False
    effective: bool = False
    answer: bool = False
    replaces: bytes | None = None
    superseded_at: int | None = None
    served: bytes | None = None
    served_at: float | None = None
    signals: bytes | None = None
    author: str | None
    text: str
    traits: str | None
    source: str | None = None
    automatic: bool = False
    outranked: bool = False
    rebinds_until: float | None = None
    named_revision: int | None = None
    says_audit: bool = False
    rewritten_at: int = 0

    @property
    def document(self) -> Document:
        return Document(self.text, self.traits or "")

    @property
    def status(self) -> str:
        if self.undone:
            return "undone"
        if not self.effective:
            return "no effect"
        if self.superseded_at is not None:
            return "replaced"
        return "retraction" if self.truth is None else "stands" if self.learn else "metrics only"


as_tuple = attrgetter(*(field.name for field in fields(LogRow)))
DERIVED = ("effective", "answer", "replaces", "superseded_at", "outranked", "rewritten_at")
derived = attrgetter(*DERIVED)
_stated = attrgetter("truth", "learn", "automatic")


def pack_truth(truth: Truth | None) -> bytes | None:
    return None if truth is None else pack(truth, orjson.OPT_SORT_KEYS)


def unpack_truth(packed: bytes | None) -> Truth | None:
    return None if packed is None else orjson.loads(packed)


def is_learnt(row: LogRow) -> bool:
    return row.status == "stands"


def link(rows: Iterable[LogRow]) -> None:
    """Set the derived columns of one subject's rows, given in log order.

    The highest-ranking row counts in the figures. The model learns the highest that has `learn`,
    but no machine's label once a person has spoken.
    """
    best: LogRow | None = None
    best_to_learn: LogRow | None = None
    # The rows in force. Each says what its best row says, and may be an earlier one.
    counted: LogRow | None = None
    learnt: LogRow | None = None
    # The ranks of the latest audit answer, and of the latest retraction.
    last_answer = last_retraction = (False, -math.inf, 0, 0, 0)
    for row in rows:
        row.effective = row.answer = row.outranked = False
        row.replaces = row.superseded_at = None
        if row.undone:
            continue
        if row.truth is None:
            last_retraction = max(last_retraction, _rank(row))
        elif row.audit:
            last_answer = max(last_answer, _rank(row))
        answered = last_answer > last_retraction
        best = max(best or row, row, key=_rank)
        if row.learn:
            best_to_learn = max(best_to_learn or row, row, key=_rank)
        if best_to_learn and best_to_learn.automatic and not best.automatic:
            best_to_learn = None
        teaches = _label(best_to_learn) != _label(learnt)
        # An audit's answer counts even if a report of the same label is stamped later.
        answers = answered and counted is not None and bool(counted.truth) and not counted.answer
        counts = _stated(row) == _stated(best) and (
            teaches or answers or _label(row) != _label(counted)
        )
        if counted and not counts:
            # The standing label was logged earlier and stamped later, so it takes the answer over.
            counted.answer = answered and counted.truth is not None
        if not (counts or teaches):
            continue
        row.effective, row.answer = True, answered and row.truth is not None
        if counts:
            if counted and counted is not learnt:
                counted.superseded_at = row.position
            elif counted and not (teaches or row.learn):
                counted.outranked = True
            counted = row
        row.outranked = not counts
        if teaches or row.learn:
            if learnt:
                learnt.superseded_at, row.replaces = row.position, learnt.truth
            learnt = row if row.learn else None


def _rank(row: LogRow) -> tuple[bool, float, int, int, int]:
    return not row.automatic, row.labelled_at, row.source_partition, row.source_offset, row.position


def _label(row: LogRow | None) -> object:
    """Equal for two rows if neither adds to the other. A retraction equals no row at all."""
    return _stated(row) if row and row.truth else None
