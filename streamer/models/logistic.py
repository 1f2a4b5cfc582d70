"""Logistic regression on hashed features, learnt by AdaGrad.

Each feature's value is the size of its Naive Bayes log-count ratio, as in Wang and Manning's
NBSVM, so that a word seen mostly in one class counts from its first few sightings.
"""

import numpy as np

from streamer.compiled import Codes, Floats, Ints, kernel, kernel_part
from streamer.models.hashed_table import (
    FEW_HEADS,
    HashedTables,
    cell,
    fetch_ahead,
    first_cell,
    new_table,
    slot_of,
)
from streamer.models.heads import UNKNOWN, Answers
from streamer.models.learner import Batch, Float32s, Learner, Targets
from streamer.settings import ModelSettings
from streamer.text.hashing import WHOLE_WORD

WEIGHT, SQUARED_GRADIENTS = range(2)
BASE_VALUE = 0.4  # added to every feature's value, so that one never seen before can be learnt
WORD_SCALE = 2.0  # A whole word says more than its n-grams and pairs, which outnumber it.
# Weights move slower below zero: one insult makes a text abusive, and no polite word undoes it.
NEGATIVE_RATE = 0.55
NORM_PADDING = 150.0  # added to a row's squared norm, so that a few words count for less than many
# Without it, AdaGrad's first step on a feature would be full size however small the error.
EPSILON = 0.004
MAX_PUSH_PER_FEATURE = 0.05  # in log odds: a short text has too few features to bear much
FADED = 0.6, 0.1  # the shares of a weight, and of its squared gradients, that are kept after drift
_NO_GOALS = np.empty((0, 0))


class Logistic(Learner):
    requires = ("naive_bayes",)
    saved = ("_table", "_intercepts")

    def __init__(self, heads: int, settings: ModelSettings) -> None:
        self._table, self._shift = new_table(heads, settings)
        self._intercepts = np.zeros((heads, 2))
        self._rate, self._hinge = float(settings.learning_rate), settings.loss == "hinge"

    @property
    def tables(self) -> HashedTables:
        return self._table, self._intercepts, self._shift

    def logits(self, batch: Batch) -> Floats:
        logits = np.empty((len(batch.bounds) - 1, len(self._intercepts)))
        score(*self.tables, batch.hashes, batch.bounds, batch.count_ratios, logits)
        return logits

    def learn(self, batch: Batch, targets: Targets) -> Floats:
        logits = np.empty(targets.answers.shape)
        rows = batch.hashes, batch.bounds, batch.count_ratios, targets.answers
        rule = self._hinge, self._rate
        goals = _NO_GOALS if targets.goals is None else targets.goals
        _score_then_step(self._table, self._intercepts, self._shift, *rows, *rule, goals, logits)
        return logits

    def evidence(self, batch: Batch) -> Floats:
        return products(self._table, self._shift, batch.hashes, batch.bounds, batch.count_ratios)

    def unlearn(self, batch: Batch, targets: Targets) -> None:
        """A step cannot be reversed exactly, so push the row back to its earlier log odds."""
        if targets.goals is None:
            return
        for head, answer in enumerate(targets.answers[0].tolist()):
            if answer != UNKNOWN:
                goal = targets.goals[0, head] - self._intercepts[head, WEIGHT]
                row = batch.hashes, batch.count_ratios
                _push(self._table, self._shift, *row, head, goal, 1 - 2 * answer)

    def fade(self) -> None:
        for table in (self._table, self._intercepts):
            table[table.any(axis=1)] *= FADED


@kernel
def score(
    table: Float32s,
    intercepts: Floats,
    shift: int,
    hashes: Codes,
    bounds: Ints,
    count_ratios: Float32s,
    logits: Floats,
) -> None:
    flat, norms = table.reshape(-1), np.empty(len(intercepts))
    for row in range(len(logits)):
        start, end = bounds[row], bounds[row + 1]
        features, ratios = hashes[start:end], count_ratios[start:end]
        if len(intercepts) > FEW_HEADS:
            _write_logits(flat, intercepts, shift, features, ratios, norms, logits[row])
            continue
        fetch_ahead(table, shift, hashes, bounds, row)
        for head in range(len(intercepts)):
            product, norm = _dot(table, shift, features, ratios, head)
            logits[row, head] = product / norm + intercepts[head, WEIGHT]


