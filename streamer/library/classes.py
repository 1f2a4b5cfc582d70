"""A caller's labels, which may be strings, numbers or bools, as the classes of a task."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Literal

from pydantic import ValidationError

from streamer.errors import Unreadable, UsageError
from streamer.intake.normal_label import infer_normal
from streamer.settings import describe
from streamer.task import Label, Task, Truth

Kind = Literal["multilabel", "ordinal", "routing"]


class Classes:
    def __init__(self, labels: Iterable[Any], normal: Any, kind: Kind | None) -> None:
        if kind not in (None, "multilabel", "ordinal", "routing"):
            raise ValueError(f"kind is 'multilabel', 'ordinal', 'routing' or None, not {kind!r}")
        if kind == "routing" and normal is not None:
            raise ValueError("a routing task has no normal label")
        self._names = {label: name_of(label) for label in labels}
        self.labels = {name: label for label, name in self._names.items()}
        names = list(self._names.values())
        normal = _usual_normal(names, kind) if normal is None else self.name(normal)
        if kind is None:
            names.sort(key=lambda name: name != normal)  # first, as `bootstrap` puts it
        try:
            self.task = Task.of(names, normal, None if kind == "routing" else kind)
        except ValidationError as error:
            raise ValueError(f"{describe(error)}; the labels are {names[:20]}") from None
        self.in_order = [self.labels[name] for name in self.task.classes]

    def name(self, label: Any) -> str:
        """By equality, so that 1 finds the class True."""
        return self._names.get(label) or name_of(label)

    def truth(self, given: Any) -> Truth:
        if isinstance(given, Mapping):
            given = {self.name(label): bool(present) for label, present in given.items()}
        elif isinstance(given, list | tuple | set | frozenset):
            given = list(map(self.name, given))
        else:
            given = self.name(given)
        try:
            return self.task.resolve(given)
        except Unreadable as problem:
            raise ValueError(str(problem)) from None

    def as_given(self, label: Label) -> Any:
        if self.task.is_multilabel:
            return [self.labels[name] for name in label]
        return self.labels[str(label)]


def name_of(label: Any) -> str:
    if label is None or label != label:
        raise ValueError(f"a label cannot be {label}")
    return str(label)


def _usual_normal(names: list[str], kind: Kind | None) -> str | None:
    """The class that `bootstrap` takes for normal. Where that would ask, there is none."""
    if kind == "ordinal":
        return next(iter(names), None)
    if kind is None:
        with suppress(UsageError):
            return infer_normal(names)
    return None
