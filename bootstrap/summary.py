"""The figures that the batch commands print, from verdicts and the truth."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from streamer.compiled import Floats
from streamer.decisions.judge import Judge
from streamer.quality.figures import Figures, class_quality, membership
from streamer.settings import ModelSettings, PolicySettings
from streamer.task import Task, Truth, agrees
from streamer.text.features import Featuriser
from streamer.training.example import Example
from streamer.training.model import Model
from streamer.verdict import Verdict, label_of

_CHUNK = 2000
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


def normalised_texts(examples: Sequence[Example], settings: ModelSettings) -> list[str]:
    featurise, texts = Featuriser(settings), [example.document.text for example in examples]
    chunks = (texts[start : start + _CHUNK] for start in range(0, len(texts), _CHUNK))
    return [text for chunk in chunks for text in featurise.normalised(chunk)]


def headline(task: Task) -> str | None:
    """The one class whose figures stand for the task, if there is one."""
    if task.kind != "binary" or task.normal is None:
        return None
    return next(name for name in task.classes if name != task.normal)


def verdicts_for(model: Model, examples: Sequence[Example]) -> list[Verdict]:
    ids, documents = [""] * len(examples), [example.document for example in examples]
    signals = [example.signals for example in examples]
    return Judge(PolicySettings())(model, "", ids, documents, signals).verdicts


def summarise(task: Task, verdicts: Sequence[Verdict], truths: Sequence[Any]) -> dict[str, Any]:
    """A figure with no data is None."""
    labels = list(map(label_of, verdicts))
    right = np.array(list(map(agrees, labels, truths)))
    scores = np.array([verdict["score"] for verdict in verdicts])
    said, true = membership(labels, task), membership(truths, task)
    quality = class_quality(said, true, task, np.ones(len(labels)))
    summary: dict[str, Any] = {
        "rows": len(labels),
        "accuracy": float(right.mean()),
        "classes": {name: _plain(figures) for name, figures in quality.classes.items()},
        "macro": _plain(quality.macro),
        "micro": _plain(quality.micro),
    }
    if task.kind == "ordinal":
        summary["mean_error"] = float(abs(said.argmax(axis=1) - true.argmax(axis=1)).mean())
    if not task.flags:
        return summary | {"calibration_error": calibration_error(scores, right)}
    abusive, flagged = _flags(task, truths), _flags(task, labels)
    each = {name: np.array([v["models"][name] for v in verdicts]) for name in verdicts[0]["models"]}
    return summary | {
        "auc": auc(scores, abusive),
        "calibration_error": calibration_error(scores, abusive),
        "false_positive_rate": float(flagged[~abusive].mean()) if not abusive.all() else None,
        "models": {name: {"auc": auc(own, abusive)} for name, own in each.items()},
    }


def overall(summary: dict[str, Any]) -> dict[str, float]:
    return {name: summary[key] for key, name in _OVERALL.items() if summary.get(key) is not None}


def class_table(summary: dict[str, Any]) -> Table:
    rows = [*summary["classes"].items(), *((f"({n})", summary[n]) for n in ("macro", "micro"))]
    headers = ["label", "precision", "recall", "F1", "rows"]
    return Table("Classes", "", headers, [[name, *figures.values()] for name, figures in rows])


def auc(scores: Floats, yes: np.ndarray) -> float | None:
    positives, negatives = int(yes.sum()), int((~yes).sum())
    if not positives or not negatives:
        return None
    return (
        float(rankdata(scores)[yes].sum() - positives * (positives + 1) / 2) / positives / negatives
    )


def calibration_error(scores: Floats, yes: np.ndarray) -> float:
    """The mean gap between score and outcome, over ten bins of equal width."""
    bins = np.minimum((scores * 10).astype(int), 9)
    return float(abs(np.bincount(bins, scores - yes)).sum() / len(scores))


def _flags(task: Task, labels: Sequence[Truth | list[str]]) -> np.ndarray:
    return np.array(list(map(task.is_flagged, labels)))


def _plain(figures: Figures) -> dict[str, float | None]:
    return {name: getattr(figures, name) for name in ("precision", "recall", "f1", "support")}
