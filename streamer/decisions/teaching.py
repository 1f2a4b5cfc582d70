"""Which unlabelled message would teach the model most."""

from collections.abc import Sequence

import numpy as np

from streamer.compiled import Floats
from streamer.text.document import Document
from streamer.text.hashing import WHOLE_WORD
from streamer.training.model import Model

FEW_LABELS = 200  # from people: starter sets and machines do not count


def wants_teaching(model: Model) -> bool:
    return not model.ready or model.approvals.labels_by_people < FEW_LABELS


def most_instructive(model: Model, documents: Sequence[Document]) -> int | None:
    """The place of a text that the model is unsure of, and that has new words which many of the
    others have too. By uncertainty alone the choice teaches no more than a random one."""
    places = [
        at
        for at, document in enumerate(documents)
        if document.text.strip() and not model.approvals.is_ruled_on(document)
    ]
    if not places:
        return None
    open_texts = [documents[at] for at in places]
    worth = _doubt(model, open_texts) * np.sqrt(_shared_new_words(model, open_texts))
    return places[worth.argmax()]


def _doubt(model: Model, documents: Sequence[Document]) -> Floats:
    """A model that is not ready lacks labels of one class, so it seeks the likeliest of those."""
    scores, standing = model.heads.score(model.assess(documents).mixed), model.planner.standing
    if not model.task.flags:
        return 1 - scores
    if model.ready:
        return scores * (1 - scores)
    return 1 - scores if 2 * standing[0] < standing.total() else scores


def _shared_new_words(model: Model, documents: Sequence[Document]) -> Floats:
    """For each text: how many other texts share a word of it that no label has, on average."""
    hashes, bounds, _ = model.featurise(documents)
    is_word = (hashes & WHOLE_WORD) > 0
    words, rows = hashes[is_word], np.arange(len(documents)).repeat(np.diff(bounds))[is_word]
    _, which, texts = np.unique(words, return_inverse=True, return_counts=True)
    shared = (texts[which] - 1) * ~model.vocabulary.has(words)
    totals, counts = (np.bincount(rows, each, len(documents)) for each in (shared, None))
    return (totals + 1) / (counts + 1)
