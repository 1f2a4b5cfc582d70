"""Turns a batch of documents into hashed features and style measures."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import regex

from streamer.compiled import Codes, Floats, Ints
from streamer.settings import ModelSettings
from streamer.text.alphabet import CASELESS, KINDS, PLAIN, pack, unpack
from streamer.text.document import Document
from streamer.text.folded import ALL_STEPS, Folded, KnownWords, Seen, fold_batch
from streamer.text.hashing import BIGRAMS, DISGUISED, GROUPS, TRAITS, UNACCENTED, WORDS, hash_batch
from streamer.text.normalise import DISGUISES, STEPS, STYLE, normalise_batch
from streamer.text.survey import character_bits

NO_COMMUNITY = 0
_FIELDS = itemgetter(0), itemgetter(1), itemgetter(2)
_WORD = regex.compile(r"[\p{L}\p{M}]+")


class Spans(NamedTuple):
    """Span i is `codes[starts[i]:ends[i]]`, which lies in the text `rows[i]`."""

    rows: Ints
    starts: Ints
    ends: Ints

    def only(self, places: np.ndarray) -> "Spans":
        return Spans(self.rows[places], self.starts[places], self.ends[places])


class Normalised(NamedTuple):
    """Documents that are ready to hash. Row i's text is `codes[bounds[i]:bounds[i + 1]]`."""

    codes: Codes
    bounds: Ints
    traits: Codes
    trait_bounds: Ints
    communities: Codes  # see `community_hash`
    style: Floats
    disguised: Mapping[int, Seen]  # by row

    @property
    def whole(self) -> Spans:
        return Spans(np.arange(len(self.style)), self.bounds[:-1], self.bounds[1:])

    def only(self, row: int) -> "Normalised":
        one, ends = slice(row, row + 1), slice(row, row + 2)
        texts = self.codes, self.bounds[ends], self.traits, self.trait_bounds[ends]
        disguised = {0: self.disguised[row]} if row in self.disguised else {}
        return Normalised(*texts, self.communities[one], self.style[one], disguised)

    def texts(self, spans: Spans) -> list[str]:
        """With placeholders spelt out."""
        texts = unpack(self.codes, spans.starts, spans.ends)
        return [text.strip().replace("\1", "<link>").replace("\2", "<address>") for text in texts]


class Features(NamedTuple):
    """Row i has the distinct features `hashes[bounds[i]:bounds[i + 1]]`."""

    hashes: Codes
    bounds: Ints
    style: Floats

    def row(self, index: int) -> Codes:
        return self.hashes[self.bounds[index] : self.bounds[index + 1]]


class Featuriser:
    def __init__(
        self, settings: ModelSettings, words_in: Callable[[str | None], KnownWords] | None = None
    ) -> None:
        """`words_in` gives the words that a community may see."""
        self._sizes = settings.ngram_min, settings.ngram_max, settings.max_characters
        self.steps = frozenset(settings.normalise)
        self._words_in = words_in
        self._step_bits = sum(STEPS.get(step, 0) for step in self.steps)
        groups = sum(GROUPS[group] for group in set(settings.features))
        unaccented = UNACCENTED if "accents" in self.steps else 0
        self._groups = groups | unaccented | DISGUISED
        self._brief_groups = (groups & (WORDS | BIGRAMS) or groups & ~TRAITS) | unaccented
        self._reword = _rewording(settings)
        self.rewords = self._reword is not None

    @property
    def tables(self) -> tuple[Any, ...]:
        """For a kernel that surveys, normalises and hashes by itself."""
        characters = character_bits(self.steps >= ALL_STEPS), KINDS, CASELESS, PLAIN
        return *characters, self._step_bits, self._groups, self._brief_groups, self._sizes

    def __call__(self, documents: Sequence[Document]) -> Features:
        text = self.normalise(documents)
        return Features(*self.hash(text, text.whole), text.style)

    def normalised(self, texts: Sequence[str], community: str | None = None) -> list[str]:
        """The texts as the kernel hashes them."""
        text = self.normalise([Document(text, "", community) for text in texts])
        return text.texts(text.whole)

    def fold(
        self, texts: Sequence[str], traits: Sequence[str], communities: Sequence[str | None]
    ) -> Folded:
        words_in = self._words_in
        for_row = (lambda row: words_in(communities[row])) if words_in else None
        return fold_batch(texts, traits, self.steps, for_row)

    def normalise(self, documents: Sequence[Document]) -> Normalised:
        # `zip(*documents)` would make an iterator for each, and so set off the garbage collector.
        texts, traits, communities = (list(map(field, documents)) for field in _FIELDS)
        codes, bounds, disguised, _ = self.fold(texts, traits, communities)
        style, names = np.zeros((len(texts), len(STYLE))), np.zeros(len(texts), np.uint32)
        if any(communities):
            names[:] = list(map(community_hash, communities))
        for row, seen in disguised.items():
            style[row, DISGUISES] = len(seen.disguises)
        if self._reword:
            folded = unpack(codes, bounds[:-1], bounds[1:])
            codes, bounds = pack([_WORD.sub(self._reword, text) for text in folded])
        text = normalise_batch(codes, bounds, KINDS, CASELESS, self._step_bits, style)
        return Normalised(*text, *pack(traits), names, style, disguised)

    def hash(self, text: Normalised, spans: Spans, is_brief: bool = False) -> tuple[Codes, Ints]:
        """Each span's features, with those of its row's traits and community. Brief ones are a
        quarter as many, and tell well enough where the worst of a text is."""
        groups = self._brief_groups if is_brief else self._groups
        rows = text.traits, text.trait_bounds, text.communities, text.style
        return hash_batch(text.codes, spans[:], *rows, KINDS, PLAIN, groups, self._sizes)


def community_hash(name: str | None) -> int:
    return crc32(name.encode()) if name else NO_COMMUNITY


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
