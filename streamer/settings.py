"""Settings: flags, then STREAMER_* variables, then streamer.toml, then these defaults."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, InitSettingsSource, SettingsConfigDict, SettingsError

from streamer.errors import UsageError
from streamer.models.registry import LEARNERS
from streamer.task import Action, Kind, Task, label_key

NormalisingStep = Literal[
    "case", "compatibility", "invisible", "lookalikes", "accents", "spacing", "repeats",
    "digit_swaps", "placeholders",
]  # fmt: skip
FeatureGroup = Literal["characters", "words", "bigrams", "skip_bigrams", "traits"]
Preset = Literal["discord", "slack", "telegram", "matrix", "discourse", "debezium"]
MessageField = Literal[
    "id", "text", "email", "email_base64", "author", "channel", "community", "timestamp"
]
PRETRAINED_FIELDS = {"pretrained", "pretrained_revision"}
Share = Annotated[float, Field(ge=0, le=1)]
Port = Annotated[int, Field(ge=0, le=65535)]
Topic = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TopicSettings(Section):
    messages: Topic = Field("messages", description="Messages in")
    feedback: Topic = Field("feedback", description="Labels in")
    verdicts: Topic = Field("verdicts", description="Verdicts out")
    dead_letters: Topic = Field("dead-letters", description="Unusable records out")

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        if len({self.messages, self.feedback, self.verdicts, self.dead_letters}) < 4:
            raise ValueError("the four topics must differ")
        return self


class KafkaSettings(Section):
    servers: str = Field("localhost:9092", description="Brokers, separated by commas")
    client: Literal["kafka-python", "confluent"] = Field(
        "kafka-python", description="`kafka-python` or `confluent`"
    )
    group: str = Field("streamer", description="The consumer group that workers share")
    partitions: int = Field(6, ge=1, description="Partitions of the topics that a worker creates")
    replication: int | None = Field(
        None, ge=1, le=100, description="Their replicas; else 3, or one on each of fewer brokers"
    )
    batch_size: int = Field(
        4000, ge=1, le=20_000, description="Most records handled at once, within 16 MB"
    )
    session_timeout: float = Field(
        10, gt=0, description="Seconds before a silent worker's partitions move to another"
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = Field(
        "PLAINTEXT", description="`PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`"
    )
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        "PLAIN", description="`PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`"
    )
    username: str | None = Field(None, description="SASL user")
    password: SecretStr | None = Field(None, description="SASL password")
    ca_file: Path | None = Field(None, description="PEM authorities that sign the brokers")
    cert_file: Path | None = Field(None, description="PEM client certificate")
    key_file: Path | None = Field(None, description="PEM client key")
    options: dict[str, Any] = Field(
        {}, repr=False, description="Further options, in the chosen client's own spelling"
    )

    @model_validator(mode="after")
    def _credentials_fit_the_protocol(self) -> Self:
        if self.security_protocol.startswith("SASL") != bool(self.username and self.password):
            raise ValueError("a SASL security_protocol, username and password go together")
        if (self.ca_file or self.cert_file) and not self.security_protocol.endswith("SSL"):
            raise ValueError("ca_file and cert_file need security_protocol SSL or SASL_SSL")
        return self


class InputSettings(Section):
    format: Literal["json", "email"] = Field(
        "json", description="`json`, or `email` when a record's whole value is a raw email"
    )
    preset: Preset | None = Field(None, description="Read a platform's own events")
    paths: dict[MessageField, str] = Field(
        {}, description="A JMESPath for each message field, over the preset's"
    )
    only: str | None = Field(None, description="A JMESPath that is true for events to judge")
    private_messages: bool = Field(
        False, description="Also judge and store Discourse's private messages"
    )
    max_record_bytes: int = Field(
        10_000_000, ge=1000, description="Larger records become dead letters"
    )


class TaskSettings(Section):
    classes: tuple[str, ...] = Field(
        (), description="The labels of a store that is never seeded; else `ham` and `spam`"
    )
    normal: str | None = Field(None, description="Which of them is normal")
    kind: Kind | None = Field(None, description="`multilabel` or `ordinal`, where it is one")

    def declared(self) -> Task | None:
        if not (self.classes or self.normal or self.kind):
            return None
        return Task.of(self.classes, self.normal, self.kind)

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        self.declared()
        return self


class ModelSettings(Section):
    """These settings and the label log determine the model. Each generation stores its own."""

    enabled: tuple[str, ...] = Field(
        default_factory=lambda: tuple(LEARNERS), min_length=1, description="The models in use"
    )
    decider: str = Field("ensemble", description="`ensemble`, or the one model that decides")
    loss: Literal["log", "hinge"] = Field("log", description="`log`, or `hinge` for a linear SVM")
    learning_rate: float = Field(0.6, gt=0, le=100, description="AdaGrad's step")
    ngram_min: int = Field(4, ge=1, le=8, description="Shortest character n-gram")
    ngram_max: int = Field(4, ge=1, le=8, description="Longest character n-gram")
    hash_bits: int = Field(
        22, ge=10, le=24, description="Log of the table's size; up to 2 more with many classes"
    )
    max_characters: int = Field(
        3000,
        ge=100,
        le=100_000,
        description="Characters scored as a whole, from the start and the end",
    )
    normalise: tuple[NormalisingStep, ...] = Field(
        get_args(NormalisingStep), description="The normalising steps"
    )
    features: tuple[FeatureGroup, ...] = Field(
        get_args(FeatureGroup), min_length=1, description="The feature groups"
    )
    stemming: str | None = Field(None, description="A Snowball language, such as `english`")
    stop_words: tuple[str, ...] = Field((), description="Words to drop")
    class_weights: dict[str, Annotated[float, Field(gt=0, le=1000)]] = Field(
        {}, description="What missing each class costs; unnamed classes weigh 1"
    )
    threshold: Annotated[float, Field(gt=0, lt=1)] | Literal["auto", "best_f1"] = Field(
        "auto",
        description="The score that flags: a number, `best_f1`, or `auto` "
        "(0.5, but the best micro-F1 in a multi-label task)",
    )
    reference_share: float = Field(
        0.1, ge=0, le=0.5, description="Share of fair rows withheld; twice that up to 500 rows"
    )
    fair_feedback: bool = Field(
        False, description="Declare that every label is a fair sample, so none is withheld"
    )
    pretrained: str | None = Field(
        None, description="A second opinion: a hub model's name, a folder, or `none`"
    )
    pretrained_revision: str | None = Field(
        None, description="Its branch, tag or commit; else the newest when it is first named"
    )

    @field_validator("pretrained")
    @classmethod
    def _none_or_full_path(cls, name: str | None) -> str | None:
        if not name or name.lower() == "none":
            return None
        path = Path(os.path.expanduser(name))  # noqa: PTH111
        return str(path.absolute()) if name[0] in "~." or path.is_dir() else name

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if not set(self.enabled) <= set(LEARNERS):
            raise ValueError(f"enabled may name only: {', '.join(LEARNERS)}")
        if self.decider != "ensemble" and self.decider not in self.enabled:
            raise ValueError(f"the decider, {self.decider}, is not among the enabled models")
        if self.ngram_min > self.ngram_max:
            raise ValueError("ngram_min is above ngram_max")
        if self.stemming is not None:
            from snowballstemmer import algorithms

            if self.stemming not in algorithms():
                raise ValueError(f"stemming must be one of: {', '.join(algorithms())}")
        return self

    def check_against(self, task: Task) -> None:
        if {*map(label_key, self.class_weights)} - {*map(label_key, task.classes)}:
            raise UsageError(f"model.class_weights may name only: {', '.join(task.classes)}")

    def without_pretrained(self) -> "ModelSettings":
        return self.model_copy(update=dict.fromkeys(PRETRAINED_FIELDS))

    def over(self, stored: "ModelSettings") -> "ModelSettings":
        """The stored settings, such as tuned values, changed only where the user set one."""
        given = self.model_dump(exclude_unset=True)
        if given.get("pretrained", stored.pretrained) != stored.pretrained:
            given.setdefault("pretrained_revision", None)
        try:
            return ModelSettings(**stored.model_dump() | given)
        except ValidationError as error:
            raise UsageError(f"with the stored model settings: {describe(error)}") from None


class CommunitySettings(Section):
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = Field(
        None, description="The score that flags there, in place of `model.threshold`"
    )
    block_threshold: Share | None = Field(None, description="In place of `policy.block_threshold`")
    shadow: bool = Field(False, description="Never block there")
    actions: dict[str, Action] = Field({}, description="Over `policy.actions`")


class PolicySettings(Section):
    false_positive_budget: float = Field(
        0.005, gt=0, lt=1, description="Share of normal messages that blocking may hit"
    )
    block_precision: float = Field(
        0.95, gt=0, lt=1, description="Precision that audits must prove before any block"
    )
    block_threshold: Share | None = Field(
        None, description="Block flagged messages from this score up, without asking for evidence"
    )
    review_budget: Share = Field(
        0.02, description="Share of traffic sent to review for being uncertain"
    )
    shadow: bool = Field(False, description="Publish verdicts and never block")
    actions: dict[str, Action] = Field(
        {}, description="The strongest action that the model may take on each class; else `block`"
    )
    communities: dict[str, CommunitySettings] = Field(
        {},
        description="By name: its own `threshold`, `block_threshold`, `shadow` and `actions`",
    )
    reasons: bool = Field(False, description="Quote the telling words in flagged verdicts")
    audit_flagged: Share = Field(0.1, description="Share of flagged verdicts audited")
    audit_other: Share = Field(0.01, description="Share of other verdicts audited")
    audits_per_hour: int = Field(
        1000, ge=1, description="Both shares shrink when traffic would ask for more than this"
    )
    pretrained_share: Share = Field(
        0.3,
        description="Share of a busy worker's time for the second opinion",
    )
    silence_hours: float | None = Field(
        None, gt=0, description="Take a sample of messages not removed in this long as normal"
    )
    silence_share: Share = Field(0.5, description="The size of that sample")
    silence_per_hour: int = Field(
        100, ge=1, description="The sample shrinks when traffic would make it larger than this"
    )
    raids: bool = Field(True, description="Send raids to review")
    raid_authors: int = Field(
        5, ge=2, le=100, description="Authors of near-identical text that make a raid"
    )
    raid_flood: int = Field(10, ge=2, le=100, description="Copies from one author that make one")
    raid_minutes: float = Field(5, gt=0, le=1440, description="Within this time")
    raid_letters: int = Field(
        24, ge=4, le=500, description="A text with fewer letters and no link is never a raid"
    )
    raid_hours: float = Field(
        24, gt=0, le=8760, description="How long a decision on a campaign holds for its copies"
    )

    def in_community(self, name: str | None) -> "PolicySettings":
        """With that community's own values. `shadow` holds if either has it."""
        if (own := self.communities.get(name or "")) is None:
            return self
        changes: dict[str, Any] = {"shadow": self.shadow or own.shadow}
        changes["actions"] = self.actions | own.actions
        if own.block_threshold is not None:
            changes["block_threshold"] = own.block_threshold
        return self.model_copy(update=changes)

    def strongest_actions(self, task: Task) -> dict[str, Action]:
        """For each class that can be flagged."""
        given = {label_key(name): action for name, action in self.actions.items()}
        return {name: given.get(label_key(name), "block") for name in task.flagged_classes}

    def check_against(self, task: Task) -> None:
        named = [
            *self.actions,
            *(name for own in self.communities.values() for name in own.actions),
        ]
        known = {*map(label_key, task.flagged_classes)}
        if unknown := [name for name in named if label_key(name) not in known]:
            raise UsageError(
                f"the policy has an action for {unknown[0]!r}, but the classes that can be flagged "
                f"are: {', '.join(task.flagged_classes) or 'none'}"
            )


