"""Score one short, plain text in a single call to compiled code.

A batch takes a call for each step, with arrays made for each, and for one message that would be
most of the cost. This calls the same kernels in the same order, and leaves to the batch's way any
text that needs more: see `Model.assess`.
"""

from typing import Any

import numpy as np

from streamer.compiled import Floats, kernel
from streamer.models import logistic, naive_bayes, trees
from streamer.models.learner import CONTEXT
from streamer.text import survey
from streamer.text.document import Document
from streamer.text.features import NO_COMMUNITY, Featuriser, community_hash
from streamer.text.hashing import hash_batch
from streamer.text.normalise import STYLE, normalise_batch
from streamer.text.windows import LONG
from streamer.training.corrections import fingerprints
from streamer.training.ensemble import Ensemble
from streamer.training.example import NO_SIGNALS, Signals
from streamer.training.mixing import mixed_logits

LEARNERS = ["logistic", "naive_bayes", "hoeffding_tree", "adwin_bagging"]
NOT_PLAIN = 0  # No text has this fingerprint.


class OneMessage:
    def __init__(self, featuriser: Featuriser, ensemble: Ensemble) -> None:
        self._featuriser, self._mix = featuriser, ensemble.mix
        self._learners: list[Any] = ensemble.learners  # each after those that it requires
        self._is_usual = ensemble.names == LEARNERS and not (ensemble.second or featuriser.rewords)
        self._heads = len(ensemble.mix.weights)

    def __call__(self, document: Document, signals: Signals) -> tuple[Floats, Floats, int] | None:
        """The learners' log odds, the mix's before any correction, and the text's fingerprint."""
        text, traits, community = document
        if traits or len(text) > LONG or not self._is_usual:
            return None
        logits, mixed = np.empty((len(LEARNERS), 1, self._heads)), np.empty((1, self._heads))
        bayes, lead, tree, bag = self._learners
        fingerprint = _score(
            text.encode("utf-32", "surrogatepass"),
            community_hash(community) if community else NO_COMMUNITY,
            signals if signals is NO_SIGNALS else tuple(map(float, signals)),
            self._featuriser.tables,
            bayes.tables,
            lead.tables,
            tree.tables,
            bag.tables,
            self._mix.places,
            self._mix.weights,
            logits,
            mixed,
        )
        return None if fingerprint == NOT_PLAIN else (logits, mixed, fingerprint)


@kernel
def _score(
    encoded: bytes,
    community: int,
    signals: tuple[float, ...],
    reading: tuple[Any, ...],
    bayes: tuple[Any, ...],
    lead: tuple[Any, ...],
    tree: tuple[Any, ...],
    bag: tuple[Any, ...],
    voters: np.ndarray,
    weights: Floats,
    logits: Floats,
    mixed: Floats,
) -> int:
    """Fills the last two. `encoded` starts with a byte order mark."""
    bits, kinds, caseless, plain, steps, groups, shortest, longest, limit = reading
    raw, zeros = np.frombuffer(encoded, np.uint32)[1:], np.zeros(2, np.int64)
    if not survey.is_plain(raw, bits):
        return NOT_PLAIN
    bounds, communities = np.zeros(2, np.int64), np.empty(1, np.uint32)
    context = np.zeros((1, len(CONTEXT)))
    bounds[1], communities[0] = len(raw), community
    for at in range(len(signals)):
        context[0, len(STYLE) + at] = signals[at]
    codes, bounds = normalise_batch(raw, bounds, kinds, caseless, steps, context)
    if bounds[1] > LONG:
        return NOT_PLAIN
    hashes, bounds = hash_batch(
        codes, zeros[:1], bounds[:1], bounds[1:], raw[:0], zeros, communities, context,
        kinds, plain, groups, shortest, longest, limit,
    )  # fmt: skip
    ratios = np.empty((len(weights), len(hashes)), np.float32)
    naive_bayes.score(*bayes, hashes, bounds, ratios, logits[1])
    logistic.score(*lead, hashes, bounds, ratios, logits[0])
    trees.score(*tree, logits[0], logits[1], context, logits[2])
    trees.score(*bag, logits[0], logits[1], context, logits[3])
    mixed_logits(logits, voters, weights, mixed)
    return int(fingerprints(hashes, bounds)[0])
