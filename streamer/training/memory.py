"""The examples that a model holds on to: replay pools and the reference set."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from streamer.compiled import Codes, Floats
from streamer.models.heads import Targets
from streamer.models.randomness import evenly

POOL_ROWS, POOL_FEATURES = 20_000, 10_000_000
REFERENCE_ROWS, REFERENCE_FEATURES = 2000, 10_000_000
# A reference row this many labels old leaves, unless that would leave too few to fit on.
REFERENCE_AGE, FEWEST_REFERENCE_ROWS = 100_000, 500


@dataclass(slots=True, eq=False)
class TrainingRow:
    """A labelled example with its text hashed away."""

    key: int
    fingerprint: int  # equal for texts that normalise alike
    side: int
    hashes: Codes
    context: Floats
    targets: Targets
    born: int  # the number of labels before it
    weight: float = 1.0  # in the reference set; 0 while it awaits its audit answer
    audited: bool = False
    before: Floats | None = None  # each model's log odds just before it was learnt

    @property
    def is_learnt(self) -> bool:
        return self.before is not None


class Pools:
    """One bounded pool for each class, so that a flood of one cannot wash out the others."""

    def __init__(self, sides: int, has_normal: bool) -> None:
        self._pools: list[deque[TrainingRow]] = [deque() for _ in range(sides)]
        self._features = [0] * sides
        self._has_normal = has_normal
        self._shares = max(2, sides - 1)

    def __iter__(self) -> Iterator[TrainingRow]:
        return chain.from_iterable(self._pools)

    def add(self, lesson: TrainingRow) -> None:
        pool, side = self._pools[lesson.side], lesson.side
        pool.append(lesson)
        self._features[side] += len(lesson.hashes)
        while (
            len(pool) * self._shares > POOL_ROWS
            or self._features[side] * self._shares > POOL_FEATURES
        ):
            self._features[side] -= len(pool.popleft().hashes)

    def find(self, key: int, side: int) -> TrainingRow | None:
        return next((lesson for lesson in reversed(self._pools[side]) if lesson.key == key), None)

    def remove(self, key: int, side: int) -> None:
        for lesson in [lesson for lesson in self._pools[side] if lesson.key == key]:
            self._pools[side].remove(lesson)
            self._features[side] -= len(lesson.hashes)

    def newest(self, count: int) -> list[TrainingRow]:
        """That many of each class."""
        return [lesson for pool in self._pools for lesson in islice(reversed(pool), count)]

    def recall(self, turn: int, draws: list[float]) -> list[TrainingRow]:
        """One normal and one other example, or in routing any two. Recent ones come up most."""
        first = self._pools[0] if self._has_normal else self._other(draws[0])
        age = evenly(turn) ** 3
        return [pool[-1 - int(len(pool) * age)] for pool in (first, self._other(draws[1])) if pool]

    def _other(self, draw: float) -> deque[TrainingRow]:
        others = self._pools[1:]
        place = draw * sum(map(len, others))
        for pool in others:
            place -= len(pool)
            if place < 0:
                return pool
        return others[-1]


class Reference:
    """Fair rows on which the mix and thresholds are fitted.

    A withheld row is scored afresh at each refit. A row that had to be learnt counts with the
    scores that it got before that: leaving it out would hide exactly the model's mistakes.
    """

    def __init__(self) -> None:
        self._rows: dict[int, TrainingRow] = {}
        self._withheld: dict[int, list[TrainingRow]] = {}
        self._features = 0

    def __iter__(self) -> Iterator[TrainingRow]:
        return iter(self._rows.values())

    @property
    def is_small(self) -> bool:
        return len(self._rows) < FEWEST_REFERENCE_ROWS

    def get(self, key: int) -> TrainingRow | None:
        return self._rows.get(key)

    def is_withheld(self, lesson: TrainingRow) -> bool:
        return lesson in self._withheld.get(lesson.fingerprint, ())

    def add(self, lesson: TrainingRow, withhold: bool) -> None:
        self._rows[lesson.key] = lesson
        self._features += len(lesson.hashes)
        if withhold:
            self._withheld.setdefault(lesson.fingerprint, []).append(lesson)

    def remove(self, lesson: TrainingRow) -> bool:
        """Whether the row was still withheld."""
        self._features -= len(self._rows.pop(lesson.key).hashes)
        if not self.is_withheld(lesson):
            return False
        twins = self._withheld[lesson.fingerprint]
        twins.remove(lesson)
        if not twins:
            del self._withheld[lesson.fingerprint]
        return True

    def release_twins(self, fingerprint: int) -> list[TrainingRow]:
        """Withheld copies of a text that is about to be learnt."""
        return self._withheld.pop(fingerprint, [])

    def expire(self, labels: int) -> list[TrainingRow]:
        """Drop the oldest rows past the bounds. Returns those that are still to be learnt."""
        due = []
        while len(self._rows) > FEWEST_REFERENCE_ROWS or self._features > REFERENCE_FEATURES:
            oldest = next(iter(self._rows.values()))
            full = len(self._rows) > REFERENCE_ROWS or self._features > REFERENCE_FEATURES
            if not full and labels - oldest.born < REFERENCE_AGE:
                break
            if self.remove(oldest):
                due.append(oldest)
        return due


def reference_weights(lessons: list[TrainingRow]) -> Floats:
    """Audit answers weigh the inverse of their chance, scaled to one seed row each on average."""
    weights = np.array([lesson.weight for lesson in lessons])
    audited = np.array([lesson.audited for lesson in lessons]) & (weights > 0)
    if audited.any():
        weights[audited] /= weights[audited].mean()
    return weights


def effective_size(weights: Floats) -> float:
    """Kish's: unequal weights are worth fewer rows."""
    return float(weights.sum() ** 2 / (weights @ weights)) if len(weights) else 0.0
