"""Rows of the tables `messages` and `revisions`."""

from typing import NamedTuple, cast

import orjson

from streamer.store.keys import subject_of
from streamer.store.packing import pack
from streamer.text.document import Document
from streamer.training.example import NO_SIGNALS, Signals


class StoredMessage(NamedTuple):
    seq: int
    key: int
    id: str
    revision: int
    received_at: float
    flagged: bool
    queued: bool
    verdict: bytes
    text: str
    traits: str | None
    author: str | None
    channel: str | None
    signals: bytes | None
    votes: bytes | None
    audit_chance: float | None
    sent_at: float | None  # its record's time, which schema 1 did not keep
    origin: int | None  # see `streamer.text.document.Extracted`
    first_subject: int | None  # set if its revision was known before it was stored
    community: str | None
    model_action: str | None  # set if a rule or a raid gave the verdict another
    campaign: int | None
    grounds: bytes | None  # see `streamer.decisions.grounds`; schema 1 kept none

    @property
    def is_open_audit(self) -> bool:
        return self.audit_chance is not None and self.queued

    @property
    def document(self) -> Document:
        return Document(self.text, self.traits or "", self.community)

    @property
    def subject(self) -> int:
        return self.first_subject or subject_of(self.id, self.document)


class Revision(NamedTuple):
    subject: int
    key: int
    number: int
    state: int
    sent_at: float
    seq: int | None  # of its message, even once that is gone; None if only a label brought it
    origin_unknown: bool = False  # schema 1 stored it, and then `sent_at` is when it did


def pack_signals(signals: Signals) -> bytes | None:
    return None if signals == NO_SIGNALS else pack(signals)


def unpack_signals(packed: bytes | None) -> Signals:
    """Schema 1 stored fewer."""
    stored = () if packed is None else orjson.loads(packed)
    return cast(Signals, (*stored, *NO_SIGNALS[len(stored) :])) if stored else NO_SIGNALS
