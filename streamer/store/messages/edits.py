"""Tell an edit from a redelivery."""

from __future__ import annotations

from collections.abc import Sequence, Set
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import Connection, select

from streamer.store.bulk import among
from streamer.store.messages import message_index, numbering
from streamer.store.messages.revisions import ERASED, Revisions
from streamer.store.messages.stored import StoredMessage
from streamer.store.schema import messages

if TYPE_CHECKING:
    from streamer.intake.reader import Incoming


class KnownKeys(NamedTuple):
    """Those of a batch's keys that had a stored message, and the store's last `seq` at the time."""

    keys: Set[int] = frozenset()
    last_message: int | None = None  # None if they must be looked up again


class _Match(NamedTuple):
    """What is known of a message whose id has been seen before."""

    number: int  # of its revision
    verdict: bytes | None = None  # set for a redelivery of a stored message
    subject: int | None = None  # None for a new revision
    is_erased: bool = False


def known_keys(connection: Connection, keys: Sequence[int]) -> KnownKeys:
    # On PostgreSQL a message may commit long after its `seq` was drawn.
    last_message = numbering.last(connection) if connection.dialect.name == "sqlite" else None
    return KnownKeys(message_index.stored_keys(connection, keys), last_message)


class Edits:
    """Within one transaction. It takes the same few steps however many texts an id has had."""

    def __init__(
        self,
        connection: Connection,
        batch: Sequence[Incoming],
        keys: list[int],
        known: KnownKeys,
    ) -> None:
        # The index needs a second search only if another writer has stored messages since.
        last = known.last_message
        is_current = last is not None and last == numbering.last(connection)
        stored = known.keys if is_current else message_index.stored_keys(connection, keys)
        self.revisions = revisions = Revisions(connection, keys)
        # By key, every id that was seen before: its only message's row, or None if it is tracked.
        self.seen: dict[int, StoredMessage | None] = dict.fromkeys(revisions.last_number)
        self.seen |= revisions.untracked(stored)
        # By key, when the earliest of an id's new revisions was sent.
        self.arrived: dict[int, float] = {}
        self._verdicts: dict[int | None, bytes] = {}  # by `seq`
        if revisions.last_number:
            revisions.preload((k, m.id, m.document) for k, m in zip(keys, batch, strict=True))
            seqs = among(messages.c.seq, (r.seq or 0 for r in revisions.by_subject.values()))
            found = connection.execute(select(messages.c.seq, messages.c.verdict).where(seqs))
            self._verdicts = {row.seq: row.verdict for row in found}

    def repeats(
        self, batch: Sequence[Incoming], keys: list[int], sent: Sequence[float]
    ) -> set[int]:
        """The places of the texts that are stored already, or have been erased."""
        places = (at for at, key in enumerate(keys) if key in self.seen) if self.seen else ()
        matches = {at: self.match(batch[at], keys[at], sent[at]) for at in places}
        return {at for at, match in matches.items() if match.verdict or match.is_erased}

    def match(self, message: Incoming, key: int, sent_at: float) -> _Match:
        document = message.document
        if only := self.seen[key]:
            origin = document.origin
            if only.document == document if origin is None else only.origin == origin:
                return _Match(only.revision, only.verdict)
            self._track(only)
        same = self.revisions.find(key, message.id, document, sent_at)
        next_number = self.revisions.last_number[key] + 1
        if same is None:
            return _Match(next_number)
        number = next_number if same.seq is None else same.number
        return _Match(number, self._verdicts.get(same.seq), same.subject, same.state == ERASED)

    def add(self, message: StoredMessage) -> None:
        sent_at = self._track(message)
        self.arrived[message.key] = min(sent_at, self.arrived.get(message.key, sent_at))

    def _track(self, message: StoredMessage) -> float:
        """Returns when the message was sent."""
        self.seen[message.key], self._verdicts[message.seq] = None, message.verdict
        return self.revisions.track(message).sent_at
