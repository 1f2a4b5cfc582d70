"""An index of sketches, which finds the like ones by locality-sensitive hashing.

A sketch is cut into bands. For each band, a bucket leads to the last sketch that had the same bytes
there, and that to the one before. The newest sketches replace the oldest, so its size is fixed.
"""

from typing import NamedTuple, Self

import numpy as np

from streamer.compiled import Bytes, Codes, Ints, kernel, kernel_part
from streamer.intrinsics import prefetch
from streamer.text.hashing import extend
from streamer.text.sketches import SKETCH_BYTES

BANDS, BAND_BYTES = 21, 3
MIN_SHARED = 24  # of a sketch's bytes, for two texts to be near-identical
_SLOT_BITS = 20  # A bucket's other bits check that its sketch had this band.
_SLOT = (1 << _SLOT_BITS) - 1
_SEARCH_DEPTH, FEW = 200, 3


class SketchIndex(NamedTuple):
    """Slot 0 is unused, and stands for none."""

    sketches: Bytes  # by slot
    earlier: Codes  # by slot and band: the slot before it in that bucket
    buckets: Codes

    @classmethod
    def empty(cls, slots: int) -> Self:
        return cls(
            np.zeros((slots + 1, SKETCH_BYTES), np.uint8),
            np.zeros((slots + 1, BANDS), np.uint32),
            np.zeros(1 << (slots * BANDS).bit_length() - 1, np.uint32),
        )

    @classmethod
    def of(cls, sketches: Bytes) -> Self:
        """With room to spare, so that none is lost from its buckets."""
        index = cls.empty(4 * len(sketches) + 1)
        _insert_all(index.sketches, index.earlier, index.buckets, sketches[:_SLOT])
        return index

    def search(self, sketches: Bytes, wanted: np.ndarray) -> list[list[int]]:
        """Pairs of a wanted row, and the place of a like sketch among those given to `of`."""
        pairs: list[list[int]] = _search(*self, sketches, wanted).tolist()
        return pairs


@kernel_part
def hash_bands(buckets: Codes, sketch: Bytes, bands: Ints) -> None:
    """Fills `bands`, and asks for their buckets, which are seldom in the processor's cache."""
    for band in range(BANDS):
        value = band + 1
        for at in range(band * BAND_BYTES, (band + 1) * BAND_BYTES):
            value = value << 8 | sketch[at]
        bands[band] = extend(np.uint64(0), np.uint64(value)) >> np.uint64(20)
        prefetch(buckets, np.uint64(_bucket(len(buckets), bands[band])))


@kernel_part
def _bucket(buckets: int, band: int) -> int:
    return (band >> 12) & (buckets - 1)


@kernel_part
def _latest(entry: np.uint32, band: int) -> int:
    return int(entry & _SLOT) if entry >> _SLOT_BITS == band & 0xFFF else 0


@kernel_part
def insert(
    sketches: Bytes, earlier: Codes, buckets: Codes, sketch: Bytes, bands: Ints, slot: int
) -> None:
    for at in range(SKETCH_BYTES):
        sketches[slot, at] = sketch[at]
    for band in range(BANDS):
        bucket = _bucket(len(buckets), bands[band])
        earlier[slot, band] = _latest(buckets[bucket], bands[band])
        buckets[bucket] = (bands[band] & 0xFFF) << _SLOT_BITS | slot


@kernel_part
def find_alike(
    sketches: Bytes,
    earlier: Codes,
    buckets: Codes,
    sketch: Bytes,
    bands: Ints,
    found: Ints,
    depth: int,
    times: Ints,
    since: int,
) -> int:
    """Fills `found` with slots, from the latest `depth` of each bucket, and returns how many.
    `times` is by slot, and those from before `since` are passed over.

    A bucket is left at its first unlike sketch, so that one of a common word costs little. It is
    also left after a few that are too old or were found already, as copies share their buckets.
    """
    count = 0
    for band in range(BANDS):
        slot, passed = _latest(buckets[_bucket(len(buckets), bands[band])], bands[band]), 0
        for _ in range(depth):
            if not slot or count == len(found):
                break
            is_passed = times[slot] < since
            for at in range(count):
                is_passed |= found[at] == slot
            passed += is_passed
            if passed == FEW:
                break
            if not is_passed:
                if _shared(sketches[slot], sketch) < MIN_SHARED:
                    break
                found[count] = slot
                count += 1
            slot = earlier[slot, band]
    return count


@kernel_part
def _shared(one: Bytes, other: Bytes) -> int:
    shared = 0
    for at in range(SKETCH_BYTES):
        shared += one[at] == other[at]
    return shared


@kernel
def _insert_all(sketches: Bytes, earlier: Codes, buckets: Codes, new: Bytes) -> None:
    bands = np.empty(BANDS, np.int64)
    for row in range(len(new)):
        hash_bands(buckets, new[row], bands)
        insert(sketches, earlier, buckets, new[row], bands, row + 1)


@kernel
def _search(
    sketches: Bytes, earlier: Codes, buckets: Codes, sought: Bytes, wanted: np.ndarray
) -> Ints:
    bands, found = np.empty(BANDS, np.int64), np.empty(_SEARCH_DEPTH, np.int64)
    pairs, times = [], np.zeros(len(sketches), np.int64)
    for row in wanted.nonzero()[0]:
        hash_bands(buckets, sought[row], bands)
        count = find_alike(
            sketches, earlier, buckets, sought[row], bands, found, len(found), times, 0
        )
        for slot in found[:count]:
            pairs.append(row)
            pairs.append(slot - 1)
    return np.array(pairs, np.int64).reshape(-1, 2)
