"""Which class was taken for which."""

from collections import Counter

import numpy as np

from bootstrap.summary import Predictions, Table

SHADES, _PAIRS_SHOWN = 5, 12


def matrix(predictions: Predictions) -> list[list[tuple[int, int]]]:
    """By true class and then verdict: the count, and a shade for its share of the true class."""
    counts = (predictions.true.T @ predictions.predicted).astype(int)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    shades = np.ceil(SHADES * np.sqrt(shares)).astype(int)
    return np.dstack([counts, shades]).tolist()  # type: ignore[no-any-return]


def most_confused(predictions: Predictions) -> Table:
    pairs = zip(predictions.truths, predictions.labels, strict=True)
    mistakes = Counter((truth, label) for truth, label in pairs if truth != label)
    rows = [[truth, label, count] for (truth, label), count in mistakes.most_common(_PAIRS_SHOWN)]
    return Table("Most confused", "", ["label", "taken for", "rows"], rows)


def by_label(predictions: Predictions, thresholds: list[float]) -> Table:
    """A multi-label task has a two-by-two matrix for each label."""
    cells = [
        ((predictions.predicted == predicted) & (predictions.true == true)).sum(axis=0).tolist()
        for predicted, true in ((1, 1), (0, 1), (1, 0), (0, 0))
    ]
    rows = zip(predictions.task.classes, thresholds, *cells, strict=True)
    headers = ["label", "threshold", "found", "missed", "false alarms", "rightly absent"]
    return Table("Confusion matrix", "One for each label.", headers, list(map(list, rows)))
