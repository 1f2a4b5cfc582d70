"""Labels that the review page sends, kept until a worker has logged them and undo has lapsed.

The log lags behind the topic. These rows bridge the gap: they keep a labelled message out of the
queue, bring an undone one back, and say what an undo must restore. Each is written before its
label is sent, and takes effect in `confirming`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, and_, func, select

from streamer.store.keys import subject_of
from streamer.store.labels.chain import unpack_truth
from streamer.store.labels.log import STANDS
from streamer.store.messages.recent import StoredMessage
from streamer.store.packing import pack
from streamer.store.review.queue import LABELLED, LABELLING, LATE, UNDOING, UNDONE
from streamer.store.schema import labels, leases, messages
from streamer.store.store import Store
from streamer.task import Truth

UNDO_SECONDS = 3600.0


class Word(NamedTuple):
    """The last thing that a person said of a message. A truth of None is no label."""

    truth: Truth | None = None
    learn: bool = True
    moderator: str | None = None
    at: float = 0.0
    logged: bool = True


class Change(NamedTuple):
    message: StoredMessage
    said: Word
    earlier: Word
    settles: bool  # it takes the message out of the queue, or, in an undo, puts it back

    def stands(self, last: Word) -> bool:
        return (last.moderator, last.truth) == (self.said.moderator, self.said.truth)


class Decision(NamedTuple):
    """One press of a key, on one message or a group."""

    at: float
    changes: list[Change]

    @property
    def seqs(self) -> list[int]:
        return [change.message.seq for change in self.changes]


class Sent(NamedTuple):
    """One message's row in a decision."""

    moderator: str
    state: str
    since: float
    change: Change


def last_words(store: Store, batch: Sequence[StoredMessage]) -> dict[int, Word]:
    """By `seq`: from the log, or from what Kafka has confirmed and is not in the log yet."""
    among = store.db.among
    seqs = {subject_of(message.id, message.document): message.seq for message in batch}
    words = dict.fromkeys(seqs.values(), Word())
    of_batch = among(labels.c.subject, seqs) & ~labels.c.automatic
    logged = select(*labels.c["subject", "truth", "learn", "moderator", "labelled_at", "undone"])
    sent = select(leases.c.seq, leases.c.said).where(among(leases.c.seq, words), LABELLED | UNDONE)
    with store.db.read() as connection:
        for row in connection.execute(logged.where(of_batch, STANDS)):
            words[seqs[row.subject]] = Word(unpack_truth(row.truth), row.learn, row.moderator)
        order = labels.c["labelled_at", "position"]
        for row in connection.execute(logged.where(of_batch).order_by(*order)):
            word = words[seq := seqs[row.subject]]
            # Whoever agreed last has a share in the label, which an undo must not take from them.
            agrees = not row.undone and (unpack_truth(row.truth), row.learn) == word[:2]
            moderator = row.moderator if agrees else word.moderator
            words[seq] = word._replace(moderator=moderator, at=row.labelled_at)
        for seq, said in connection.execute(sent):
            if (word := _unpack(said)).at > words[seq].at:
                words[seq] = word
    return words


def learnt_by(store: Store, message: StoredMessage, at: float) -> Word:
    """What the model had been taught about the message at that time."""
    subject = labels.c.subject == subject_of(message.id, message.document)
    teaches = labels.c.learn, ~labels.c.automatic, ~labels.c.undone, labels.c.labelled_at <= at
    query = select(*labels.c["truth", "moderator"]).where(subject, *teaches)
    with store.db.read() as connection:
        row = connection.execute(query.order_by(labels.c.labelled_at.desc()).limit(1)).first()
    return Word(unpack_truth(row.truth), True, row.moderator) if row else Word()


def record(store: Store, moderator: str, decision: Decision) -> None:
    """Note labels that are about to be sent."""
    with store.db.write() as connection:
        insert(store, connection, moderator, "labelling", decision)


def record_undo(store: Store, moderator: str, undo: Decision) -> None:
    """Note an undo that is about to be sent. It has the time of the decision that it undoes."""
    tried = select(leases.c.seq).where(UNDOING, rows_of(store, moderator, undo))
    with store.db.write() as connection:
        noted = set(connection.scalars(tried))
        changes = [change for change in undo.changes if change.message.seq not in noted]
        insert(store, connection, moderator, "undoing", Decision(undo.at, changes))


def latest(store: Store, moderator: str, now: float) -> Decision | None:
    """The decision that the moderator's next undo takes back."""
    mine = (LABELLED | LATE) & (leases.c.moderator == moderator)
    newest = select(func.max(leases.c.since)).where(mine, leases.c.since > now - UNDO_SECONDS)
    with store.db.read() as connection:
        at = connection.scalar(newest.join_from(leases, messages, messages.c.seq == leases.c.seq))
        if at is None:
            return None
        rows = sent_where(connection, mine, leases.c.since == at)
    return Decision(at, [row.change for row in rows])


def arrived_late(store: Store, moderator: str, seqs: Sequence[int]) -> dict[int, Change]:
    """By `seq`: the moderator's labels that stand in the log, though Kafka never confirmed them."""
    mine = leases.c.moderator == moderator, store.db.among(leases.c.seq, seqs)
    with store.db.read() as connection:
        tries = [row.change for row in sent_where(connection, LABELLING | LATE, *mine)]
    words = last_words(store, [change.message for change in tries])
    return {c.message.seq: c for c in tries if c.stands(words[c.message.seq])}


def rows_of(store: Store, moderator: str, decision: Decision) -> ColumnElement[bool]:
    on_its_messages = store.db.among(leases.c.seq, decision.seqs)
    return and_(leases.c.moderator == moderator, leases.c.since == decision.at, on_its_messages)


def sent_where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Sent]:
    """From the oldest decision."""
    own = leases.c["moderator", "state", "since", "said", "earlier", "settles"]
    query = select(*own, messages).join_from(leases, messages, messages.c.seq == leases.c.seq)
    query = query.where(*conditions).order_by(leases.c.since, leases.c.seq.desc())
    found = []
    for moderator, state, since, said, earlier, settles, *message in connection.execute(query):
        change = Change(StoredMessage._make(message), _unpack(said), _unpack(earlier), settles)
        found.append(Sent(moderator, state, since, change))
    return found


def insert(
    store: Store, connection: Connection, moderator: str, state: str, decision: Decision
) -> None:
    rows = [
        (message.seq, moderator, state, decision.at, settles, _pack(said), _pack(earlier))
        for message, said, earlier, settles in decision.changes
    ]
    store.db.insert_rows(connection, leases, rows)


def _pack(word: Word) -> bytes:
    return pack(tuple(word))


def _unpack(packed: bytes) -> Word:
    return Word._make(orjson.loads(packed))
