"""The model as a river classifier."""

import warnings
from collections.abc import Sequence
from typing import Any

from river import base

from streamer.intake.reader import Incoming
from streamer.library.classes import Classes, Kind, name_of
from streamer.library.in_memory import InMemoryModel, model_settings, read_messages

# A new class needs a new model. So if no classes are given, this many first rows are kept to be
# learnt again, and the classes are fixed after that.
OPEN_ROWS = 5000
_ROWS_TO_MEET_NORMAL = 100


class Classifier(base.Classifier):
    """Learns one message at a time. A message is a text, or a dict with `text`, `email` or
    `email_base64`, and perhaps `author`.

    Parameters
    ----------
    classes
        The labels: strings, numbers or bools. By default, those of the first 5,000 rows.
    normal
        The label of a harmless message. By default, one such as False, 0, "ham" or "ok", if any.
    kind
        "ordinal" (`classes` run from mildest to worst), "multilabel", or "routing" (no label is
        normal).
    settings
        Model settings, such as `ngram_max=5`. Pass `fair_feedback=False` if only reported or
        mistaken messages get a label.
    """

    def __init__(
        self,
        classes: Sequence[Any] | None = None,
        normal: Any = None,
        kind: Kind | None = None,
        **settings: Any,
    ) -> None:
        self.classes, self.normal, self.kind, self.settings = classes, normal, kind, settings
        self._settings = model_settings(settings, fair_feedback=True)
        self._model: InMemoryModel | None = None  # None until two classes are known
        self._seen: list[Any] = [] if normal is None else [normal]
        self._first_rows: list[tuple[Incoming, Any]] | None = None  # None once classes are fixed
        if isinstance(classes, str):
            raise ValueError("classes is a list of labels, not one string")
        if classes is not None:
            self._model = InMemoryModel(Classes(classes, normal, kind), self._settings)
        elif kind in (None, "routing") and not self._settings.class_weights:
            self._first_rows = []
        else:
            raise ValueError("give the classes: class_weights and every kind but routing need them")

    @property
    def ready(self) -> bool:
        """Whether it has enough labels to predict anything but the normal one."""
        return self._model is not None and self._model.model.ready

    def learn_one(self, x: str | dict[Any, Any], y: Any) -> None:
        messages = read_messages(_one(x))
        if self._first_rows is not None and y not in self._seen:
            self._add_class(y, self._first_rows)
        if self._model:
            self._model.learn(messages, [self._model.classes.truth(y)])
        if self._first_rows is not None:
            self._first_rows.append((messages[0], y))
            if len(self._first_rows) == _ROWS_TO_MEET_NORMAL and self.normal is not None:
                self._warn_unless_normal_came(self._first_rows)
            if self._model and len(self._first_rows) >= OPEN_ROWS:
                self._first_rows = None

    def predict_proba_one(self, x: str | dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        if (model := self._model) is None:
            read_messages(_one(x))
            return dict.fromkeys(self._seen, 1.0)
        (chances,) = model.probabilities(model.inputs(_one(x))).tolist()
        return dict(zip(model.classes.in_order, chances))  # noqa: B905

    def predict_one(self, x: str | dict[Any, Any], **kwargs: Any) -> Any:
        """The label of the message's verdict, or the list of labels in a multi-label task."""
        if (model := self._model) is None:
            read_messages(_one(x))
            return next(iter(self._seen), None)
        return model.classes.as_given(model.verdict_labels(model.inputs(_one(x)))[0])

    @property
    def _multiclass(self) -> bool:
        return True

    def _warn_unless_normal_came(self, rows: list[tuple[Incoming, Any]]) -> None:
        if all(label != self.normal for _, label in rows):
            problem = f"none of the first {len(rows)} labels is the normal one, {self.normal!r}"
            warnings.warn(problem, stacklevel=3)

    def _add_class(self, label: Any, rows: list[tuple[Incoming, Any]]) -> None:
        if isinstance(label, list | tuple | set | dict):
            raise ValueError("several labels for one message need kind='multilabel' and classes")
        labels = sorted([*self._seen, label], key=name_of)
        if len(labels) > 1:
            classes = Classes(labels, self.normal, self.kind)
            model = InMemoryModel(classes, self._settings)
            model.learn([message for message, _ in rows], [classes.truth(y) for _, y in rows])
            self._model = model
        self._seen = labels


def _one(x: Any) -> Any:
    if isinstance(x, list):
        raise ValueError("a message is a string or a dict, not list")
    return x
