"""One Hoeffding tree for each head. It scores as it stood at the last refresh."""

from streamer.compiled import Floats
from streamer.models.learner import Batch, Learner, Targets
from streamer.models.river_native import Tree
from streamer.models.trees import TEXT_MODELS, WIDTH, FlatTrees, Tables, training_rows
from streamer.settings import ModelSettings


class HoeffdingTree(Learner):
    requires = TEXT_MODELS
    saturates = True
    saved = ("_trees", "_flat")

    def __init__(self, heads: int, settings: ModelSettings) -> None:
        self._trees = [Tree(WIDTH) for _ in range(heads)]
        self.refresh()

    @property
    def tables(self) -> Tables:
        return self._flat[:]

    def logits(self, batch: Batch) -> Floats:
        return self._flat.logits(batch)

    def learn(self, batch: Batch, targets: Targets) -> Floats:
        for tree, (rows, answers) in zip(self._trees, training_rows(batch, targets), strict=True):
            for row, answer in zip(rows, answers, strict=True):
                tree.learn_one(row, answer)
        return self.logits(batch)

    def refresh(self) -> None:
        self._flat = FlatTrees.of([[tree] for tree in self._trees])
