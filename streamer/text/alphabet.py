"""What the kernels need to know about each code point, as lookup tables."""

import unicodedata
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import regex
from numpy.typing import NDArray

from streamer.text.letters import latin_twin

# The order matters: DIGIT and LETTER make up words. WIDE is an ideograph, syllable or emoji.
CONTROL, SPACE, PUNCTUATION, CURRENCY, WIDE, DIGIT, LETTER = range(7)

# Higher code points are mostly ideographs, and all share this last entry of the tables.
LAST = 0x20000

# Capitals have neither the dot that tells Turkish i from ı, nor Greek's stress marks.
SAME_IN_CAPITALS = str.maketrans("ıάέήίόύώ", "iαεηιουω")


def code_points(text: str) -> NDArray[np.uint32]:
    # Python has a quicker way to this codec than to those with no byte order mark.
    return np.frombuffer(text.encode("utf-32", "surrogatepass"), np.uint32, -1, 4)


NO_CODES = code_points("")


def pack(texts: Sequence[str]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """The code points of all the texts, and the bounds between them."""
    if not (joined := "".join(texts)):
        return NO_CODES, np.zeros(len(texts) + 1, np.int64)
    return code_points(joined), np.fromiter(
        accumulate(map(len, texts), initial=0), np.int64, len(texts) + 1
    )


def unpack(
    codes: NDArray[np.uint32], starts: NDArray[np.int64], ends: NDArray[np.int64]
) -> list[str]:
    whole = str(codes[: ends.max(initial=0)].data, "utf-32-le", "surrogatepass")
    return [whole[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def every_character() -> str:
    """Up to LAST, each at its own code point."""
    return np.arange(LAST + 1, dtype=np.uint32).tobytes().decode("utf-32-le", "surrogatepass")


def _tables() -> tuple[NDArray[np.uint8], NDArray[np.uint32], NDArray[np.bool_]]:
    text = every_character()
    kinds = np.full(LAST + 1, PUNCTUATION, np.uint8)
    for kind, pattern in (
        (CONTROL, r"\p{Cc}"),
        (SPACE, r"\s"),
        (CURRENCY, r"\p{Sc}"),
        (LETTER, r"[\p{L}\p{M}]"),
        (DIGIT, r"\p{Nd}"),
        # One such character carries about as much meaning as a short word.
        (WIDE, r"[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}\p{Extended_Pictographic}]"),
    ):
        for run in regex.finditer(pattern + "+", text):
            kinds[run.start() : run.end()] = kind
    lower = np.arange(LAST + 1, dtype=np.uint32)
    for capital in regex.findall(r"[\p{Lu}\p{Lt}ς]", text):
        lower[ord(capital)] = ord(capital.upper()[0].lower()[0])
    is_emoji = np.zeros(LAST + 1, bool)
    for run in regex.finditer(r"\p{Extended_Pictographic}+", text):
        is_emoji[run.start() : run.end()] = True
    return kinds, lower, is_emoji


def _base(letter: str) -> int:
    return ord(unicodedata.normalize("NFD", letter)[0])


def _caseless() -> NDArray[np.uint32]:
    caseless = LOWER.copy()
    for letter, other in SAME_IN_CAPITALS.items():
        caseless[letter == LOWER] = other
    return caseless


def _plain() -> NDArray[np.uint32]:
    """Each letter without its accents, or as the Latin letter that it is borrowed for."""
    text, plain = every_character(), np.arange(LAST + 1, dtype=np.uint32)
    # Whole fonts are made from one of these scripts, and no test can tell them from its language.
    borrowed = r"[\p{Latin}\p{Cherokee}\p{Canadian_Aboriginal}\p{Yi}\p{Lisu}\p{Ethiopic}\p{Coptic}]"
    # The letters with accents of Russian and its neighbours are letters in their own right.
    for letter in regex.findall(r"[\p{Latin}\p{Greek}\u04c1-\u04f9]", text):
        plain[ord(letter)] = _base(letter)
    for letter in regex.findall(borrowed, text):
        if plain[ord(letter)] > 127 and letter not in "ßþæœ" and (twin := latin_twin(letter)):
            plain[ord(letter)] = ord(twin)
    plain[0x300:0x370] = 0  # An accent that is a character of its own is dropped.
    return plain


KINDS, LOWER, IS_EMOJI = _tables()
CASELESS, PLAIN = _caseless(), _plain()
