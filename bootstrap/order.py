"""The order in which `evaluate` takes rows. One that is sorted by label is no order of arrival."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from bootstrap.corpus import Row
from streamer.store.labels.chain import pack_truth

# Real streams have bursts, but their labels change far more often than this share of chance.
SORTED_SHARE = 0.1


def shuffled_if_sorted(rows: Sequence[Row], seed_rows: int) -> list[int] | None:
    """The rows' places in a fixed shuffle. A seed that holds every label stays the seed."""
    labels = [pack_truth(row.truth) for row in rows]
    start = seed_rows if set(labels[:seed_rows]) == set(labels) else 0
    if not _is_sorted(labels[start:]):
        return None
    places = range(start, len(rows))
    return [*range(start), *random.Random(0).sample(places, len(places))]


def _is_sorted(labels: Sequence[bytes | None]) -> bool:
    counts, total = Counter(labels), len(labels)
    by_chance = sum(count * (total - count) / total for count in counts.values())
    # Even a sorted file changes label once for each further class.
    changes = sum(one != other for one, other in pairwise(labels))
    return len(counts) > 1 and changes - (len(counts) - 1) < SORTED_SHARE * by_chance
