"""The compiled normalising steps, over arrays of code points."""

import numpy as np

from streamer.compiled import Bytes, Codes, Floats, Ints, kernel, kernel_part
from streamer.text.alphabet import (
    CONTROL,
    CURRENCY,
    DIGIT,
    LAST,
    LETTER,
    PUNCTUATION,
    SPACE,
    WIDE,
)

STEPS = {"case": 1, "spacing": 2, "repeats": 4, "digit_swaps": 8, "placeholders": 16}
CASE, SPACING, REPEATS, DIGIT_SWAPS, PLACEHOLDERS = STEPS.values()

STYLE = ("length", "capitals", "digits", "punctuation", "links", "disguises")
LENGTH, CAPITALS, DIGITS, MARKS, LINKS, DISGUISES = range(len(STYLE))

# Control characters are dropped from the input, so no text can forge a placeholder.
LINK, ADDRESS = 1, 2
BLANK, ZERO, DOLLAR, AT, DOT, HYPHEN, COLON, SLASH, QUERY, W = map(ord, " 0$@.-:/?w")
SWAPS = np.zeros(128, np.uint32)
SWAPS[list(b"013457@$")] = list(b"oieastas")
_ENDS_A_LINK = np.zeros(128, np.bool_)
_ENDS_A_LINK[list(b" \"'<>),")] = True
_IS_PLAIN = np.ones(128, np.bool_)
_IS_PLAIN[list(b"0123456789$:@.")] = False

# This many separators between single letters count as a disguise, so U.S.S.R. does not.
SEPARATORS_PER_DISGUISE = 5

# The working buffers have this many blanks on each side, so lookahead needs no bounds checks.
MARGIN = 8


@kernel_part
def _load(
    raw: Codes, text: Codes, kind: Bytes, kinds: Bytes, lower: Codes, steps: int, style: Floats
) -> int:
    """Folds case and white space. Up to two blanks are kept, as between spaced-out words."""
    end, blanks = MARGIN, 2
    capitals = digits = marks = 0
    # No branch here depends on the text, since the processor cannot foresee where a word ends.
    for code in raw:
        entry = np.uint64(min(code, LAST))
        here, small = kinds[entry], lower[entry] if code < LAST else code
        capitals += small != code
        shown, is_blank = small if steps & CASE else code, here == SPACE
        text[np.uint64(end)], kind[np.uint64(end)] = BLANK if is_blank else shown, here
        blanks = blanks * (here <= SPACE) + is_blank
        end += (here != CONTROL) & (blanks <= 2)
    for at in range(end - MARGIN):
        digits += kind[MARGIN + at] == DIGIT
        marks += kind[MARGIN + at] == PUNCTUATION
    style[CAPITALS], style[DIGITS], style[MARKS] = capitals, digits, marks
    return _pad_end(text, kind, end)


@kernel_part
def _pad_end(text: Codes, kind: Bytes, end: int) -> int:
    for at in range(end, end + MARGIN):
        text[at], kind[at] = BLANK, SPACE
    return end


@kernel_part
def _has_gaps(text: Codes) -> bool:
    """Whether some character comes three times, at every other place. With no branch in it, the
    processor tries many places at once."""
    found = False
    for at in range(len(text) - 4):
        found |= (text[at] == text[at + 2]) & (text[at] == text[at + 4])
    return found


@kernel_part
def _find_separator(text: Codes, kind: Bytes, end: int) -> int:
    """The sign or emoji between the first four spaced-out letters, as in `f.r.e.e`, or 0."""
    for at in range(MARGIN, end - 6 if _has_gaps(text[MARGIN + 1 : end]) else 0):
        gap = text[at + 1]
        if (text[at + 3] == gap) & (text[at + 5] == gap) & (kind[at + 1] <= WIDE):
            lowest_kind = min(kind[at], kind[at + 2], kind[at + 4], kind[at + 6])
            if kind[at + 1] > PUNCTUATION:
                is_emoji = kind[at + 1] == WIDE and (0x2000 < gap < 0x2E80 or 0x1F000 < gap < LAST)
                if is_emoji and lowest_kind == LETTER and max(kind[at - 1], kind[at + 7]) <= WIDE:
                    return int(gap)
                continue
            alone = max(kind[at - 1], kind[at + 7]) < WIDE
            digits = 0
            for step in range(0, 8, 2):
                digits += kind[at + step] == DIGIT
            # Cyrillic and Greek have so many words of one letter that four in a row mean nothing.
            if lowest_kind == LETTER and min(text[at], text[at + 2], text[at + 4]) > 127:
                alone &= (text[at + 7] == gap) & (text[at + 9] == gap) & (kind[at + 11] < WIDE)
            if lowest_kind >= WIDE and alone and digits < 2:
                return int(gap)
    return 0


