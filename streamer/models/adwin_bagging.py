"""Online bagging of Hoeffding trees, in which a tree starts afresh when its own error rises.

river's class of this name watches hits after learning, and so resets its best member. The bag
scores as it stood at the last refresh.
"""

from math import factorial

import numpy as np

from streamer.compiled import Floats
from streamer.models.learner import Batch, Learner, Targets
from streamer.models.randomness import uniform
from streamer.models.river_native import RiseDetector, Tree
from streamer.models.state import Saved
from streamer.models.trees import TEXT_MODELS, WIDTH, FlatTrees, Tables, training_rows
from streamer.settings import ModelSettings

BAG_SIZE = 5
# How many times a tree learns a row is a Poisson draw with this mean.
MEAN_WEIGHT = 3.0
_POISSON_CDF = np.cumsum([MEAN_WEIGHT**k / factorial(k) for k in range(20)]) / np.exp(MEAN_WEIGHT)


class AdwinBagging(Learner):
    requires = TEXT_MODELS
    saturates = True
    saved = ("_bags", "_flat")

    def __init__(self, heads: int, settings: ModelSettings) -> None:
        self._bags = [_Bag() for _ in range(heads)]
        self.refresh()

    @property
    def tables(self) -> Tables:
        return self._flat[:]

    def logits(self, batch: Batch) -> Floats:
        return self._flat.logits(batch)

    def learn(self, batch: Batch, targets: Targets) -> Floats:
        for bag, (rows, answers) in zip(self._bags, training_rows(batch, targets), strict=True):
            bag.learn(rows, answers)
        return self.logits(batch)

    def refresh(self) -> None:
        self._flat = FlatTrees.of([bag.trees for bag in self._bags])


class _Bag(Saved):
    saved = ("trees", "_detectors", "_rows_seen")

    def __init__(self) -> None:
        self.trees = [Tree(WIDTH) for _ in range(BAG_SIZE)]
        self._detectors = [RiseDetector() for _ in range(BAG_SIZE)]
        self._rows_seen = 0

    def learn(self, rows: list[list[float]], answers: list[int]) -> None:
        numbers = np.arange(self._rows_seen, self._rows_seen + len(rows), dtype=np.uint64)
        self._rows_seen += len(rows)
        weights = _POISSON_CDF.searchsorted(uniform(numbers, BAG_SIZE, purpose=0)).T.tolist()
        for member, detector in enumerate(self._detectors):
            tree = self.trees[member]
            for row, answer, weight in zip(rows, answers, weights[member], strict=True):
                if detector.rose(tree.predict_one(row) != answer):
                    tree = self.trees[member] = Tree(WIDTH)
                if weight:
                    tree.learn_one(row, answer, weight)
