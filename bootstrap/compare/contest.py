"""The rows that every model gets, and how its answers are marked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from bootstrap.examples import split
from bootstrap.seed import check_enough
from bootstrap.summary import auc, headline, normalised_texts
from streamer.compiled import Floats
from streamer.errors import UsageError
from streamer.quality.figures import class_quality, membership
from streamer.settings import ModelSettings
from streamer.task import Task
from streamer.training.example import Example

Family = Literal["online", "batch"]
FeatureChoice = Literal["words", "characters", "both"]

MOST_HELD_OUT = 20_000


class Answers(NamedTuple):
    """`ranks` has one column, not normal against normal, or in routing one for each class."""

    said: Floats  # by row and class: 1 or 0
    ranks: Floats


class Result(NamedTuple):
    """One line of the table. Times are CPU seconds, and include making the features."""

    name: str
    family: Family
    accuracy: float | None = None
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    auc: float | None = None
    micro_f1: float | None = None
    mean_error: float | None = None
    train_seconds: float | None = None
    score_seconds: float | None = None
    train_rows: int | None = None
    subsampled: bool = False
    chosen: dict[str, dict[str, float]] | dict[str, float] | None = None  # by the grid
    skipped: str | None = None


@dataclass(frozen=True)
class Contest:
    task: Task
    train: list[Example]
    test: list[Example]
    duplicates: int = 0  # rows of a test file whose text the training files hold too

    @cached_property
    def _true(self) -> Floats:
        return membership([example.truth or "" for example in self.test], self.task)

    @cached_property
    def _ranked(self) -> np.ndarray:
        if not self.task.flags:
            return np.asarray(self._true == 1)
        return np.array([[self.task.is_flagged(example.truth or "")] for example in self.test])

    def mark(self, name: str, family: Family, answers: Answers) -> Result:
        said, true = answers.said, self._true
        quality = class_quality(said, true, self.task, np.ones(len(true)))
        only = headline(self.task)
        figures = quality.classes[only] if only else quality.macro
        areas = [a for a in map(auc, answers.ranks.T, self._ranked.T) if a is not None]
        steps = abs(said.argmax(axis=1) - true.argmax(axis=1))
        return Result(
            name,
            family,
            accuracy=float(((said == true) | np.isnan(true)).all(axis=1).mean()),
            precision=figures.precision,
            recall=figures.recall,
            f1=figures.f1,
            auc=float(np.mean(areas)) if areas else None,
            micro_f1=quality.micro.f1,
            mean_error=float(steps.mean()) if self.task.kind == "ordinal" else None,
        )


def from_split(task: Task, examples: Sequence[Example], test_share: float, seed: int) -> Contest:
    train, test = split(examples, test_share, seed)
    if not test:
        raise UsageError("the split leaves no row to test on: raise --test-share")
    check_enough(train, task, "the training share has")
    return Contest(task, train, test[:MOST_HELD_OUT])


def from_files(task: Task, train: Sequence[Example], test: Sequence[Example]) -> Contest:
    """The test file stays whole. Its texts leave the training rows, or memory would earn marks."""
    learnt, asked = (normalised_texts(rows, ModelSettings()) for rows in (train, test))
    shared = set(learnt) & set(asked)
    kept = list(compress(train, (text not in shared for text in learnt)))
    check_enough(kept, task, "without the texts of the test file, the files have")
    return Contest(task, kept, list(test), sum(text in shared for text in asked))
