"""The task, and the settings that determine the model."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import (
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from streamer.errors import UsageError
from streamer.models.registry import LEARNERS
from streamer.settings.section import Section, describe
from streamer.task import Kind, Task, label_key

NormalisingStep = Literal[
    "case", "compatibility", "invisible", "lookalikes", "accents", "spacing", "repeats",
    "digit_swaps", "placeholders",
]  # fmt: skip
FeatureGroup = Literal["characters", "words", "bigrams", "skip_bigrams", "traits"]
PRETRAINED_FIELDS = {"pretrained", "pretrained_revision"}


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

    def for_task(self, task: Task) -> "ModelSettings":
        """With today's class names, so that a rename alone never counts as new settings."""
        return self.model_copy(update={"class_weights": task.per_class(self.class_weights)})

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