@kernel
def _score_then_step(
    table: Float32s,
    intercepts: Floats,
    shift: int,
    hashes: Codes,
    bounds: Ints,
    count_ratios: Float32s,
    answers: Answers,
    hinge: bool,
    rate: float,
    goals: Floats,
    logits: Floats,
) -> None:
    heads, flat = len(intercepts), table.reshape(-1)
    norms, errors = np.empty(heads), np.empty(heads)
    for row in range(len(logits)):
        start, end = bounds[row], bounds[row + 1]
        features, ratios = hashes[start:end], count_ratios[start:end]
        if heads > FEW_HEADS:
            _write_logits(flat, intercepts, shift, features, ratios, norms, logits[row])
            for head in range(heads):
                error = _step_intercept(
                    intercepts[head], logits[row, head], answers[row, head], hinge
                )
                errors[head] = error / norms[head]
            _step_all(flat, shift, features, ratios, errors, np.float32(rate))
        else:
            fetch_ahead(table, shift, hashes, bounds, row)
        for head in range(heads):
            answer, intercept = answers[row, head], intercepts[head]
            if heads <= FEW_HEADS:
                product, norm = _dot(table, shift, features, ratios, head)
                logits[row, head] = product / norm + intercept[WEIGHT]
                error = _step_intercept(intercept, logits[row, head], answer, hinge)
                if error:
                    _step(table, shift, features, ratios, head, error / norm, np.float32(rate))
            sign = 2 * answer - 1
            # A comparison with NaN is false.
            if (
                answer != UNKNOWN
                and len(goals)
                and sign * logits[row, head] < sign * goals[row, head]
            ):
                goal = goals[row, head] - intercept[WEIGHT]
                _push(table, shift, features, ratios, head, goal, sign)


@kernel
def products(table: Float32s, shift: int, hashes: Codes, bounds: Ints, ratios: Float32s) -> Floats:
    products = np.empty(len(bounds) - 1)
    for row in range(len(products)):
        start, end = bounds[row], bounds[row + 1]
        fetch_ahead(table, shift, hashes, bounds, row)
        products[row] = _dot(table, shift, hashes[start:end], ratios[start:end], 0)[0]
    return products


@kernel_part
def _value(feature: np.uint32, count_ratio: np.float32) -> float:
    return float(abs(count_ratio) + BASE_VALUE) * (WORD_SCALE if feature & WHOLE_WORD else 1.0)


@kernel_part
def _dot(
    table: Float32s, shift: int, features: Codes, ratios: Float32s, head: int
) -> tuple[float, float]:
    """The row's dot product with the weights, and the row's norm."""
    product = squares = 0.0
    for at in range(len(features)):
        value = _value(features[at], ratios[at, head])
        product += value * table[slot_of(features[at], shift, head), WEIGHT]
        squares += value * value
    return product, np.sqrt(squares + NORM_PADDING)


@kernel_part
def _write_logits(
    flat: Float32s,
    intercepts: Floats,
    shift: int,
    features: Codes,
    ratios: Float32s,
    norms: Floats,
    logits: Floats,
) -> None:
    """As `_dot`, for all the heads at once, with their intercepts. Fills the last two."""
    heads = len(logits)
    for head in range(heads):
        logits[head] = norms[head] = 0.0
    for at in range(len(features)):
        first = first_cell(flat, shift, heads, features, at)
        feature, weights, own = features[at], flat[first : first + 2 * heads], ratios[at]
        for head in range(heads):
            value = _value(feature, own[head])
            logits[head] += value * weights[cell(head, WEIGHT)]
            norms[head] += value * value
    for head in range(heads):
        norms[head] = np.sqrt(norms[head] + NORM_PADDING)
        logits[head] = logits[head] / norms[head] + intercepts[head, WEIGHT]


