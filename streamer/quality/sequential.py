"""Two sequential tests on a run of answers: that mistakes are rare enough, and that they are not.

`tolerance` is the share of mistakes that is acceptable, and may differ from answer to answer.
"""

import numpy as np

from streamer.compiled import Floats

# The test is a bet that the true rate of mistakes is one of these fractions of the tolerance, with
# these stakes. The first proves a good model soon, and the second one that is barely good enough.
_ALTERNATIVES, _STAKES = np.array([0.2, 0.6]), np.array([0.8, 0.2])
# Part of the stake goes on bets that start at later answers. Half of it is placed within this many.
_RESTARTS = 100
# A proof is revoked once a rate of twice the tolerance is this many times as likely as half of it.
_DOUBT = 100.0


def answers_to_prove(
    wrong: np.ndarray, tolerance: Floats, risk: float, start: int = 0
) -> int | None:
    """How many answers it takes to prove the rate of mistakes to be under the tolerance.

    This is a likelihood-ratio martingale: by Ville's inequality, the chance that a higher rate
    ever passes is at most `risk`, however often one looks. Half the stake is on the first answer,
    and the rest is spread over later ones, so that a model can outgrow a bad start. `start` is
    how many earlier answers are left out.
    """
    rate = tolerance[:, None]
    gains = _log_ratios(wrong[:, None], _ALTERNATIVES * rate, rate)
    totals = gains.cumsum(axis=0)
    turns = start + np.arange(len(wrong))
    stakes = np.where(turns, _RESTARTS / ((turns + _RESTARTS - 1) * (turns + _RESTARTS)), 1) / 2
    wealth = totals + np.logaddexp.accumulate(np.log(stakes)[:, None] - totals + gains)
    return _first(np.logaddexp.reduce(wealth + np.log(_STAKES), axis=1) >= -np.log(risk))


def answers_to_revoke(wrong: np.ndarray, tolerance: Floats) -> int | None:
    """How many answers it takes for a CUSUM to show that mistakes have become too frequent."""
    high = 2 * tolerance / (1 + tolerance)  # twice the odds, which keeps it under 1
    totals = _log_ratios(wrong, high, tolerance / 2).cumsum()
    return _first(totals - np.minimum.accumulate(totals).clip(max=0) >= np.log(_DOUBT))


def _log_ratios(wrong: np.ndarray, rate: Floats, other_rate: Floats) -> Floats:
    return np.log(np.where(wrong, rate / other_rate, (1 - rate) / (1 - other_rate)))


def _first(reached: np.ndarray) -> int | None:
    return int(reached.argmax()) + 1 if reached.any() else None
