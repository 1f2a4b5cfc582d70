"""A row of the `messages` table."""

from typing import NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, select

from streamer.store.keys import subject_of
from streamer.store.packing import pack
from streamer.store.schema import messages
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
    sent_at: float | None
    origin: int | None
    first_subject: int | None

    @property
    def document(self) -> Document:
        return Document(self.text, self.traits or "")

    @property
    def subject(self) -> int:
        return self.first_subject or subject_of(self.id, self.document)


MESSAGE_COLUMNS = messages.c[StoredMessage._fields]
_NEWEST_FIRST = select(*MESSAGE_COLUMNS).order_by(messages.c.seq.desc())


def messages_where(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[StoredMessage]:
    """The matching messages, from the last that was stored back."""
    rows = connection.execute(_NEWEST_FIRST.where(*conditions).limit(limit))
    return list(map(StoredMessage._make, rows))


def pack_signals(signals: Signals) -> bytes | None:
    return None if signals == NO_SIGNALS else pack(signals)


def unpack_signals(packed: bytes | None) -> Signals:
    return NO_SIGNALS if packed is None else tuple(orjson.loads(packed))
