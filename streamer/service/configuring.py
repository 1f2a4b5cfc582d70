"""The model settings that a process asks a store for."""

from streamer.pretrained.encoder import pinned
from streamer.settings import PRETRAINED_FIELDS, ModelSettings, Settings
from streamer.store.store import NoStore, Store


def wanted_model(settings: Settings) -> ModelSettings:
    """`settings.model`, with any pretrained model that it names fetched and pinned. This creates
    and changes no store, so call it first."""
    given = settings.model
    if not given.model_fields_set & PRETRAINED_FIELDS:
        return given
    whole = pinned(given.over(_stored_model(settings)))
    return given.model_copy(update=whole.model_dump(include=PRETRAINED_FIELDS))


def _stored_model(settings: Settings) -> ModelSettings:
    try:
        with Store(settings, create=False) as store:
            return store.head().generation.settings
    except NoStore:
        return ModelSettings()
