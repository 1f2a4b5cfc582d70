"""Tell in one pass which steps of `folded.fold` each text of a batch needs. Most need none, or only
a character swapped or dropped here and there, which a kernel does in a tenth of the time."""

import unicodedata
from functools import cache

import numpy as np
import regex

from streamer.compiled import Codes, Ints, kernel, kernel_part
from streamer.text.alphabet import LAST, every_character
from streamer.text.direction import REORDERING, TURNED
from streamer.text.fonts import EAST_ASIAN, ENCLOSED, INDICATOR, script_of
from streamer.text.markup import MASKS
from streamer.text.normalise import BLANK, COLON, HYPHEN, ZERO
from streamer.text.unicode import FANCY, INVISIBLE

MAX_CHARACTERS = 1_000_000  # A longer text loses its middle.
UNMASKING, RENDERING, LETTERING, UNWRAPPING = 1, 2, 4, 8
EVERYTHING = 15

# What a character is, as bits. A text in just one of the first five scripts needs no folding.
_CYRILLIC, _GREEK, _EAST_ASIAN, _ARABIC, _HEBREW = 1, 2, 4, 8, 16
_LATIN = 32
_ODD = 64  # It may be lettering, or may combine with its neighbour.
_SWAPPED = 128  # `swapped` replaces or drops it.
_INVISIBLE = 256
_SIGN = 512  # It may be part of markup, a link or a mask.
_MASK = 1024
_LIKE_LATIN = _CYRILLIC | _GREEK
_SCRIPTS, _LETTER = _LIKE_LATIN | _EAST_ASIAN | _ARABIC | _HEBREW, _LIKE_LATIN | _LATIN
_DROPPED = LAST
_OPENING = tuple(map(ord, "[<【〖『「"))
_PAIRED, _CLOSING = tuple(map(ord, "*_~|`")), tuple(map(ord, "]>】〗』」"))
_SLASHES, _DOTS = tuple(map(ord, "/\\?")), tuple(map(ord, ".:。"))
_STAR, _BANG, _PERCENT, _AMPERSAND, _SEMICOLON, _BACKSLASH = map(ord, "*!%&;\\")
_SWAPS_FOR_LETTERS = tuple(map(ord, "@$"))
_NINE, _SMALL_A, _G, _L, _M, _T = map(ord, "9aglmt")


def needs(codes: Codes, bounds: Ints, has_all_steps: bool) -> tuple[Ints, bool]:
    """Each row that needs some steps, with those steps. Also whether any needs `swapped`."""
    return _needs(codes, bounds, _tables(has_all_steps)[1])


def character_bits(has_all_steps: bool) -> np.ndarray:
    """For `is_plain`."""
    return _tables(has_all_steps)[1]


def swapped(codes: Codes, bounds: Ints) -> tuple[Codes, Ints]:
    codes, bounds = _swapped(codes, bounds, _tables(True)[0])
    codes.flags.writeable = False  # as from `pack`, or each kernel would be compiled for both kinds
    return codes, bounds


@cache
def _tables(has_all_steps: bool) -> tuple[Codes, np.ndarray]:
    """For each code point: the one that it folds to, and what it is."""
    every = every_character()
    swaps, bits = np.arange(LAST + 1, dtype=np.uint32), np.zeros(LAST + 1, np.uint16)
    for pattern, bit in (
        (rf"[\p{{L}}\p{{M}}∂℘]|{ENCLOSED}|{INDICATOR}", _ODD),
        (r"\p{Latin}", _LATIN),
        (r"[^\P{Cyrillic}\p{M}]", _CYRILLIC),
        (r"\p{Greek}", _GREEK),
        (rf"(?![\p{{M}}\p{{Block=Hangul_Jamo}}])(?=\p{{L}}){EAST_ASIAN}", _EAST_ASIAN),
        (r"(?=\p{L})\p{Arabic}", _ARABIC),
        (r"(?=\p{L})\p{Hebrew}", _HEBREW),
    ):
        for run in regex.finditer(f"(?:{pattern})+", every):
            bits[run.start() : run.end()] = bit
    odd = (c for c in regex.findall(r"[\p{Latin}\p{Sc}]", every) if script_of(c))
    bits[[*map(ord, odd), *map(ord, TURNED)]] = _ODD
    bits[[*_PAIRED, *_OPENING, *_CLOSING, *_SLASHES, _PERCENT, _SEMICOLON, COLON]] = _SIGN
    bits[list(map(ord, MASKS))] = _SIGN | _MASK
    for character in regex.findall(r"\p{NFKC_Quick_Check=No}", every):
        folded, code = unicodedata.normalize("NFKC", character), ord(character)
        if len(folded) == 1 and ord(folded) < LAST:
            swaps[code] = ord(folded)
            bits[code] |= _SWAPPED | bits[ord(folded)] & (_SCRIPTS | _LATIN | _ODD)
        else:
            bits[code] = _ODD
    for run in INVISIBLE.finditer(every):
        swaps[run.start() : run.end()] = _DROPPED
        bits[run.start() : run.end()] = _INVISIBLE | _SWAPPED
    bits[[*map(ord, regex.findall(f"{FANCY}|{REORDERING}|[／＼％]", every)), LAST]] = _ODD
    if not has_all_steps:
        bits[128:] = bits[128:] & ~np.uint16(_SWAPPED) | _ODD
    return swaps, bits


