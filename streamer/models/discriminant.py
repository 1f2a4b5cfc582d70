"""Linear discriminant analysis on a pretrained network's vectors.

It keeps only sums, which are exact. So it has no learning rate, and depends neither on the order of
the labels nor on how many each class gets. It scores as it stood at the last refresh.
"""

import numpy as np
from scipy.linalg import solve

from streamer.compiled import Floats
from streamer.models.heads import Answers, Heads
from streamer.models.state import Saved

# The covariance is shrunk towards a sphere that is worth this many rows for each dimension.
SHRINKAGE = 2.0
# The log odds between the two classes' means. LDA's own are far too sure while the rows are few.
SEPARATION = 4.0
# Until there are labels of both sorts, the network's output counts for this much.
UNTAUGHT_OUTPUT = 0.5
FADED = 1 / 16  # the share of the sums that `fade` keeps; a power of two, so that they stay exact
# Weights are multiples of this, so that a dot product is exact in any order and on any processor.
_WEIGHT_STEP = 2.0**-12


class Discriminant(Saved):
    """It gives two log odds for each row and head: one from the unit vector, and one from the
    network's output, turned and scaled to fit the labels."""

    saved = ("_products", "_sums", "_group_sums", "_weights", "_output_lines", "output_separation")

    def __init__(self, heads: Heads) -> None:
        self._heads = heads
        # Sums are of rows that end in a 1, and so each also holds its count of rows.
        self._products = np.zeros((0, 0))  # of every row with itself
        self._sums = np.zeros((2, heads.count, 0))  # by answer and head
        # By the last head that says yes. So group 0 is the normal rows, and each class has one.
        self._group_sums = np.zeros((heads.count + 1, 0))
        self._weights = np.zeros((2, 0, heads.count))
        # For each flagged class against normal: a slope and an intercept on the network's output.
        self._output_lines = np.array([[UNTAUGHT_OUTPUT], [0.0]])
        # How far the network's output puts the nearest flagged class from normal.
        self.output_separation = 0.0

    def logits(self, vectors: Floats) -> Floats:
        logits = np.zeros((2, len(vectors), self._heads.count))
        if self._weights.size:
            logits = _ending_in_1(vectors) @ self._weights
        if self._heads.task.flags:
            # Any one class is enough to flag. With one line for them all, a classifier of abuse
            # would count for little as soon as there was spam too, which it calls harmless.
            slopes, intercepts = self._output_lines
            by_class = vectors[:, :1] * slopes + intercepts
            logits[1, :, 0] = _rounded(np.logaddexp.reduce(by_class, axis=1))
        return logits

    def learn(self, vectors: Floats, answers: Answers, times: float = 1.0) -> None:
        rows, heads = _ending_in_1(vectors), self._heads.count
        if not self._products.size:
            width = rows.shape[1]
            self._products, self._sums = np.zeros((width, width)), np.zeros((2, heads, width))
            self._group_sums = np.zeros((heads + 1, width))
        groups = ((answers == 1) * np.arange(1, heads + 1)).max(axis=1)
        self._products += (times * rows.T) @ rows
        self._sums += times * np.array([answers.T == 0, answers.T == 1]) @ rows
        self._group_sums += times * (groups == np.arange(heads + 1)[:, None]) @ rows

    def fade(self) -> None:
        for sums in (self._products, self._sums, self._group_sums):
            sums *= FADED

    def refresh(self) -> None:
        if not self._products.size:
            return
        groups, rows = self._group_sums[self._group_sums[:, -1] > 0], self._products[-1, -1]
        scatter = (self._products - (groups.T / groups[:, -1]) @ groups)[:-1, :-1]
        # With one more row's worth, since the first few may not vary.
        output_variance = (scatter[0, 0] + 1) / (rows + 1)
        counts = self._sums[..., -1:]
        no, yes = self._sums[..., :-1] / np.where(counts > 0, counts, 1.0)
        gaps = (yes - no) * (counts.min(axis=0) > 0)
        weights = np.zeros((2, *gaps.shape))
        weights[0, :, 1:] = self._directions(scatter[1:, 1:], gaps[:, 1:], rows)
        weights[1, :, 0] = gaps[:, 0] / output_variance
        weights = _rounded(weights)
        intercepts = _rounded(-(weights * (yes + no) / 2).sum(axis=2, keepdims=True))
        self._weights = np.concatenate([weights, intercepts], axis=2).swapaxes(1, 2).copy()
        if self._group_sums[0, -1] > 0 and len(groups) > 1:
            self._fit_output_lines(groups[:, 0] / groups[:, -1], groups[1:, -1], output_variance)

    def _directions(self, scatter: Floats, gaps: Floats, rows: float) -> Floats:
        sphere = SHRINKAGE * abs(np.trace(scatter)) / max(rows, 1.0) + 1e-6
        directions = solve(scatter + sphere * np.eye(len(scatter)), gaps.T, assume_a="sym").T
        distances = (directions * gaps).sum(axis=1, keepdims=True)
        # Heads that compete must be on one scale.
        if ((exclusive := distances[self._heads.independent :]) > 0).any():
            exclusive[:] = exclusive[exclusive > 0].mean()
        scaled: Floats = SEPARATION * directions / np.where(distances > 0, distances, np.inf)
        return scaled

    def _fit_output_lines(self, means: Floats, flagged_counts: Floats, variance: float) -> None:
        """`means` are of the normal rows, and then of each flagged class."""
        normal, flagged = means[0], means[1:]
        slopes = (flagged - normal) / variance
        intercepts = np.log(flagged_counts / flagged_counts.sum()) - slopes * (flagged + normal) / 2
        self._output_lines = _rounded(np.array([slopes, intercepts]))
        self.output_separation = float(_rounded(slopes * (flagged - normal)).min())


def _ending_in_1(vectors: Floats) -> Floats:
    return np.column_stack([vectors, np.ones(len(vectors))])


def _rounded(weights: Floats) -> Floats:
    return np.round(weights / _WEIGHT_STEP) * _WEIGHT_STEP
