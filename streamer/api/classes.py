"""Renaming, merging and removing classes."""

import time
from collections.abc import Callable
from typing import NamedTuple

from streamer.events import storable
from streamer.store.labels import class_labels, classes
from streamer.store.labels.classes import ClassChange
from streamer.store.store import Store


class Merge(NamedTuple):
    """What a merge would join."""

    old: str
    new: str
    old_labels: int
    new_labels: int


def rename_class(
    store: Store, old: str, new: str, confirm: Callable[[Merge], None] | None
) -> ClassChange:
    """`confirm` is asked only for a merge, and raises to refuse it."""
    task = store.head().generation.task
    change = classes.plan_rename(task, storable(old).strip(), storable(new).strip())
    if confirm and change.merged and change.new:
        with store.db.read() as connection:
            counts = class_labels.counts(connection)
        confirm(Merge(change.old, change.new, counts[change.old], counts[change.new]))
    with store.db.write() as connection:
        return classes.apply(connection, task, change, time.time())


def remove_class(store: Store, name: str) -> ClassChange:
    task = store.head().generation.task
    change = classes.plan_removal(task, storable(name).strip())
    with store.db.write() as connection:
        return classes.apply(connection, task, change, time.time())
