"""From the heads' log odds to probabilities, for each kind of task: see `heads`."""

import numpy as np

from streamer.compiled import Floats, kernel, kernel_part

EXCLUSIVE, MULTILABEL, ORDINAL = range(3)
NO_NORMAL = -1
_LOWEST_LOGIT = -30.0


def sigmoid(logits: Floats) -> Floats:
    chances: Floats = 1.0 / (1.0 + np.exp(-np.maximum(logits, _LOWEST_LOGIT)))
    return chances


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Floats = odds / odds.sum(axis=-1, keepdims=True)
    return shares


@kernel
def write_chances(
    logits: Floats, kind: int, normal: int, parts: int, scores: Floats, classes: Floats
) -> None:
    """Fills `scores` by row, and `classes` by row and class. `normal` is the normal class's place.
    Unless `parts` is 0, each is rounded to a whole number of that many parts."""
    for row in range(len(logits)):
        heads, chances = logits[row], classes[row]
        score = _chance(heads[0])
        if kind == MULTILABEL:
            for at in range(len(chances)):
                chances[at] = _chance(heads[at + 1])
        elif kind == ORDINAL:
            _write_steps(heads, chances)
        elif normal == NO_NORMAL:
            _write_shares(heads, 1.0, len(chances), chances)
        else:
            chances[normal] = 1 - score
            # With one other class there is one head, whose share is the whole.
            _write_shares(heads[len(heads) + 1 - len(chances) :], score, normal, chances)
        if kind != MULTILABEL and normal == NO_NORMAL:
            score = _highest(chances)
        scores[row] = np.rint(score * parts) / parts if parts else score
        for at in range(len(chances) if parts else 0):
            chances[at] = np.rint(chances[at] * parts) / parts


@kernel_part
def _chance(logit: float) -> float:
    return float(1.0 / (1.0 + np.exp(-max(logit, _LOWEST_LOGIT))))


@kernel_part
def _highest(values: Floats) -> float:
    highest: float = values[0]
    for value in values:
        highest = value if value > highest else highest
    return highest


@kernel_part
def _write_steps(logits: Floats, chances: Floats) -> None:
    """Each head asks whether a message is at least as bad as the next class."""
    at_least = 1.0
    for step in range(len(logits)):
        worse = min(at_least, _chance(logits[step]))
        chances[step], at_least = at_least - worse, worse
    chances[len(logits)] = at_least


@kernel_part
def _write_shares(logits: Floats, whole: float, skipped: int, chances: Floats) -> None:
    """Shares out `whole` by softmax, among all the places but `skipped`."""
    highest, total = _highest(logits), 0.0
    for at in range(len(logits)):
        chances[at + (at >= skipped)] = odds = np.exp(logits[at] - highest)
        total += odds
    for at in range(len(logits)):
        chances[at + (at >= skipped)] = whole * (chances[at + (at >= skipped)] / total)
