"""Online bagging of Hoeffding trees, in which a tree starts afresh when its own error rises.

river's class of this name watches hits after learning, and so resets its best member. The bag
scores as it stood at the last refresh.
"""

import numpy as np

from streamer.compiled import Floats
from streamer.models.learner import Batch, Learner, Targets
from streamer.models.river_native import RiseDetector, Tree
from streamer.models.state import State
from streamer.models.trees import TEXT_MODELS, WIDTH, FlatTrees, training_rows
from streamer.settings import ModelSettings

BAG_SIZE = 5
MEAN_WEIGHT = 3.0  # of the Poisson draw that says how many times a tree learns a row


class AdwinBagging(Learner):
    requires = TEXT_MODELS

    def __init__(self, heads: int, settings: ModelSettings) -> None:
        self._bags = [_Bag() for _ in range(heads)]
        self.refresh()

    def logits(self, batch: Batch) -> Floats:
        return self._flat.logits(batch)

    def learn(self, batch: Batch, targets: Targets) -> Floats:
        for bag, (rows, answers) in zip(self._bags, training_rows(batch, targets), strict=True):
            bag.learn(rows, answers)
        return self.logits(batch)

    def refresh(self) -> None:
        self._flat = FlatTrees.of([bag.trees for bag in self._bags])

    def dump(self) -> State:
        return {"bags": [bag.dump() for bag in self._bags], "flat": self._flat}

    def restore(self, state: State) -> None:
        for bag, saved in zip(self._bags, state["bags"], strict=True):
            bag.restore(saved)
        self._flat = FlatTrees(*state["flat"])


class _Bag:
    def __init__(self) -> None:
        self.trees = [Tree(WIDTH) for _ in range(BAG_SIZE)]
        self._detectors = [RiseDetector() for _ in range(BAG_SIZE)]
        self._random = np.random.default_rng(0)

    def learn(self, rows: list[list[float]], answers: list[int]) -> None:
        weights = self._random.poisson(MEAN_WEIGHT, (len(rows), BAG_SIZE)).T.tolist()
        for member, detector in enumerate(self._detectors):
            tree = self.trees[member]
            for row, answer, weight in zip(rows, answers, weights[member], strict=True):
                if detector.rose(tree.predict_one(row) != answer):
                    tree = self.trees[member] = Tree(WIDTH)
                if weight:
                    tree.learn_one(row, answer, weight)

    def dump(self) -> State:
        parts = [part.dump() for part in self._parts()]
        return {"parts": parts, "random": self._random.bit_generator.state}

    def restore(self, state: State) -> None:
        for part, saved in zip(self._parts(), state["parts"], strict=True):
            part.restore(saved)
        self._random.bit_generator.state = state["random"]

    def _parts(self) -> list[Tree | RiseDetector]:
        return [*self.trees, *self._detectors]
