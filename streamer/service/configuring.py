"""The model settings that a process asks a store for."""

import logging
from contextlib import suppress

from streamer.pretrained.encoder import pinned
from streamer.settings import PRETRAINED_FIELDS, ModelSettings, Settings
from streamer.store.settings_history import Entry, entries, reverted_from
from streamer.store.store import NoStore, Store

log = logging.getLogger("streamer.model")


def wanted_model(settings: Settings) -> ModelSettings:
    """`settings.model`, less what a revert has taken back, and with any pretrained model that it
    names fetched and pinned. This creates no store, and gives one no settings, so call it first."""
    if not settings.model.model_fields_set:
        return settings.model
    given, history = settings.model, []
    with suppress(NoStore), Store(settings, create=False) as store:
        history = entries(store.db)
        if given.class_weights:
            given = given.for_task(store.head().generation.task)
    given = _without_reverted(given, history)
    if not given.model_fields_set & PRETRAINED_FIELDS:
        return given
    whole = pinned(given.over(history[-1].settings if history else ModelSettings()))
    given = given.model_copy(update=whole.model_dump(include=PRETRAINED_FIELDS))
    # Again, since a branch or a folder shows only now which revision it stands for.
    return _without_reverted(given, history)


def _without_reverted(given: ModelSettings, history: list[Entry]) -> ModelSettings:
    """Or the next worker to restart with its old settings would undo the revert."""
    values = given.model_dump(exclude_unset=True)
    reverted = reverted_from(history, values)
    for key, entry in reverted.items():
        log.warning(
            "ignoring model.%s = %s, which `streamer model revert` took back. Remove it from your "
            "settings, or have it again with `streamer model revert %d --only model.%s`",
            *(key, values[key], entry, key),
        )
    left_out = reverted.keys() | (PRETRAINED_FIELDS if reverted.keys() & PRETRAINED_FIELDS else ())
    return ModelSettings.model_construct(**{k: v for k, v in values.items() if k not in left_out})
