"""Going back to model settings that the store has had before."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from streamer.errors import UsageError
from streamer.pretrained.encoder import encoder_of
from streamer.settings import PRETRAINED_FIELDS, ModelSettings
from streamer.store import settings_history
from streamer.store.settings_history import Change, Entry
from streamer.store.store import Store


class Reverted(NamedTuple):
    entry: int
    changes: dict[str, Change]  # none if those settings were in force already
    still_set: list[str]  # the keys for which the caller's own settings ask for another value


def revert(
    store: Store, own: ModelSettings, number: int | None = None, only: Sequence[str] = ()
) -> Reverted:
    """To the entry with this number, or else to the one before the last. With `only`, the other
    keys keep today's values."""
    current = store.head().generation
    entry = _chosen(settings_history.entries(store.db), number)
    settings = _mixed(current.settings, entry.settings, only) if only else entry.settings
    if changes := settings_history.changes(current.settings, settings):
        if encoder := encoder_of(settings):
            encoder.load()  # Or no worker could start on the store.
        settings_history.revert(store.db, current, settings, time.time())
    still_set = (
        own.model_fields_set & settings_history.changes(settings, own.for_task(current.task)).keys()
    )
    return Reverted(entry.number, changes, sorted(still_set))


def _mixed(current: ModelSettings, earlier: ModelSettings, only: Sequence[str]) -> ModelSettings:
    keys = {key.removeprefix("model.") for key in only}
    if unknown := keys - ModelSettings.model_fields.keys():
        raise UsageError(f"there is no setting model.{min(unknown)}")
    if keys & PRETRAINED_FIELDS:
        keys |= PRETRAINED_FIELDS
    return ModelSettings.model_construct(**earlier.model_dump(include=keys)).over(current)


def _chosen(history: list[Entry], number: int | None) -> Entry:
    if number is None:
        if len(history) < 2:
            raise UsageError("the model settings have never changed, so there is nothing to revert")
        return history[-2]
    for entry in history:
        if entry.number == number:
            return entry
    raise UsageError(f"there is no entry {number}: `streamer model history` lists them")
