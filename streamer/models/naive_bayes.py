"""Naive Bayes over the presence of hashed features."""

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
        batch.count_ratios = np.empty((len(batch.hashes), len(self._totals)), np.float32)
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
    flat, priors = counts.reshape(-1), np.empty(len(totals))
    for row in range(len(logits)):
        features, own = hashes[bounds[row] : bounds[row + 1]], ratios[bounds[row] : bounds[row + 1]]
        if len(totals) > FEW_HEADS:
            _write_logits(flat, totals, shift, features, own, priors, logits[row])
            continue
        fetch_ahead(counts, shift, hashes, bounds, row)
        for head in range(len(totals)):
            logits[row, head] = _logit(counts, totals, shift, features, head, own)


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
    flat, priors = counts.reshape(-1), np.empty(len(totals))
    for row in range(len(logits)):
        features, own = hashes[bounds[row] : bounds[row + 1]], ratios[bounds[row] : bounds[row + 1]]
        if len(totals) > FEW_HEADS:
            _write_logits(flat, totals, shift, features, own, priors, logits[row])
        else:
            fetch_ahead(counts, shift, hashes, bounds, row)
        for head in range(len(totals)):
            if len(totals) <= FEW_HEADS:
                logits[row, head] = _logit(counts, totals, shift, features, head, own)
            answer = answers[row, head]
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
    prior, evidence = _prior(totals, head), 0.0
    for at in range(len(features)):
        slot = slot_of(features[at], shift, head)
        yes, no = counts[slot, YES], counts[slot, NO]
        ratios[at, head] = ratio = _ratio(_log_count(yes), _log_count(no), prior, yes + no)
        evidence += ratio
    return _damped(evidence + prior, len(features))


@kernel_part
def _write_logits(
    flat: Float32s,
    totals: Floats,
    shift: int,
    features: Codes,
    ratios: Float32s,
    priors: Floats,
    logits: Floats,
) -> None:
    """As `_logit`, for all the heads at once."""
    heads = len(logits)
    for head in range(heads):
        priors[head], logits[head] = _prior(totals, head), 0.0
    for at in range(len(features)):
        first = first_cell(flat, shift, heads, features, at)
        counts, own, are_listed = flat[first : first + 2 * heads], ratios[at], True
        for place in range(len(counts)):
            are_listed &= counts[place] < len(_LOGS)
        # A loop that may take a logarithm goes one head at a time.
        for head in range(heads if are_listed else 0):
            yes, no = counts[cell(head, YES)], counts[cell(head, NO)]
            own[head] = ratio = _ratio(_listed(yes), _listed(no), priors[head], yes + no)
            logits[head] += ratio
        for head in range(0 if are_listed else heads):
            yes, no = counts[cell(head, YES)], counts[cell(head, NO)]
            own[head] = ratio = _ratio(_log_count(yes), _log_count(no), priors[head], yes + no)
            logits[head] += ratio
    for head in range(heads):
        logits[head] = _damped(logits[head] + priors[head], len(features))


@kernel_part
def _prior(totals: Floats, head: int) -> float:
    return float(np.log((totals[head, YES] + 1) / (totals[head, NO] + 1)))


@kernel_part
def _ratio(log_yes: np.float32, log_no: np.float32, prior: float, seen: np.float32) -> float:
    return float((log_yes - log_no - prior) * (seen > 0))


@kernel_part
def _damped(evidence: float, features: int) -> float:
    """Overlapping n-grams are far from independent. The root offsets the overconfidence."""
    return float(evidence / np.sqrt(features + 1))


@kernel_part
def _listed(count: np.float32) -> np.float32:
    return np.float32(_LOGS[np.uint32(np.int32(count))])


@kernel_part
def _log_count(count: np.float32) -> np.float32:
    if count < len(_LOGS):
        return _listed(count)
    return np.float32(np.log(SMOOTHING + count))
