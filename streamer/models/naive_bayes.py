"""Naive Bayes over the presence of hashed features."""

import numpy as np

from streamer.compiled import Codes, Floats, Ints, kernel
from streamer.models.hashed_table import fetch_ahead, new_table, slot_of
from streamer.models.heads import NO_ANSWERS, UNKNOWN, Answers
from streamer.models.learner import Batch, Float32s, Learner, Targets
from streamer.settings import ModelSettings

NO, YES = range(2)
SMOOTHING = 0.4
_LOGS = np.log(SMOOTHING + np.arange(1024)).astype(np.float32)


class NaiveBayes(Learner):
    saved = ("_counts", "_totals")

    def __init__(self, heads: int, settings: ModelSettings) -> None:
        self._counts, self._shift = new_table(heads, settings)
        self._totals = np.zeros((heads, 2))

    def logits(self, batch: Batch) -> Floats:
        return self._score_then_count(batch, NO_ANSWERS, 0.0)

    def learn(self, batch: Batch, targets: Targets) -> Floats:
        answers = targets.answers.copy()
        answers[targets.is_replay] = UNKNOWN
        return self._score_then_count(batch, answers, 1.0)

    def evidence(self, batch: Batch) -> Floats:
        sums: Floats = self.logits(batch)[:, 0] * np.sqrt(np.diff(batch.bounds) + 1)
        return sums

    def unlearn(self, batch: Batch, targets: Targets) -> None:
        self._score_then_count(batch, targets.answers, -1.0)
        self.logits(batch)  # for the count ratios as they are now

    def _score_then_count(self, batch: Batch, answers: Answers, times: float) -> Floats:
        logits, batch.count_ratios = _score_then_count(
            self._counts, self._totals, self._shift, batch.hashes, batch.bounds, answers, times
        )
        return logits


@kernel
def _score_then_count(
    counts: Float32s,
    totals: Floats,
    shift: int,
    hashes: Codes,
    bounds: Ints,
    answers: Answers,
    times: float,
) -> tuple[Floats, Float32s]:
    """Score each row, and then add it to the counts so many times: 1, 0 or -1."""
    logits = np.empty((len(bounds) - 1, len(totals)))
    ratios = np.empty((len(totals), len(hashes)), np.float32)
    for row in range(len(logits)):
        start, end = bounds[row], bounds[row + 1]
        features = hashes[start:end]
        fetch_ahead(counts, shift, hashes, bounds, row)
        for head in range(len(totals)):
            prior = np.log((totals[head, YES] + 1) / (totals[head, NO] + 1))
            evidence = _weigh(counts, shift, features, head, prior, ratios[head, start:end])
            # Overlapping n-grams are far from independent. The root offsets the overconfidence.
            logits[row, head] = (evidence + prior) / np.sqrt(len(features) + 1)
            answer = answers[row, head] if times else UNKNOWN
            if answer != UNKNOWN:
                for feature in features:
                    slot = slot_of(feature, shift, head)
                    counts[slot, answer] = max(0.0, counts[slot, answer] + times)
                totals[head, answer] = max(0.0, totals[head, answer] + times)
    return logits, ratios


@kernel
def _weigh(
    counts: Float32s, shift: int, features: Codes, head: int, prior: float, ratios: Float32s
) -> float:
    """Write each feature's log-count ratio into `ratios`, and return their sum."""
    evidence = 0.0
    for at in range(len(features)):
        slot = slot_of(features[at], shift, head)
        yes, no = counts[slot, YES], counts[slot, NO]
        ratios[at] = ratio = (_log_count(yes) - _log_count(no) - prior) * (yes + no > 0)
        evidence += ratio
    return evidence


@kernel
def _log_count(count: np.float32) -> np.float32:
    if count < len(_LOGS):
        return np.float32(_LOGS[np.uint32(count)])
    return np.float32(np.log(SMOOTHING + count))
