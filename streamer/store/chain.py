"""Which of the labels on one subject take effect.

Every label is logged, even one that loses or merely agrees: undoing another may make it count.
"""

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
DERIVED = ("effective", "answer", "replaces", "superseded_at")
derived = attrgetter(*DERIVED)
_rank = attrgetter("labelled_at", "source_partition", "source_offset", "position")


def pack_truth(truth: Truth | None) -> bytes | None:
    return None if truth is None else pack(truth, orjson.OPT_SORT_KEYS)


def unpack_truth(packed: bytes | None) -> Truth | None:
    return None if packed is None else orjson.loads(packed)


def link(rows: Iterable[LogRow]) -> None:
    """Set the derived columns of one subject's rows, given in log order. Appending a row changes
    an earlier one's `superseded_at` and nothing else, so workers may read the log as it grows."""
    latest: LogRow | None = None
    current: LogRow | None = None
    answered = False
    for row in rows:
        row.effective, row.answer, row.replaces, row.superseded_at = False, False, None, None
        if row.undone:
            continue
        answered |= row.audit
        wins = latest is None or _rank(row) > _rank(latest)
        if wins:
            latest = row
        was = (current.truth, current.learn, current.answer) if current else (None, True, False)
        if row.truth is None:
            changes = wins and was[0] is not None
        else:
            # An audit's answer counts even if a report of the same label is stamped later.
            changes = (wins or was[:2] == (row.truth, row.learn)) and was != (
                row.truth, row.learn, answered
            )  # fmt: skip
        if not changes:
            continue
        row.effective, row.answer = True, answered and row.truth is not None
        if current:
            current.superseded_at = row.position
            row.replaces = current.truth if current.learn else None
        current = row
