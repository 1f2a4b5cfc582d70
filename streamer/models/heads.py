"""Every task kind as a row of yes-or-no questions, which the models call heads.

    binary, multi-class   is it abuse? then one head for each kind of abuse, if there are several
    routing               one head for each class
    multi-label           has it any label? then one head for each label
    ordinal               one head for each step: is it at least this bad?

Heads from `rivals` on exclude each other: the highest wins.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from streamer.compiled import Floats
from streamer.task import Label, Task, Truth, label_key

Targets = NDArray[np.int8]
UNKNOWN = -1


def sigmoid(logits: Floats) -> Floats:
    chances: Floats = 1 / (1 + np.exp(-logits.clip(-30, 30)))
    return chances


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Floats = odds / odds.sum(axis=-1, keepdims=True)
    return shares


class Heads:
    def __init__(self, task: Task) -> None:
        self.task = task
        self._index = {name: index for index, name in enumerate(task.classes)}
        self._others = [name for name in task.classes if name != task.normal]
        if task.kind == "ordinal":
            self.count = self.rivals = len(task.classes) - 1
        elif task.kind == "multilabel":
            self.count = self.rivals = len(task.classes) + 1
        else:
            self.rivals = int(task.flags)
            self.count = self.rivals + (len(self._others) if len(self._others) > 1 else 0)
        self._targets = {name: self._targets_of_class(name) for name in task.classes}

    def _targets_of_class(self, name: str) -> Targets:
        if self.task.kind == "ordinal":
            return (np.arange(self.count) < self._index[name]).astype(np.int8)
        targets = np.full(self.count, UNKNOWN, np.int8)
        targets[: self.rivals] = name != self.task.normal
        if name != self.task.normal and self.count > self.rivals:
            targets[self.rivals :] = [other == name for other in self._others]
        return targets

    def targets(self, truth: Truth) -> Targets:
        if isinstance(truth, str):
            return self._targets[truth]
        each = [int(truth.get(name, UNKNOWN)) for name in self.task.classes]
        return np.array([1 in each, *each], np.int8)

    def side(self, truth: Truth, key: int) -> int:
        """The replay pool for this truth. Pool 0 is the normal one, if the task has a normal."""
        if isinstance(truth, str):
            return 0 if truth == self.task.normal else self._index[truth] + 1
        present = sorted(self._index[name] for name, there in truth.items() if there)
        return present[key % len(present)] + 1 if present else 0

    def heads_of(self, label: Label) -> list[int]:
        """The heads whose weights speak for this label."""
        if self.task.kind == "multilabel":
            return [self._index[name] + 1 for name in label] or [0]
        return np.flatnonzero(self._targets[str(label)] == 1).tolist() or [0]

    def offsets(self, class_weights: Mapping[str, float]) -> Floats:
        """Class weights move the decision and leave the scores calibrated."""
        given = {label_key(name): weight for name, weight in class_weights.items()}
        cost = {name: np.log(given.get(label_key(name), 1.0)) for name in self.task.classes}
        if self.task.kind == "ordinal":
            return np.diff(list(cost.values()))
        others = [cost[name] for name in self._others]
        if self.task.kind == "multilabel":
            return np.array([0.0, *others])
        flag = [np.mean(others) - cost[self.task.normal]] if self.task.normal else []
        return np.array([*flag, *others][: self.count])

    def scores(self, logits: Floats) -> tuple[Floats, Floats]:
        """Each row's score, and its probability of each class."""
        task, chance = self.task, sigmoid(logits[:, : self.rivals])
        if task.kind == "multilabel":
            return chance[:, 0], chance[:, 1:]
        if task.kind == "ordinal":
            at_least = np.minimum.accumulate(chance, axis=1)
            classes = 0.0 - np.diff(at_least, axis=1, prepend=1.0, append=0.0)
        elif task.normal is None:
            classes = softmax(logits)
        else:
            classes = np.empty((len(logits), len(task.classes)))
            classes[:, self._index[task.normal]] = 1 - chance[:, 0]
            kinds = softmax(logits[:, 1:]) if self.count > 1 else 1.0
            classes[:, [self._index[name] for name in self._others]] = chance * kinds
        return (chance[:, 0] if task.flags else classes.max(axis=1)), classes

    def labels(self, logits: Floats) -> list[Label]:
        """The decision, from logits that already hold the thresholds' offsets."""
        task, passed = self.task, logits[:, : self.rivals] > 0
        if task.kind == "multilabel":
            rows = passed[:, 1:].tolist()
            return [[n for n, yes in zip(task.classes, row, strict=True) if yes] for row in rows]
        if task.kind == "ordinal":
            return [task.classes[step] for step in passed.cumprod(axis=1).sum(axis=1).tolist()]
        top = logits[:, self.rivals :].argmax(axis=1) if self.count > self.rivals else 0
        if task.normal is None:
            return [task.classes[index] for index in np.asarray(top).tolist()]
        names = [task.normal, *self._others]
        return [names[index] for index in (passed[:, 0] * (top + 1)).tolist()]
