"""The model as a scikit-learn classifier."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from streamer.compiled import Floats
from streamer.library.classes import Classes, Kind, name_of
from streamer.library.in_memory import InMemoryModel, model_settings, read_messages
from streamer.settings import ModelSettings
from streamer.store.labels.seed_rows import Row, examples_of
from streamer.task import Truth


class Estimator(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies messages: texts, or dicts with `text`, `email` or `email_base64`, and perhaps
    `author`. `y` holds one label each, or is a matrix of 0 and 1 for a multi-label task.

    Parameters
    ----------
    normal
        The label of a harmless message. By default, one such as False, 0, "ham" or "ok", if any.
    kind
        "ordinal", or "routing" (no label is normal).
    classes
        All the labels, from mildest to worst if they are ordinal. By default, those in `y`, sorted.
    **settings
        Model settings, such as `ngram_max=5`. Each is a parameter that a search can vary.
    """

    def __init__(
        self,
        normal: Any = None,
        kind: Kind | None = None,
        classes: Sequence[Any] | None = None,
        **settings: Any,
    ) -> None:
        self.normal, self.kind, self.classes, self._settings = normal, kind, classes, settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep), **self._settings}

    def set_params(self, **params: Any) -> Self:
        settings = {name: params.pop(name) for name in params.keys() & ModelSettings.model_fields}
        super().set_params(**params)
        self._settings = self._settings | settings
        return self

    def fit(self, X: Any, y: Any) -> Self:
        """Start again, with the rows as seeds. Their order makes no difference."""
        messages, y = read_messages(_messages(X)), _targets(X, y)
        self._start(y, self.classes, fair_feedback=False)
        documents = self._model.read(messages)
        rows = [
            Row(None, document, truth, message.author, where="", channel=message.channel)
            for message, document, truth in zip(messages, documents, self._truths(y), strict=True)
        ]
        model = self._model.model
        model.learn(examples_of(rows))
        model.settle()
        if not model.ready:
            warnings.warn(
                "too few rows: with under 10 in each of two classes, predictions are guesses",
                stacklevel=2,
            )
        return self

    def partial_fit(self, X: Any, y: Any, classes: Sequence[Any] | None = None) -> Self:
        """Learn more rows, in their order. If the first lack a class, give all the `classes`."""
        messages, y = read_messages(_messages(X)), _targets(X, y)
        if not hasattr(self, "classes_"):
            self._start(y, classes if self.classes is None else self.classes, fair_feedback=True)
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"the classes are {self.classes_.tolist()}, and cannot change")
        self._model.learn(messages, self._truths(y))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        model = self._model
        decide = model.verdict_labels if model.model.ready else model.likeliest_labels
        labels = list(map(model.classes.as_given, decide(model.inputs(_messages(X)))))
        if model.classes.task.is_multilabel:
            return np.array([np.isin(self.classes_, present) for present in labels], int)
        return np.array(labels, self.classes_.dtype)

    def predict_proba(self, X: Any) -> Floats:
        """By message, and by class in the order of `classes_`."""
        check_is_fitted(self)
        classes = self._model.classes
        columns = [classes.task.classes.index(classes.name(c)) for c in self.classes_.tolist()]
        return self._model.probabilities(self._model.inputs(_messages(X)))[:, columns]

    def decision_function(self, X: Any) -> Floats:
        """The log odds of each class or, if there are just two to choose from, of the second."""
        chances = self.predict_proba(X).clip(1e-15, 1 - 1e-15)
        log_odds: Floats = np.log(chances / (1 - chances))
        is_either = len(self.classes_) == 2 and not self._model.classes.task.is_multilabel
        return log_odds[:, 1] if is_either else log_odds

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.dict = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags

    def _start(self, y: NDArray[Any], declared: Sequence[Any] | None, fair_feedback: bool) -> None:
        kind = "multilabel" if y.ndim == 2 else self.kind
        if y.ndim == 2:
            labels = np.arange(y.shape[1])
        else:
            labels = np.unique(y) if declared is None else np.asarray(declared)
        if y.ndim == 1 and (len(labels) < 2 or kind == "multilabel"):
            raise ValueError("y needs two classes or more, or a column for each of several labels")
        classes = Classes(labels.tolist(), self.normal, kind)
        self._model = InMemoryModel(classes, model_settings(self._settings, fair_feedback))
        self.classes_ = np.unique(labels)

    def _truths(self, y: NDArray[Any]) -> list[Truth]:
        given = [dict(enumerate(row)) for row in y.tolist()] if y.ndim == 2 else y.tolist()
        return list(map(self._model.classes.truth, given))


def _messages(X: Any) -> list[Any]:
    """From a sequence of messages, a table of one column, or a data frame of message fields."""
    cells = np.asarray(X, dtype=object)
    if cells.ndim == 2 and cells.shape[1] > 1 and hasattr(X, "columns"):
        rows = (zip(X.columns, row, strict=True) for row in cells.tolist())
        return [{name: c for name, c in row if _is_present(c)} for row in rows]
    if not cells.size:
        raise ValueError("X holds no messages")
    if cells.ndim not in (1, 2) or cells.size != len(cells):
        shape = f" {cells.shape}" if cells.ndim else ""
        raise ValueError(f"X must be a list of texts or dicts, not {type(X).__name__}{shape}")
    return list(cells.ravel().tolist())


def _is_present(cell: Any) -> bool:
    """pandas marks an empty cell with NaN, NA or None."""
    return isinstance(cell, str | int) or (isinstance(cell, float) and not np.isnan(cell))


def _targets(X: Any, y: Any) -> NDArray[Any]:
    for label in np.asarray(y, dtype=object).flat:
        name_of(label)  # It refuses None and NaN, which NumPy would turn into strings.
    check_classification_targets(y)
    check_consistent_length(X, y)
    targets = np.asarray(y)
    if targets.ndim == 2 and targets.shape[1] > 1:
        if not np.isin(targets, (0, 1)).all():
            raise ValueError("a y of several columns must hold only 0 and 1")
        return targets
    return np.asarray(column_or_1d(targets, warn=True))
