"""Going back to model settings that the store has had before."""

import time
from typing import NamedTuple

from streamer.errors import UsageError
from streamer.pretrained.encoder import encoder_of
from streamer.settings import ModelSettings
from streamer.store import settings_history
from streamer.store.settings_history import Change, Entry
from streamer.store.store import Store
from streamer.task import Task, label_key


class Reverted(NamedTuple):
    entry: int
    changes: dict[str, Change]  # none if those settings were in force already
    still_set: list[str]  # the keys for which the caller's own settings ask for another value


def revert(
    store: Store, own: ModelSettings, number: int | None = None, drop_weights: bool = False
) -> Reverted:
    """To the entry with this number, or else to the one before the last."""
    current = store.head().generation
    entry = _chosen(settings_history.entries(store.db), number)
    settings = _for_task(entry, current.task, drop_weights)
    if changes := settings_history.changes(current.settings, settings):
        if encoder := encoder_of(settings):
            encoder.load()  # Or no worker could start on the store.
        settings_history.revert(store.db, current, settings, time.time())
    still_set = own.model_fields_set & settings_history.changes(settings, own).keys()
    return Reverted(entry.number, changes, sorted(still_set))


def _chosen(history: list[Entry], number: int | None) -> Entry:
    if number is None:
        if len(history) < 2:
            raise UsageError("the model settings have never changed, so there is nothing to revert")
        return history[-2]
    for entry in history:
        if entry.number == number:
            return entry
    raise UsageError(f"there is no entry {number}: `streamer model history` lists them")


def _for_task(entry: Entry, task: Task, drop_weights: bool) -> ModelSettings:
    """A class that is gone may have been renamed, so its weight is not dropped unasked."""
    classes, weights = {*map(label_key, task.classes)}, entry.settings.class_weights
    kept = {name: weight for name, weight in weights.items() if label_key(name) in classes}
    if kept != weights and not drop_weights:
        raise UsageError(
            f"entry {entry.number} has model.class_weights for "
            f"{', '.join(sorted(weights.keys() - kept))}, but the classes are now "
            f"{', '.join(task.classes)}. Add --drop-weights to go back without those weights"
        )
    return entry.settings.model_copy(update={"class_weights": kept})
