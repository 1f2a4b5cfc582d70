"""A ridge conditional logit: each row picks one of its choices, which share their weights."""

import numpy as np

from streamer.compiled import Floats, Ints, kernel


def fit_choices(
    choices: Floats, chosen: Ints, weights: Floats, start: Floats, penalties: Floats
) -> Floats:
    """By Newton's method. `choices` is by row, choice and input, and `weights` are the rows'. The
    penalties hold the result near `start`."""
    fitted = start.copy()
    for _ in range(25):
        gradient, curvature = penalties * (fitted - start), np.diag(penalties)
        _add_derivatives(choices, chosen, weights, fitted, gradient, curvature)
        step = np.linalg.solve(curvature, gradient)
        size = max(map(abs, step.tolist()))
        fitted -= step / max(1.0, 2 * size)
        if size < 1e-3:
            break
    # Rounding keeps processors that differ in the last bit on the same weights.
    return np.asarray(fitted.round(4))


@kernel
def _add_derivatives(
    choices: Floats,
    chosen: Ints,
    weights: Floats,
    fitted: Floats,
    gradient: Floats,
    curvature: Floats,
) -> None:
    """Of the log loss: the inputs' mean and covariance under each row's chances."""
    rows, count, width = choices.shape
    odds, expected = np.empty(count), np.empty(width)
    for row in range(rows):
        highest, total = -np.inf, 0.0
        for choice in range(count):
            logit = 0.0
            for at in range(width):
                logit += choices[row, choice, at] * fitted[at]
            odds[choice], highest = logit, logit if logit > highest else highest
        for choice in range(count):
            odds[choice] = np.exp(odds[choice] - highest)
            total += odds[choice]
        for at in range(width):
            mean = 0.0
            for choice in range(count):
                mean += odds[choice] * choices[row, choice, at]
            expected[at] = mean / total
            gradient[at] += weights[row] * (expected[at] - choices[row, chosen[row], at])
        for choice in range(count):
            share = weights[row] * odds[choice] / total
            for at in range(width):
                apart = share * (choices[row, choice, at] - expected[at])
                for other in range(at + 1):
                    curvature[at, other] += apart * (choices[row, choice, other] - expected[other])
    for at in range(width):
        for other in range(at):
            curvature[other, at] = curvature[at, other]
