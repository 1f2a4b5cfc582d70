"""A task after a class is added, renamed, merged or removed, with the names that it has had."""

from collections.abc import Iterable

from streamer.task import FormerName, Task, label_key


def with_class(task: Task, name: str) -> Task:
    """In an ordinal task, the new class is the worst."""
    kind = "multiclass" if task.kind == "binary" else task.kind
    former = _with_name_in_use(task.former_names, name)
    return Task(kind=kind, classes=(*task.classes, name), normal=task.normal, former_names=former)


def with_class_renamed(task: Task, old: str, new: str) -> Task:
    former = _former_names_after(task, FormerName(name=old, now=new))
    return Task(
        kind=task.kind,
        classes=tuple(new if name == old else name for name in task.classes),
        normal=new if task.normal == old else task.normal,
        former_names=_with_name_in_use(former, new),
    )


def without_class(task: Task, old: str, into: str | None = None) -> Task:
    """The class is removed, or merged `into` another."""
    classes = tuple(name for name in task.classes if name != old)
    kind = "binary" if task.kind == "multiclass" and len(classes) == 2 else task.kind
    former = _former_names_after(task, FormerName(name=old, now=into, merged=into is not None))
    return Task(kind=kind, classes=classes, normal=task.normal, former_names=former)


def earlier_names(task: Task, earlier: Task) -> dict[str, str]:
    """For each name that a class of `task` has had, what `earlier` calls that class."""
    same = {each.name: each.now for each in task.former_names if each.is_same_class}
    same |= {name: name for name in task.classes}
    then = {same[name]: name for name in earlier.classes if name in same}
    return {name: then[now] for name, now in same.items() if now in then}


def _former_names_after(task: Task, change: FormerName) -> tuple[FormerName, ...]:
    """A class's older names follow it."""
    followed = (
        FormerName(name=each.name, now=change.now, merged=each.merged or change.merged)
        if each.now == change.name
        else each
        for each in task.former_names
    )
    return *followed, change


def _with_name_in_use(former: Iterable[FormerName], name: str) -> tuple[FormerName, ...]:
    """Once a class has this name, every spelling of it stands for that class."""
    return tuple(
        FormerName(name=each.name, now=name) if label_key(each.name) == label_key(name) else each
        for each in former
        if each.name != name
    )
