"""Logistic regression and Naive Bayes over one hashed table.

A feature's four numbers for a head lie in one cache line, and its heads lie side by side. Each
feature enters the logistic model scaled by how one-sided Naive Bayes finds it, so that a telling
word counts from its first few sightings.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.compiled import Codes, Floats, kernel, prefetch
from streamer.settings import ModelSettings
from streamer.text.hashing import WHOLE_WORD

WEIGHT, SQUARES, NO, YES = range(4)
TEXT, SPREAD, OWN = range(3)

LEAST_SCALE = 0.4
SMOOTHING = 0.4
# A word is outnumbered by its own n-grams and pairs, though it says more than any of them.
WORD_SCALE = 2.0
# One insult makes a text abusive, and no polite word undoes it: below zero, weights move slower.
EXCUSE_PACE = 0.55
# Added to a row's squared norm, so that a few words count for less than many.
SHORT_TEXT = 150.0
# Without this start to AdaGrad's sum, a feature's first step is full size however small the error.
FIRST_SQUARES = 0.004
BIAS_RATE = 1.0
# What drift leaves of each of the four numbers.
_FADED = np.array([0.6, 0.1, 0.1, 0.1])
# The log odds of a push that may go through shared features. A short text has too few to bear much.
SPREAD_BASE, SPREAD_PER_FEATURE = 0.5, 0.05
_PUSHES_KEPT = 1 << 16
_LOGS = np.log(SMOOTHING + np.arange(1024)).astype(np.float32)


class Linear(NamedTuple):
    table: NDArray[np.float32]
    totals: Floats  # for each head, the same four numbers of a feature that is always present
    pushes: Floats  # by text and head: which text it was, the change spread, and its own
    mistaken: Floats  # one number: the share of recent reports that the model had wrong
    shift: int
    rate: float
    hinge: bool


def new_linear(settings: ModelSettings, heads: int) -> Linear:
    bits = min(24, settings.hash_bits + (2 if heads > 9 else 0))
    table = np.zeros(((1 << bits) + heads, 4), np.float32)
    rate = settings.learning_rate if "logistic" in settings.enabled else 0.0
    totals, pushes = np.zeros((heads, 4)), np.zeros((_PUSHES_KEPT, 3))
    hinge = settings.loss == "hinge"
    return Linear(table, totals, pushes, np.zeros(1), 32 - bits, float(rate), hinge)


def fade(linear: Linear) -> None:
    """After drift: let new labels count nearly as much as they did at the start."""
    for table in (linear.table, linear.totals):
        used = np.flatnonzero(table.any(axis=1))
        faded = table[used] * _FADED
        faded[:, NO:] = faded[:, NO:].round()
        table[used] = faded
    linear.pushes[:, SPREAD:] *= _FADED[WEIGHT]


@kernel
def _log_count(count: np.float32) -> np.float32:
    if count < len(_LOGS):
        return np.float32(_LOGS[np.uint32(count)])
    return np.float32(np.log(SMOOTHING + count))


@kernel
def _slot(linear: Linear, feature: np.uint32, head: int) -> np.uint64:
    return (np.uint64(feature) >> np.uint64(linear.shift)) + np.uint64(head)


@kernel
def _text(row: Codes, head: int) -> np.int64:
    text = np.int64(head + 1)
    for at in range(len(row)):
        text += np.int64(row[at])
    return text


@kernel
def fetch(linear: Linear, row: Codes) -> None:
    """The table is far larger than the cache, and waiting for it is most of a score's cost."""
    for feature in row:
        prefetch(linear.table, _slot(linear, feature, 0))


@kernel
def margins(linear: Linear, row: Codes, head: int, scales: Floats) -> tuple[float, float, float]:
    """Both models' log odds. Leaves each feature's scale in `scales`, and returns their norm."""
    table, totals = linear.table, linear.totals
    prior = np.log((totals[head, YES] + 1) / (totals[head, NO] + 1))
    dot = squares = evidence = 0.0
    for at in range(len(row)):
        slot = _slot(linear, row[at], head)
        yes, no = table[slot, YES], table[slot, NO]
        ratio = (_log_count(yes) - _log_count(no) - prior) * (yes + no > 0)
        scale = (abs(ratio) + LEAST_SCALE) * (WORD_SCALE if row[at] & WHOLE_WORD else 1.0)
        scales[at] = scale
        evidence += ratio
        dot += scale * table[slot, WEIGHT]
        squares += scale * scale
    norm = np.sqrt(squares + SHORT_TEXT)
    logistic, text = dot / norm + totals[head, WEIGHT], _text(row, head)
    if linear.pushes[text % _PUSHES_KEPT, TEXT] == text:
        logistic += linear.pushes[text % _PUSHES_KEPT, OWN]
    # Overlapping n-grams are far from independent: the root tames Naive Bayes's certainty.
    return logistic, (evidence + prior) / np.sqrt(len(row) + 1), norm


