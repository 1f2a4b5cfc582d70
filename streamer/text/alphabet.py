"""What the kernels need to know about each code point, as lookup tables."""

from collections.abc import Sequence

import numpy as np
import regex
from numpy.typing import NDArray

# The order matters: DIGIT and LETTER make up words. WIDE is an ideograph, syllable or emoji.
CONTROL, SPACE, PUNCTUATION, CURRENCY, WIDE, DIGIT, LETTER = range(7)

# Higher code points are mostly ideographs, and all share this last entry of the tables.
LAST = 0x20000


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def pack(texts: Sequence[str]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """The code points of all the texts, and the bounds between them."""
    bounds = np.fromiter((0, *map(len, texts)), np.int64, len(texts) + 1).cumsum()
    return code_points("".join(texts)), bounds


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


KINDS, LOWER, IS_EMOJI = _tables()
