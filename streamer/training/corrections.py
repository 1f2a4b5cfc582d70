"""Make a correction hold: when a text is sent again, its verdict agrees with its last label.

The learners may not move far enough, and later labels may move them back. So the log odds of that
text, and of texts that normalise alike, are kept just past the threshold until its next label.
"""

from collections.abc import Container, Sequence

import numpy as np

from streamer.compiled import Codes, Floats, Ints, kernel
from streamer.models.heads import Answers
from streamer.models.learner import Batch
from streamer.models.state import State

MARGIN = 0.4  # how far past the threshold, in log odds
MAX_KEPT = 1 << 16


class Corrections:
    def __init__(self, independent_heads: int) -> None:
        self._independent_heads = independent_heads
        self._answers: dict[int, Answers] = {}  # by fingerprint, from the oldest

    @property
    def texts(self) -> Container[int]:
        """The fingerprints of those that are held. It follows later changes."""
        return self._answers

    def add(self, fingerprint: int, answers: Answers) -> None:
        self._answers[fingerprint] = answers
        if len(self._answers) > MAX_KEPT:
            self.remove(next(iter(self._answers)))

    def remove(self, fingerprint: int) -> None:
        self._answers.pop(fingerprint, None)

    def end_if_contradicted(self, fingerprint: int, answers: Answers) -> None:
        """Called for each replayed label. Everyday lines get conflicting labels, and one stray
        label must not keep "gg" flagged for long."""
        held = self._answers.get(fingerprint)
        if held is not None and 1 in (held + answers).tolist():  # one says yes, and the other no
            self.remove(fingerprint)

    def apply(self, batch: Batch, logits: Floats, offsets: Floats) -> None:
        """Shift the mix's log odds, in place."""
        if self._answers:
            self.apply_to(fingerprints(batch.hashes, batch.bounds).tolist(), logits, offsets)

    def apply_to(self, texts: Sequence[int], logits: Floats, offsets: Floats) -> None:
        """As `apply`, given the rows' fingerprints."""
        if not self._answers.keys().isdisjoint(texts):
            rows = [row for row, text in enumerate(texts) if text in self._answers]
            answers = np.array([self._answers[texts[row]] for row in rows])
            logits[rows] += shortfalls(logits[rows] + offsets, answers, self._independent_heads)

    def warm_up(self) -> None:
        fingerprints(np.zeros(0, np.uint32), np.zeros(1, np.int64))
        shortfalls(np.zeros((0, 1)), np.zeros((0, 1), np.int8), 1)

    def dump(self) -> State:
        return {"texts": list(self._answers), "answers": np.array(list(self._answers.values()))}

    def restore(self, state: State) -> None:
        self._answers = dict(zip(state["texts"], state["answers"], strict=True))


@kernel
def fingerprints(hashes: Codes, bounds: Ints) -> Ints:
    """For each row, a number that is never 0, and is equal for rows with the same features."""
    sums = np.empty(len(bounds) - 1, np.int64)
    for row in range(len(sums)):
        total = 1
        for feature in hashes[bounds[row] : bounds[row + 1]]:
            total += feature
        sums[row] = total
    return sums


@kernel
def shortfalls(logits: Floats, answers: Answers, independent_heads: int) -> Floats:
    """By row and head: the shift that would put the log odds MARGIN past the threshold, on the side
    of the answer. Among heads that exclude each other, the right one must lead by MARGIN."""
    shifts = np.zeros(logits.shape)
    for row in range(len(logits)):
        best_other = -np.inf
        for head in range(independent_heads, logits.shape[1]):
            if answers[row, head] != 1:
                best_other = max(best_other, logits[row, head])
        for head in range(logits.shape[1]):
            if answers[row, head] == 1:
                threshold = 0.0 if head < independent_heads else best_other
                shifts[row, head] = max(0.0, threshold + MARGIN - logits[row, head])
            elif answers[row, head] == 0 and head < independent_heads:
                shifts[row, head] = min(0.0, -MARGIN - logits[row, head])
    return shifts