@kernel
def _moved(weight: np.float32, step: np.float32) -> np.float32:
    """The part of a step that lies below zero is shortened."""
    unslowed = min(weight, weight * np.float32(1 / EXCUSE_PACE)) + step
    return np.float32(max(unslowed, unslowed * np.float32(EXCUSE_PACE)))


@kernel
def descend(
    linear: Linear, row: Codes, head: int, target: int, lean: float, pace: float, scales: Floats
) -> None:
    """One AdaGrad step, of `pace` times the learning rate."""
    margin, _, norm = margins(linear, row, head, scales)
    margin += lean
    if linear.hinge:
        sign = 2.0 * target - 1
        error = -sign if sign * margin < 1 else 0.0
    else:
        error = 1 / (1 + np.exp(-margin)) - target
    if abs(error) < 1e-4 or linear.rate == 0:
        return
    table, totals = linear.table, linear.totals
    per_scale, rate = error / norm, np.float32(pace * linear.rate)
    for at in range(len(row)):
        slot, gradient = _slot(linear, row[at], head), np.float32(per_scale * scales[at])
        squares = table[slot, SQUARES] + gradient * gradient
        table[slot, SQUARES] = squares
        step = rate * gradient / np.sqrt(squares + np.float32(FIRST_SQUARES))
        table[slot, WEIGHT] = _moved(table[slot, WEIGHT], -step)
    totals[head, SQUARES] += error * error
    totals[head, WEIGHT] -= BIAS_RATE * error / np.sqrt(totals[head, SQUARES] + FIRST_SQUARES)


@kernel
def _spread(linear: Linear, row: Codes, head: int, change: float, scales: Floats) -> None:
    """Move this row's margin by `change`, mostly through features that other texts lack."""
    norm = margins(linear, row, head, scales)[2]
    table, reach = linear.table, 1e-9
    for at in range(len(row)):
        slot = _slot(linear, row[at], head)
        share = scales[at] / (1.0 + table[slot, YES] + table[slot, NO])
        reach += share * scales[at] / norm
        scales[at] = share
    for at in range(len(row)):
        table[_slot(linear, row[at], head), WEIGHT] += change * scales[at] / reach


@kernel
def push(linear: Linear, row: Codes, head: int, change: float, scales: Floats) -> None:
    """Move this text's margin by `change`. Only so much of it may reach other texts."""
    text = _text(row, head)
    noted = linear.pushes[text % _PUSHES_KEPT]
    if noted[TEXT] != text:
        noted[TEXT], noted[SPREAD], noted[OWN] = text, 0.0, 0.0
    most = SPREAD_BASE + SPREAD_PER_FEATURE * len(row)
    spread = min(max(noted[SPREAD] + change, -most), most) - noted[SPREAD]
    _spread(linear, row, head, spread, scales)
    noted[SPREAD] += spread
    noted[OWN] += change - spread


@kernel
def undo_push(linear: Linear, row: Codes, head: int, scales: Floats) -> None:
    text = _text(row, head)
    noted = linear.pushes[text % _PUSHES_KEPT]
    if noted[TEXT] == text:
        _spread(linear, row, head, -noted[SPREAD], scales)
        noted[TEXT] = noted[SPREAD] = noted[OWN] = 0.0


@kernel
def count(linear: Linear, row: Codes, head: int, target: int, times: float) -> None:
    """Naive Bayes learns by counting, and unlearns with `times` of -1."""
    column = YES if target else NO
    for feature in row:
        slot = _slot(linear, feature, head)
        linear.table[slot, column] = max(0.0, linear.table[slot, column] + times)
    linear.totals[head, column] = max(0.0, linear.totals[head, column] + times)
