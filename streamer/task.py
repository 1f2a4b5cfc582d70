"""What one service is asked to tell apart, and how people's labels map onto it."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self, TypeVar, cast

from pydantic import BaseModel, ConfigDict, model_serializer, model_validator

from streamer.errors import Unreadable

Action = Literal["allow", "review", "block"]
Kind = Literal["binary", "multiclass", "multilabel", "ordinal"]

# A label as someone gave it, and as the task spells it. In a multi-label truth, a class that is
# absent from the map is unknown.
Given = str | list[str] | dict[str, bool]
Truth = str | dict[str, bool]
# A verdict's label: one class, or the classes present in a multi-label task.
Label = str | list[str]

MAX_CLASSES = 256

T = TypeVar("T")
Named = TypeVar("Named", bound=Label | Truth | None)


def label_key(label: str) -> str:
    """Equal for labels that differ only in case or spacing: `Not insult` and `not_insult`."""
    folded = unicodedata.normalize("NFKC", label).casefold()
    # A leading hyphen is a sign: -1 and 1 are two labels.
    return re.sub(r"[\s_]+|(?<=\w)-(?=\D)", "", folded)


def classes_in(label: Label | Truth) -> list[str]:
    """The classes that it says are present."""
    if isinstance(label, dict):
        return [name for name, present in label.items() if present]
    return [label] if isinstance(label, str) else label


def label_text(label: Label | Truth | None) -> str:
    return "no label" if label is None else ", ".join(classes_in(label)) or "none apply"


def label_field(label: Label | Truth | None) -> str:
    """The key under which a record carries it."""
    return "labels" if isinstance(label, list | dict) else "label"


def agrees(label: Label, truth: Truth) -> bool:
    if isinstance(truth, str):
        return label == truth
    return all((name in label) == present for name, present in truth.items())


def with_names(label: Named, names: Mapping[str, str]) -> Named:
    """With these names replaced. A class that takes the place of two is present if either was."""
    new: Label | Truth | None = label
    if isinstance(label, str):
        new = names.get(label, label)
    elif isinstance(label, list):
        new = list(dict.fromkeys(names.get(name, name) for name in label))
    elif isinstance(label, dict):
        new = {}
        for old, present in label.items():
            name = names.get(old, old)
            new[name] = present or new.get(name, False)
    return cast(Named, new)


class FormerName(BaseModel):
    """A name that a class had. Feedback, files, settings and stored verdicts may still use it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    now: str | None  # None if the class was removed
    merged: bool = False

    @property
    def is_same_class(self) -> bool:
        return self.now is not None and not self.merged


