"""Put a batch model to any kind of task. Ordinal steps are plain classes to it."""

import time
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax, logsumexp

from bootstrap.compare.contest import Answers, Contest, FeatureChoice, Result
from bootstrap.compare.estimators import MOST_ROWS, BatchModel, Fitted, Training
from bootstrap.compare.matrices import Matrices, Unfit
from bootstrap.examples import split_draws
from streamer.compiled import Floats, Ints
from streamer.quality.figures import membership
from streamer.settings import ModelSettings

FOLDS, _SCORING_ROWS = 3, 2000
_NEVER = -1e6  # the score of a class that training did not meet


class Question(NamedTuple):
    """One choice among classes: the whole task, or one label of a multi-label task."""

    fitted: Fitted
    seen: Ints
    choices: int

    def scores(self, rows: Any) -> Floats:
        scores = np.full((rows.shape[0], self.choices), _NEVER)
        for start in range(0, len(scores), _SCORING_ROWS):
            part = slice(start, start + _SCORING_ROWS)
            scores[part, self.seen] = self.fitted.scores(rows[part])
        if np.isnan(scores).any():
            raise Unfit("its scores are not numbers")
        return scores


class Bench:
    def __init__(
        self, contest: Contest, settings: ModelSettings, choice: FeatureChoice, vocabulary: int
    ) -> None:
        train = contest.train[:MOST_ROWS]
        self._contest, self._task = contest, contest.task
        self._matrices = Matrices(train, contest.test, settings, choice, vocabulary)
        self._true = membership([example.truth or "" for example in train], contest.task)
        self._folds = (split_draws(train, seed=-1) * FOLDS).astype(int)

    def run(self, model: BatchModel) -> Result:
        try:
            # They are about convergence and tiny classes, which the marks show.
            with warnings.catch_warnings(action="ignore"):
                return self._run(model)
        except (Unfit, ValueError, np.linalg.LinAlgError) as problem:
            return Result(model.name, "batch", skipped=str(problem).splitlines()[0])

    def _run(self, model: BatchModel) -> Result:
        view = self._matrices.reduced if model.reduced else self._matrices.terms
        rows = min(self._most_rows(model), len(self._true))
        began = time.process_time()
        questions = self._fit(model, view.train[:rows], self._true[:rows], self._folds[:rows])
        trained = time.process_time()
        answers = self._answer([question.scores(view.test) for question in questions])
        scored = time.process_time()
        return self._contest.mark(model.name, "batch", answers)._replace(
            train_seconds=view.train_seconds + trained - began,
            score_seconds=view.score_seconds + scored - trained,
            train_rows=rows,
            subsampled=rows < len(self._contest.train),
            chosen=self._chosen(questions),
        )

    def _most_rows(self, model: BatchModel) -> int:
        if self._task.kind != "multilabel" or model.most_rows == MOST_ROWS:
            return model.most_rows
        # A slow model is fitted once for each label, at a cost near the square of the rows.
        return int(model.most_rows / np.sqrt(len(self._task.classes)))

    def _fit(self, model: BatchModel, rows: Any, true: Floats, folds: Ints) -> list[Question]:
        if self._task.kind != "multilabel":
            return [_ask(model, Training(rows, true.argmax(axis=1), folds), true.shape[1])]
        return [
            _ask(model, Training(rows, (column == 1).astype(int), folds).only(~np.isnan(column)), 2)
            for column in true.T
        ]

    def _answer(self, scores: list[Floats]) -> Answers:
        task = self._task
        if task.kind == "multilabel":
            margins = np.array([each[:, 1] - each[:, 0] for each in scores]).T
            return Answers((margins > 0).astype(float), margins.max(axis=1, keepdims=True))
        said = np.eye(len(task.classes))[scores[0].argmax(axis=1)]
        if task.normal is None:
            return Answers(said, log_softmax(scores[0], axis=1))
        normal = np.array(task.classes) == task.normal
        others = logsumexp(scores[0][:, ~normal], axis=1, keepdims=True)
        return Answers(said, others - scores[0][:, normal])

    def _chosen(
        self, questions: list[Question]
    ) -> dict[str, dict[str, float]] | dict[str, float] | None:
        if self._task.kind != "multilabel":
            return questions[0].fitted.chosen
        each = zip(self._task.classes, questions, strict=True)
        return {name: q.fitted.chosen for name, q in each if q.fitted.chosen} or None


def _ask(model: BatchModel, training: Training, choices: int) -> Question:
    seen = np.unique(training.classes)
    if len(seen) > 1:
        return Question(model.fit(training), seen, choices)
    constant = Fitted(lambda rows: np.zeros((rows.shape[0], 1)))
    return Question(constant, seen if len(seen) else np.zeros(1, int), choices)
