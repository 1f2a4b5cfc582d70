"""The model settings that a process asks a store for."""

from streamer.pretrained.encoder import pinned
from streamer.settings import PRETRAINED_FIELDS, ModelSettings, Settings
from streamer.store.labels.seeds import stored_model_settings


def wanted_model(settings: Settings) -> ModelSettings:
    """`settings.model`, with any pretrained model that it names fetched and pinned. This creates
    and changes no store, so call it first."""
    given = settings.model
    if not given.model_fields_set & PRETRAINED_FIELDS:
        return given
    whole = pinned(given.over(stored_model_settings(settings)))
    return given.model_copy(update=whole.model_dump(include=PRETRAINED_FIELDS))
