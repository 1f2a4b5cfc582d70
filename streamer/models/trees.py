"""The Hoeffding tree and the ADWIN-bagged ensemble: river's trees and ADWIN, on dense rows.

river's Rust classes are used directly: they take lists, list their nodes, and save as bytes.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from river._river_rust.tree import NativeHoeffdingTreeClassifier

from streamer.models.randomness import poisson
from streamer.models.river_native import RiseDetector

Tree = NativeHoeffdingTreeClassifier
BAG_SIZE = 5
# The two text scores always come close, and a tree must not wait long for a winner.
TIE = 0.16


class TreeModel(Protocol):
    trees: list[Tree]

    def learn(self, rows: list[list[float]], targets: list[int], keys: list[int]) -> None: ...

    def parts(self) -> Sequence[Tree | RiseDetector]:
        """All that a snapshot must hold."""


def new_tree(width: int) -> Tree:
    # Only majority-class leaves can be flattened exactly. The depth bounds the memory.
    return Tree(width, grace_period=100, delta=0.01, tau=TIE, max_depth=8, leaf_prediction="mc")


class HoeffdingTree:
    def __init__(self, width: int) -> None:
        self.trees = [new_tree(width)]

    def learn(self, rows: list[list[float]], targets: list[int], keys: list[int]) -> None:
        learn = self.trees[0].learn_one
        for row, target in zip(rows, targets, strict=True):
            learn(row, target)

    def parts(self) -> Sequence[Tree]:
        return self.trees


class AdwinBagging:
    """Online bagging in which a member starts afresh when its own error rises.

    river's class of this name watches hits after learning, and so resets its best member.
    """

    def __init__(self, width: int) -> None:
        self._width = width
        self.trees = [new_tree(width) for _ in range(BAG_SIZE)]
        self._detectors = [RiseDetector() for _ in range(BAG_SIZE)]

    def learn(self, rows: list[list[float]], targets: list[int], keys: list[int]) -> None:
        weights = poisson(np.array(keys, np.uint64), BAG_SIZE).T.tolist()
        for member, detector in enumerate(self._detectors):
            tree = self.trees[member]
            for row, target, weight in zip(rows, targets, weights[member], strict=True):
                if detector.rose(tree.predict_one(row) != target):
                    tree = self.trees[member] = new_tree(self._width)
                if weight:
                    tree.learn_one(row, target, weight)

    def parts(self) -> Sequence[Tree | RiseDetector]:
        return [*self.trees, *self._detectors]
