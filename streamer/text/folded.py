"""Texts as a person sees them: markup rendered, lettering made plain, and links unwrapped."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import regex

from streamer.compiled import Bytes, Codes, Ints
from streamer.text import survey
from streamer.text.alphabet import pack
from streamer.text.document import Document
from streamer.text.links import unwrap_links
from streamer.text.markup import render
from streamer.text.sketches import sketch
from streamer.text.survey import MAX_CHARACTERS
from streamer.text.unicode import FONT, INVISIBLE, UPSIDE_DOWN, fold_unicode

# The steps of `model.normalise` that are taken here. Markup counts as `invisible`.
ALL_STEPS = frozenset(
    {"invisible", "compatibility", "accents", "lookalikes", "digit_swaps", "placeholders"}
)
MARKUP, MASKED = "markup inside a word", "masked letters"
_MARKS = regex.compile(r"[*_\\]+")
_BLANKS = regex.compile(r"[\s\p{Cc}]{3,}")


class Seen(NamedTuple):
    text: str
    disguises: list[str]  # a name for each time that one was undone
    hidden_links: Sequence[str]  # see `markup.Rendered`


class Folded(NamedTuple):
    """Row i is `codes[bounds[i]:bounds[i + 1]]`."""

    codes: Codes
    bounds: Ints
    disguised: dict[int, Seen]  # by row, where a disguise was undone
    changed: Collection[int]  # the rows that `fold` changed


class KnownWords(Protocol):
    """See `training.spelling`."""

    def unmasked(self, text: str) -> str: ...
    def respelt(self, text: str, written: str) -> str: ...
    def count_known(self, text: str) -> int: ...


def fold(
    text: str,
    steps: frozenset[str] = ALL_STEPS,
    words: KnownWords | None = None,
    needs: int = survey.EVERYTHING,
) -> Seen:
    """`needs` can leave out what is known to change nothing."""
    text, disguises = _shortened(text) if len(text) > MAX_CHARACTERS else text, []
    hidden_links: Sequence[str] = ()
    can_unmask = needs & survey.UNMASKING and "digit_swaps" in steps
    if can_unmask and words and (unmasked := words.unmasked(text)) != text:
        is_filled = _MARKS.sub("", unmasked) != _MARKS.sub("", text)
        text, disguises = unmasked, [MASKED if is_filled else MARKUP]
    if needs & survey.RENDERING and "invisible" in steps:
        shown, inside_words, hidden_links = render(text)
        disguises += [MARKUP] * inside_words
        if shown != text:  # What markup hid may need the later steps.
            text, needs = shown, survey.EVERYTHING
    if needs & survey.LETTERING and not text.isascii():
        written = text
        text, undone = fold_unicode(written, steps)
        text = _shortened(text)  # Compatibility forms can be many times longer.
        if words and FONT in undone:
            text = words.respelt(text, written)
        # Some generators turn the letters over, and leave them in their order.
        if words and UPSIDE_DOWN in undone:
            text = max(text, text[::-1], key=words.count_known)
        disguises, needs = disguises + undone, survey.EVERYTHING
    if needs & survey.UNWRAPPING and "placeholders" in steps:
        text = unwrap_links(text)
    return Seen(text, disguises, hidden_links)


def fold_batch(
    texts: Sequence[str],
    traits: Sequence[str],
    steps: frozenset[str] = ALL_STEPS,
    words_for_row: Callable[[int], KnownWords] | None = None,
) -> Folded:
    """As `fold`. A text that has `traits` is a mail's."""
    codes, bounds = pack(texts)
    needs, has_swaps = survey.needs(codes, bounds, steps >= ALL_STEPS)
    disguised, changed = {}, {}
    for row, need in needs.tolist():
        if traits[row]:
            need &= ~survey.RENDERING  # No mail client renders Markdown.
        words = words_for_row(row) if words_for_row else None
        if (seen := fold(texts[row], steps, words, need)).disguises:
            disguised[row] = seen
        if seen.text != texts[row]:
            changed[row] = seen.text
    if changed:
        texts = list(texts)
        for row, text in changed.items():
            texts[row] = text
        codes, bounds = pack(texts)
    if has_swaps:
        codes, bounds = survey.swapped(codes, bounds)
    return Folded(codes, bounds, disguised, changed)


def unread(text: str) -> int:
    """How many characters of its middle are past the limit."""
    return max(0, len(_condensed(text)) - MAX_CHARACTERS)


def _condensed(text: str) -> str:
    """What cannot be seen must not push the rest past the limit."""
    return _BLANKS.sub("  ", INVISIBLE.sub("", text)) if len(text) > MAX_CHARACTERS else text


def _shortened(text: str) -> str:
    if len(text := _condensed(text)) > MAX_CHARACTERS:
        return f"{text[: MAX_CHARACTERS // 2]} {text[1 - MAX_CHARACTERS // 2 :]}"
    return text


class FoldedBatch:
    """A batch's whole texts, as rules and raids read them. No model setting changes this. Each
    form is worked out once, and only if something asks for it."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self._sketches: dict[int, tuple[Bytes, np.ndarray]] = {}

    @cached_property
    def written(self) -> list[str]:
        # Only a mail, which always has traits, can have a part left out.
        return [d.text + d.left_out if d.traits else d.text for d in self.documents]

    @cached_property
    def folded(self) -> Folded:
        return fold_batch(self.written, [document.traits for document in self.documents])

    @property
    def packed(self) -> tuple[Codes, Ints]:
        return self.folded[:2]

    def text(self, row: int) -> str:
        if (written := self.written[row]).isascii() and row not in self.folded.changed:
            return written
        codes, bounds = self.packed
        return str(codes[bounds[row] : bounds[row + 1]].data, "utf-32-le", "replace")

    def sketches(self, min_letters: int) -> tuple[Bytes, np.ndarray]:
        """See `sketch`. Rules and raids share these arrays, so neither may change them."""
        if min_letters not in self._sketches:
            self._sketches[min_letters] = sketch(*self.packed, min_letters)
        return self._sketches[min_letters]
