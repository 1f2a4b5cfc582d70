"""Recent messages, each with the signals it was scored on and its verdict as served."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, select

from streamer.decisions.judge import Judgement
from streamer.events import believable
from streamer.intake.reader import Incoming
from streamer.store.database import Database
from streamer.store.keys import subject_of
from streamer.store.messages import message_index
from streamer.store.messages.revisions import ERASED, FLAGGED, STORED, Revision, Revisions
from streamer.store.packing import pack
from streamer.store.schema import counters, messages
from streamer.text.document import Document
from streamer.training.example import NO_SIGNALS, Signals
from streamer.verdict import needs_moderator

# Built once: for a batch of one, building a statement costs more than running it.
_LAST, _SET_COUNTERS = select(counters.c.last_message), counters.update()


class StoredMessage(NamedTuple):
    """The columns of `messages`, in order."""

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
    sent_at: float | None = None

    @property
    def document(self) -> Document:
        return Document(self.text, self.traits or "")

    def as_revision(self) -> Revision:
        subject, state = subject_of(self.id, self.document), FLAGGED if self.flagged else STORED
        sent_at = believable(self.sent_at or self.received_at, self.received_at)
        return Revision(subject, self.key, self.revision, state, sent_at, self.seq)


class Remembered(NamedTuple):
    verdicts: list[bytes]  # for every message; a redelivery gets the first verdict again
    fresh: list[int]  # the rows that were no redelivery
    joined: int = 0  # waiting labels that found their message


class KnownKeys(NamedTuple):
    """Those of a batch's keys whose ids had been seen when this message was the store's last."""

    keys: Set[int] = frozenset()
    last_message: int | None = None  # None if nobody looked


def pack_signals(signals: Signals) -> bytes | None:
    return None if signals == NO_SIGNALS else pack(signals)


def unpack_signals(packed: bytes | None) -> Signals:
    return NO_SIGNALS if packed is None else tuple(orjson.loads(packed))


def revisions_of(
    db: Database, connection: Connection, keys: Iterable[int]
) -> dict[str, list[StoredMessage]]:
    """For each id that is stored, its revisions from the oldest."""
    query = select(messages).where(messages.c.seq.in_(message_index.seqs_of(db, keys)))
    found = defaultdict(list)
    for row in connection.execute(query.order_by(messages.c.seq)):
        found[row.id].append(StoredMessage._make(row))
    return dict(found)


def untracked_messages(
    db: Database, connection: Connection, known: Revisions, keys: Iterable[int]
) -> dict[int, StoredMessage]:
    """By key, the one message of each stored id that is not tracked."""
    untracked = set(keys).difference(known.last_number) if known.last_number else keys
    query = select(messages).where(messages.c.seq.in_(message_index.seqs_of(db, untracked)))
    return {row.key: StoredMessage._make(row) for row in connection.execute(query)}


def known_keys(db: Database, connection: Connection, keys: Sequence[int]) -> KnownKeys:
    last_message = connection.execute(_LAST).scalar_one()
    known = Revisions(db, connection, keys)
    found = {*known.last_number, *untracked_messages(db, connection, known, keys)}
    return KnownKeys(found, last_message)


class _Edits:
    """Tells an edit from a redelivery, in the same few steps however many texts the id has had."""

    def __init__(
        self,
        db: Database,
        connection: Connection,
        batch: Sequence[Incoming],
        keys: list[int],
        maybe_stored: Iterable[int],
    ) -> None:
        self.known = known = Revisions(db, connection, keys)
        # Every id that was seen before, with its only message, or None if it is tracked.
        self.seen: dict[int, Any] = dict.fromkeys(known.last_number)
        self.seen |= untracked_messages(db, connection, known, maybe_stored)
        self.arrived: dict[int, float] = {}
        self._verdicts: dict[int, bytes] = {}  # by `seq`
        if known.last_number:
            tracked = (m for m, key in zip(batch, keys, strict=True) if key in known.last_number)
            known.load([subject_of(message.id, message.document) for message in tracked])
            seqs = db.among(messages.c.seq, (r.seq or 0 for r in known.by_subject.values()))
            found = connection.execute(select(messages.c.seq, messages.c.verdict).where(seqs))
            self._verdicts = {row.seq: row.verdict for row in found}

    def place(self, message: Incoming, key: int) -> tuple[bytes | None, int, bool]:
        """Its first verdict if it is stored, its revision's number, and whether it was erased."""
        if self.seen[key] is not None:
            only = StoredMessage._make(self.seen[key])
            if only.document == message.document:
                return only.verdict, only.revision, False
            self._track(only)
        same = self.known.by_subject.get(subject_of(message.id, message.document))
        is_erased = same is not None and same.state == ERASED
        if same is None or same.seq is None:
            return None, self.known.last_number[key] + 1, is_erased
        return self._verdicts.get(same.seq), same.number, is_erased

    def add(self, message: StoredMessage) -> None:
        sent_at = self._track(message).sent_at
        self.arrived[message.key] = min(sent_at, self.arrived.get(message.key, sent_at))

    def _track(self, message: StoredMessage) -> Revision:
        self.known.add(revision := message.as_revision())
        self.seen[message.key], self._verdicts[message.seq] = None, message.verdict
        return revision


def insert(
    db: Database,
    connection: Connection,
    batch: Sequence[Incoming],
    keys: list[int],
    known: KnownKeys,
    sent: Sequence[float],
    judgement: Judgement,
    unkept: set[int],
    now: float,
) -> tuple[Remembered, dict[int, float]]:
    """Stores all but the rows in `unkept`, to which it adds any that repeat an erased text.

    Also returns, for each id that has a new text besides others, when the earliest was sent.
    """
    last = connection.execute(_LAST).scalar_one()
    # The index need be searched for every key again only if another writer came between.
    edits = _Edits(db, connection, batch, keys, known.keys if known.last_message == last else keys)
    seen = edits.seen
    first = seq = last + 1
    published, fresh, rows = [], [], []
    for at, columns in enumerate(zip(batch, keys, sent, *judgement, strict=True)):
        message, key, sent_at, verdict, signals, flagged, chance, votes, _ = columns
        id, (text, traits), author, channel, _ = message
        revision = 1
        if was_seen := key in seen:
            earlier, revision, is_erased = edits.place(message, key)
            if earlier:
                published.append(earlier)
                continue
            verdict = verdict | {"revision": revision}
            if is_erased:
                unkept.add(at)
        published.append(encoded := pack(verdict))
        fresh.append(at)
        if at in unkept:
            continue
        queued = needs_moderator(verdict)
        row = (
            seq, key, id, revision, now, flagged, queued, encoded, text, traits or None, author,
            channel, None if signals is NO_SIGNALS else pack(signals), votes and pack(votes),
            chance, sent_at,
        )  # fmt: skip
        rows.append(row)
        if was_seen:
            edits.add(StoredMessage._make(row))
        else:
            seen[key] = row
        seq += 1
    if rows:
        db.insert_rows(connection, messages, rows)
        message_index.add(db, connection, first, seq)
        connection.execute(_SET_COUNTERS, {"last_message": seq - 1})
    edits.known.save()
    return Remembered(published, fresh), edits.arrived
