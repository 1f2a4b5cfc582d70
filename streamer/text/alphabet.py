"""What the kernels need to know about each code point, as lookup tables."""

import numpy as np
import regex
from numpy.typing import NDArray

# The order matters: DIGIT and LETTER make up words. WIDE is an ideograph, syllable or emoji.
CONTROL, SPACE, PUNCTUATION, CURRENCY, WIDE, DIGIT, LETTER = range(7)

# Higher code points are mostly ideographs, and all share this last entry of the tables.
LAST = 0x20000


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _tables() -> tuple[NDArray[np.uint8], NDArray[np.uint32]]:
    every = np.arange(LAST + 1, dtype=np.uint32)
    text = every.tobytes().decode("utf-32-le", "surrogatepass")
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
    lower = every.copy()
    for capital in regex.findall(r"[\p{Lu}\p{Lt}ς]", text):
        lower[ord(capital)] = ord(capital.upper()[0].lower()[0])
    return kinds, lower


KINDS, LOWER = _tables()
