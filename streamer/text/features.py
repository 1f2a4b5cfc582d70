"""Turns a batch of documents into hashed features and style measures."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np
import regex

from streamer.compiled import Codes, Floats, Ints
from streamer.settings import ModelSettings
from streamer.text.alphabet import KINDS, LOWER, pack
from streamer.text.document import Document
from streamer.text.hashing import GROUPS, hash_batch
from streamer.text.normalise import DISGUISES, STEPS, STYLE, normalise_batch
from streamer.text.unicode import fold_unicode

_WORD = regex.compile(r"[\p{L}\p{M}]+")
# Normalising shrinks spaced letters, repeats and links, so its input may exceed the limit.
_RAW_LENGTH_FACTOR = 8


class Features(NamedTuple):
    """Row i has the distinct features `hashes[bounds[i]:bounds[i + 1]]`."""

    hashes: Codes
    bounds: Ints
    style: Floats

    def row(self, index: int) -> Codes:
        return self.hashes[self.bounds[index] : self.bounds[index + 1]]


class Featuriser:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._steps = frozenset(settings.normalise)
        self._step_bits = sum(STEPS.get(step, 0) for step in self._steps)
        self._group_bits = sum(GROUPS[group] for group in set(settings.features))
        self._reword = _rewording(settings)

    def __call__(self, documents: Sequence[Document]) -> Features:
        text, bounds, style = self._normalise([document.text for document in documents])
        traits = pack([document.traits for document in documents])
        communities = np.array(
            [crc32(name.encode()) if (name := d.community) else 0 for d in documents], np.uint32
        )
        ngrams = self._settings.ngram_min, self._settings.ngram_max
        hashes, ends = hash_batch(
            text, bounds, *traits, communities, style, KINDS, self._group_bits, *ngrams
        )
        return Features(hashes, ends, style)

    def normalised(self, texts: Sequence[str]) -> list[str]:
        """The texts as the kernel hashes them, with placeholders spelt out."""
        codes, bounds, _ = self._normalise(list(texts))
        whole = codes[: bounds[-1]].tobytes().decode("utf-32-le", "surrogatepass")
        rows = (whole[start:end] for start, end in pairwise(bounds))
        return [row.strip().replace("\1", "<link>").replace("\2", "<address>") for row in rows]

    def _normalise(self, texts: list[str]) -> tuple[Codes, Ints, Floats]:
        style = np.zeros((len(texts), len(STYLE)))
        limit = self._settings.max_characters
        room = limit * _RAW_LENGTH_FACTOR
        for row, text in enumerate(texts):
            if len(text) > room or not text.isascii():
                texts[row], style[row, DISGUISES] = fold_unicode(text, self._steps, room)
        if self._reword:
            texts = [_WORD.sub(self._reword, text) for text in texts]
        return *normalise_batch(*pack(texts), KINDS, LOWER, self._step_bits, limit, style), style


def _rewording(settings: ModelSettings) -> Callable[[regex.Match], str] | None:
    if not (settings.stemming or settings.stop_words):
        return None
    import snowballstemmer

    stem = snowballstemmer.stemmer(settings.stemming).stemWord if settings.stemming else str
    stop_words = {word.lower() for word in settings.stop_words}

    @lru_cache(100_000)
    def reword(word: str) -> str:
        return "" if word in stop_words else stem(word)

    return lambda match: reword(match[0].lower())