class Task(BaseModel):
    """Ordinal classes run from mildest to worst. A multi-label task's normal is the empty list."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Kind
    classes: tuple[str, ...]
    normal: str | None = None
    former_names: tuple[FormerName, ...] = ()

    @classmethod
    def of(cls, classes: Sequence[str], normal: str | None, kind: Kind | None = None) -> Self:
        """Unless a kind is given, the number of classes says which it is."""
        kind = kind or ("binary" if len(classes) == 2 else "multiclass")
        return cls(kind=kind, classes=tuple(classes), normal=normal)

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        fewest = self.fewest_classes
        if not fewest <= len(self.classes) <= MAX_CLASSES:
            raise ValueError(f"a task has {fewest} to {MAX_CLASSES} classes")
        if len({*map(label_key, self.classes)} - {""}) < len(self.classes):
            raise ValueError("classes must be named, and differ by more than case and spacing")
        if self.kind == "binary" and len(self.classes) != 2:
            raise ValueError("a binary task has exactly two classes")
        if self.normal is None:
            return self
        if self.kind == "multilabel":
            raise ValueError("a multi-label task has no normal label: normal is the empty list")
        if self.normal not in self.classes:
            raise ValueError(f"the normal label must be one of: {', '.join(self.classes)}")
        if self.kind == "ordinal" and self.normal != self.classes[0]:
            raise ValueError("the normal label must come first in the order")
        return self

    @model_serializer(mode="wrap")
    def _omit_no_former_names(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        return {key: v for key, v in dump(self).items() if key != "former_names" or v}

    @cached_property
    def names(self) -> dict[str, str]:
        """The class for each name that stands for one, today's or former."""
        former = {each.name: each.now for each in self.former_names if each.now}
        return former | {name: name for name in self.classes}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {label_key(name): now for name, now in self.names.items()}

    @cached_property
    def _former_by_key(self) -> dict[str, FormerName]:
        return {label_key(each.name): each for each in self.former_names}

    def former(self, name: str) -> FormerName | None:
        return self._former_by_key.get(label_key(name))

    def is_removed(self, name: str) -> bool:
        return (former := self.former(name)) is not None and former.now is None

    def current(self, label: Named) -> Named:
        """A label from any time, under today's names. A name that stands for no class stays."""
        if isinstance(label, dict):
            label = cast(Named, self._without_removed(label))
        return with_names(label, self.names)

    def _without_removed(self, flags: dict[str, bool]) -> dict[str, bool]:
        """That a removed class is absent says nothing, so it must not spoil the rest."""
        return {name: on for name, on in flags.items() if on or not self.is_removed(name)} or flags

    def per_class(self, setting: Mapping[str, T]) -> dict[str, T]:
        """A setting by class, under today's names. The value of a merged or removed class is
        dropped: to allow `offtopic` must not come to allow all `spam`."""
        values = {}
        for name, value in setting.items():
            if (former := self.former(name)) is None:
                values[name] = value
            elif former.now and not former.merged:
                values[former.now] = value
        return values

    @property
    def fewest_classes(self) -> int:
        return 1 if self.is_multilabel else 2

    @property
    def flags(self) -> bool:
        """Whether there is a normal to depart from. A routing task flags nothing."""
        return self.normal is not None or self.kind == "multilabel"

    @property
    def flagged_classes(self) -> list[str]:
        return [name for name in self.classes if self.flags and name != self.normal]

    @property
    def sole_flagged_class(self) -> str | None:
        """The `spam` of `ham` and `spam`, whose figures stand for the whole task."""
        return self.flagged_classes[0] if self.kind == "binary" and self.flags else None

    @property
    def is_multilabel(self) -> bool:
        return self.kind == "multilabel"

    @property
    def is_ordinal(self) -> bool:
        return self.kind == "ordinal"

    @property
    def normal_label(self) -> Label:
        return self.normal or []

    @property
    def label_field(self) -> str:
        return "labels" if self.is_multilabel else "label"

    def label_for(self, name: str) -> Label:
        """The label that says this class and no other."""
        return [name] if self.is_multilabel else name

    def likeliest(self, label: Label, scores: Iterable[float]) -> str:
        """The label's class with the highest of `scores`, which are in the order of `classes`."""
        if isinstance(label, str):
            return label
        return max(label, key=dict(zip(self.classes, scores, strict=True)).__getitem__)

    def spell(self, label: str) -> str:
        try:
            return self._spellings[label_key(label)]
        except KeyError:
            known = ", ".join(self.classes)
            raise Unreadable(f"unknown label {label[:50]!r}; the labels are: {known}") from None

    def resolve(self, given: Given) -> Truth:
        if self.kind != "multilabel":
            if not isinstance(given, str):
                raise Unreadable("this task takes one `label`, not a list or map of `labels`")
            return self.spell(given)
        if isinstance(given, dict):
            if not given:
                raise Unreadable("the map of `labels` is empty; send [] for a normal message")
            given = self._without_removed(given)
            return with_names(given, {name: self.spell(name) for name in given})
        present = {self.spell(name) for name in ([given] if isinstance(given, str) else given)}
        return {name: name in present for name in self.classes}

    def has_label(self, label: Truth | list[str]) -> bool:
        """False for a label of another task, as from before the first seed."""
        if isinstance(label, str):
            return self.kind != "multilabel" and label in self.classes
        return self.kind == "multilabel" and set(label) <= set(self.classes)

    def is_flagged(self, label: Truth | list[str]) -> bool:
        if isinstance(label, str):
            return self.flags and label != self.normal
        return any(label.values()) if isinstance(label, dict) else bool(label)

    def is_normal(self, truth: Truth) -> bool:
        """A multi-label truth that leaves some classes unknown is neither normal nor flagged."""
        if isinstance(truth, str):
            return truth == self.normal
        return len(truth) == len(self.classes) and not any(truth.values())

    def is_hit(self, label: Label, truth: Truth) -> bool:
        """Whether the event that a score is the probability of came true: the message is not
        normal or, in routing, it was given the right class."""
        return self.is_flagged(truth) if self.flags else agrees(label, truth)

    def known_part(self, truth: Truth | None) -> Truth | None:
        """As much of a later task's label as this task can learn."""
        if isinstance(truth, dict):
            truth = {name: present for name, present in truth.items() if name in self.classes}
        return truth if truth and self.has_label(truth) else None

    def includes(self, other: "Task") -> bool:
        """Whether this is the other task, perhaps with classes added, renamed or removed since."""
        is_alike = self.kind == other.kind or {self.kind, other.kind} == {"binary", "multiclass"}
        known = {*self.classes, *(each.name for each in self.former_names)}
        return is_alike and self.normal == self.current(other.normal) and known >= {*other.classes}


DEFAULT_TASK = Task(kind="binary", classes=("ham", "spam"), normal="ham")