@kernel_part
def _join_spaced(text: Codes, kind: Bytes, end: int, separator: int, style: Floats) -> int:
    for at in range(MARGIN, end):
        if text[at] == separator:
            kind[at] = min(kind[at], PUNCTUATION)
    kept, between_letters = MARGIN, 0
    before = two_before = kind[MARGIN - 1]
    for at in range(MARGIN, end):
        here, is_dropped = kind[at], False
        if text[at] == separator and before > SPACE and kind[at + 1] > SPACE:
            lone = max(two_before, kind[at + 2]) < WIDE <= min(before, kind[at + 1])
            single = max(two_before, kind[at + 2]) == SPACE
            is_dropped = lone or (single and separator == BLANK)
            between_letters += is_dropped and min(before, kind[at + 1]) > WIDE
        text[kept], kind[kept] = text[at], here
        kept += not is_dropped
        before, two_before = here, before
    style[DISGUISES] += between_letters // SEPARATORS_PER_DISGUISE
    return _pad_end(text, kind, kept)


@kernel_part
def is_unspaced(code: np.uint32) -> bool:
    """Whether it is Thai, Lao, Burmese or Khmer, which put no blank before or after a link."""
    return bool(code >= 0xE00 and (code < 0x10A0 or 0x1780 <= code < 0x1800))


@kernel_part
def _host_end(text: Codes, kind: Bytes, at: int) -> int:
    while kind[at] >= DIGIT or ((text[at] == DOT or text[at] == HYPHEN) and kind[at + 1] >= DIGIT):
        if is_unspaced(text[at]):
            break
        at += 1
    return at


@kernel_part
def _is_www(text: Codes, at: int) -> bool:
    return bool(text[at] == W and text[at + 1] == W and text[at + 2] == W and text[at + 3] == DOT)


@kernel_part
def _host_start(text: Codes, kind: Bytes, word: int, word_end: int) -> int:
    """Where the host begins, if this word opens a link or an address; else 0."""
    after = text[word_end]
    if after == COLON and text[word_end + 1] == SLASH and text[word_end + 2] == SLASH:
        host = word_end + 3
        # In http://bank.example@evil.example the host is the second name.
        if text[_host_end(text, kind, host)] == AT:
            host = _host_end(text, kind, host) + 1
        return host + 4 if _is_www(text, host) else host
    if after == DOT and _is_www(text, word) and kind[word + 4] >= DIGIT:
        return word + 4
    if after == AT:
        for at in range(word_end + 1, _host_end(text, kind, word_end + 1)):
            if text[at] == DOT:
                return word_end + 1
    return 0


@kernel_part
def _undo_swaps(text: Codes, kind: Bytes, word: int, word_end: int) -> bool:
    """Restores the letters in `m0rtgage` and `v1@gra`, but leaves `mp3`, `2nite` and `150p`."""
    letters = swapped = inside = 0
    for at in range(word, word_end):
        if kind[at] == LETTER and text[at] < 128:
            letters += 1
            inside = swapped if letters > 1 else 0
        elif text[at] < 128 and SWAPS[text[at]]:
            swapped += letters > 0
        else:
            return False
    if not inside or letters < 2 or 2 * letters < word_end - word:
        return False
    for at in range(word, word_end):
        if kind[at] != LETTER:
            text[at], kind[at] = SWAPS[text[at]], LETTER
    return True


@kernel_part
def _is_repeat(code: np.uint32, last: np.uint32, before_last: np.uint32, steps: int) -> bool:
    """Whether it would be a second blank, or any character's third in a row."""
    is_third = (code == before_last) & (steps & REPEATS != 0)
    return bool((code == last) & ((code == BLANK) | is_third))


@kernel_part
def _put(out: Codes, size: int, code: np.uint32, steps: int) -> int:
    out[size] = code
    return size + (not _is_repeat(code, out[size - 1], out[max(size - 2, 0)], steps))


