"""The commonest short words of the labelled texts, by which `m***n` is read as `moron`."""

import re
from collections.abc import Callable

import numpy as np

from streamer.compiled import Bytes, Codes, Ints, kernel
from streamer.models.state import Saved
from streamer.text.alphabet import CASELESS, KINDS, LAST, LETTER, code_points
from streamer.text.features import Normalised
from streamer.text.hashing import extend
from streamer.text.markup import MASKS, without_escapes
from streamer.text.tokens import rewrite_tokens

MAX_LETTERS = 12
SLOTS = 4096  # for each length
FLAGGED_WEIGHT = 4  # People mask the bad words.
MIN_COUNT = 2 * FLAGGED_WEIGHT  # So a word from one message cannot be fished out with masks.
MAX_LOOKUPS = 200  # distinct words of one text
_MAX_TOKEN = 100  # The search for masked words takes quadratic time in a token's length.
_MASK = f"[{re.escape(MASKS)}@$]"
_MASKED_TAIL = re.compile(rf"[{re.escape(MASKS)}\\](?<=[^\W\d_].)\S*+")
_MASKED = re.compile(
    rf"(?<![\w/*])[^\W\d_]++(?:(?:{_MASK}++[^\W\d_]++)++|(?=\*))\**+(?![\w/]|\.\w)"
)
_WORD = re.compile(r"(?<![\w./])[a-z]{1,12}(?!\w|\.\w)", re.IGNORECASE)  # and no part of a host
_COUNT = MAX_LETTERS  # the row after the words' letters
_I, _L = map(ord, "il")


class Lexicon(Saved):
    """Lookups see the words as of the last `refresh`, so batching cannot change what they find."""

    saved = ("_counting", "_in_use")

    def __init__(self) -> None:
        self._counting = np.zeros((MAX_LETTERS + 1, MAX_LETTERS + 1, SLOTS), np.uint16)
        self._in_use = self._counting.copy()

    def add(self, text: Normalised, is_flagged: list[bool], limit: int) -> None:
        weights = np.where(is_flagged, FLAGGED_WEIGHT, 1)
        _add(self._counting, text.codes, text.bounds, limit, weights, KINDS)

    def refresh(self) -> None:
        np.copyto(self._in_use, self._counting)

    def unmasked(self, text: str) -> str:
        """Each masked word becomes the commonest that fits it, if any does."""
        fill = _within_limit(self._filled)

        def unmask(token: str) -> str:
            if len(token) > _MAX_TOKEN:
                return token
            bare = without_escapes(token)
            return token if (filled := _MASKED.sub(fill, bare)) == bare else filled

        return rewrite_tokens(_MASKED_TAIL, unmask, text)

    def respelt(self, text: str) -> str:
        """For a text out of a look-alike font, of which a few letters may have been misread.
        An upright stroke is read as l, and may be i."""
        respell = _within_limit(lambda word: self._look_up(word, len(word) // 4, True)[0] or word)
        return _WORD.sub(respell, text)

    def count_known(self, text: str) -> int:
        """Of its first words."""
        return sum(len(w) > 2 and self._look_up(w)[1] > 0 for w in _WORD.findall(text[:200]))

    def _filled(self, word: str) -> str:
        """The word as it is, unless it has enough letters to tell which it stands for."""
        pattern = re.sub(_MASK, "\0", word)
        letters = len(pattern) - pattern.count("\0")
        is_telling = letters >= 2 and 3 * letters >= len(word)
        filled, count = self._look_up(pattern) if is_telling else ("", 0)
        # Its stars may instead be Markdown's, and then it is a word without them.
        bare = re.sub("[*_]", "", word)
        if word.endswith("*") and len(bare) > 3 and self._look_up(bare)[1]:
            return word
        may_be_markup = len(re.findall(r"[*_]+", word)) > 1 or ("**" in word and not count)
        return (
            bare
            if may_be_markup and self._look_up(bare)[1] > count and letters > 3
            else filled or word
        )

    def _look_up(self, pattern: str, mistakes: int = 0, l_is_i: bool = False) -> tuple[str, int]:
        """The nearest word and its count, which is 0 if there is none. NUL is any letter."""
        if len(pattern) > MAX_LETTERS:
            return "", 0
        words = self._in_use[len(pattern)]
        slot = _nearest(words, code_points(pattern), CASELESS, mistakes, l_is_i)
        *letters, count = words[:, slot].tolist()
        return ("".join(map(chr, letters[: len(pattern)])), count) if slot >= 0 else ("", 0)


def _within_limit(replace: Callable[[str], str]) -> Callable[[re.Match[str]], str]:
    known: dict[str, str] = {}

    def replacement(match: re.Match[str]) -> str:
        if match[0] not in known and len(known) < MAX_LOOKUPS:
            known[match[0]] = replace(match[0])
        return known.get(match[0], match[0])

    return replacement


@kernel
def _add(
    table: np.ndarray, codes: Codes, bounds: Ints, limit: int, weights: Ints, kinds: Bytes
) -> None:
    """Words that share a slot cancel each other's counts, so the commonest keeps it."""
    for row in range(len(weights)):
        start, state = bounds[row], np.uint64(0)
        for end in range(start, min(bounds[row + 1], start + limit)):
            if codes[end] < 0x10000 and kinds[min(codes[end], LAST)] == LETTER:
                state = extend(state, np.uint64(codes[end]))
                continue
            if 0 < end - start <= MAX_LETTERS:
                slot, words = (state >> np.uint64(32)) % np.uint64(SLOTS), table[end - start]
                is_same = True
                for at in range(end - start):
                    is_same &= words[at, slot] == codes[start + at]
                count = np.int64(words[_COUNT, slot]) + (weights[row] if is_same else -weights[row])
                for at in range(end - start if count < 0 else 0):
                    words[at, slot] = codes[start + at]
                words[_COUNT, slot] = min(abs(count), 0xFFFF)
            start, state = end + 1, np.uint64(0)


@kernel
def _nearest(
    words: np.ndarray, pattern: Codes, caseless: Codes, mistakes: int, l_is_i: bool
) -> int:
    """The slot of the commonest word among those with the fewest wrong letters, or -1."""
    wrong = np.zeros(SLOTS, np.uint16)
    for at in range(len(pattern)):
        letter = np.uint16(caseless[min(pattern[at], LAST)])
        twin = np.uint16(_I) if l_is_i and letter == _L else letter
        for slot in range(SLOTS if pattern[at] else 0):
            wrong[slot] += (words[at, slot] != letter) & (words[at, slot] != twin)
    best, most = -1, 0
    for slot in range(SLOTS):
        if wrong[slot] <= mistakes and words[_COUNT, slot] >= MIN_COUNT:
            if wrong[slot] < mistakes:
                mistakes, most = int(wrong[slot]), 0
            if words[_COUNT, slot] > most:
                best, most = slot, int(words[_COUNT, slot])
    return best
