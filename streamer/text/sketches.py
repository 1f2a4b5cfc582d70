"""MinHash sketches, by which near-identical texts are found.

A sketch is of the 4-grams of a text's letters. What raiders vary at no cost is left out: case,
blanks, punctuation, numbers, emoji, accents, repeats and mentions. The share of
bytes that two sketches have in common estimates the Jaccard index of those 4-grams.
"""

import numpy as np

from streamer.compiled import Bytes, Codes, Ints, kernel, kernel_part
from streamer.text.alphabet import (
    CASELESS,
    DIGIT,
    IS_EMOJI,
    KINDS,
    LAST,
    LETTER,
    PLAIN,
    SPACE,
    WIDE,
)
from streamer.text.hashing import MULTIPLIER, WIDE_WIDTH, extend
from streamer.text.normalise import AT, COLON, DOT, QUERY, SLASH, SWAPS

SKETCH_BYTES, GRAM = 64, 4
MAX_LETTERS = 1000  # from the start of the text
# A link's host, and the whole link, weigh as much as this many 4-grams.
HOST_GRAMS, LINK_GRAMS = 8, 16
_SEEN_SLOTS = 1024

# Workers share sketches through the store, so these must be the same in every process.
_FACTORS = np.random.RandomState(0).randint(0, 2**31, SKETCH_BYTES, np.uint32) * np.uint32(2) + 1


def _plain_letters() -> Codes:
    """For each code point, the letter that it counts as, or 0."""
    letters = np.where((KINDS == LETTER) | ((KINDS == WIDE) & ~IS_EMOJI), PLAIN[CASELESS], 0)
    letters[:128] |= SWAPS
    letters[letters == ord("l")] = ord("i")  # A 1 may stand for either.
    return letters.astype(np.uint32)


_LETTERS = _plain_letters()


def sketch(codes: Codes, bounds: Ints, min_letters: int) -> tuple[Bytes, np.ndarray]:
    """Each text's sketch, and whether it is long and varied enough for that to mean anything."""
    return _sketch(codes, bounds, KINDS, _LETTERS, _FACTORS, max(1, min_letters - GRAM + 1))


@kernel
def _sketch(
    codes: Codes, bounds: Ints, kinds: Bytes, plain: Codes, factors: Codes, min_grams: int
) -> tuple[Bytes, np.ndarray]:
    count = len(bounds) - 1
    sketches, is_long = np.zeros((count, SKETCH_BYTES), np.uint8), np.zeros(count, np.bool_)
    letters = np.empty(MAX_LETTERS, np.uint32)
    grams = np.empty(MAX_LETTERS + HOST_GRAMS + LINK_GRAMS, np.uint32)
    seen, lowest = np.zeros(_SEEN_SLOTS, np.int64), np.empty(SKETCH_BYTES, np.uint32)
    for row in range(count):
        text = codes[bounds[row] : bounds[row + 1]]
        length, host, link = _read(text, kinds, plain, letters)
        size, distinct = _grams(letters[:length], kinds, grams, seen, row + 1)
        if host:
            # The host never outweighs the text, or any two GIFs would be alike.
            for salt in range(LINK_GRAMS + min(HOST_GRAMS, distinct)):
                grams[size] = _gram(extend(link if salt < LINK_GRAMS else host, np.uint64(salt)))
                size += 1
        elif distinct < min_grams:
            continue
        is_long[row] = True
        lowest[:] = 0xFFFFFFFF
        for gram in grams[:size]:
            for at in range(SKETCH_BYTES):
                lowest[at] = min(lowest[at], np.uint32(gram * factors[at]))
        for at in range(SKETCH_BYTES):
            sketches[row, at] = (lowest[at] * MULTIPLIER) >> np.uint64(56)
    return sketches, is_long


@kernel_part
def _read(
    text: Codes, kinds: Bytes, plain: Codes, letters: Codes
) -> tuple[int, np.uint64, np.uint64]:
    """Fills `letters`. Returns how many there are, and hashes of the first link's host and of all
    of that link, which are 0 if there is none."""
    size, end, host, link = 0, 0, np.uint64(0), np.uint64(0)
    while end < len(text) and size < MAX_LETTERS:
        start, first, has_letter = end, size, False
        while end < len(text) and size < MAX_LETTERS:
            code, kind = text[end], kinds[min(text[end], LAST)]
            end += 1
            letter = plain[code] if code < LAST else code
            if kind == SPACE:
                break
            if code == AT and (end - 1 == start or kinds[min(text[end - 2], LAST)] < DIGIT):
                end = _token_end(text, kinds, end)
            elif code == COLON and end + 1 < len(text) and text[end] == text[end + 1] == SLASH:
                address, size = end + 2, first
                end = _token_end(text, kinds, address)
                if not host:
                    host, link = _hash_link(text[address:end])
            elif letter:
                has_letter |= kind in (LETTER, WIDE)
                if not size or letters[size - 1] != letter:
                    letters[size] = letter
                    size += 1
        if not has_letter:
            size = first
    return size, host, link


@kernel_part
def _token_end(text: Codes, kinds: Bytes, at: int) -> int:
    while at < len(text) and kinds[min(text[at], LAST)] not in (SPACE, WIDE):
        at += 1
    return at


@kernel_part
def _hash_link(address: Codes) -> tuple[np.uint64, np.uint64]:
    """The host's hash is of its last two names, since subdomains cost a raider nothing."""
    link = name = parent = np.uint64(1)
    is_host = True
    for code in address:
        link = extend(link, np.uint64(code | 32))  # in either case
        is_host &= code != SLASH and code != QUERY
        if is_host and code == DOT:
            parent, name = name, np.uint64(1)
        elif is_host:
            name = extend(name, np.uint64(code | 32))
    return extend(parent, name) | np.uint64(1), link


@kernel_part
def _grams(letters: Codes, kinds: Bytes, grams: Codes, seen: Ints, mark: int) -> tuple[int, int]:
    """Fills `grams`. Returns how many there are, and roughly how many letters' worth of them are
    distinct, so that "hahahahaha" stays short. `mark` is this row's entry in `seen`."""
    size = distinct = 0
    for start in range(len(letters)):
        state, width = np.uint64(1), 0
        for code in letters[start : start + GRAM]:
            step = WIDE_WIDTH if code > 127 and kinds[min(code, LAST)] == WIDE else 1
            state, width = extend(state, np.uint64(code)), width + step
            if width >= GRAM:
                grams[size] = gram = _gram(state)
                distinct += step * (seen[(gram >> 1) % _SEEN_SLOTS] != mark)
                seen[(gram >> 1) % _SEEN_SLOTS] = mark
                size += 1
                break
    return size, distinct


@kernel_part
def _gram(state: np.uint64) -> np.uint32:
    return np.uint32(state >> np.uint64(32))
