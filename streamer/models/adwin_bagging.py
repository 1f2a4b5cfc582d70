"""Online bagging of Hoeffding trees, in which a tree starts afresh when its own error rises.

river's class of this name watches hits after learning, and so resets its best member.
"""

from math import factorial

import numpy as np

from streamer.models.randomness import uniform
from streamer.models.river_native import RiseDetector, Tree
from streamer.models.state import Saved
from streamer.models.trees import WIDTH, TreeLearner
from streamer.settings import ModelSettings

BAG_SIZE = 5
# How many times a tree learns a row is a Poisson draw with this mean.
MEAN_WEIGHT = 3.0
_POISSON_CDF = np.cumsum([MEAN_WEIGHT**k / factorial(k) for k in range(20)]) / np.exp(MEAN_WEIGHT)


class AdwinBagging(TreeLearner):
    saved = ("_bags", "_flat")

    def __init__(self, heads: int, settings: ModelSettings) -> None:
        self._bags = [_Bag() for _ in range(heads)]
        super().__init__()

    def _grow(self, head: int, rows: list[list[float]], answers: list[int]) -> None:
        self._bags[head].learn(rows, answers)

    def _trees_by_head(self) -> list[list[Tree]]:
        return [bag.trees for bag in self._bags]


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
            predict, learn = self.trees[member].predict_one, self.trees[member].learn_one
            (errors, count), changes = detector.window, detector.changes
            for row, answer, weight in zip(rows, answers, weights[member], strict=True):
                # `detector.rose`, with the window followed here, in half the time.
                if changes(is_wrong := predict(row) != answer):
                    if detector.restart_if_above(errors, count):
                        tree = self.trees[member] = Tree(WIDTH)
                        predict, learn = tree.predict_one, tree.learn_one
                    (errors, count), changes = detector.window, detector.changes
                else:
                    errors, count = errors + is_wrong, count + 1
                if weight:
                    learn(row, answer, weight)
