"""The reference set: a fair sample of labels, on which the mix and the thresholds are fitted.

Most of its rows are withheld from the learners, and are scored afresh at each fit. A row that had
to be learnt counts with the scores that it got before that: leaving it out would hide exactly the
model's mistakes.
"""

from collections.abc import Iterator

import numpy as np

from streamer.compiled import Floats
from streamer.training.rows import HASH_BYTES, TrainingRow

MAX_ROWS, MAX_FEATURES = 2000, 10_000_000
# A row that is this many labels old leaves, unless that would leave too few to fit on.
MAX_AGE, MIN_ROWS = 100_000, 500


class ReferenceSet:
    def __init__(self) -> None:
        self._rows: dict[int, TrainingRow] = {}  # by key, from the oldest
        self._withheld: dict[int, list[TrainingRow]] = {}  # by fingerprint
        self._features = 0

    def __iter__(self) -> Iterator[TrainingRow]:
        return iter(self._rows.values())

    @property
    def is_small(self) -> bool:
        return len(self._rows) < MIN_ROWS

    def get(self, key: int) -> TrainingRow | None:
        return self._rows.get(key)

    def add(self, row: TrainingRow, withhold: bool) -> None:
        self._rows[row.key] = row
        self._features += len(row.hashes) // HASH_BYTES
        if withhold:
            self._withheld.setdefault(row.fingerprint, []).append(row)

    def remove(self, row: TrainingRow) -> bool:
        """Returns whether the row was still withheld."""
        self._features -= len(self._rows.pop(row.key).hashes) // HASH_BYTES
        copies = self._withheld.pop(row.fingerprint, [])
        if others := [copy for copy in copies if copy is not row]:
            self._withheld[row.fingerprint] = others
        return row in copies

    def release(self, fingerprint: int) -> list[TrainingRow]:
        """Stop withholding the copies of a text. Returns them, to be learnt."""
        return self._withheld.pop(fingerprint, [])

    def expire(self, labels: int) -> list[TrainingRow]:
        """Drop the oldest rows past the bounds. Returns those that are still to be learnt."""
        due = []
        while len(self._rows) > MIN_ROWS or self._features > MAX_FEATURES:
            oldest = next(iter(self._rows.values()))
            is_full = len(self._rows) > MAX_ROWS or self._features > MAX_FEATURES
            if not is_full and labels - oldest.number < MAX_AGE:
                break
            if self.remove(oldest):
                due.append(oldest)
        return due


def fitting_weights(rows: list[TrainingRow]) -> Floats:
    """Audit answers weigh the inverse of their chance, scaled to one seed row each on average."""
    weights = np.array([row.weight for row in rows])
    audited = np.array([row.audited for row in rows])
    if audited.any():
        weights[audited] /= weights[audited].mean()
    return weights
