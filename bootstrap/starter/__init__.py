"""The starter sets: synthetic, model-labelled rows that make a model ready with no file."""

from collections.abc import Mapping
from pathlib import Path

from streamer.errors import Unreadable, UsageError
from streamer.store.keys import digest
from streamer.store.labels.seed_files import STARTER
from streamer.task import DEFAULT_TASK, Task, Truth, label_key
from streamer.task_changes import with_class
from streamer.text.document import Document
from streamer.training.example import Example

SETS = "spam", "abuse"
NORMAL = "normal"  # These rows come with either set.

Starters = Mapping[str, str | None]  # for each chosen set, the class that the user gave it, if any


def parse_choice(*choices: str) -> Starters:
    """From text such as `spam,abuse=insult`."""
    classes, choice = {}, ",".join(choices)
    for part in choice.split(",") if choices else ():
        name, equals, given = (piece.strip() for piece in part.partition("="))
        if name.lower() not in SETS or name.lower() in classes or (equals and not given):
            raise UsageError(
                f"--starter cannot take {choice!r}. Give spam, abuse or spam,abuse, and name a "
                "class of your own as in abuse=insult"
            )
        classes[name.lower()] = given or None
    return classes


def task_with(classes: Starters, task: Task | None) -> Task:
    """The user's task, if there is one, with a class for each set."""
    if task is None:
        wanted = ["ham", *(given or name for name, given in classes.items())]
        names = list({label_key(name): name for name in wanted}.values())
        task = Task.of(names, names[0]) if len(names) > 1 else DEFAULT_TASK
    if classes and not task.flags:
        raise UsageError("a starter set needs a task with a normal label, and this one has none")
    for name, given in classes.items():
        try:
            known = task.spell(given or name)
        except Unreadable:
            task = _with_own_class(task, name, given)
        else:
            if known == task.normal:
                raise UsageError(f"the {name} starter cannot teach the normal label, {known!r}")
    return task


def _with_own_class(task: Task, name: str, given: str | None) -> Task:
    """Unless it was asked for, a class is added only where no other could be meant, and
    not if someone has removed it."""
    is_plain = given is None and {*map(label_key, task.flagged_classes)} <= {*SETS}
    if ((is_plain and not task.is_removed(name)) or given == name) and not task.is_ordinal:
        return with_class(task, name)
    own = "" if task.is_ordinal else f", or give it a class of its own with {name}={name}"
    gone = " any more" if task.is_removed(given or name) else ""
    raise UsageError(
        f"the task has no class {given or name!r}{gone}, only {', '.join(task.classes)}. Say which "
        f"the starter teaches, as in --starter {name}={task.flagged_classes[0]}{own}"
    )


def starter_rows(classes: Starters, task: Task) -> list[tuple[str, Example]]:
    """Each row's source and example, in a fixed shuffle. The task is from `task_with`."""
    taught = {name: task.spell(given or name) for name, given in classes.items()}
    labels = {name: task.label_for(taught[name]) for name in taught}
    labels |= {NORMAL: task.normal_label} if taught else {}
    truths = {name: task.resolve(label) for name, label in labels.items()}
    rows = [
        (f"{STARTER}:{name}", _example(text, truth))
        for name, truth in truths.items()
        for text in texts_of(name)
    ]
    return sorted(rows, key=lambda row: row[1].key)


def texts_of(name: str) -> list[str]:
    files = sorted(Path(__file__).with_name(name).glob("*.txt"))
    return [line for file in files for line in file.read_text(encoding="utf-8").splitlines()]


def _example(text: str, truth: Truth) -> Example:
    key = digest(STARTER, text)
    return Example(key, Document(text), truth, seed=True, automatic=True, starter=True)
