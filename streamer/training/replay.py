"""Remembered labels, which are learnt again so that one-sided feedback cannot tip the model."""

from bisect import bisect
from collections import deque
from collections.abc import Iterator
from itertools import accumulate, chain

from streamer.models.randomness import evenly
from streamer.training.rows import HASH_BYTES, TrainingRow

MAX_ROWS, MAX_FEATURES = 20_000, 10_000_000
RECENCY = 3  # A draw in [0, 1) to this power is a replayed row's age, so old meanings fade.
STARTER_ROWS_DISPLACED = 30  # by each real row of their class


class ReplayPools:
    """One bounded pool for each class, so that a flood of one cannot wash out the others."""

    def __init__(self, classes: int, has_normal: bool, is_multilabel: bool = False) -> None:
        # Pool 0 is for normal messages.
        self._pools: list[deque[TrainingRow]] = [deque() for _ in range(classes + 1)]
        self._bytes = [0] * len(self._pools)  # of each pool's hashes
        self._has_normal = has_normal
        self._has_one_other = has_normal and classes == 2 and not is_multilabel
        self._max_rows = MAX_ROWS // max(2, classes)
        self._max_bytes = MAX_FEATURES // max(2, classes) * HASH_BYTES

    def __iter__(self) -> Iterator[TrainingRow]:
        return chain.from_iterable(self._pools)

    def add(self, row: TrainingRow) -> None:
        pool = self._pools[row.pool]
        pool.append(row)
        self._bytes[row.pool] += len(row.hashes)
        while len(pool) > self._max_rows or self._bytes[row.pool] > self._max_bytes:
            self._bytes[row.pool] -= len(pool.popleft().hashes)

    def displace_starter_rows(self, number: int) -> None:
        """Make way for a real row in this pool."""
        pool = self._pools[number]
        for _ in range(STARTER_ROWS_DISPLACED):
            if not (pool and pool[0].is_starter):
                break
            self._bytes[number] -= len(pool.popleft().hashes)

    def find(self, key: int, pool: int) -> TrainingRow | None:
        return next((row for row in reversed(self._pools[pool]) if row.key == key), None)

    def remove(self, key: int, pool: int) -> None:
        while row := self.find(key, pool):
            self._pools[pool].remove(row)
            self._bytes[pool] -= len(row.hashes)

    def sample(self, turn: int, draws: list[float]) -> list[TrainingRow]:
        """One normal row and one other, or in routing any two."""
        pools, age = self._pools, evenly(turn) ** RECENCY
        first = pools[0] if self._has_normal else self._other_pool(draws[0])
        second = self._other_pool(draws[1])
        rows = [first[-1 - int(len(first) * age)]] if first else []
        if second:
            rows.append(second[-1 - int(len(second) * age)])
        return rows

    def _other_pool(self, draw: float) -> deque[TrainingRow]:
        """Any but the normal one, with a chance in proportion to its size."""
        if self._has_one_other:
            return self._pools[1] or self._pools[2]
        ends = list(accumulate(map(len, self._pools[1:])))
        return self._pools[min(bisect(ends, draw * ends[-1]) + 1, len(ends))]
