"""Flags, then STREAMER_* variables, then streamer.toml, then the defaults."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import (
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, InitSettingsSource, SettingsConfigDict, SettingsError

from streamer.errors import UsageError
from streamer.settings.files import mark_files, names_a_file, read_files
from streamer.settings.kafka import KafkaSettings, TopicSettings
from streamer.settings.model import ModelSettings, TaskSettings
from streamer.settings.policy import PolicySettings
from streamer.settings.protocols import ModerationsSettings, PerspectiveSettings, SpamdSettings
from streamer.settings.records import InputSettings, RetentionSettings
from streamer.settings.section import Section, describe
from streamer.settings.serving import MetricsSettings, WebSettings

# Kubernetes gives every pod these for each Service, and one may be named streamer or streamer-web.
# Only its value tells STREAMER_WEB_PORT from a misspelling of STREAMER_WEB__PORT.
_SERVICE_LINK = re.compile(
    r"STREAMER(_[A-Z0-9]+)*_"
    r"(SERVICE_HOST=|SERVICE_PORT(_\w+)?=|PORT=(tcp|udp|sctp)://"
    r"|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?=)"
)
# A database URL, even a mistyped one. As a folder's name, its password would be shown everywhere.
URL_LIKE = re.compile(
    r"(?![/.~]|\w:[\\/])"  # not plainly a path
    r"(\s*[\w+]{2,}:/|\s*postgres[\w+]*//|.*(://|password=|:.*@))"
)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="STREAMER_",
        env_nested_delimiter="__",
        # An empty STREAMER_STATE would otherwise mean the working folder.
        env_ignore_empty=True,
        extra="forbid",
    )

    state: Path = Field(Path("streamer-state"), description="Folder for snapshots and SQLite")
    store: SecretStr | None = Field(None, description="Database URL; else SQLite in that folder")
    kafka: KafkaSettings = KafkaSettings()
    topics: TopicSettings = TopicSettings()
    input: InputSettings = InputSettings()
    task: TaskSettings = TaskSettings()
    model: ModelSettings = ModelSettings()
    policy: PolicySettings = PolicySettings()
    retention: RetentionSettings = RetentionSettings()
    metrics: MetricsSettings = MetricsSettings()
    web: WebSettings = WebSettings()
    perspective: PerspectiveSettings = PerspectiveSettings()
    moderations: ModerationsSettings = ModerationsSettings()
    spamd: SpamdSettings = SpamdSettings()

    @model_validator(mode="before")
    @classmethod
    def _read_files(cls, merged: Any) -> Any:
        return read_files(merged)

    @field_validator("state")
    @classmethod
    def _refuse_a_url(cls, state: Path) -> Path:
        if URL_LIKE.match(str(state)):
            raise ValueError(
                "this must be a folder. A database URL goes in `store`, or STREAMER_STORE"
            )
        return state

    @field_validator("state")
    @classmethod
    def _expand_home(cls, state: Path) -> Path:
        """Expand ~, as no shell has. `Path.expanduser` would raise for an unknown ~user."""
        return Path(os.path.expanduser(state))  # noqa: PTH111

    @model_validator(mode="after")
    def _silence_needs_its_messages(self) -> Self:
        hours, retention = self.policy.silence_hours, self.retention
        if hours and (retention.keep != "all" or hours >= retention.days * 24):
            raise ValueError(
                "policy.silence_hours needs retention.keep `all`, and retention.days to be longer"
            )
        return self

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any, ...]:
        # pydantic-settings' own reader refuses the byte order mark that Windows editors write.
        file = Path("streamer.toml")
        # `Path.is_file` would raise in a working folder that this user may not look into.
        is_there = os.path.isfile(file)  # noqa: PTH113
        toml = tomllib.loads(file.read_text(encoding="utf-8-sig")) if is_there else {}
        # Outside a section, pydantic-settings reads only the variables that are named as fields.
        files = {
            key: path
            for variable, path in _variables().items()
            if path and names_a_file(cls, key := _key(variable))
        }
        in_order = sources["init_settings"](), sources["env_settings"]() | files, toml
        return tuple(InitSettingsSource(cls, mark_files(cls, each)) for each in in_order)


def _variables() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name.upper().startswith("STREAMER_") and not _SERVICE_LINK.match(f"{name}={value}")
    }


def _key(variable: str) -> str:
    return variable.lower().removeprefix("streamer_")


def load_settings(**flags: Any) -> Settings:
    given = _variables()
    # pydantic-settings would silently ignore a variable whose first part is misspelt.
    for variable in given:
        if names_a_file(Settings, _key(variable)):
            continue
        first, nests, _ = _key(variable).partition("__")
        field = Settings.model_fields.get(first)
        if field is None or (nests and not isinstance(field.default, Section)):
            raise UsageError(f"{variable} is not a setting (sections nest with two underscores)")
    try:
        return Settings(**flags)
    except ValidationError as error:
        raise UsageError(f"bad setting: {describe(error)}") from None
    except SettingsError as error:
        # The error names only the section, so find the variable by the JSON that failed to parse.
        unread = getattr(error.__cause__, "doc", None)
        culprit = " or ".join(name for name, value in given.items() if value == unread) or error
        raise UsageError(f"bad setting: {culprit}: write lists and maps as JSON") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"streamer.toml: {error}") from None
