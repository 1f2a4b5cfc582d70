"""A table with two numbers for each hashed feature and head. A feature's heads are adjacent."""

import numpy as np

from streamer.compiled import Codes, Floats, Ints, kernel_part
from streamer.intrinsics import prefetch
from streamer.models.learner import Float32s
from streamer.settings import ModelSettings

HashedTables = tuple[Float32s, Floats, int]  # a table, two numbers for each head, and the shift
# So many fill a cache line. With more, a kernel's inner loop is over the heads and not over the
# features, and the processor does several at once.
FEW_HEADS = 8
_FEATURES_AHEAD = 6


def new_table(heads: int, settings: ModelSettings) -> tuple[Float32s, int]:
    """Also returns how far a feature's hash is shifted to give its slot."""
    bits = min(24, settings.hash_bits + (2 if heads > 9 else 0))
    return np.zeros(((1 << bits) + heads, 2), np.float32), 32 - bits


@kernel_part
def slot_of(feature: np.uint32, shift: int, head: int) -> np.uint64:
    return (np.uint64(feature) >> np.uint64(shift)) + np.uint64(head)


@kernel_part
def fetch_ahead(table: Float32s, shift: int, hashes: Codes, bounds: Ints, row: int) -> None:
    """Ask for the next row's slots while this one is scored. The table is far larger than the
    cache, and waiting for it is most of a score's cost."""
    start, end = bounds[row + 1] if row else 0, bounds[min(row + 2, len(bounds) - 1)]
    for feature in hashes[start:end]:
        prefetch(table, slot_of(feature, shift, 0))


@kernel_part
def first_cell(flat: Float32s, shift: int, heads: int, features: Codes, at: int) -> int:
    """Where a feature's numbers start in the flattened table. It asks for a later feature's."""
    later = features[min(at + _FEATURES_AHEAD, len(features) - 1)]
    for head in range(0, heads + FEW_HEADS - 1, FEW_HEADS):
        prefetch(flat, np.uint64(2) * slot_of(later, shift, head))
    return 2 * int(np.int64(slot_of(features[at], shift, 0)))


@kernel_part
def cell(head: int, which: int) -> np.uint64:
    """Among one feature's numbers. Unsigned, so that numba need not allow for negative places."""
    return np.uint64(2 * head + which)
