"""How each word of a text was read, and which disguise was undone in it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from streamer.text.alphabet import PLAIN
from streamer.text.direction import upright
from streamer.text.document import Document
from streamer.text.folded import fold
from streamer.text.fonts import fold_enclosed, in_latin
from streamer.text.links import unwrap_links
from streamer.text.normalise import DISGUISES
from streamer.text.unicode import BACKWARDS, BOXED, FONT, UPSIDE_DOWN
from streamer.text.written import placed_words
from streamer.training.model import Model


class Reading(NamedTuple):
    written: str
    plain: str  # what to score in its place
    disguise: str | None = None


def readings(model: Model, text: str, words: Sequence[str]) -> list[Reading]:
    """Some disguises show only in a whole text, and so must be undone in its words for them."""
    featuriser = model.featurise
    undoing: dict[str, Callable[[str], str]] = {
        BACKWARDS: lambda word: word[::-1],
        UPSIDE_DOWN: upright,
        FONT: lambda word: model.lexicon.respelt(in_latin(word)),
        BOXED: lambda word: fold_enclosed(f"{word}a")[0][:-1],
    }
    seen = fold(text, featuriser.steps, featuriser.words)
    if not (undoing := {name: undo for name, undo in undoing.items() if name in seen.disguises}):
        return [Reading(word, word) for word in words]
    read = {word for word, _ in placed_words(seen.text)}

    def reading(word: str) -> Reading:
        for name, undo in undoing.items() if word not in read else ():
            for plain, _ in placed_words(undo(word)):
                if plain in read:
                    return Reading(word, plain, name)
        return Reading(word, word)

    return list(map(reading, words))


def describe(model: Model, reading: Reading) -> str | None:
    """A sentence, if the word was disguised."""
    written, plain, disguise = reading
    text = model.featurise.normalise([Document(plain)])
    (read,) = text.texts(text.whole)
    if disguise is None and text.disguised:
        disguise = text.disguised[0].disguises[0]
    elif disguise is None and text.style[0, DISGUISES]:
        disguise = "digits or signs for letters" if len(read) >= len(plain) else "spaced letters"
    elif disguise is None and " " in plain and " " not in read:
        disguise = "spaced letters"
    elif disguise is None and (unwrapped := unwrap_links(plain)) != plain:
        return f'"{written}" leads to {unwrapped.split()[-1]}.'
    elif disguise is None and (bare := _without_added_accents(model, read)):
        read, disguise = bare, "accents or borrowed letters"
    return disguise and f'"{written}" was read as "{read}" ({disguise}).'


def _without_added_accents(model: Model, word: str) -> str | None:
    """Only if the model knows the word without them, and not with them."""
    bare = "".join(chr(PLAIN[ord(c)]) if ord(c) < len(PLAIN) - 1 else c for c in word)
    if bare == word:
        return None
    features = model.featurise([Document(bare), Document(word)])
    plain, both = (model.vocabulary.has(features.row(row)).sum() for row in range(2))
    return bare if plain and plain == both else None
