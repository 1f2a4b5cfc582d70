"""How a model that a starter set has taught is weighed, until real labels take over.

A mix that is fitted on synthetic rows trusts the models that memorise them, and does badly on real
text. So these weights are fixed. They were chosen on the streams: see docs/benchmarks.md.
"""

import numpy as np

from streamer.models.heads import Answers, Heads
from streamer.models.state import Saved
from streamer.training.ensemble import Ensemble
from streamer.training.mixing import Mix

# Naive Bayes carries over to new kinds of text best. The intercept allows for real traffic having
# far less abuse than a starter set has.
HASHED_WEIGHTS, INTERCEPT = {"logistic": 0.8, "naive_bayes": 0.5}, -2.0
# What synthetic rows teach about the vector is worth less than a classifier's output.
PRETRAINED_WEIGHTS = {"vector": 0.3, "output": 0.5}
# A classifier's own output was learnt from real text. So the better it tells every flagged class
# from normal, the less the hashed models count: half, when it puts them this far apart in log odds.
HALVING_SEPARATION = 0.5
# After this many real labels, each is halfway to its usual value. Deletes cannot show
# how common abuse is, so the intercept gives way slowly. Audits move it sooner.
WEIGHTS_HALF_LIFE, INTERCEPT_HALF_LIFE = 200, 1000


class StarterWeights(Saved):
    saved = ("is_learning", "_taught")

    def __init__(self, ensemble: Ensemble, heads: Heads) -> None:
        self._ensemble = ensemble
        self.is_learning = False  # the starter's rows are still coming
        # Only the heads that they say yes to get these weights, since Naive Bayes says yes to most
        # texts for a class that it has hardly seen. Heads that compete keep their usual ones too.
        self._taught = np.zeros(heads.independent, bool)

    def note(self, answers: Answers) -> None:
        self._taught |= answers[: len(self._taught)] == 1

    def apply(self, real_labels: int) -> None:
        if self.is_learning or not self._taught.any():
            return
        mix, hashed = self._ensemble.mix, HASHED_WEIGHTS
        if mix.voters[: len(hashed)] != list(hashed):
            hashed = {mix.voters[0]: 1.0}
        self._restart(mix, hashed, real_labels)
        if second := self._ensemble.second:
            kept = HALVING_SEPARATION / (HALVING_SEPARATION + second.discriminant.output_separation)
            lessened = {name: kept * weight for name, weight in hashed.items()}
            self._restart(second.mix, lessened | PRETRAINED_WEIGHTS, real_labels)
            self._restart(second.alone, PRETRAINED_WEIGHTS, real_labels)

    def _restart(self, mix: Mix, weights: dict[str, float], real_labels: int) -> None:
        start = np.array([*(weights.get(name, 0.0) for name in mix.voters), INTERCEPT])
        half_lives = np.array([*[WEIGHTS_HALF_LIFE] * len(mix.voters), INTERCEPT_HALF_LIFE])
        shares = half_lives / (half_lives + real_labels)
        heads = self._taught.nonzero()[0].tolist()
        mix.restart(heads, shares * start + (1 - shares) * mix.usual_start)
