"""Add, rename, merge and remove classes. Each change starts a generation."""

from typing import NamedTuple

from pydantic import ValidationError
from sqlalchemy import Connection

from streamer.errors import UsageError
from streamer.settings import describe
from streamer.store import generations
from streamer.store.labels import class_labels, log
from streamer.task import Task, label_key
from streamer.task_changes import with_class, with_class_renamed, without_class


class ClassChange(NamedTuple):
    task: Task  # afterwards
    old: str
    new: str | None  # None for a removal
    merged: bool = False
    evidence_kept: bool = False
    labels: int = 0  # how many had the old class, once the change is applied


def add(connection: Connection, name: str, now: float) -> Task:
    task = generations.newest(connection).task
    try:
        added = with_class(task, name)
    except ValidationError as error:
        raise UsageError(f"cannot add the class {name!r}: {describe(error)}") from None
    # A merged class may be added again, since its name then means what it used to.
    if (former := task.former(name)) and former.is_same_class:
        raise UsageError(f"cannot add the class {name!r}: {_is_taken(former.name, former.now)}")
    return generations.begin(connection, "new class", now, added).task


def plan_rename(task: Task, old: str, new: str) -> ClassChange:
    old = _class_named(task, old)
    if (into := _find(task, new)) and into != old:
        return _plan_merge(task, old, into)
    if new == old:
        raise UsageError(f"the class is called {old!r} already")
    if (former := task.former(new)) and former.now not in (None, old):
        raise UsageError(f"cannot rename {old!r} to {new!r}: {_is_taken(former.name, former.now)}")
    try:
        return ClassChange(with_class_renamed(task, old, new), old, new, evidence_kept=True)
    except ValidationError as error:
        raise UsageError(f"cannot rename {old!r} to {new!r}: {describe(error)}") from None


def _plan_merge(task: Task, old: str, into: str) -> ClassChange:
    refusal = f"cannot merge {old!r} into {into!r}"
    _check_can_go(task, old, refusal, f". To make {into!r} normal, merge it into {old!r}")
    if task.is_ordinal and abs(task.classes.index(old) - task.classes.index(into)) > 1:
        raise UsageError(f"{refusal}: they are not neighbours in {' < '.join(task.classes)}")
    return ClassChange(without_class(task, old, into), old, into, merged=True)


def plan_removal(task: Task, name: str) -> ClassChange:
    name = _class_named(task, name)
    _check_can_go(task, name, f"cannot remove {name!r}")
    return ClassChange(without_class(task, name), name, None)


def apply(
    connection: Connection, planned_for: Task, change: ClassChange, now: float
) -> ClassChange:
    if generations.newest(connection).task != planned_for:
        raise UsageError("nothing was changed: someone else changed the classes just now")
    count = class_labels.counts(connection)[change.old]
    if change.new is None:
        _check_unused(connection, planned_for, change.old, count)
    subjects = class_labels.rewrite(connection, change.task, change.old)
    if change.evidence_kept:
        reason = generations.RENAME
    else:
        # A label that corrected another may now only repeat it.
        log.relink_all(connection, now, subjects)
        reason = "merged class" if change.merged else "removed class"
    generations.begin(connection, reason, now, change.task)
    return change._replace(labels=count)


def _check_unused(connection: Connection, task: Task, name: str, logged: int) -> None:
    coming = class_labels.count_unlogged(connection, task, name)
    if total := logged + coming:
        waiting = f" ({coming:,} not yet logged)" if coming else ""
        raise UsageError(
            f"cannot remove {name!r}: {total:,} {'label has' if total == 1 else 'labels have'} "
            f"it{waiting}. Merge it into another class with `streamer labels rename`, or first "
            "take them back with `streamer labels undo`"
        )


def _check_can_go(task: Task, name: str, refusal: str, if_normal: str = "") -> None:
    if len(task.classes) == task.fewest_classes:
        left = "no class" if task.is_multilabel else "fewer than two classes"
        raise UsageError(f"{refusal}: {left} would be left")
    if name == task.normal:
        raise UsageError(f"{refusal}: it is the normal class{if_normal}")


def _find(task: Task, name: str) -> str | None:
    return next((each for each in task.classes if label_key(each) == label_key(name)), None)


def _class_named(task: Task, name: str) -> str:
    """Not by a former name, or a merge that is run twice would act on the other class."""
    if found := _find(task, name):
        return found
    now = f" (it is now {former.now!r})" if (former := task.former(name)) and former.now else ""
    raise UsageError(f"there is no class {name!r}{now}; the labels are: {', '.join(task.classes)}")


def _is_taken(name: str, owner: str | None) -> str:
    return f"{name!r} is a former name of {owner!r}, and still stands for it. Choose another name"
