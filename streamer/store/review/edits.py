"""Messages that were edited while they waited for review."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import func, select

from streamer.store.messages import message_index
from streamer.store.messages.recent import StoredMessage
from streamer.store.review import decisions, queue
from streamer.store.schema import messages
from streamer.store.store import Store


class Edit(NamedTuple):
    """Another text of a message: its newest, or for the newest, the one before."""

    other: StoredMessage
    is_newer: bool


def edit_of(store: Store, message: StoredMessage) -> Edit | None:
    seqs = _revisions(store, [message]).get(message.id, [])
    if len(seqs) < 2:
        return None
    is_newer = seqs[-1] != message.seq
    others = _read(store, [seqs[-1 if is_newer else -2]])
    return Edit(others[0], is_newer) if others else None


def follow(store: Store, moderator: str, group: Sequence[StoredMessage], now: float) -> set[int]:
    """Let each message wait under its newest text. Returns the revisions that wait no longer.

    An edit that the model allowed waits too, since it may be an attempt to get round the filter.
    An audit stays: its question is about the text that was scored.
    """
    revisions = _revisions(store, group).values()
    edited = {seqs[-1]: set(seqs[:-1]) for seqs in revisions if len(seqs) > 1}
    if not edited:
        return set()
    words, among = decisions.last_words(store, _read(store, list(edited))), store.db.among
    outdated = among(messages.c.seq, [seq for earlier in edited.values() for seq in earlier])
    dequeue = messages.update().where(outdated, ~queue.AUDITED, queue.free_for(moderator, now))
    with store.db.write() as connection:
        gone = set(connection.scalars(dequeue.values(queued=False).returning(messages.c.seq)))
        due = [seq for seq, word in words.items() if word.truth is None and gone & edited[seq]]
        connection.execute(messages.update().where(among(messages.c.seq, due)).values(queued=True))
    return gone


def _revisions(store: Store, batch: Sequence[StoredMessage]) -> dict[str, list[int]]:
    """For each id, the `seq` of its revisions in the order that they were sent."""
    stored = messages.c.seq.in_(message_index.seqs_of(store.db, {m.key for m in batch}))
    sent_at = func.coalesce(messages.c.sent_at, messages.c.received_at)
    query = select(messages.c.id, messages.c.seq).where(stored).order_by(sent_at, messages.c.seq)
    found = defaultdict(list)
    with store.db.read() as connection:
        for id, seq in connection.execute(query):
            found[id].append(seq)
    return found


def _read(store: Store, seqs: Sequence[int]) -> list[StoredMessage]:
    with store.db.read() as connection:
        rows = connection.execute(select(messages).where(store.db.among(messages.c.seq, seqs)))
        return list(map(StoredMessage._make, rows))
