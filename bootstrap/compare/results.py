"""What a comparison measures."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from bootstrap.summary import Predictions, auc
from streamer.compiled import Floats
from streamer.task import Label, Task
from streamer.training.example import Example

T = TypeVar("T")
Family = Literal["online", "batch"]


class Split(NamedTuple):
    task: Task
    train: list[Example]
    test: list[Example]
    duplicates: int = 0  # rows of a test file whose text the training files hold too


@dataclass
class Result:
    """One model's figures. Times are CPU seconds, and include making the features."""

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
    chosen: dict[str, Any] | None = None  # by the grid search; in a multi-label task, by label
    skipped: str | None = None

    def measure(self, split: Split, labels: list[Label], scores: Floats) -> None:
        """`scores` has one column, not normal against normal, or in routing one for each class."""
        predictions = Predictions(split.task, labels, [example.truth for example in split.test])
        quality, sole_class = predictions.quality, split.task.sole_flagged_class
        figures = quality.classes[sole_class] if sole_class else quality.macro
        positives = [predictions.abusive] if split.task.flags else predictions.true.T == 1
        areas = [area for area in map(auc, scores.T, positives) if area is not None]
        self.accuracy, self.mean_error = predictions.accuracy, predictions.mean_error
        self.precision, self.recall = figures.precision, figures.recall
        self.f1, self.micro_f1 = figures.f1, quality.micro.f1
        self.auc = float(np.mean(areas)) if areas else None


@dataclass
class Ablation:
    """The mix with one setting changed. A negative change means that it got worse."""

    setting: str
    change: str
    f1: float | None
    f1_change: float | None
    auc: float | None
    auc_change: float | None


@dataclass
class Comparison:
    """The fields are the keys that `--json` prints."""

    task: Task
    train_rows: int
    test_rows: int
    test_duplicates: int
    models: list[Result]
    ablations: list[Ablation]
    skipped: list[dict[str, str]]


def timed(function: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    """The function's result, and the CPU seconds that it took."""
    began = time.process_time()
    return function(*arguments), time.process_time() - began
