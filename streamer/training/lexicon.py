"""The commonest short words of the labelled texts.

A reason shows the word that a mask was read as, so masks can draw words out of here. Hence a word
is found only once several texts have had it, and stays with its community until another uses it.
The words of a text with no community are everyone's.
"""

from typing import NamedTuple

import numpy as np

from streamer.compiled import Bytes, Codes, Ints, kernel
from streamer.models.state import Saved
from streamer.text.alphabet import CASELESS, KINDS, LAST, LETTER, code_points
from streamer.text.features import NO_COMMUNITY, Normalised, community_hash
from streamer.text.hashing import extend

MAX_LETTERS = 12
SLOTS = 4096  # for each length
FLAGGED_WEIGHT = 4  # People mask the bad words.
MIN_COUNT = 2 * FLAGGED_WEIGHT
_I, _L = map(ord, "il")


class _Table(NamedTuple):
    """Each array is indexed first by a word's length, and last by its slot."""

    letters: np.ndarray
    counts: Codes
    owners: Codes  # the hash of the only community that has used the word, or else NO_COMMUNITY


def _empty_table() -> _Table:
    by_slot = MAX_LETTERS + 1, SLOTS
    letters = np.zeros((MAX_LETTERS + 1, MAX_LETTERS, SLOTS), np.uint16)
    return _Table(letters, np.zeros(by_slot, np.uint32), np.zeros(by_slot, np.uint32))


class Lexicon(Saved):
    """Lookups see the words as of the last `refresh`, so batching cannot change what they find."""

    saved = ("_counting", "_in_use", "_last_texts")

    def __init__(self) -> None:
        self._counting, self._in_use = _empty_table(), _empty_table()
        self._last_texts = np.zeros_like(self._counting.counts)  # each word's last text, hashed

    def add(self, text: Normalised, is_flagged: list[bool], limit: int) -> None:
        weights = np.where(is_flagged, FLAGGED_WEIGHT, 1)
        table = *self._counting, self._last_texts
        _add(*table, text.codes, text.bounds, text.communities, weights, limit, KINDS)

    def refresh(self) -> None:
        for in_use, counting in zip(self._in_use, self._counting, strict=True):
            np.copyto(in_use, counting)

    def nearest(
        self, community: str | None, pattern: str, mistakes: int = 0, l_is_i: bool = False
    ) -> tuple[str, int]:
        """A word and its count, which is 0 if there is none. NUL in `pattern` is any letter."""
        if (size := len(pattern)) > MAX_LETTERS:
            return "", 0
        letters, counts, owners = (array[size] for array in self._in_use)
        sought = community_hash(community), code_points(pattern), mistakes, l_is_i
        if (slot := _nearest(letters, counts, owners, *sought, CASELESS)) < 0:
            return "", 0
        return "".join(map(chr, letters[:size, slot].tolist())), int(counts[slot])


@kernel
def _add(
    letters: np.ndarray,
    counts: Codes,
    owners: Codes,
    last_texts: Codes,
    codes: Codes,
    bounds: Ints,
    communities: Codes,
    weights: Ints,
    limit: int,
    kinds: Bytes,
) -> None:
    """Words that share a slot cancel each other's counts, so the commonest keeps it."""
    for row in range(len(weights)):
        text, state = codes[bounds[row] : min(bounds[row + 1], bounds[row] + limit)], np.uint64(0)
        for code in text:
            state = extend(state, np.uint64(code))
        this_text, start, state = np.uint32(state >> np.uint64(32)), 0, np.uint64(0)
        for end in range(len(text)):
            if text[end] < 0x10000 and kinds[min(text[end], LAST)] == LETTER:
                state = extend(state, np.uint64(text[end]))
                continue
            size, slot = end - start, (state >> np.uint64(32)) % np.uint64(SLOTS)
            if 0 < size <= MAX_LETTERS and last_texts[size, slot] != this_text:
                is_same = True
                for at in range(size):
                    is_same &= letters[size, at, slot] == text[start + at]
                count = np.int64(counts[size, slot]) + (weights[row] if is_same else -weights[row])
                if count < 0:
                    for at in range(size):
                        letters[size, at, slot] = text[start + at]
                    owners[size, slot] = communities[row]
                elif is_same and owners[size, slot] != communities[row]:
                    owners[size, slot] = NO_COMMUNITY
                if is_same or count < 0:
                    last_texts[size, slot] = this_text
                counts[size, slot] = min(abs(count), 0xFFFF)
            start, state = end + 1, np.uint64(0)


@kernel
def _nearest(
    letters: np.ndarray,
    counts: Codes,
    owners: Codes,
    community: int,
    pattern: Codes,
    mistakes: int,
    l_is_i: bool,
    caseless: Codes,
) -> int:
    """The slot of the commonest word among those with the fewest wrong letters, or -1."""
    wrong = np.zeros(SLOTS, np.uint16)
    for at in range(len(pattern)):
        letter = np.uint16(caseless[min(pattern[at], LAST)])
        twin = np.uint16(_I) if l_is_i and letter == _L else letter
        for slot in range(SLOTS if pattern[at] else 0):
            wrong[slot] += (letters[at, slot] != letter) & (letters[at, slot] != twin)
    best, most = -1, 0
    for slot in range(SLOTS):
        if wrong[slot] > mistakes or counts[slot] < MIN_COUNT:
            continue
        if owners[slot] != NO_COMMUNITY and owners[slot] != community:
            continue
        if wrong[slot] < mistakes:
            mistakes, most = int(wrong[slot]), 0
        if counts[slot] > most:
            best, most = slot, int(counts[slot])
    return best
