"""The figures that the batch commands print, from a model's answers and the true labels."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.stats import mannwhitneyu

from streamer.compiled import Floats, Ints
from streamer.decisions.judge import Judge
from streamer.quality.figures import Figures, class_quality, membership
from streamer.settings import PolicySettings
from streamer.task import Label, Task, agrees
from streamer.training.example import Example
from streamer.training.model import Model
from streamer.verdict import Verdict, label_of

_OVERALL = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "false_positive_rate": "false-positive rate",
    "calibration_error": "calibration error",
    "mean_error": "mean error",
}


class Table(NamedTuple):
    title: str
    caption: str
    headers: list[str]
    rows: list[list[object]]


class Predictions:
    """Predicted labels beside the true ones. Each array has a row for each message."""

    def __init__(self, task: Task, labels: Sequence[Label], truths: Sequence[Any]) -> None:
        self.task, self.labels, self.truths = task, labels, truths
        self.predicted, self.true = membership(labels, task), membership(truths, task)
        self.correct = np.array(list(map(agrees, labels, truths)))
        self.flagged = np.array(list(map(task.is_flagged, labels)))
        self.abusive = np.array(list(map(task.is_flagged, truths)))
        self.quality = class_quality(self.predicted, self.true, task, np.ones(len(labels)))
        self.accuracy = float(self.correct.mean())
        steps_apart = abs(self.predicted.argmax(axis=1) - self.true.argmax(axis=1))
        self.mean_error = float(steps_apart.mean()) if task.is_ordinal else None


class ScoredPredictions(Predictions):
    """Predictions that come from verdicts, and so have probabilities too."""

    def __init__(self, task: Task, verdicts: Sequence[Verdict], truths: Sequence[Any]) -> None:
        super().__init__(task, list(map(label_of, verdicts)), truths)
        self.verdicts = verdicts
        self.scores = np.array([verdict["score"] for verdict in verdicts])

    @classmethod
    def of_model(cls, model: Model, examples: Sequence[Example]) -> Self:
        ids, documents = [""] * len(examples), [example.document for example in examples]
        signals = [example.signals for example in examples]
        verdicts = Judge(PolicySettings())(model, "", ids, documents, signals).verdicts
        return cls(model.task, verdicts, [example.truth for example in examples])

    @cached_property
    def class_scores(self) -> Floats:
        return np.array([list(verdict["scores"].values()) for verdict in self.verdicts])

    def calibration(self) -> tuple[Floats, Floats, Ints]:
        """In ten bins of score: the mean score, the share of hits, and the number of rows."""
        hits = list(map(self.task.is_hit, self.labels, self.truths))
        tenths = np.minimum((self.scores * 10).astype(int), 9)
        _, bins, rows = np.unique(tenths, return_inverse=True, return_counts=True)
        return np.bincount(bins, self.scores) / rows, np.bincount(bins, hits) / rows, rows

    def summary(self) -> dict[str, Any]:
        """What `--json` prints. A figure with no data is None."""
        scores, shares, rows = self.calibration()
        summary: dict[str, Any] = {
            "rows": len(self.labels),
            "accuracy": self.accuracy,
            "classes": {name: _as_dict(figures) for name, figures in self.quality.classes.items()},
            "macro": _as_dict(self.quality.macro),
            "micro": _as_dict(self.quality.micro),
            "calibration_error": float(np.average(abs(scores - shares), weights=rows)),
        }
        if self.mean_error is not None:
            summary["mean_error"] = self.mean_error
        if self.task.flags:
            false_alarms = self.flagged[~self.abusive]
            summary["auc"] = auc(self.scores, self.abusive)
            summary["false_positive_rate"] = false_alarms.mean() if false_alarms.size else None
            summary["models"] = {
                name: {"auc": auc([v["models"][name] for v in self.verdicts], self.abusive)}
                for name in self.verdicts[0]["models"]
            }
        return summary


def summarise(task: Task, verdicts: Sequence[Verdict], truths: Sequence[Any]) -> dict[str, Any]:
    return ScoredPredictions(task, verdicts, truths).summary()


def overall(summary: dict[str, Any]) -> dict[str, float]:
    return {name: summary[key] for key, name in _OVERALL.items() if summary.get(key) is not None}


def class_table(summary: dict[str, Any]) -> Table:
    rows = summary["classes"] | {"(macro)": summary["macro"], "(micro)": summary["micro"]}
    headers = ["label", "precision", "recall", "F1", "rows"]
    return Table("Classes", "", headers, [[name, *row.values()] for name, row in rows.items()])


def auc(scores: Floats | list[float], positive: np.ndarray) -> float | None:
    """By scipy and not scikit-learn, which `evaluate` and `bootstrap` would be slow to import."""
    if positive.all() or not positive.any():
        return None
    high, low = np.asarray(scores)[positive], np.asarray(scores)[~positive]
    return float(mannwhitneyu(high, low, method="asymptotic").statistic / len(high) / len(low))


def _as_dict(figures: Figures) -> dict[str, float | None]:
    return {name: getattr(figures, name) for name in ("precision", "recall", "f1", "support")}
