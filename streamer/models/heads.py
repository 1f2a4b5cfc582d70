"""Every task kind as a row of yes-or-no questions, which the models call heads.

    binary, multi-class   is it abuse? then one head for each kind of abuse, if there are several
    routing               one head for each class
    multi-label           has it any label? then one head for each label
    ordinal               one head for each step: is it at least this bad?

The first `independent` heads each have their own answer. The rest exclude each other: the one with
the highest log odds wins.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from streamer.compiled import Floats
from streamer.task import Label, Task, Truth, label_key

Answers = NDArray[np.int8]
UNKNOWN = -1
NO_ANSWERS: Answers = np.empty((0, 0), np.int8)  # what a kernel is given when it only scores


def sigmoid(logits: Floats) -> Floats:
    chances: Floats = 1.0 / (1.0 + np.exp(np.minimum(-logits, 30.0)))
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
        self._other_columns = np.array([self._index[name] for name in self._others])
        if task.is_ordinal:
            self.count = self.independent = len(task.classes) - 1
        elif task.is_multilabel:
            self.count = self.independent = len(task.classes) + 1
        else:
            self.independent = int(task.flags)
            self.count = self.independent + (len(self._others) if len(self._others) > 1 else 0)
        self._answers = {name: self._answers_of_class(name) for name in task.classes}

    def _answers_of_class(self, name: str) -> Answers:
        if self.task.is_ordinal:
            return (np.arange(self.count) < self._index[name]).astype(np.int8)
        answers = np.full(self.count, UNKNOWN, np.int8)
        answers[: self.independent] = name != self.task.normal
        if name != self.task.normal and self.count > self.independent:
            answers[self.independent :] = [other == name for other in self._others]
        return answers

    def answers(self, truth: Truth) -> Answers:
        if isinstance(truth, str):
            return self._answers[truth]
        each = [int(truth.get(name, UNKNOWN)) for name in self.task.classes]
        return np.array([1 in each, *each], np.int8)

    def certain(self, answers: Answers) -> Answers:
        """Rows of answers without the guesses. A multi-label truth that finds no fault, but leaves
        classes unknown, is learnt as normal, since every label is like that after a class is added.
        It must not force a verdict."""
        if not self.task.is_multilabel:
            return answers
        certain = answers.copy()
        certain[(answers[:, 0] == 0) & (answers == UNKNOWN).any(axis=1), 0] = UNKNOWN
        return certain

    def pool(self, truth: Truth, key: int) -> int:
        """The replay pool for this truth. Pool 0 is the normal one, if the task has a normal."""
        if isinstance(truth, str):
            return 0 if truth == self.task.normal else self._index[truth] + 1
        present = sorted(self._index[name] for name, there in truth.items() if there)
        return present[key % len(present)] + 1 if present else 0

    def heads_of(self, label: Label) -> list[int]:
        """The heads that answer yes for this label, or the first if none does."""
        if self.task.is_multilabel:
            return [self._index[name] + 1 for name in label] or [0]
        return np.flatnonzero(self._answers[str(label)] == 1).tolist() or [0]

    def offsets(self, class_weights: Mapping[str, float]) -> Floats:
        """Class weights move the decision and leave the scores calibrated."""
        given = {label_key(name): weight for name, weight in class_weights.items()}
        cost = {name: np.log(given.get(label_key(name), 1.0)) for name in self.task.classes}
        if self.task.is_ordinal:
            return np.diff(list(cost.values()))
        others = [cost[name] for name in self._others]
        if self.task.is_multilabel:
            return np.array([0.0, *others])
        flag = [np.mean(others) - cost[self.task.normal]] if self.task.normal else []
        return np.array([*flag, *others][: self.count])

    def sharing_a_fitted_threshold(self, rule: float | str) -> list[slice]:
        """Under this `model.threshold`, the groups of heads that each get the best-F1 threshold."""
        if rule == "best_f1":
            return [slice(head, head + 1) for head in range(self.independent)]
        # One for all labels, since a rare label has too few rows to choose its own.
        return [slice(1, None)] if rule == "auto" and self.task.is_multilabel else []

    def score(self, logits: Floats) -> Floats:
        """The probability that a message is not normal or, in routing, that of its top class."""
        if self.task.flags:
            return sigmoid(logits[..., 0])
        top: Floats = self._class_scores(logits).max(axis=-1)
        return top

    def scores(self, logits: Floats) -> tuple[Floats, Floats]:
        """Each row's score, and its probability of each class."""
        score, normal = self.score(logits), self.task.normal
        if normal is None or self.task.is_ordinal:
            return score, self._class_scores(logits)
        classes = np.empty((len(logits), len(self.task.classes)))
        classes[:, self._index[normal]] = 1 - score
        if self.count > 1:
            classes[:, self._other_columns] = score[:, None] * softmax(logits[:, 1:])
        else:
            classes[:, 1 - self._index[normal]] = score
        return score, classes

    def _class_scores(self, logits: Floats) -> Floats:
        """For the multi-label, ordinal and routing tasks."""
        if self.task.is_multilabel:
            return sigmoid(logits[..., 1:])
        if self.task.is_ordinal:
            at_least = np.minimum.accumulate(sigmoid(logits), axis=-1)
            return 0.0 - np.diff(at_least, prepend=1.0, append=0.0)
        return softmax(logits)

    def labels(self, logits: Floats) -> list[Label]:
        """Each row's label, from log odds to which the thresholds' offsets have been added."""
        task, passed = self.task, logits[:, : self.independent] > 0
        if task.is_multilabel:
            rows = passed[:, 1:].tolist()
            return [[n for n, yes in zip(task.classes, row, strict=True) if yes] for row in rows]
        if task.is_ordinal:
            return [task.classes[step] for step in passed.cumprod(axis=1).sum(axis=1).tolist()]
        names = self._others if task.normal is None else [task.normal, *self._others]
        if self.count == self.independent:
            return [names[is_flagged] for is_flagged in passed[:, 0].tolist()]
        top = logits[:, self.independent :].argmax(axis=1)
        chosen = top if task.normal is None else passed[:, 0] * (top + 1)
        return [names[index] for index in chosen.tolist()]
