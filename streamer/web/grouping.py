"""Choose a moderator's next message, with those that are nearly the same."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from streamer.events import Scope
from streamer.settings import ModelSettings
from streamer.store.messages.stored import StoredMessage
from streamer.store.review import campaigns, claims, edits, outbox, queue, reports
from streamer.store.review.queue import Candidate
from streamer.store.store import Store
from streamer.task import Label
from streamer.text.document import Document
from streamer.text.features import Featuriser
from streamer.verdict import decode_verdict, label_of
from streamer.web import teaching
from streamer.web.scorer import Scorer

# The share of character 4-grams that two normalised texts must have in common.
LIKENESS = 0.5
LOOKAHEAD = 1000
# A group is shown whole, so it must stay small enough to read.
MOST_MESSAGES, MOST_TEXTS, MOST_CHARACTERS, MOST_CHARACTERS_IN_ALL = 200, 50, 3000, 10_000

_featurise = Featuriser(ModelSettings(features=("characters",), ngram_min=4, ngram_max=4))


def next_group(
    store: Store, moderator: str, now: float, scorer: Scorer | None = None, scope: Scope = None
) -> list[StoredMessage]:
    """Newest first. A group that the moderator has claimed already is shown again as it was.
    With a `scorer`, messages that would teach its model are offered too.

    A campaign comes as its newest message alone: see `stands_for_campaign`.
    """
    outbox.try_to_reconcile(store.db, now)
    group = _take(store, moderator, claims.claimed_by(store.db, moderator), now, scope)
    if not group and (newest := campaigns.claim_next(store.db, moderator, now, scope)):
        return [newest]
    while not group and (seqs := _next_item(store, moderator, now, scorer, scope)):
        group = _take(store, moderator, seqs, now, scope)
    return group


def stands_for_campaign(message: StoredMessage) -> bool:
    return message.campaign is not None and message.audit_chance is None


def _take(
    store: Store, moderator: str, seqs: Sequence[int], now: float, scope: Scope
) -> list[StoredMessage]:
    group = claims.claim(store.db, moderator, seqs, now, scope)
    outdated = edits.follow(store.db, moderator, group, now)
    return [message for message in group if message.seq not in outdated]


def _next_item(
    store: Store, moderator: str, now: float, scorer: Scorer | None, scope: Scope
) -> list[int]:
    for urgent in (reports.most_reported, queue.oldest_flagged_audit):
        if seq := urgent(store.db, moderator, now, scope):
            return [seq]
    waiting = queue.candidates(store.db, moderator, now, LOOKAHEAD, MOST_CHARACTERS + 1, scope)
    if scorer and scorer.lacks_labels:
        # Such a model flags nothing. So what waits was asked for by a rule, and goes first, or is
        # an audit, which is drawn at random and teaches less.
        if asked := [candidate for candidate in waiting if not candidate.audit]:
            return like_the_first(store, asked)
        if offered := teaching.offer(scorer, scope):
            return offered
    if waiting:
        return like_the_first(store, waiting)
    return teaching.offer(scorer, scope) if scorer and scorer.has_few_labels else []


def like_the_first(store: Store, waiting: Sequence[Candidate]) -> list[int]:
    first = waiting[0]
    if not _may_group(first):
        return [first.seq]
    label = _label(first)
    # What is fine in one community may not be in another.
    peers = [other for other in waiting if other.community == first.community]
    peers = [other for other in peers if _may_group(other) and _label(other) == label]
    apart = queue.ungrouped_texts(store.db)
    if len(first.start) > MOST_CHARACTERS or first.start in apart:
        # Too long to read side by side, or unticked before: only the very same text goes with it.
        twins = [peer.seq for peer in peers if peer.start == first.start]
        return sorted(queue.same_text(store.db, first.seq, twins), reverse=True)[:MOST_MESSAGES]
    peers = [p for p in peers if len(p.start) <= MOST_CHARACTERS and p.start not in apart]
    alike = likeness(list(dict.fromkeys(peer.start for peer in peers)))
    closest = sorted(alike, key=lambda text: -alike[text])[:MOST_TEXTS]
    lengths = zip(closest, accumulate(map(len, closest)), strict=True)
    readable = (text for text, total in lengths if total <= MOST_CHARACTERS_IN_ALL)
    texts = {text for text in readable if alike[text] >= LIKENESS}
    return [peer.seq for peer in peers if peer.start in texts][:MOST_MESSAGES]


def _may_group(candidate: Candidate) -> bool:
    # An audit stands alone: the messages grouped with it would give its verdict away.
    return not candidate.audit and bool(candidate.start.strip())


def _label(candidate: Candidate) -> Label:
    return label_of(decode_verdict(candidate.verdict))


def likeness(texts: list[str]) -> dict[str, float]:
    """Each text's Jaccard index with the first."""
    features = _featurise([Document(text) for text in texts])
    bounds, sizes = features.bounds, np.diff(features.bounds)
    matches = np.isin(features.hashes[: bounds[-1]], features.row(0))
    shared = np.diff(np.concatenate([[0], matches.cumsum()])[bounds])
    indices = shared / np.maximum(sizes + sizes[0] - shared, 1)
    return dict(zip(texts, indices.tolist(), strict=True)) | {texts[0]: 1.0}
