"""Which of the task's classes serve a Perspective attribute or an OpenAI category."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from streamer.errors import Unreadable, UsageError
from streamer.task import Task, label_key
from streamer.verdict import Verdict

_GENERAL, _GENERAL_CLASSES = ("toxicity", "harassment"), ("abuse", "toxic")


def attribute_key(name: str) -> str:
    """Equal for `hate/threatening` and `HATE_THREATENING`, since a variable can hold no slash."""
    return label_key(name.replace("/", "_"))


class Attributes:
    def __init__(self, task: Task, given: Mapping[str, Sequence[str]]) -> None:
        self.task, self._written = task, given
        self._given = {attribute_key(name): classes for name, classes in given.items()}

    def check(self, setting: str) -> None:
        for name, classes in self._written.items():
            if not all(self._known([each]) or self.task.former(each) for each in classes):
                others = ", ".join(self._judged())
                raise UsageError(f"{setting}: {name} can be served only by: {others}")

    def classes_of(self, name: str) -> list[str]:
        """Empty if the task does not judge it."""
        key = attribute_key(name)
        if key in self._given:
            return list(dict.fromkeys(self._known(self._given[key])))
        usual = [name, name.replace("/", "_"), *(_GENERAL_CLASSES if key in _GENERAL else ())]
        return self._known(usual)[:1]

    def covered(self, classes: Sequence[str]) -> Sequence[str]:
        """In an ordinal task, a worse class is a case of a milder one."""
        if not self.task.is_ordinal:
            return classes
        return self.task.classes[min(map(self.task.classes.index, classes)) :]

    def score(self, verdict: Verdict, classes: Sequence[str]) -> float:
        """The chance of any of them. Labels that can come together give the highest of theirs."""
        each = [verdict["scores"][name] for name in self.covered(classes)]
        return max(each) if self.task.is_multilabel else min(1.0, round(sum(each), 6))

    def _judged(self) -> list[str]:
        return [name for name in self.task.classes if name != self.task.normal]

    def _known(self, names: Sequence[str]) -> list[str]:
        """A renamed class answers to its old name. One that was merged is no longer judged."""
        known = []
        for name in self.task.per_class(dict.fromkeys(names)):
            with suppress(Unreadable):
                known.append(self.task.spell(name))
        return [name for name in known if name != self.task.normal]
