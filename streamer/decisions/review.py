"""Which unflagged messages are uncertain enough to review, and how many of them are afforded."""

from collections.abc import Sequence

import numpy as np

from streamer.models.chances import sigmoid
from streamer.training.mixing import Mix, ReferenceScores
from streamer.training.model import Model

MIN_REVIEW_SCORE = 0.2  # However much budget is left, a lower score is not uncertain.
MAX_CREDIT = 20.0  # Unspent budget is saved up to this many messages.


class ReviewBudget:
    """`share` is `policy.review_budget`: the share of the traffic that may be sent to review."""

    def __init__(self) -> None:
        self._credit = 0.0
        # For the hashed mix and the second opinion's: a threshold, and what it was worked out from.
        self._thresholds: dict[bool, tuple[float, ReferenceScores, float]] = {}

    def uncertain(
        self, model: Model, scores: list[float], read: Sequence[int], share: float
    ) -> list[int]:
        """The rows that deserve a review, unless they are flagged. `read` has those that got a
        second opinion."""
        if not (share and model.ready):
            return []
        if not model.task.flags:
            return [row for row, score in enumerate(scores) if score < 0.5]
        least = self.threshold(model, False, share)
        if not read:
            return [row for row, score in enumerate(scores) if score > least]
        own = dict.fromkeys(read, self.threshold(model, True, share))
        return [row for row, score in enumerate(scores) if score > own.get(row, least)]

    def threshold(self, model: Model, was_read: bool, share: float) -> float:
        mix = model.mix_for(was_read)
        threshold, reference, its_share = self._thresholds.get(was_read, (1.0, None, 0.0))
        if reference is not mix.reference or its_share != share:
            threshold = review_threshold(mix, share)
            self._thresholds[was_read] = threshold, mix.reference, share
        return threshold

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


def review_threshold(mix: Mix, share: float) -> float:
    """The score above which unflagged messages make up that share of the reference set."""
    scores, weights = mix.reference
    unflagged = scores < sigmoid(-mix.offsets)[0]
    order = np.argsort(-scores[unflagged], kind="stable")
    over = np.cumsum(weights[unflagged][order]) > share * weights.sum()
    return max(MIN_REVIEW_SCORE, float(scores[unflagged][order][over].max(initial=0.0)))
