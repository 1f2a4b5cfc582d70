"""What the two tree learners share: their inputs, and scoring from trees flattened into arrays.

A tree reads the two text models' log odds, and then the message's context. It learns from the log
odds that those gave before they learnt the row, and so sees the mistakes made on new text.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamer.compiled import Floats, Ints, kernel
from streamer.models.heads import UNKNOWN
from streamer.models.learner import CONTEXT, Batch, Targets
from streamer.models.river_native import Tree

TEXT_MODELS = ("logistic", "naive_bayes")
WIDTH = len(TEXT_MODELS) + len(CONTEXT)
_FEATURE, _LEFT, _RIGHT = range(3)
Tables = tuple[Ints, Floats, Ints]  # a plain tuple, which a kernel takes faster than `FlatTrees`


class FlatTrees(NamedTuple):
    links: Ints  # for each node: its feature (-1 at a leaf), left child and right child
    values: Floats  # its threshold, or a leaf's share of yes
    roots: Ints  # by head and tree

    @classmethod
    def of(cls, trees_by_head: list[list[Tree]]) -> "FlatTrees":
        links: list[tuple[int, int, int]] = []
        values, roots = [], []
        for tree in (tree for trees in trees_by_head for tree in trees):
            roots.append(root := len(links))
            for node in tree.nodes():
                no, yes = node.counts
                links.append((node.feature, root + node.left, root + node.right))
                values.append(node.threshold if node.feature >= 0 else (yes + 1) / (no + yes + 2))
        return cls(np.array(links), np.array(values), np.reshape(roots, (len(trees_by_head), -1)))

    def logits(self, batch: Batch) -> Floats:
        """Of the mean vote of each head's trees."""
        logistic, bayes = map(batch.logits.__getitem__, TEXT_MODELS)
        logits = np.empty(logistic.shape)
        score(*self, logistic, bayes, batch.context, logits)
        return logits


def training_rows(batch: Batch, targets: Targets) -> Iterator[tuple[list[list[float]], list[int]]]:
    """For each head, the inputs and the answers of the rows that are new."""
    for head, answers in enumerate(targets.answers.T):
        logits = [batch.logits[name][:, head, None] for name in TEXT_MODELS]
        chosen = (answers != UNKNOWN) & ~targets.is_replay
        inputs = np.concatenate([*logits, batch.context], axis=1)
        yield inputs[chosen].tolist(), answers[chosen].tolist()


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
