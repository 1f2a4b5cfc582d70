"""Texts as rows of whole words, in which phrases are sought.

"You SCUUUM!" becomes " you scum ", with a note of how often each letter was repeated. A text that
has emoji is read again without them. One that may hide a word, as in `5cum` or `sc.um`, is read
once more with that undone, and one that has accents once more without them.
"""

from typing import NamedTuple

import numpy as np

from streamer.compiled import Bytes, Codes, Ints, kernel, kernel_part
from streamer.text.alphabet import (
    CASELESS,
    CONTROL,
    DIGIT,
    IS_EMOJI,
    KINDS,
    LAST,
    LETTER,
    LOWER,
    PLAIN,
    SPACE,
    WIDE,
)
from streamer.text.normalise import AT, BLANK, DOLLAR, SWAPS, is_unspaced

_NEWLINE, _BANG, _APOSTROPHE, _CURLY_APOSTROPHE, _I = map(ord, "\n!'’i")
_CODE, _REPEATS, _SOURCE = range(3)
_BARE = np.where(PLAIN[CASELESS], PLAIN[CASELESS], CASELESS)


class Words(NamedTuple):
    """Row i is `text[ends[i - 1]:ends[i]]`."""

    text: str
    ends: Ints
    repeats: Codes  # for each character, how many in a row it stands for
    sources: Codes  # for each character, where the last of those is in its own message


def words_of_batch(codes: Codes, bounds: Ints, undisguise: bool = True) -> Words:
    out, ends = _read_batch(codes, bounds, KINDS, LOWER, _BARE, IS_EMOJI, undisguise)
    size = ends[-1] if len(ends) else 0
    text = str(out[_CODE, :size].data, "utf-32-le", "replace")
    return Words(text, ends, out[_REPEATS], out[_SOURCE])


@kernel
def _read_batch(
    codes: Codes,
    bounds: Ints,
    kinds: Bytes,
    lower: Codes,
    bare: Codes,
    is_emoji: np.ndarray,
    undisguise: bool,
) -> tuple[Codes, Ints]:
    count = len(bounds) - 1
    # Each of four readings may put a blank after every character, and three more around them.
    out = np.empty((3, 8 * len(codes) + 12 * count), np.uint32)
    ends, size = np.empty(count, np.int64), 0
    for row in range(count):
        text = codes[bounds[row] : bounds[row + 1]]
        size, is_suspect, has_emoji = _as_written(text, kinds, lower, is_emoji, True, out, size)
        if has_emoji and undisguise:
            size = _as_written(text, kinds, lower, is_emoji, False, out, size)[0]
        if is_suspect and undisguise:
            size = _undisguised(text, kinds, lower, is_emoji, out, size)
        if undisguise and _differ(text, lower, bare):
            size = _as_written(text, kinds, bare, is_emoji, True, out, size)[0]
        ends[row] = size
    return out, ends


@kernel_part
def _differ(text: Codes, one: Codes, other: Codes) -> bool:
    for code in text:  # noqa: SIM110
        if 127 < code < LAST and one[code] != other[code]:
            return True
    return False


@kernel_part
def _as_written(
    text: Codes,
    kinds: Bytes,
    lower: Codes,
    is_emoji: np.ndarray,
    keep_emoji: bool,
    out: Codes,
    size: int,
) -> tuple[int, bool, bool]:
    """Also returns whether letters are mixed with digits or symbols, and whether it has emoji."""
    has_emoji = False
    out[_CODE, size], out[_REPEATS, size], out[_SOURCE, size] = BLANK, 1, 0
    size, before, is_suspect = size + 1, SPACE, False
    for at in range(len(text)):
        code = text[at]
        kind = kinds[min(code, LAST)]
        if kind == CONTROL:
            continue
        if kind == LETTER:
            is_suspect |= SPACE < before < LETTER and not _is_apostrophe(text[at - 1])
        else:
            is_suspect |= before == LETTER and (kind == DIGIT or code == DOLLAR)
        before = kind
        if code > 127 and (kind == WIDE or is_unspaced(code)):
            has_emoji |= is_emoji[min(code, LAST)]
            if keep_emoji or not is_emoji[min(code, LAST)]:
                size = _put_alone(out, size, code, at)
                continue
        new = np.int64(BLANK if kind < DIGIT else lower[code])
        size = _put(out, size, new, at, kind == LETTER)
    return _finish(out, size, len(text)), is_suspect, has_emoji


@kernel_part
def _undisguised(
    text: Codes, kinds: Bytes, lower: Codes, is_emoji: np.ndarray, out: Codes, size: int
) -> int:
    """Between blanks, symbols are dropped, or swapped for the letters that they resemble."""
    size, end = _put(out, size, BLANK, 0, False), 0
    while end < len(text):
        start, letters = end, 0
        while end < len(text) and kinds[min(text[end], LAST)] != SPACE:
            letters += kinds[min(text[end], LAST)] == LETTER
            end += 1
        for at in range(start, end):
            code, kind = text[at], kinds[min(text[at], LAST)]
            letter = _swapped(text, kinds, at, end, letters)
            if letter:
                size = _put(out, size, letter, at, True)
            elif code > 127 and (kind == WIDE or is_unspaced(code)):
                if not is_emoji[min(code, LAST)]:
                    size = _put_alone(out, size, code, at)
            elif kind >= DIGIT:
                size = _put(out, size, np.int64(lower[code]), at, kind == LETTER)
            elif _is_apostrophe(code):
                size = _put(out, size, BLANK, at, False)
        size = _put(out, size, BLANK, end, False)
        end += 1
    return _finish(out, size, len(text))


@kernel_part
def _swapped(text: Codes, kinds: Bytes, at: int, end: int, letters: int) -> int:
    """The letter that this character stands for, or 0. `A55` and `hi!` are left alone."""
    code = text[at]
    if code > 127 or letters < (1 if code == DOLLAR else 2):
        return 0
    if code in (AT, _BANG):
        is_before_letter = at < end - 1 and kinds[min(text[at + 1], LAST)] == LETTER
        return (_I if code == _BANG else int(SWAPS[code])) if is_before_letter else 0
    return int(SWAPS[code])


@kernel_part
def _is_apostrophe(code: np.uint32) -> bool:
    return bool((code == _APOSTROPHE) | (code == _CURLY_APOSTROPHE))


@kernel_part
def _put(out: Codes, size: int, code: int | np.int64, source: int, is_letter: bool) -> int:
    """Appends a character. A repeated letter is only counted, and a second blank is dropped."""
    if code == out[_CODE, size - 1] and (is_letter or code == BLANK):
        out[_REPEATS, size - 1] += is_letter
    else:
        out[_CODE, size], out[_REPEATS, size] = code, 1
        size += 1
    out[_SOURCE, size - 1] = source
    return size


@kernel_part
def _put_alone(out: Codes, size: int, code: np.uint32, source: int) -> int:
    """In a script that is written without blanks, a word may start at any character."""
    size = _put(out, _put(out, size, BLANK, source, False), np.int64(code), source, False)
    return _put(out, size, BLANK, source, False)


@kernel_part
def _finish(out: Codes, size: int, source: int) -> int:
    """No phrase has a line break, so none can match across two readings."""
    return _put(out, _put(out, size, BLANK, source, False), _NEWLINE, source, False)
