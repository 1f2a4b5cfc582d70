"""Store a batch of messages with their verdicts, telling edits from redeliveries."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import Connection, select

from streamer.decisions.judgement import Judgement
from streamer.store.bulk import among, insert_rows
from streamer.store.messages import audits, message_index, numbering, traffic
from streamer.store.messages.revisions import ERASED, Revisions
from streamer.store.messages.stored import StoredMessage
from streamer.store.packing import pack
from streamer.store.rules import hits
from streamer.store.schema import messages
from streamer.training.example import NO_SIGNALS
from streamer.verdict import needs_moderator

if TYPE_CHECKING:
    from streamer.intake.reader import Incoming


class Remembered(NamedTuple):
    verdicts: list[bytes]  # for every message; a redelivery gets the first verdict again
    fresh: list[int]  # the places in the batch of those that were no redelivery
    seqs: dict[int, int]  # by place, for those that were stored
    joined: int = 0  # how many waiting labels found their message
    campaigns: int = 0  # how many began in this batch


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
    """Tells an edit from a redelivery, in the same few steps however many texts the id has had."""

    def __init__(
        self,
        connection: Connection,
        batch: Sequence[Incoming],
        keys: list[int],
        known: KnownKeys,
    ) -> None:
        # The index needs a second search only if another writer has stored messages since.
        last = known.last_message
        maybe = known.keys if last is not None and last == numbering.last(connection) else keys
        self.revisions = revisions = Revisions(connection, keys)
        # By key, every id that was seen before: its only message's row, or None if it is tracked.
        self.seen: dict[int, Any] = dict.fromkeys(revisions.last_number)
        self.seen |= revisions.untracked(maybe)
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
        if self.seen[key] is not None:
            only, origin = StoredMessage._make(self.seen[key]), document.origin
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


def insert(
    connection: Connection,
    batch: Sequence[Incoming],
    keys: list[int],
    edits: Edits,
    sent: Sequence[float],
    judgement: Judgement,
    numbered: Mapping[int, int],
    generation: int,
    now: float,
) -> Remembered:
    """Store the messages whose places `numbered` gives a `seq`, except redeliveries."""
    seen, unqueued, model_actions = edits.seen, judgement.unqueued, judgement.model_actions
    campaigns, grounds = judgement.campaigns, judgement.grounds
    verdicts, signals, votes = judgement.verdicts, judgement.signals, judgement.votes
    flagged, chances, candidates = judgement.flagged, judgement.audit_chances, judgement.candidates
    published, fresh, asked, seqs = [], [], [], {}
    rows: list[tuple[Any, ...]] = []
    for at, (message, key, verdict) in enumerate(zip(batch, keys, verdicts, strict=True)):
        revision, subject, is_erased = 1, None, False
        if was_seen := key in seen:
            match = edits.match(message, key, sent[at])
            if match.verdict:
                published.append(match.verdict)
                continue
            revision, subject, is_erased = match.number, match.subject, match.is_erased
            verdict = verdict | {"revision": revision}
        published.append(encoded := pack(verdict))
        fresh.append(at)
        if is_erased or at not in numbered:
            continue
        document, seqs[at] = message.document, numbered[at]
        # The fields of `StoredMessage`, as a plain tuple, which is much cheaper to make and insert.
        row = (
            seqs[at], key, message.id, revision, now, flagged[at],
            (needs_moderator(verdict) or at in campaigns) and at not in unqueued, encoded,
            document.text, document.traits or None, message.author, message.channel,
            None if signals[at] is NO_SIGNALS else pack(signals[at]), votes[at] and pack(votes[at]),
            chances[at], sent[at], document.origin, subject,
            document.community, model_actions.get(at), campaigns.get(at),
            grounds[at] if grounds else None,
        )  # fmt: skip
        rows.append(row)
        if was_seen:
            edits.add(StoredMessage._make(row))
        else:
            seen[key] = row
        if candidate := candidates[at]:
            asked.append((StoredMessage._make(row), candidate))
    if rows:
        insert_rows(connection, messages, rows)
        message_index.add(connection, list(seqs.values()))
    edits.revisions.save()
    served = traffic.counted(judgement, fresh)
    audits.record(connection, generation, asked, served.total, now)
    traffic.add(connection, served, now)
    hits.record(connection, judgement.rules, fresh, seqs)
    return Remembered(published, fresh, seqs)
