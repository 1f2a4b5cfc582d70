"""The numbers behind the charts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.metrics import confusion_matrix_at_thresholds

from bootstrap.examples import seeded_model
from bootstrap.report.data import ReportData
from bootstrap.splits import Trial
from bootstrap.summary import Predictions, ScoredPredictions
from streamer.compiled import Floats
from streamer.decisions.policy import describe_blocking
from streamer.decisions.review import review_threshold
from streamer.quality.evidence import Evidence
from streamer.settings import PolicySettings
from streamer.training.example import Example
from streamer.training.model import Model

_HALVINGS, _MOST_SCORED_ROWS = 6, 4000


class Step(NamedTuple):
    """Macro-F1 after this many rows."""

    rows: int
    training: float
    held_out: float


class Rates(NamedTuple):
    """At one threshold, or as arrays at many. Precision is NaN where no row is picked."""

    precision: float | Floats
    recall: float | Floats
    false_positive_rate: float | Floats


class Curve(NamedTuple):
    name: str | None  # a class, or None for not normal against normal
    line: Rates
    verdicts: Rates  # the point that the verdicts reach


class Threshold(NamedTuple):
    action: str
    score: float
    rates: Rates


def learning_curve(tried: Trial) -> list[Step]:
    steps: list[Step] = []
    model = tried.model
    for halvings in range(_HALVINGS if tried.test else 0):
        train = tried.train[: len(tried.train) >> halvings]
        model = seeded_model(model.task, model.settings, train) if halvings else model
        if not model.ready:
            break
        withheld = {row.key for row in model.planner.reference if not row.is_learnt}
        learnt = [example for example in train if example.key not in withheld]
        steps.append(Step(len(train), _macro_f1(model, learnt), _macro_f1(model, tried.test)))
    return steps[::-1]


def _macro_f1(model: Model, examples: Sequence[Example]) -> float:
    rows = examples[:: len(examples) // _MOST_SCORED_ROWS + 1]
    labels = model.decide(model.assess([row.document for row in rows]))
    return Predictions(model.task, labels, [row.truth for row in rows]).quality.macro.f1 or 0.0


def curves(predictions: ScoredPredictions) -> list[Curve]:
    task = predictions.task
    found = [_curve(None, predictions.abusive, predictions.scores, predictions.flagged)]
    for at, name in enumerate(task.classes):
        # The curve of a sole flagged class would be the first one again.
        if name not in (task.normal, task.sole_flagged_class):
            known = ~np.isnan(predictions.true[:, at])
            true, predicted = predictions.true[known, at], predictions.predicted[known, at]
            scores = predictions.class_scores[known, at]
            found.append(_curve(name, true == 1, scores, predicted == 1))
    return [curve for curve in found if curve]


def _curve(name: str | None, true: np.ndarray, scores: Floats, picked: np.ndarray) -> Curve | None:
    """None if all the rows are positive, or none is."""
    if true.all() or not true.any():
        return None
    _, false_alarms, _, hits, _ = confusion_matrix_at_thresholds(true, scores)
    precision = hits / (hits + false_alarms)
    # The line starts where no row is picked.
    recall, false_positive_rate = (np.r_[0, count / count[-1]] for count in (hits, false_alarms))
    line = Rates(np.r_[precision[0], precision], recall, false_positive_rate)
    return Curve(name, line, _rates(true, picked))


def _rates(true: np.ndarray, picked: np.ndarray) -> Rates:
    precision = float(true[picked].mean()) if picked.any() else np.nan
    return Rates(precision, float(picked[true].mean()), float(picked[~true].mean()))


def thresholds(data: ReportData, policy: PolicySettings) -> tuple[list[Threshold], list[str]]:
    """The model's thresholds on `score`, and why it blocks nothing, if it does not."""
    model, abusive = data.model, data.predictions.abusive
    if abusive.all() or not abusive.any():
        return [], []
    blocking = describe_blocking(model, policy, data.evidence or Evidence([], policy, 0.0))
    scores = {
        "review": review_threshold(model.ensemble.mixes[-1], policy.review_budget),
        # A multi-label task flags by each label's own score.
        "flag": None if model.task.is_multilabel else head_thresholds(model)[0],
        "block": min(blocking.thresholds.values(), default=None),
    }
    return [
        Threshold(action, score, _rates(abusive, data.predictions.scores >= score))
        for action, score in scores.items()
        if score is not None
    ], blocking.missing


def head_thresholds(model: Model) -> list[float]:
    """The probability past which each head says yes. The first head is "is it abuse?"."""
    return list(expit(-model.ensemble.mixes[-1].offsets).tolist())
