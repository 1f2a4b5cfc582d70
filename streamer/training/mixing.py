"""Fit the mix of the models, which is also the calibration, and the thresholds."""

import numpy as np

from streamer.compiled import Floats
from streamer.models.heads import UNKNOWN, Heads, Targets, softmax
from streamer.models.kernels import HASHED, MODEL_COUNT, Mix
from streamer.settings import MODELS, ModelSettings

# How hard each weight is pulled to its start: the lead model's and the intercept loosely, so that
# they calibrate, and the other models' firmly, so that they count only on good evidence.
# One-sided feedback shifts every score far, and a firmer intercept would leave part of the shift.
LEAD_PULL, INTERCEPT_PULL, OTHER_PULL = 10.0, 0.25, 30.0
# Corrections stick by pushing the lead model, so it always keeps a say.
LEAST_LEAD = 0.3


class Mixer:
    def __init__(self, heads: Heads, settings: ModelSettings) -> None:
        self._heads, self._settings = heads, settings
        voters = settings.enabled if settings.decider == "ensemble" else (settings.decider,)
        self._columns = [*sorted({MODELS.index(name) for name in voters}), MODEL_COUNT]
        others = len(self._columns) - 2
        self._start = np.array([1.0, *[0.0] * others, 0.0])
        self._pull = np.array([LEAD_PULL, *[OTHER_PULL] * others, INTERCEPT_PULL])

    def unfitted(self) -> Mix:
        heads, settings = self._heads, self._settings
        weights = np.zeros((heads.count, MODEL_COUNT + 1))
        weights[:, self._columns] = self._start
        offsets = heads.offsets(settings.class_weights)
        if isinstance(settings.threshold, float):
            offsets[: heads.rivals] -= np.log(settings.threshold / (1 - settings.threshold))
        shown = np.array([float(name in settings.enabled) for name in MODELS[:HASHED]])
        return Mix(weights, offsets, heads.rivals, shown)

    def fit(self, each: Floats, targets: Targets, weights: Floats) -> Mix:
        """`each` holds log odds by row, head and model, on rows that the models had not learnt."""
        mix, rivals, rule = self.unfitted(), self._heads.rivals, self._settings.threshold
        inputs = np.concatenate([each, np.ones((*each.shape[:2], 1))], axis=2)[..., self._columns]
        for head in range(rivals):
            known = targets[:, head] != UNKNOWN
            rows, yes, weight = inputs[known, head], targets[known, head], weights[known]
            fitted = self._newton(np.stack([np.zeros_like(rows), rows], axis=1), yes, weight)
            mix.weights[head, self._columns] = fitted
            if rule == "best_f1":
                mix.offsets[head] -= _best_f1_logit(rows @ fitted, weight)
        if rule == "auto" and self._heads.task.kind == "multilabel":
            # One cut for all labels: a rare label has too few rows to choose its own.
            logits = np.einsum("rhm,hm->rh", inputs[:, 1:], mix.weights[1:, self._columns])
            known = targets[:, 1:] != UNKNOWN
            mix.offsets[1:] -= _best_f1_logit(logits[known], weights[known.nonzero()[0]])
        if rivals < self._heads.count:
            known = targets[:, rivals] != UNKNOWN
            winners = targets[known, rivals:].argmax(axis=1)
            fitted = self._newton(inputs[known, rivals:], winners, weights[known])
            mix.weights[rivals:, self._columns] = fitted
        return mix

    def _newton(self, choices: Floats, chosen: np.ndarray, weights: Floats) -> Floats:
        """Ridge conditional logit. Each row picks one of its choices, which share the weights."""
        width = choices.shape[2]
        flat, picked = choices.reshape(-1, width), choices[np.arange(len(chosen)), chosen]
        fitted = self._start.copy()
        for _ in range(25):
            chance = softmax((flat @ fitted).reshape(choices.shape[:2]))
            expected = np.einsum("rc,rcm->rm", chance, choices)
            gradient = weights @ (expected - picked) + self._pull * (fitted - self._start)
            second = (flat.T * (chance * weights[:, None]).ravel()) @ flat
            curvature = second - (expected.T * weights) @ expected + np.diag(self._pull)
            step = np.linalg.solve(curvature, gradient)
            if fitted[0] - step[0] < LEAST_LEAD:
                step[0] = fitted[0] - LEAST_LEAD
                rest = gradient[1:] - curvature[1:, 0] * step[0]
                step[1:] = np.linalg.solve(curvature[1:, 1:], rest)
            size = np.abs(step).max()
            fitted -= step / max(1.0, 2 * size)
            if size < 1e-3:
                break
        # Rounding keeps processors that differ in the last bit on the same weights.
        return fitted.round(4)


def _best_f1_logit(logits: Floats, weights: Floats) -> float:
    """The cut with the best F1 that the calibrated scores expect, which is far steadier on a rare
    label than the best F1 that a few rows happen to show."""
    if not len(logits):
        return 0.0
    order = np.argsort(-logits, kind="stable")
    hits = np.cumsum(weights[order] / (1 + np.exp(-logits[order].clip(-30, 30))))
    f1 = 2 * hits / (np.cumsum(weights[order]) + hits[-1])
    threshold = f1.max() / 2
    return round(float(np.log(threshold / (1 - threshold))), 4)
