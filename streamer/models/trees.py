"""What the two tree learners share: their inputs, and scoring from trees flattened into arrays.

A tree reads the two text models' log odds, and then the message's context. It learns from the log
odds that those gave before they learnt the row, and so sees the mistakes made on new text.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from streamer.compiled import Floats, Ints, kernel
from streamer.models.heads import UNKNOWN
from streamer.models.learner import CONTEXT, Batch, Learner, Targets
from streamer.models.river_native import Tree
from streamer.models.state import State

TEXT_MODELS = ("logistic", "naive_bayes")
WIDTH = len(TEXT_MODELS) + len(CONTEXT)
_FEATURE, _LEFT, _RIGHT = range(3)
_MOST_WAITING = 12_000  # answers, which a bag learns in about 20 ms
Tables = tuple[Ints, Floats, Ints]  # a plain tuple, which a kernel takes faster than `FlatTrees`


class FlatTrees(NamedTuple):
    links: Ints  # for each node: its feature (-1 at a leaf), left child and right child
    values: Floats  # its threshold, or a leaf's share of yes
    roots: Ints  # by head and tree

    @classmethod
    def of(cls, trees_by_head: list[list[Tree]]) -> "FlatTrees":
        links: list[int] = []
        values: list[float] = []
        roots = []
        for tree in (tree for trees in trees_by_head for tree in trees):
            roots.append(root := len(values))
            for feature, threshold, left, right, (no, yes) in tree.nodes():
                links += feature, root + left, root + right
                values.append(threshold if feature >= 0 else (yes + 1) / (no + yes + 2))
        by_head = np.array(roots).reshape(len(trees_by_head), -1)
        return cls(np.array(links).reshape(-1, 3), np.array(values), by_head)


class TreeLearner(Learner):
    """It scores as it stood at the last refresh. So until then its rows can wait, and be learnt
    many at a time, however small the batches that bring them."""

    requires = TEXT_MODELS
    saturates = True

    def __init__(self) -> None:
        self._waiting: list[tuple[np.ndarray, ...]] = []
        self._answers_waiting = 0
        self.refresh()

    @abstractmethod
    def _grow(self, head: int, rows: list[list[float]], answers: list[int]) -> None: ...

    @abstractmethod
    def _trees_by_head(self) -> list[list[Tree]]: ...

    @property
    def tables(self) -> Tables:
        return self._flat[:]

    def logits(self, batch: Batch) -> Floats:
        """Of the mean vote of each head's trees."""
        logistic, bayes = map(batch.logits.__getitem__, TEXT_MODELS)
        logits = np.empty(logistic.shape)
        score(*self._flat, logistic, bayes, batch.context, logits)
        return logits

    def learn(self, batch: Batch, targets: Targets) -> Floats:
        logistic, bayes = map(batch.logits.__getitem__, TEXT_MODELS)
        self._waiting.append((logistic, bayes, batch.context, targets.answers, targets.is_replay))
        self._answers_waiting += targets.answers.size
        if self._answers_waiting >= _MOST_WAITING:
            self._catch_up()
        return self.logits(batch)

    def refresh(self) -> None:
        self._catch_up()
        self._flat = FlatTrees.of(self._trees_by_head())

    def dump(self) -> State:
        self._catch_up()
        return super().dump()

    def _catch_up(self) -> None:
        """The trees learn the rows that are new, and no replays."""
        if not self._waiting:
            return
        *columns, is_replay = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting, self._answers_waiting = [], 0
        logistic, bayes, context, answers = (column[~is_replay] for column in columns)
        inputs = np.empty((len(context), WIDTH))
        inputs[:, len(TEXT_MODELS) :] = context
        for head, is_known in enumerate((answers != UNKNOWN).T):
            inputs[:, 0], inputs[:, 1] = logistic[:, head], bayes[:, head]
            self._grow(head, inputs[is_known].tolist(), answers[is_known, head].tolist())


@kernel
def score(
    links: Ints,
    values: Floats,
    roots: Ints,
    logistic: Floats,
    bayes: Floats,
    context: Floats,
    logits: Floats,
) -> None:
    inputs = np.empty(WIDTH)
    for row in range(len(logits)):
        for column in range(len(CONTEXT)):
            inputs[len(TEXT_MODELS) + column] = context[row, column]
        for head in range(len(roots)):
            inputs[0], inputs[1] = logistic[row, head], bayes[row, head]
            yes = 0.0
            for tree in range(roots.shape[1]):
                node = roots[head, tree]
                while links[node, _FEATURE] >= 0:
                    is_above = inputs[links[node, _FEATURE]] > values[node]
                    node = links[node, _RIGHT if is_above else _LEFT]
                yes += values[node]
            logits[row, head] = np.log(yes / (roots.shape[1] - yes))
