"""Cut long normalised texts into segments of a few words, and choose windows of those segments."""

import numpy as np

from streamer.compiled import Bytes, Codes, Floats, Ints, kernel, kernel_part
from streamer.text.alphabet import KINDS, LAST, SPACE, WIDE
from streamer.text.features import Normalised, Spans
from streamer.text.normalise import DOT, QUERY

LONG = 200  # characters. A shorter text has no room for much padding.
SEGMENT_WORDS = 4
# In segments. 0 stands for any length, from the text's start or to its end, since padding is most
# often added on one side.
WINDOW_LENGTHS = (0, 2, 4, 8, 16)
_LETTERS_A_WORD = 16  # where there are no blanks. A wide character is half a word.
_BANG, _WIDE_STOP = map(ord, "!。")
_LENGTH_PADDING = 20.0  # characters, so that one bad word counts for less than a bad sentence


def segments_of(text: Normalised) -> Spans:
    """Of the long rows. None crosses the end of a sentence."""
    return Spans(*cut_segments(text.codes, text.bounds, KINDS))


def worst_windows(segments: Spans, evidence: Floats) -> tuple[Spans, Floats]:
    """Of each kind, each text's window with the most evidence, if that points to a flag at all.
    Also returns among how many each was chosen."""
    spans, choices = choose_windows(*segments, evidence)
    return Spans(*spans), choices


@kernel
def cut_segments(codes: Codes, bounds: Ints, kinds: Bytes) -> tuple[Ints, Ints, Ints]:
    out, size = np.empty((3, bounds[-1] - bounds[0]), np.int64), 0
    for row in range(len(bounds) - 1):
        start, end, half_words, letters = bounds[row], bounds[row + 1], 0, 0
        for at in range(start + 1, end if end - start > LONG else 0):
            kind, letters = kinds[np.uint64(min(codes[np.uint64(at)], LAST))], letters + 1
            ends_a_word = (kind == SPACE) | (kind == WIDE) | (letters >= _LETTERS_A_WORD)
            half_words += ends_a_word * (2 - (kind == WIDE))
            letters *= not ends_a_word
            is_full = (half_words >= 2 * SEGMENT_WORDS) | (at == end - 1)
            if ends_a_word & (is_full | _is_stop(codes[np.uint64(at - 1)])):
                # Neighbours share the blank between them.
                out[0, size], out[1, size], out[2, size] = row, start, at + 1
                size, start, half_words = size + 1, at, 0
    return out[0, :size], out[1, :size], out[2, :size]


@kernel_part
def _is_stop(code: np.uint32) -> bool:
    return bool((code == DOT) | (code == _BANG) | (code == QUERY) | (code == _WIDE_STOP))


@kernel
def choose_windows(
    rows: Ints, starts: Ints, ends: Ints, evidence: Floats
) -> tuple[tuple[Ints, Ints, Ints], Floats]:
    room = len(rows) * len(WINDOW_LENGTHS)
    out, choices, size = np.empty((3, room), np.int64), np.empty(room), 0
    totals, last = np.empty(len(rows)), 0
    while last < len(rows):
        first, total = last, 0.0
        while last < len(rows) and rows[last] == rows[first]:
            totals[last] = total = total + evidence[last]
            last += 1
        text = starts[first:last], ends[first:last], totals[first:last]
        for length in WINDOW_LENGTHS:
            start, end = _worst_window(*text, length)
            if end:
                out[0, size], out[1, size], out[2, size] = rows[first], start, end
                choices[size] = max(1.0, (last - first) / length) if length else 1.0
                size += 1
    return (out[0, :size], out[1, :size], out[2, :size]), choices[:size]


@kernel_part
def _worst_window(starts: Ints, ends: Ints, totals: Floats, length: int) -> tuple[int, int]:
    """Its start and end, which are 0 if no window of that length has any evidence."""
    count, most, worst = len(starts), 0.0, (0, 0)
    for step in range(count - length + 1 if length else 2 * count - 1):
        first, last = step, step + length - 1
        if not length:  # It grows from the start, and then shrinks towards the end.
            first, last = max(0, step + 1 - count), min(count - 1, step)
        evidence = totals[last] - (totals[first - 1] if first else 0.0)
        weight = evidence / np.sqrt(ends[last] - starts[first] + _LENGTH_PADDING)
        if weight > most:
            most, worst = weight, (starts[first], ends[last])
    return worst
