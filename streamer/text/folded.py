"""A batch's whole texts, as rules and raids read them. No model setting changes this.

The result is that of `fold_unicode`. Most texts need only a character swapped or dropped here and
there, which a kernel does in a tenth of the time.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
import regex

from streamer.compiled import Bytes, Codes, Ints, kernel
from streamer.text.alphabet import LAST, every_character, pack
from streamer.text.document import Document
from streamer.text.lookalikes import FOREIGN, LATIN
from streamer.text.sketches import sketch
from streamer.text.unicode import INVISIBLE, fold_unicode

MAX_CHARACTERS = 1_000_000  # A longer text loses its middle.
_STEPS = frozenset({"invisible", "compatibility", "accents", "lookalikes"})
# A text needs `fold_unicode` if its characters have both of these bits between them.
_IS_LATIN, _IS_FOREIGN, _BOTH = 1, 2, 3
_DROPPED = LAST
_COMBINES = regex.compile(r"[\p{M}\p{Block=Hangul_Jamo}]+")


def fold(text: str) -> str:
    if text.isascii() and len(text) <= MAX_CHARACTERS:
        return text
    return fold_unicode(text, _STEPS, MAX_CHARACTERS)[0]


class FoldedBatch:
    """Each form is worked out once, and only if something asks for it."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self._sketches: dict[int, tuple[Bytes, np.ndarray]] = {}

    @cached_property
    def written(self) -> list[str]:
        # Only a mail, which always has traits, can have been cut.
        return [d.text + d.left_out if d.traits else d.text for d in self.documents]

    @cached_property
    def packed(self) -> tuple[Codes, Ints]:
        (codes, bounds), (swaps, bits) = pack(self.written), _tables()
        if len(hard := _hard_rows(codes, bounds, bits)):
            texts = self.written.copy()
            for row in hard.tolist():
                texts[row] = fold(texts[row])
            codes, bounds = pack(texts)
        return _swapped(codes, bounds, swaps)

    def sketches(self, min_letters: int) -> tuple[Bytes, np.ndarray]:
        """See `sketch`. Rules and raids share these arrays, so neither may change them."""
        if min_letters not in self._sketches:
            self._sketches[min_letters] = sketch(*self.packed, min_letters)
        return self._sketches[min_letters]

    def text(self, row: int) -> str:
        if (written := self.written[row]).isascii() and len(written) <= MAX_CHARACTERS:
            return written
        codes, bounds = self.packed
        return str(codes[bounds[row] : bounds[row + 1]].data, "utf-32-le", "replace")


@cache
def _tables() -> tuple[Codes, Bytes]:
    """For each code point: the one that it folds to, and its bits."""
    every = every_character()
    swaps, bits = np.arange(LAST + 1, dtype=np.uint32), np.zeros(LAST + 1, np.uint8)
    for pattern, bit in ((LATIN, _IS_LATIN), (FOREIGN, _IS_FOREIGN), (_COMBINES, _BOTH)):
        for run in pattern.finditer(every):
            bits[run.start() : run.end()] = bit
    for character in regex.findall(r"\p{NFKC_Quick_Check=No}", every):
        folded, code = unicodedata.normalize("NFKC", character), ord(character)
        if len(folded) == 1 and ord(folded) < LAST:
            swaps[code], bits[code] = ord(folded), bits[ord(folded)]
        else:
            bits[code] = _BOTH
    for run in INVISIBLE.finditer(every):
        swaps[run.start() : run.end()], bits[run.start() : run.end()] = _DROPPED, 0
    bits[LAST] = _BOTH
    return swaps, bits


@kernel
def _hard_rows(codes: Codes, bounds: Ints, bits: Bytes) -> Ints:
    is_hard = bounds[1:] - bounds[:-1] > MAX_CHARACTERS
    for row in range(len(is_hard)):
        found = 0
        for code in codes[bounds[row] : bounds[row + 1]]:
            found |= bits[min(code, LAST)]
        is_hard[row] |= found == _BOTH
    return is_hard.nonzero()[0]


@kernel
def _swapped(codes: Codes, bounds: Ints, swaps: Codes) -> tuple[Codes, Ints]:
    out, ends, size = np.empty(len(codes), np.uint32), np.zeros(len(bounds), np.int64), 0
    for row in range(len(bounds) - 1):
        for code in codes[bounds[row] : bounds[row + 1]]:
            out[size] = swaps[code] if code < LAST else code
            size += code >= LAST or swaps[code] != _DROPPED
        ends[row + 1] = size
    return out[:size], ends
