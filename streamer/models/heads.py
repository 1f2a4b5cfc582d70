"""Every task kind as a row of yes-or-no questions, which the models call heads.

    binary, multi-class   is it abuse? then one head for each kind of abuse, if there are several
    routing               one head for each class
    multi-label           has it any label? then one head for each label
    ordinal               one head for each step: is it at least this bad?

The first `independent` heads each have their own answer. The rest exclude each other: the one with
the highest log odds wins.
"""

from collections.abc import Mapping
from typing import cast

import numpy as np
from numpy.typing import NDArray

from streamer.compiled import Floats
from streamer.models.chances import EXCLUSIVE, MULTILABEL, NO_NORMAL, ORDINAL, write_chances
from streamer.task import Label, Task, Truth, label_key

Answers = NDArray[np.int8]
UNKNOWN = -1


class Heads:
    def __init__(self, task: Task) -> None:
        self.task = task
        self._index = {name: index for index, name in enumerate(task.classes)}
        self._others = [name for name in task.classes if name != task.normal]
        self._kind = ORDINAL if task.is_ordinal else MULTILABEL if task.is_multilabel else EXCLUSIVE
        self._normal = NO_NORMAL if task.normal is None else self._index[task.normal]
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
        return self.scores(logits)[0]

    def scores(self, logits: Floats, digits: int = 0) -> tuple[Floats, Floats]:
        """Each row's score, and its probability of each class, rounded if `digits` are given."""
        scores, classes = np.empty(len(logits)), np.empty((len(logits), len(self._index)))
        write_chances(logits, self._kind, self._normal, digits and 10**digits, scores, classes)
        return scores, classes

    def labels(self, logits: Floats) -> list[Label]:
        """Each row's label, from log odds to which the thresholds' offsets have been added."""
        task = self.task
        if self.count == 1 and self._kind == EXCLUSIVE:
            normal, flagged = cast(str, task.normal), self._others[0]
            return [flagged if logit > 0 else normal for logit in logits.ravel().tolist()]
        passed = logits[:, : self.independent] > 0
        if task.is_multilabel:
            rows = passed[:, 1:].tolist()
            return [[n for n, yes in zip(task.classes, row, strict=True) if yes] for row in rows]
        if task.is_ordinal:
            return [task.classes[step] for step in passed.cumprod(axis=1).sum(axis=1).tolist()]
        names = self._others if task.normal is None else [task.normal, *self._others]
        top = logits[:, self.independent :].argmax(axis=1)
        chosen = top if task.normal is None else passed[:, 0] * (top + 1)
        return [names[index] for index in chosen.tolist()]
