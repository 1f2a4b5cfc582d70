"""Precision and recall of verdicts as they were served, over all labels or over audit answers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamer.compiled import Floats
from streamer.quality.coverage import Coverage, coverage
from streamer.quality.outcomes import Outcome, Traffic
from streamer.task import Label, Task, Truth, classes_in

ENSEMBLE = "ensemble"
_DRAWS, _ENDS = 4000, (0.025, 0.975)

Interval = tuple[float, float]


class Figures(NamedTuple):
    """None stands for no data."""

    precision: float | None
    recall: float | None
    f1: float | None
    support: int = 0
    precision_interval: Interval | None = None
    recall_interval: Interval | None = None


class ModelQuality(NamedTuple):
    classes: dict[str, Figures]
    macro: Figures
    micro: Figures


class Quality(NamedTuple):
    labels: int
    models: dict[str, ModelQuality]
    block_precision: float | None = None
    response_rate: float | None = None
    withheld: Sequence[str] = ()  # why some figures are absent


def membership(labels: Sequence[Label | Truth], task: Task) -> Floats:
    """By row and class: 1, 0, or NaN where a multi-label truth leaves the class unknown."""
    table, column = np.zeros((len(labels), len(task.classes))), task.classes.index
    for row, label in enumerate(labels):
        if isinstance(label, dict):
            table[row] = [label.get(name, np.nan) for name in task.classes]
        else:
            table[row, list(map(column, classes_in(label)))] = 1
    return table


def class_quality(predicted: Floats, true: Floats, task: Task, weights: Floats) -> ModelQuality:
    hits, false_alarms, misses = (weights @ cell for cell in _cells(predicted, true)[:3])
    support = (true == 1).sum(axis=0).tolist()
    classes = {
        name: _figures(hits[at], false_alarms[at], misses[at], support[at])
        for at, name in enumerate(task.classes)
    }
    # A class that was missed altogether has no precision; in a mean it counts as 0.
    seen = [[value or 0.0 for value in f[:3]] for f in classes.values() if f.f1 is not None]
    means = np.mean(seen, axis=0).tolist() if seen else [None] * 3
    macro = Figures(means[0], means[1], means[2], sum(support))
    micro = _figures(hits.sum(), false_alarms.sum(), misses.sum(), sum(support))
    return ModelQuality(classes, macro, micro)


def labelled_quality(outcomes: Sequence[Outcome], task: Task, traffic: Traffic) -> Quality:
    """Every label counts once. The intervals show sampling noise only, and none of the bias."""
    rows = len(outcomes)
    quality = _quality(outcomes, task, np.ones(rows), np.zeros(rows, bool), by_verdict=False)
    return _supported_only(quality, coverage(outcomes, task, traffic, audited=False), task)


def audit_quality(outcomes: Sequence[Outcome], task: Task, traffic: Traffic) -> Quality:
    """Each stratum's answers stand for that stratum's traffic."""
    flagged = np.array([task.is_flagged(outcome.served.label) for outcome in outcomes], bool)
    weights = audit_weights(outcomes, task, traffic)
    quality = _quality(outcomes, task, weights, flagged, by_verdict=not task.is_multilabel)
    quality = _supported_only(quality, coverage(outcomes, task, traffic, audited=True), task)
    rate = min(1.0, len(outcomes) / traffic.audits) if traffic.audits else None
    return quality._replace(response_rate=rate)


def audit_weights(outcomes: Sequence[Outcome], task: Task, traffic: Traffic) -> Floats:
    """How many messages each answer stands for."""
    flagged = np.array([task.is_flagged(outcome.served.label) for outcome in outcomes], bool)
    weights = np.array([1 / (outcome.served.audit_chance or 1.0) for outcome in outcomes])
    for stratum, served in ((flagged, traffic.flagged), (~flagged, traffic.other)):
        if stratum.any():
            weights[stratum] *= max(served, stratum.sum()) / weights[stratum].sum()
    return weights


def _supported_only(quality: Quality, known: Coverage, task: Task) -> Quality:
    """Drop the figures that the labels cannot support. If there are any, also drop the averages,
    and the figures of each model alone."""
    if not known.reasons:
        return quality
    classes = {}
    for name, figures in quality.models[ENSEMBLE].classes.items():
        if name not in known.precision:
            figures = figures._replace(precision=None, f1=None, precision_interval=None)
        if name not in known.recall:
            figures = figures._replace(recall=None, f1=None, recall_interval=None)
        classes[name] = figures
    nothing = Figures(None, None, None)
    models = {ENSEMBLE: ModelQuality(classes, nothing, nothing)}
    blocks = quality.block_precision if known.precision >= set(task.flagged_classes) else None
    return Quality(quality.labels, models, blocks, withheld=known.reasons)


def _quality(
    outcomes: Sequence[Outcome], task: Task, weights: Floats, strata: np.ndarray, by_verdict: bool
) -> Quality:
    if not outcomes:
        return Quality(0, {})
    true = membership([outcome.truth for outcome in outcomes], task)
    predicted = membership([outcome.served.label for outcome in outcomes], task)
    verdict = class_quality(predicted, true, task, weights)
    for at, (name, figures) in enumerate(verdict.classes.items()):
        cells = np.array(_cells(predicted[:, at], true[:, at]))
        home_stratum = task.is_flagged(name) if by_verdict else None
        precision, recall = _intervals(cells, weights, strata, home_stratum)
        verdict.classes[name] = figures._replace(
            precision_interval=_interval_around(figures.precision, precision),
            recall_interval=_interval_around(figures.recall, recall),
        )
    models = {ENSEMBLE: verdict}
    for name in dict.fromkeys(name for outcome in outcomes for name in outcome.served.votes):
        rows = [row for row, outcome in enumerate(outcomes) if name in outcome.served.votes]
        votes = membership([outcomes[row].served.votes[name] for row in rows], task)
        models[name] = class_quality(votes, true[rows], task, weights[rows])
    blocked = weights * [outcome.served.action == "block" for outcome in outcomes]
    abusive = [task.is_flagged(outcome.truth) for outcome in outcomes]
    return Quality(len(outcomes), models, _ratio(blocked @ np.array(abusive), blocked.sum()))


def _cells(predicted: Floats, true: Floats) -> list[np.ndarray]:
    """Hits, false alarms, misses and true negatives. An unknown truth is in none."""
    return [(predicted == s) & (true == t) for s, t in ((1, 1), (1, 0), (0, 1), (0, 0))]


def _intervals(
    cells: np.ndarray, weights: Floats, strata: np.ndarray, home_stratum: bool | None
) -> tuple[Floats, Floats]:
    """95% intervals, by drawing each stratum's shares from their Jeffreys posterior.

    The strata are the flagged verdicts and the others. A class that is predicted only in its
    `home_stratum` can have no hits or false alarms in the other.
    """
    random, totals = np.random.default_rng(0), np.zeros((_DRAWS, 4))
    for stratum in set(strata.tolist()):
        own = weights * (strata == stratum)
        # Unequal weights are worth fewer rows: Kish's effective sample size.
        counts = cells @ own * own.sum() / (own @ own)
        prior = np.full(4, 0.5)
        if home_stratum is not None and stratum != home_stratum:
            prior[:2] = 0
        elif home_stratum is not None and not counts[2:].any():
            prior[2:] = 0
        draws = random.gamma(counts + prior, size=(_DRAWS, 4))
        totals += own.sum() * draws / draws.sum(axis=1, keepdims=True)
    hits, false_alarms, misses, _ = totals.T + 1e-12
    precision, recall = hits / (hits + false_alarms), hits / (hits + misses)
    return np.quantile(precision, _ENDS), np.quantile(recall, _ENDS)


def _interval_around(value: float | None, ends: Floats) -> Interval | None:
    return None if value is None else (min(value, float(ends[0])), max(value, float(ends[1])))


def _figures(hits: float, false_alarms: float, misses: float, support: int) -> Figures:
    f1 = _ratio(2 * hits, 2 * hits + false_alarms + misses)
    return Figures(_ratio(hits, hits + false_alarms), _ratio(hits, hits + misses), f1, support)


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
