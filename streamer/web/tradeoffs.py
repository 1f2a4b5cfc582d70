"""The precision and recall that other thresholds would have given on the labelled messages."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from streamer.compiled import Floats
from streamer.quality.coverage import Coverage, coverage
from streamer.quality.figures import audit_weights
from streamer.quality.outcomes import Outcome
from streamer.store.labels.outcomes import Window
from streamer.task import Task


class Tradeoff(NamedTuple):
    """A hit is a message that is not normal or, in a routing task, one given the right class."""

    threshold: float
    passing: float | None  # share of all messages that score this much
    precision: float | None  # share of those that are hits
    caught: float | None  # share of all hits that pass
    cost: float | None  # share of the other messages that pass


def tradeoffs(window: Window, thresholds: Iterable[float]) -> dict[str, list[Tradeoff]]:
    """A table for audits and one for all labels. A figure that they cannot support is None."""
    task, tables, thresholds = window.task, {}, sorted(set(thresholds))
    answers, traffic = window.audit
    if answers and not coverage(answers, task, traffic, audited=True).reasons:
        tables["audit"] = _table(answers, task, audit_weights(answers, task, traffic), thresholds)
    labelled, traffic = window.labelled
    if labelled:
        known = coverage(labelled, task, traffic, audited=False)
        rows = _table(labelled, task, np.ones(len(labelled)), thresholds)
        tables["labelled"] = [_supported(row, known, task) for row in rows]
    return tables


def _supported(row: Tradeoff, known: Coverage, task: Task) -> Tradeoff:
    if not known.reasons:
        return row
    wanted = set(task.flagged_classes or task.classes)
    precision = row.precision if known.precision >= wanted else None
    return Tradeoff(
        row.threshold, None, precision, row.caught if known.recall >= wanted else None, None
    )


def _table(
    outcomes: Sequence[Outcome], task: Task, weights: Floats, thresholds: list[float]
) -> list[Tradeoff]:
    def share(part: np.ndarray, whole: np.ndarray) -> float | None:
        return float(weights @ (part & whole) / (weights @ whole)) if whole.any() else None

    scores = np.array([served.score for served, _ in outcomes])
    hits = np.array([task.is_hit(served.label, truth) for served, truth in outcomes])
    # A model that is not ready flags nothing, whatever its score.
    ready = np.array([served.ready for served, _ in outcomes])
    everything, rows = np.ones(len(hits), bool), []
    for threshold in thresholds:
        passes = ready & (scores >= threshold)
        pairs = (passes, everything), (hits, passes), (passes, hits), (passes, ~hits)
        rows.append(Tradeoff(threshold, *(share(*pair) for pair in pairs)))
    return rows
