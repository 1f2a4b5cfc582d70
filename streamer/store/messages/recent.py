"""Store a batch of messages with their verdicts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import Connection

from streamer.decisions.judgement import Judgement
from streamer.store.bulk import insert_columns
from streamer.store.messages import audits, message_index, traffic
from streamer.store.messages.edits import Edits
from streamer.store.messages.stored import StoredMessage
from streamer.store.packing import pack
from streamer.store.rules import hits
from streamer.store.schema import messages
from streamer.training.example import NO_SIGNALS
from streamer.verdict import needs_moderator

if TYPE_CHECKING:
    from streamer.intake.reader import Incoming

# By each field of `StoredMessage`, a batch's values: much cheaper than rows to make and to insert.
_Columns = dict[str, Any]


class Remembered(NamedTuple):
    verdicts: list[bytes]  # for every message; a redelivery gets the first verdict again
    fresh: list[int]  # the places in the batch of those that were no redelivery
    seqs: dict[int, int]  # by place, for those that were stored
    joined: int = 0  # how many waiting labels found their message
    campaigns: int = 0  # how many began in this batch


def insert(
    connection: Connection,
    batch: Sequence[Incoming],
    keys: list[int],
    edits: Edits,
    sent: Sequence[float],
    judgement: Judgement,
    seqs: dict[int, int],
    generation: int,
    now: float,
) -> Remembered:
    """Store the messages whose places `seqs` has, except redeliveries, which it takes out."""
    columns = _columns(batch, keys, sent, judgement, seqs, now)
    redelivered = _settle_known_ids(batch, edits, judgement, columns, seqs)
    fresh = [at for at in range(len(batch)) if at not in redelivered]
    if seqs:
        kept = [columns[name] for name in StoredMessage._fields]
        if len(seqs) < len(batch):
            kept = [[column[at] for at in seqs] for column in kept]
        insert_columns(connection, messages, kept)
        message_index.add(connection, list(seqs.values()))
    edits.revisions.save()
    served = traffic.counted(judgement, fresh)
    candidates = compress(enumerate(judgement.candidates), judgement.candidates)
    asked = [(_row(columns, at), audit) for at, audit in candidates if audit and at in seqs]
    audits.record(connection, generation, asked, served.total, now)
    traffic.add(connection, served, now)
    hits.record(connection, judgement.rules, fresh, seqs)
    return Remembered(columns["verdict"], fresh, seqs)


def _columns(
    batch: Sequence[Incoming],
    keys: list[int],
    sent: Sequence[float],
    judgement: Judgement,
    seqs: dict[int, int],
    now: float,
) -> _Columns:
    """As if every message had a new id."""
    count, verdicts = len(batch), judgement.verdicts
    ids, documents, authors, channels, *_ = zip(*batch, strict=True)
    texts, traits, communities = zip(*documents, strict=True)
    queued = list(map(needs_moderator, verdicts))
    for at in judgement.campaigns:
        queued[at] = True
    for at in judgement.unqueued:
        queued[at] = False
    return {
        "seq": list(map(seqs.get, range(count))),
        "key": keys,
        "id": ids,
        "revision": [1] * count,
        "received_at": [now] * count,
        "flagged": judgement.flagged,
        "queued": queued,
        "verdict": list(map(pack, verdicts)),
        "text": texts,
        "traits": [own or None for own in traits],
        "author": authors,
        "channel": channels,
        "signals": [None if own is NO_SIGNALS else pack(own) for own in judgement.signals],
        "votes": [own and pack(own) for own in judgement.votes],
        "audit_chance": judgement.audit_chances,
        "sent_at": sent,
        "origin": [document.origin for document in documents],
        "first_subject": [None] * count,
        "community": communities,
        "model_action": list(map(judgement.model_actions.get, range(count))),
        "campaign": list(map(judgement.campaigns.get, range(count))),
        "grounds": judgement.grounds or [None] * count,
    }


def _settle_known_ids(
    batch: Sequence[Incoming],
    edits: Edits,
    judgement: Judgement,
    columns: _Columns,
    seqs: dict[int, int],
) -> set[int]:
    """Give each edit its revision, and each redelivery its first verdict. Returns the places of the
    redeliveries."""
    redelivered, seen = set(), edits.seen
    keys: list[int] = columns["key"]
    known = {*seen, *(key for key, times in Counter(keys).items() if times > 1)}
    for at in compress(range(len(batch)), map(known.__contains__, keys)):
        if (key := keys[at]) not in seen:
            if at in seqs:
                seen[key] = _row(columns, at)
            continue
        match = edits.match(batch[at], key, columns["sent_at"][at])
        if match.verdict or match.is_erased:
            seqs.pop(at, None)
        if match.verdict:
            redelivered.add(at)
        columns["revision"][at], columns["first_subject"][at] = match.number, match.subject
        columns["verdict"][at] = match.verdict or pack(
            judgement.verdicts[at] | {"revision": match.number}
        )
        if at in seqs:
            edits.add(_row(columns, at))
    return redelivered


def _row(columns: _Columns, at: int) -> StoredMessage:
    return StoredMessage(**{name: column[at] for name, column in columns.items()})
