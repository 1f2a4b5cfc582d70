"""Which unflagged messages are uncertain enough to review, and how many of them are afforded."""

import numpy as np

from streamer.compiled import Floats
from streamer.models.heads import sigmoid
from streamer.training.model import Model, ReferenceScores

MIN_REVIEW_SCORE = 0.2  # However much budget is left, a lower score is not uncertain.
MAX_CREDIT = 20.0  # Unspent budget is saved up to this many messages.


class ReviewBudget:
    """`share` is `policy.review_budget`: the share of the traffic that may be sent to review."""

    def __init__(self) -> None:
        self._credit = 0.0
        self._threshold = 1.0
        self._fitted_to: tuple[ReferenceScores | None, float] = None, 0.0

    def is_uncertain(self, model: Model, scores: Floats, share: float) -> np.ndarray:
        if not (model.ready and share):
            return np.zeros(len(scores), bool)
        if not model.task.flags:
            return scores < 0.5
        reference, fitted_share = self._fitted_to
        if reference is not model.reference or fitted_share != share:
            self._threshold, self._fitted_to = (
                review_threshold(model, share),
                (model.reference, share),
            )
        return scores > self._threshold

    def spend(self, uncertain_rows: list[int], messages: int, share: float) -> list[int]:
        """The rows of a batch that are afforded. Each message earns credit as it passes."""
        afforded, credited = [], 0
        for row in uncertain_rows:
            self._earn((row + 1 - credited) * share)
            credited = row + 1
            if self._credit >= 1 - 1e-9:
                afforded.append(row)
                self._credit -= 1
        self._earn((messages - credited) * share)
        return afforded

    def _earn(self, credit: float) -> None:
        self._credit = min(MAX_CREDIT, self._credit + credit)


def review_threshold(model: Model, share: float) -> float:
    """The score above which unflagged messages make up that share of the reference set."""
    scores, weights = model.reference
    unflagged = scores < sigmoid(-model.mix.offsets)[0]
    order = np.argsort(-scores[unflagged], kind="stable")
    over = np.cumsum(weights[unflagged][order]) > share * weights.sum()
    return max(MIN_REVIEW_SCORE, float(scores[unflagged][order][over].max(initial=0.0)))
