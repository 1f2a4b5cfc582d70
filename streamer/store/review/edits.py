"""Messages that were edited while they waited for review."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from streamer.store.bulk import among
from streamer.store.database import Database
from streamer.store.messages.message_index import has_key, messages_where
from streamer.store.messages.stored import StoredMessage
from streamer.store.review import queue, reports, upkeep
from streamer.store.review.current_labels import current_labels
from streamer.store.schema import AUDITED, SENT_AT, messages


class Edit(NamedTuple):
    """Another text of a message: its newest, or for the newest, the one before."""

    other: StoredMessage
    is_newer: bool


def edit_of(db: Database, message: StoredMessage) -> Edit | None:
    for seqs in _edited(db, [message]):
        is_newer = seqs[-1] != message.seq
        for other in _read(db, [seqs[-1 if is_newer else -2]]):
            return Edit(other, is_newer)
    return None


def follow(db: Database, moderator: str, group: Sequence[StoredMessage], now: float) -> set[int]:
    """Queue each message's newest text in place of its older ones, and return the older `seq`s.

    An edit that the model allowed waits too, since it may be an attempt to get round the filter.
    An audit stays: its question is about the text that was scored. So does any text while the store
    is too busy, and the page then shows the newest beneath it.
    """
    if not (older := {seqs[-1]: set(seqs[:-1]) for seqs in _edited(db, group)}):
        return set()
    outdated = set().union(*older.values())
    is_due = among(messages.c.seq, outdated) & ~AUDITED & queue.free_for(db, moderator, now, None)
    if not (db.count(select(messages.c.seq).where(is_due)) or reports.any_on(db, outdated)):
        return set()
    current = current_labels(db, _read(db, list(older)))
    dequeue = messages.update().where(is_due).values(queued=False).returning(messages.c.seq)

    def move_on(connection: Connection) -> set[int]:
        gone = set(connection.scalars(dequeue))
        due = [seq for seq, label in current.items() if label.truth is None and gone & older[seq]]
        connection.execute(messages.update().where(among(messages.c.seq, due)).values(queued=True))
        for seq, earlier in older.items():
            reports.move(connection, earlier, seq)
        return gone

    return upkeep.attempt(db, move_on) or set()


def _edited(db: Database, batch: Sequence[StoredMessage]) -> list[list[int]]:
    """For each id that has several texts, their `seq`s in the order in which they were sent.
    A text in another community is left out: whoever sees this one may not be allowed to see it."""
    query = select(*messages.c["id", "community", "seq"]).order_by(SENT_AT, messages.c.seq)
    by_id = defaultdict(list)
    with db.read() as connection:
        theirs = has_key(connection, {message.key for message in batch})
        for row in connection.execute(query.where(theirs)):
            by_id[row.id, row.community].append(row.seq)
    own = dict.fromkeys((message.id, message.community) for message in batch)
    return [by_id[each] for each in own if len(by_id[each]) > 1]


def _read(db: Database, seqs: Sequence[int]) -> list[StoredMessage]:
    with db.read() as connection:
        return messages_where(connection, among(messages.c.seq, seqs))
