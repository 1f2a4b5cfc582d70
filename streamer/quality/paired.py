"""How far two models' rates differ, when both have judged the same messages."""

from typing import NamedTuple

import numpy as np

from streamer.compiled import Floats
from streamer.quality.figures import Interval

_DRAWS, _TAIL, _PRIOR = 20_000, 0.025, 0.5
_MANY = 20


class Difference(NamedTuple):
    current: float
    proposed: float
    interval: Interval  # 95%, for the proposed rate less the current


def paired_difference(
    current: np.ndarray,
    proposed: np.ndarray,
    among: np.ndarray,
    weights: Floats,
    strata: np.ndarray,
    family: int = 1,
) -> Difference:
    """Each array has a row for each message. A rate is the weighted share of those `among` for
    which its array is true. Each stratum is a sample of its own. The interval is widened so that
    a `family` of that many all hold together.

    Only the messages on which the two disagree move the difference. So the interval draws each
    stratum's shares of gains, losses and ties from their Jeffreys posterior. Unlike a bootstrap,
    that allows for the disagreements that a thinly sampled stratum happens not to show.
    """
    gains, losses = among & proposed & ~current, among & current & ~proposed
    cells = np.array([gains, losses, among & (current == proposed), ~among])
    prior = np.full(len(cells), _PRIOR)
    # A model that never says yes, as when blocking is off, cannot do so on messages not seen.
    if not proposed.any() and current.sum() >= _MANY:
        prior[0] = 0
    if not current.any() and proposed.sum() >= _MANY:
        prior[1] = 0
    random, totals = np.random.default_rng(0), np.zeros((_DRAWS, len(cells)))
    for stratum in np.unique(strata):
        own = weights * (strata == stratum)
        # Unequal weights are worth fewer rows: Kish's effective sample size.
        counts = cells @ own * own.sum() / (own @ own)
        totals += own.sum() * random.dirichlet(counts + prior, _DRAWS)
    changes = (totals[:, 0] - totals[:, 1]) / totals[:, :3].sum(axis=1)
    low, high = np.quantile(changes, (_TAIL / family, 1 - _TAIL / family))
    before, after = (
        float(np.average(x[among], weights=weights[among])) for x in (current, proposed)
    )
    change = after - before
    return Difference(before, after, (min(float(low), change), max(float(high), change)))
