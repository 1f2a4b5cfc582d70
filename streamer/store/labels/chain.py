"""A row of the label log. The rows of one subject are its *chain*."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any

import orjson

from streamer.store.packing import pack
from streamer.task import Truth
from streamer.text.document import Document


@dataclass(slots=True, kw_only=True)
class LogRow:
    """The columns of the table `labels`."""

    position: int = 0  # until it is logged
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
    # These four, and `outranked`, are derived from the subject's rows: see `precedence`.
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
    source: str | None = None  # the name of a seed row's file
    automatic: bool = False
    # The model learns this row, but a later one with `learn: false` counts in the figures.
    outranked: bool = False
    # The label may move to a text of its id that was sent by this time and arrives later.
    rebinds_until: float | None = None
    # The feedback's own `revision` and `audit`, which are needed to bind it again.
    named_revision: int | None = None
    says_audit: bool = False
    rewritten_at: int = 0  # a generation with an earlier cutoff reads `former_labels` instead
    channel: str | None = None
    starter: bool = False  # a seed row from a starter set
    community: str | None = None
    bulk: bool = False  # one of many alike, and so left out of the figures
    limited: bool = False  # it came with `within`, and says nothing outside its community

    def __copy__(self) -> "LogRow":
        return from_tuple(as_tuple(self))  # The default way is slower.

    @property
    def document(self) -> Document:
        return Document(self.text, self.traits or "", self.community)

    @property
    def status(self) -> str:
        if self.undone:
            return "undone"
        if not self.effective:
            return "no effect"
        if self.superseded_at is not None:
            return "replaced"
        return "retraction" if self.truth is None else "stands" if self.learn else "metrics only"


_COLUMNS = [field.name for field in fields(LogRow)]
as_tuple = attrgetter(*_COLUMNS)


def from_tuple(values: Iterable[Any]) -> LogRow:
    return LogRow(**dict(zip(_COLUMNS, values, strict=True)))


def differences(one: LogRow, other: LogRow) -> list[str]:
    return [name for name in _COLUMNS if getattr(one, name) != getattr(other, name)]


def pack_truth(truth: Truth | None) -> bytes | None:
    return None if truth is None else pack(truth, orjson.OPT_SORT_KEYS)


def unpack_truth(packed: bytes | None) -> Truth | None:
    return None if packed is None else orjson.loads(packed)
