"""While the model has few labels, put the message that would teach it most into the queue."""

from streamer.events import Scope
from streamer.store.review import queue
from streamer.web.scorer import Scorer

CANDIDATES = 1000  # the latest messages, among which it chooses


def offer(scorer: Scorer, scope: Scope) -> list[int]:
    """The `seq` of the message, or none if every candidate has been labelled or offered, or if the
    store is too busy to queue it."""
    characters = scorer.store.head().generation.settings.max_characters
    unlabelled = queue.never_queued(scorer.store.db, CANDIDATES, characters, scope)
    best = scorer.most_instructive(list(unlabelled.values()))
    if best is None:
        return []
    seq = list(unlabelled)[best]
    return [seq] if queue.try_to_add(scorer.store.db, seq) else []
