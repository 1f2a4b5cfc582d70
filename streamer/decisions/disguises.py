"""How each word of a text was read, and which disguise was undone in it."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple
from unicodedata import is_normalized

from streamer.text.alphabet import LAST, PLAIN
from streamer.text.direction import upright
from streamer.text.document import Document
from streamer.text.folded import MARKUP, MASKED, fold
from streamer.text.fonts import fold_enclosed, in_latin
from streamer.text.links import unwrap_links
from streamer.text.markup import MASKS, render
from streamer.text.normalise import DISGUISES
from streamer.text.unicode import BACKWARDS, BOXED, DECORATIVE, FONT, SMALL_CAPITALS, UPSIDE_DOWN
from streamer.text.written import placed_words
from streamer.training.model import Model

_MASK = re.compile(f"[{re.escape(MASKS)}]")
_SPACED = re.compile(r"\w(?:\W\w)+").fullmatch


class Reading(NamedTuple):
    written: str
    plain: str  # what to score in its place
    disguise: str | None = None


def readings(model: Model, document: Document, words: Sequence[str]) -> list[Reading]:
    """A word on its own may be too short to show its disguise. So each disguise that the whole text
    has is tried on it."""
    speller = model.speller(document.community)
    undoing: dict[str, Callable[[str], str]] = {
        BACKWARDS: lambda word: word[::-1],
        UPSIDE_DOWN: lambda word: f"{upright(word)} {upright(word)[::-1]}",
        SMALL_CAPITALS: in_latin,
        FONT: lambda word: speller.respelt(in_latin(word), word),
        BOXED: lambda word: fold_enclosed(f"{word}a")[0][:-1],
    }
    seen = fold(document.text, model.featurise.steps, speller)
    undoing = {name: undo for name, undo in undoing.items() if name in seen.disguises}
    doubtful = set(words if undoing else filter(_MASK.search, words))
    read = {word for word, _ in placed_words(seen.text)} if doubtful else set()

    def reading(word: str) -> Reading:
        if word not in doubtful:
            return Reading(word, word)
        alone = fold(word, model.featurise.steps, speller)
        if alone.text.strip(MASKS) in read:
            return Reading(word, word)  # It needs no help from the rest.
        if MASKED in alone.disguises and not undoing:
            return Reading(word, _MASK.sub(" ", word))  # In the text, its stars were no mask.
        for name, undo in undoing.items() if word not in read else ():
            for plain, _ in placed_words(undo(word)):
                if plain in read:
                    return Reading(word, plain, name)
        return Reading(word, word)

    return list(map(reading, words))


def describe(model: Model, reading: Reading, community: str | None) -> str | None:
    """A sentence, if the word was disguised."""
    written, plain, disguise = reading
    text = model.featurise.normalise([Document(plain, "", community)])
    (read,) = text.texts(text.whole)
    read_as = f'"{written}" was read as "{read}"'
    if disguise:
        return f"{read_as} ({disguise})."
    if text.disguised:
        disguise = text.disguised[0].disguises[0]
    elif text.style[0, DISGUISES]:
        disguise = "digits or signs for letters" if len(read) >= len(plain) else "spaced letters"
    elif _SPACED(plain) and read.isalpha():
        disguise = "spaced letters"
    elif read.isalpha() and not is_normalized("NFKC", plain):
        disguise = DECORATIVE
    elif read.isalpha() and "_" not in plain and render(plain).text not in plain:
        disguise = MARKUP
    elif (unwrapped := unwrap_links(plain)) != plain:
        return f'"{written}" leads to {unwrapped.split()[-1]}.'
    elif bare := _without_added_accents(model, read):
        return f'"{written}" was also read in plain letters, as "{bare}".'
    return disguise and f"{read_as} ({disguise})."


def _without_added_accents(model: Model, word: str) -> str | None:
    """Only if the model knows the word without them, and not with them."""
    bare = "".join(chr(PLAIN[ord(c)]) if ord(c) < LAST else c for c in word).replace("\0", "")
    if bare == word or len(bare) < 3:
        return None
    features = model.featurise([Document(bare), Document(word)])
    plain, both = (model.vocabulary.has(features.row(row)).sum() for row in range(2))
    return bare if plain and plain == both else None
