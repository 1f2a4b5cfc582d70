"""Train and test a batch model on any kind of task. It takes ordinal steps for plain classes."""

import warnings
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import log_softmax, logsumexp

from bootstrap.compare.estimators import MOST_ROWS, BatchModel, Fitted, Training
from bootstrap.compare.features import Features, reduced, tf_idf
from bootstrap.compare.results import Result, Split, timed
from bootstrap.splits import folds_of
from streamer.compiled import Floats
from streamer.quality.figures import membership
from streamer.settings import ModelSettings
from streamer.task import Label, Task

_SCORING_ROWS = 2000
_UNSEEN_CLASS_SCORE = -1e6


class BatchRunner:
    """Makes the features once, for all the models."""

    def __init__(self, split: Split, settings: ModelSettings, choice: str, vocabulary: int) -> None:
        train = split.train[:MOST_ROWS]
        self._split, self._task = split, split.task
        examples = Features(train, split.test)
        self._terms = cache(lambda: tf_idf(examples, settings, choice, vocabulary))
        self._reduced = cache(lambda: reduced(self._terms()))
        self._true = membership([example.truth or "" for example in train], split.task)
        self._folds = folds_of(train, seed=-1)

    def run(self, model: BatchModel) -> Result:
        """A model that cannot be trained on these rows is skipped, with the cause."""
        try:
            # The warnings are about convergence and tiny classes, whose effect the figures show.
            with warnings.catch_warnings(action="ignore"):
                return self._run(model)
        except ValueError as problem:
            return Result(model.name, "batch", skipped=str(problem).splitlines()[0])

    def _run(self, model: BatchModel) -> Result:
        features = self._reduced() if model.reduced else self._terms()
        count = min(model.most_rows, len(self._true))
        if self._task.is_multilabel and model.most_rows < MOST_ROWS:
            # A slow model is fitted once for each label, at a cost near the square of the rows.
            count = min(count, int(model.most_rows / np.sqrt(len(self._task.classes))))
        training = Training(features.train, self._true, self._folds).only(slice(count))
        fitted, fitting = timed(_fit_task, model, training, self._task)
        scores, scoring = timed(fitted.scores, features.test)
        result = Result(model.name, "batch", train_rows=count, chosen=fitted.chosen)
        result.subsampled = count < len(self._split.train)
        result.train_seconds = features.train_seconds + fitting
        result.score_seconds = features.score_seconds + scoring
        result.measure(self._split, *_decide(scores, self._task))
        return result


def _fit_task(model: BatchModel, training: Training, task: Task) -> Fitted:
    """A multi-label task gets a yes-or-no classifier for each label, from the rows that know it."""
    if not task.is_multilabel:
        classes = training.targets.argmax(axis=1)
        return _fit(model, training._replace(targets=classes), len(task.classes))
    each = {}
    for name, column in zip(task.classes, training.targets.T, strict=True):
        yes_or_no = training._replace(targets=(column == 1).astype(int))
        each[name] = _fit(model, yes_or_no.only(~np.isnan(column)), class_count=2)

    def margins(rows: Any) -> Floats:
        return np.hstack([np.diff(fitted.scores(rows)) for fitted in each.values()])

    return Fitted(margins, {name: one.chosen for name, one in each.items() if one.chosen} or None)


def _decide(scores: Floats, task: Task) -> tuple[list[Label], Floats]:
    """The labels, and the scores that `Result.measure` takes."""
    if task.is_multilabel:
        return [list(compress(task.classes, row)) for row in scores > 0], scores.max(axis=1)[
            :, None
        ]
    labels: list[Label] = [task.classes[at] for at in scores.argmax(axis=1)]
    if not task.flags:
        return labels, log_softmax(scores, axis=1)
    normal = np.array(task.classes) == task.normal
    return labels, logsumexp(scores[:, ~normal], axis=1, keepdims=True) - scores[:, normal]


def _fit(model: BatchModel, training: Training, class_count: int) -> Fitted:
    """The result scores every class, even those that the training rows lack."""
    seen = np.unique(training.targets) if len(training.targets) else [0]
    fitted = model.fit(training) if len(seen) > 1 else Fitted(lambda rows: np.zeros(1))

    def scores(rows: Any) -> Floats:
        table = np.full((rows.shape[0], class_count), _UNSEEN_CLASS_SCORE)
        for start in range(0, len(table), _SCORING_ROWS):
            part = slice(start, start + _SCORING_ROWS)
            table[part, seen] = fitted.scores(rows[part])
        if np.isnan(table).any():
            raise ValueError("its scores are not numbers")
        return table

    return Fitted(scores, fitted.chosen)
