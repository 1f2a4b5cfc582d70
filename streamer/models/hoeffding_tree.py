"""One Hoeffding tree for each head."""

from streamer.models.river_native import Tree
from streamer.models.trees import WIDTH, TreeLearner
from streamer.settings import ModelSettings


class HoeffdingTree(TreeLearner):
    saved = ("_trees", "_flat")

    def __init__(self, heads: int, settings: ModelSettings) -> None:
        self._trees = [Tree(WIDTH) for _ in range(heads)]
        super().__init__()

    def _grow(self, head: int, rows: list[list[float]], answers: list[int]) -> None:
        learn = self._trees[head].learn_one
        for row, answer in zip(rows, answers, strict=True):
            learn(row, answer)

    def _trees_by_head(self) -> list[list[Tree]]:
        return [[tree] for tree in self._trees]