@kernel_part
def _put_all(out: Codes, size: int, codes: Codes, steps: int) -> int:
    last, before_last = out[size - 1], out[max(size - 2, 0)]
    for code in codes:
        out[np.uint64(size)] = code
        size += not _is_repeat(code, last, before_last, steps)
        last, before_last = code, last
    return size


@kernel_part
def _plain_end(text: Codes, kind: Bytes, start: int, end: int) -> int:
    """Where the first word or sign begins that may be a number, an amount, a link or an address."""
    for at in range(start, end):
        code = text[np.uint64(at)]
        if code < len(_IS_PLAIN) and _IS_PLAIN[code]:
            continue
        may_open_a_host = (code == COLON) | (code == AT) | ((code == DOT) & (text[at - 1] == W))
        if may_open_a_host or kind[at] == DIGIT or kind[at] == CURRENCY or is_unspaced(code):
            while at > start and kind[at - 1] >= DIGIT:
                at -= 1
            return at
    return end


@kernel_part
def _rewrite(
    text: Codes, kind: Bytes, end: int, out: Codes, size: int, steps: int, style: Floats
) -> int:
    at = MARGIN
    while True:
        start, at = at, _plain_end(text, kind, at, end)
        size = _put_all(out, size, text[start:at], steps)
        if at >= end:
            return _put(out, size, np.uint32(BLANK), steps)
        if kind[at] < DIGIT:
            amount = kind[at] == CURRENCY and steps & PLACEHOLDERS
            size = _put(out, size, np.uint32(DOLLAR if amount else text[at]), steps)
            at += 1
            continue
        stop, plain, unspaced = at, True, is_unspaced(text[at])
        while kind[stop] >= DIGIT and is_unspaced(text[stop]) == unspaced:
            plain &= kind[stop] == LETTER
            stop += 1
        host = 0
        if text[stop] != BLANK and not unspaced and steps & PLACEHOLDERS:
            host = _host_start(text, kind, at, stop)
        if host:
            is_link = text[stop] != AT
            style[LINKS] += is_link
            out[size], out[size + 1] = LINK if is_link else ADDRESS, BLANK
            size += 2
            at = _host_end(text, kind, host)
            for letter in range(host, at):
                out[size] = text[letter]
                size += 1
            has_path = is_link and (text[at] == SLASH or text[at] == COLON or text[at] == QUERY)
            while has_path and not (text[at] < 128 and _ENDS_A_LINK[text[at]]) and kind[at] != WIDE:
                if is_unspaced(text[at]):
                    break
                at += 1
            continue
        if (text[stop] == AT or text[stop] == DOLLAR) and kind[stop + 1] == LETTER:
            stop, plain = stop + 1, False
            while kind[stop] >= DIGIT:
                stop += 1
        if not plain and steps & DIGIT_SWAPS:
            style[DISGUISES] += _undo_swaps(text, kind, at, stop)
        for letter in range(at, stop):
            if kind[letter] == DIGIT and steps & PLACEHOLDERS:
                out[size] = ZERO  # The length is kept, to tell a price from a phone number.
                size += 1
            else:
                size = _put(out, size, text[letter], steps)
        at = stop


@kernel
def normalise_batch(
    raw: Codes, bounds: Ints, kinds: Bytes, lower: Codes, steps: int, style: Floats
) -> tuple[Codes, Ints]:
    """Each text with a blank at both ends. Fills in `style`."""
    count, longest = len(bounds) - 1, 0
    for row in range(count):
        longest = max(longest, bounds[row + 1] - bounds[row])
    text = np.empty(longest + 2 * MARGIN, np.uint32)
    kind = np.empty(longest + 2 * MARGIN, np.uint8)
    for at in range(MARGIN):
        text[at], kind[at] = BLANK, SPACE
    out = np.empty(len(raw) + 3 * count, np.uint32)
    ends = np.zeros(count + 1, np.int64)
    for row in range(count):
        end = _load(raw[bounds[row] : bounds[row + 1]], text, kind, kinds, lower, steps, style[row])
        separator = _find_separator(text, kind, end) if steps & SPACING else 0
        if separator:
            end = _join_spaced(text, kind, end, separator, style[row])
        start = ends[row]
        out[start] = BLANK
        size = _rewrite(text, kind, end, out, start + 1, steps, style[row])
        length = size - start
        for share in (CAPITALS, DIGITS, MARKS):
            style[row, share] /= max(length, end - MARGIN)
        style[row, LENGTH] = np.log(length)
        ends[row + 1] = size
    return out, ends