@kernel_part
def _step_intercept(intercept: Floats, logit: float, answer: int, hinge: bool) -> float:
    """Returns the loss's gradient, or 0 if it calls for no step."""
    error = _loss_gradient(logit, answer, hinge)
    if answer == UNKNOWN or abs(error) < 1e-4:
        return 0.0
    intercept[SQUARED_GRADIENTS] += error * error
    intercept[WEIGHT] -= error / np.sqrt(intercept[SQUARED_GRADIENTS] + EPSILON)
    return error


@kernel_part
def _loss_gradient(logit: float, answer: int, hinge: bool) -> float:
    if hinge:
        sign = 2.0 * answer - 1
        return -sign if sign * logit < 1 else 0.0
    return float(1 / (1 + np.exp(-logit)) - answer)


@kernel_part
def _step(
    table: Float32s,
    shift: int,
    features: Codes,
    ratios: Float32s,
    head: int,
    error: float,
    rate: np.float32,
) -> None:
    for at in range(len(features)):
        slot = slot_of(features[at], shift, head)
        gradient = np.float32(error * _value(features[at], ratios[at, head]))
        table[slot, WEIGHT], table[slot, SQUARED_GRADIENTS] = _stepped(
            table[slot, WEIGHT], table[slot, SQUARED_GRADIENTS], gradient, rate
        )


@kernel_part
def _step_all(
    flat: Float32s, shift: int, features: Codes, ratios: Float32s, errors: Floats, rate: np.float32
) -> None:
    """As `_step`, for all the heads at once."""
    heads = len(errors)
    for at in range(len(features)):
        first = first_cell(flat, shift, heads, features, at)
        feature, cells, own = features[at], flat[first : first + 2 * heads], ratios[at]
        for head in range(heads):
            weight, squares = cells[cell(head, WEIGHT)], cells[cell(head, SQUARED_GRADIENTS)]
            gradient = np.float32(errors[head] * _value(feature, own[head]))
            moved, squares = _stepped(weight, squares, gradient, rate)
            cells[cell(head, WEIGHT)] = moved if errors[head] else weight
            cells[cell(head, SQUARED_GRADIENTS)] = squares


@kernel_part
def _stepped(
    weight: np.float32, squares: np.float32, gradient: np.float32, rate: np.float32
) -> tuple[np.float32, np.float32]:
    squares += gradient * gradient
    return _moved(weight, -rate * gradient / np.sqrt(squares + np.float32(EPSILON))), squares


@kernel
def _push(
    table: Float32s,
    shift: int,
    features: Codes,
    ratios: Float32s,
    head: int,
    goal: float,
    sign: int,
) -> None:
    """A passive-aggressive update: move the row's log odds to the goal, if they still fall short.

    One gradient step seldom reverses a confident mistake, and a near copy would repeat it. The
    features that have had the smallest steps move most, since other texts depend on them least.
    """
    product, norm = _dot(table, shift, features, ratios, head)
    change = sign * min(
        max(sign * (goal - product / norm), 0.0), MAX_PUSH_PER_FEATURE * len(features)
    )
    shares, effect = np.empty(len(features)), 1e-9
    for at in range(len(features)):
        value = _value(features[at], ratios[at, head])
        squares = table[slot_of(features[at], shift, head), SQUARED_GRADIENTS]
        shares[at] = value / (squares + EPSILON)
        effect += shares[at] * value / norm
    for at in range(len(features)):
        table[slot_of(features[at], shift, head), WEIGHT] += change * shares[at] / effect


@kernel_part
def _moved(weight: np.float32, step: np.float32) -> np.float32:
    """The weight after a step, of which any part below zero is scaled by NEGATIVE_RATE."""
    unscaled = min(weight, weight * np.float32(1 / NEGATIVE_RATE)) + step
    return np.float32(max(unscaled, unscaled * np.float32(NEGATIVE_RATE)))
