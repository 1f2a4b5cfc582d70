"""A row of the label log. The rows of one subject are its *chain*."""

from dataclasses import dataclass, fields
from operator import attrgetter

import orjson

from streamer.store.packing import pack
from streamer.task import Truth
from streamer.text.document import Document
from streamer.verdict import Served


@dataclass(slots=True, kw_only=True)
class LogRow:
    """The columns of `labels`, which `schema` explains."""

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
    channel: str | None = None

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


COLUMNS = tuple(field.name for field in fields(LogRow))
as_tuple = attrgetter(*COLUMNS)


def pack_truth(truth: Truth | None) -> bytes | None:
    return None if truth is None else pack(truth, orjson.OPT_SORT_KEYS)


def unpack_truth(packed: bytes | None) -> Truth | None:
    return None if packed is None else orjson.loads(packed)


def pack_served(served: Served | None) -> bytes | None:
    return None if served is None else pack(tuple(served))


def unpack_served(packed: bytes | None) -> Served | None:
    return None if packed is None else Served(*orjson.loads(packed))