class RetentionSettings(Section):
    days: float = Field(7, gt=0, description="How long messages and waiting labels are kept")
    keep: Literal["all", "reviewed"] = Field(
        "all", description="`all` messages, or only the `reviewed`, blocked and audited"
    )
    max_waiting: int = Field(1_000_000, ge=0, description="Most labels waiting for a message")


class MetricsSettings(Section):
    host: str = Field("127.0.0.1", description="Where a worker serves metrics and health")
    port: Port = Field(9464, description="Its port; 0 picks a free one")
    window: int = Field(1000, ge=1, le=100_000, description="Labels in each rolling figure")


class WebSettings(Section):
    host: str = Field("127.0.0.1", description="Where `streamer review` listens")
    port: Port = Field(8080, description="Its port; 0 picks a free one")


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
        toml = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.is_file() else {}
        return sources["init_settings"], sources["env_settings"], InitSettingsSource(cls, toml)


def load_settings(**flags: Any) -> Settings:
    given = {name: v for name, v in os.environ.items() if name.upper().startswith("STREAMER_")}
    # pydantic-settings would silently ignore a variable whose first part is misspelt.
    for variable in given:
        first, nests, _ = variable.lower().removeprefix("streamer_").partition("__")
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


def describe(error: ValidationError) -> str:
    """The problems on one line, without the values, which may be secrets."""
    problems = []
    for problem in error.errors():
        where = ".".join(map(str, problem["loc"]))
        what = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"]
        problems.append(f"{where}: {what.removeprefix('Value error, ')}".removeprefix(": "))
    return "; ".join(problems)
