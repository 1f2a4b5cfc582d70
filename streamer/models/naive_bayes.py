"""Naive Bayes over the presence of hashed features."""

import numpy as np

from streamer.compiled import Codes, Floats, Ints, kernel, kernel_part
from streamer.models.hashed_table import HashedTables, fetch_ahead, new_table, slot_of
from streamer.models.heads import UNKNOWN, Answers
from streamer.models.learner import Batch, Float32s, Learner, Targets
from streamer.settings import ModelSettings

NO, YES = range(2)
SMOOTHING = 0.4
# Among many classes, every common feature has a high count of no for each.
_LOGS = np.log(SMOOTHING + np.arange(1 << 14)).astype(np.float32)


class NaiveBayes(Learner):
    saved = ("_counts", "_totals")

    def __init__(self, heads: int, settings: ModelSettings) -> None:
        self._counts, self._shift = new_table(heads, settings)
        self._totals = np.zeros((heads, 2))

    @property
    def tables(self) -> HashedTables:
        return self._counts, self._totals, self._shift

    def logits(self, batch: Batch) -> Floats:
        logits = self._room_for(batch)
        score(*self.tables, batch.hashes, batch.bounds, batch.count_ratios, logits)
        return logits

    def learn(self, batch: Batch, targets: Targets) -> Floats:
        return self._score_then_count(batch, targets, 1.0)

    def evidence(self, batch: Batch) -> Floats:
        features = batch.bounds[1:] - batch.bounds[:-1]
        sums: Floats = self.logits(batch)[:, 0] * np.sqrt(features + 1)
        return sums

    def unlearn(self, batch: Batch, targets: Targets) -> None:
        self._score_then_count(batch, targets, -1.0)
        self.logits(batch)  # for the count ratios as they are now

    def _score_then_count(self, batch: Batch, targets: Targets, times: float) -> Floats:
        logits, labels = self._room_for(batch), (targets.answers, targets.is_replay, times)
        rows = batch.hashes, batch.bounds, batch.count_ratios
        _score_then_count(*self.tables, *rows, *labels, logits)
        return logits

    def _room_for(self, batch: Batch) -> Floats:
        """Gives the batch an array for its count ratios, and returns one for its log odds."""
        batch.count_ratios = np.empty((len(self._totals), len(batch.hashes)), np.float32)
        return np.empty((len(batch.bounds) - 1, len(self._totals)))


@kernel
def score(
    counts: Float32s,
    totals: Floats,
    shift: int,
    hashes: Codes,
    bounds: Ints,
    ratios: Float32s,
    logits: Floats,
) -> None:
    """Fills the last two."""
    for row in range(len(logits)):
        start, end = bounds[row], bounds[row + 1]
        fetch_ahead(counts, shift, len(totals), hashes, bounds, row)
        for head in range(len(totals)):
            own = ratios[head, start:end]
            logits[row, head] = _logit(counts, totals, shift, hashes[start:end], head, own)


@kernel
def _score_then_count(
    counts: Float32s,
    totals: Floats,
    shift: int,
    hashes: Codes,
    bounds: Ints,
    ratios: Float32s,
    answers: Answers,
    is_replay: np.ndarray,
    times: float,
    logits: Floats,
) -> None:
    """Score each row, and then add it to the counts so many times: 1 or -1."""
    for row in range(len(logits)):
        start, end = bounds[row], bounds[row + 1]
        features = hashes[start:end]
        fetch_ahead(counts, shift, len(totals), hashes, bounds, row)
        for head in range(len(totals)):
            own, answer = ratios[head, start:end], answers[row, head]
            logits[row, head] = _logit(counts, totals, shift, features, head, own)
            if answer != UNKNOWN and not is_replay[row]:
                for feature in features:
                    slot = slot_of(feature, shift, head)
                    counts[slot, answer] = max(0.0, counts[slot, answer] + times)
                totals[head, answer] = max(0.0, totals[head, answer] + times)


@kernel_part
def _logit(
    counts: Float32s, totals: Floats, shift: int, features: Codes, head: int, ratios: Float32s
) -> float:
    """Also writes each feature's log-count ratio into `ratios`."""
    prior, evidence = np.log((totals[head, YES] + 1) / (totals[head, NO] + 1)), 0.0
    for at in range(len(features)):
        slot = slot_of(features[at], shift, head)
        yes, no = counts[slot, YES], counts[slot, NO]
        ratios[at] = ratio = (_log_count(yes) - _log_count(no) - prior) * (yes + no > 0)
        evidence += ratio
    # Overlapping n-grams are far from independent. The root offsets the overconfidence.
    return float((evidence + prior) / np.sqrt(len(features) + 1))


@kernel_part
def _log_count(count: np.float32) -> np.float32:
    if count < len(_LOGS):
        return np.float32(_LOGS[np.uint32(count)])
    return np.float32(np.log(SMOOTHING + count))