@kernel
def _needs(codes: Codes, bounds: Ints, bits: np.ndarray) -> tuple[Ints, bool]:
    out, size, in_any_row = np.empty((len(bounds), 2), np.int64), 0, False
    for row in range(len(bounds) - 1):
        steps, has_swaps = _steps(codes[bounds[row] : bounds[row + 1]], bits)
        out[size, 0], out[size, 1] = row, steps
        size, in_any_row = size + (steps != 0), in_any_row | has_swaps
    return out[:size], in_any_row


@kernel_part
def is_plain(text: Codes, bits: np.ndarray) -> bool:
    """Whether it needs no folding at all."""
    steps, has_swaps = _steps(text, bits)
    return not (steps or has_swaps)


@kernel_part
def _steps(text: Codes, bits: np.ndarray) -> tuple[int, bool]:
    found = 0
    for code in text:
        found |= bits[min(code, LAST)]
    steps = _by_signs(text, bits) if found & (_SIGN | _INVISIBLE) else 0
    scripts = found & _SCRIPTS
    is_mixed = scripts & (scripts - 1) or (found & _LIKE_LATIN and found & _LATIN)
    if is_mixed or found & _ODD or (steps & UNWRAPPING and found & _SWAPPED):
        steps |= LETTERING
    return EVERYTHING if len(text) > MAX_CHARACTERS else steps, found & _SWAPPED != 0


@kernel_part
def _by_signs(text: Codes, bits: np.ndarray) -> int:
    steps = paired = opened = 0
    for at in range(len(text)):
        code = text[at]
        here = bits[min(code, LAST)]
        if not here & (_SIGN | _INVISIBLE):
            continue
        after = text[at + 1] if at + 1 < len(text) else np.uint32(BLANK)
        follows_letter = at > 0 and bits[min(text[at - 1], LAST)] & _LETTER != 0
        if here & _INVISIBLE and follows_letter and after > BLANK:
            steps |= LETTERING
        if code == _BACKSLASH and follows_letter and after == _STAR:
            steps |= UNMASKING
        if here & _MASK and follows_letter:
            is_inside = (
                bits[min(after, LAST)] & (_LETTER | _MASK) != 0 or after in _SWAPS_FOR_LETTERS
            )
            if code == _STAR or (is_inside and (code != _BANG or after >= _SMALL_A)):
                steps |= UNMASKING
        paired, opened = paired + (code in _PAIRED), opened + (code in _OPENING)
        is_entity = code == _SEMICOLON and _ends_an_entity(text, at)
        is_emoji_name = code == COLON and follows_letter and at > 1 and text[at - 2] == HYPHEN
        if (
            paired > 1
            or is_entity
            or is_emoji_name
            or (opened and code in _CLOSING)
            or code == _BACKSLASH
        ):
            steps |= RENDERING
        if code == _PERCENT and ZERO <= after <= _NINE:
            steps |= UNWRAPPING
        if code in _SLASHES and after > BLANK and not steps & UNWRAPPING:
            steps |= UNWRAPPING if _follows_a_dot(text, at) else 0
    return steps


@kernel_part
def _ends_an_entity(text: Codes, end: int) -> bool:
    """Other than the commonest: `&lt;`, `&gt;` and `&amp;`."""
    for at in range(end - 1, max(-1, end - 34), -1):
        if text[at] == _AMPERSAND:
            is_bracket = end - at == 3 and text[at + 1] in (_L, _G) and text[at + 2] == _T
            return not (
                is_bracket or (end - at == 4 and text[at + 2] == _M and text[at + 1] == _SMALL_A)
            )
        if text[at] <= BLANK:
            break
    return False


@kernel_part
def _follows_a_dot(text: Codes, end: int) -> bool:
    """Or a colon, in the same word and since its last slash."""
    for at in range(end - 1, -1, -1):
        if text[at] in _DOTS:
            return True
        if text[at] <= BLANK or text[at] in _SLASHES:
            break
    return False


@kernel
def _swapped(codes: Codes, bounds: Ints, swaps: Codes) -> tuple[Codes, Ints]:
    out, ends, size = np.empty(len(codes), np.uint32), np.zeros(len(bounds), np.int64), 0
    for row in range(len(bounds) - 1):
        for code in codes[bounds[row] : bounds[row + 1]]:
            out[size] = swaps[code] if code < LAST else code
            size += code >= LAST or swaps[code] != _DROPPED
        ends[row + 1] = size
    return out[:size], ends
