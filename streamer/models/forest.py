"""The tree models of every head, and their flattened form, which is what scores."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from streamer.compiled import Floats, Ints, kernel
from streamer.models.heads import UNKNOWN, Targets
from streamer.models.river_native import RiseDetector
from streamer.models.trees import AdwinBagging, HoeffdingTree, Tree, TreeModel

TREE_MODELS: dict[str, Callable[[int], TreeModel]] = {
    "hoeffding_tree": HoeffdingTree,
    "adwin_bagging": AdwinBagging,
}


class Flat(NamedTuple):
    links: Ints  # for each node: its feature (-1 at a leaf), left child and right child
    values: Floats  # its threshold, or a leaf's share of yes
    roots: Ints
    spans: Ints  # [head, model] gives the first and the end of that model's roots


@kernel
def tree_logit(flat: Flat, head: int, model: int, row: Floats) -> float:
    first, end = flat.spans[head, model, 0], flat.spans[head, model, 1]
    if first == end:
        return 0.0
    total = 0.0
    for tree in range(first, end):
        node = flat.roots[tree]
        while flat.links[node, 0] >= 0:
            node = flat.links[node, 1 + (row[flat.links[node, 0]] > flat.values[node])]
        total += flat.values[node]
    return float(np.log(total / (end - first - total)))


class Forest:
    def __init__(self, heads: int, width: int, enabled: Collection[str]) -> None:
        self._models = [
            {
                slot: make(width)
                for slot, (n, make) in enumerate(TREE_MODELS.items())
                if n in enabled
            }
            for _ in range(heads)
        ]

    def learn(self, rows: Floats, targets: Targets, keys: Ints) -> None:
        """`rows` is indexed by example, head and feature."""
        for head, models in enumerate(self._models):
            known = targets[:, head] != UNKNOWN
            lesson = rows[known, head].tolist(), targets[known, head].tolist(), keys[known].tolist()
            for model in models.values():
                model.learn(*lesson)

    def flatten(self) -> Flat:
        links: list[tuple[int, int, int]] = []
        values: list[float] = []
        roots: list[int] = []
        spans = np.zeros((len(self._models), len(TREE_MODELS), 2), np.int64)
        for head, models in enumerate(self._models):
            for slot, model in models.items():
                spans[head, slot] = len(roots), len(roots) + len(model.trees)
                for tree in model.trees:
                    roots.append(root := len(links))
                    nodes = tree.nodes() or [(-1, 0.0, 0, 0, [0.0, 0.0], 0, True)]
                    for feature, threshold, left, right, (no, yes), _, _ in nodes:
                        links.append((feature, root + left, root + right))
                        values.append(threshold if feature >= 0 else (yes + 1) / (no + yes + 2))
        table = np.array(links, np.int64).reshape(-1, 3)
        return Flat(table, np.array(values, np.float64), np.array(roots, np.int64), spans)

    def parts(self) -> list[Tree | RiseDetector]:
        return [part for models in self._models for m in models.values() for part in m.parts()]
