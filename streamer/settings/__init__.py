"""The settings, a file to each group of sections."""

from streamer.settings.kafka import KafkaSettings, TopicSettings
from streamer.settings.loading import Settings, load_settings
from streamer.settings.model import PRETRAINED_FIELDS, FeatureGroup, ModelSettings, NormalisingStep
from streamer.settings.oauth import OAuthSettings
from streamer.settings.policy import PolicySettings
from streamer.settings.records import InputSettings, Preset
from streamer.settings.section import describe
from streamer.settings.serving import MetricsSettings, WebSettings

__all__ = [
    "PRETRAINED_FIELDS",
    "FeatureGroup",
    "InputSettings",
    "KafkaSettings",
    "MetricsSettings",
    "ModelSettings",
    "NormalisingStep",
    "OAuthSettings",
    "PolicySettings",
    "Preset",
    "Settings",
    "TopicSettings",
    "WebSettings",
    "describe",
    "load_settings",
]
