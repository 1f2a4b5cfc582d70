"""Tell a message's quotes from its author's own words.

A quote is a run of lines that start with `>`, all that follows Discord's `>>> `, or BBCode's
`[quote]`. The readers of events and of mail write their quotes in the first way.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

import regex

from streamer.text.document import Document
from streamer.text.folded import fold
from streamer.text.links import UNSPACED

_MAIL_LINES = re.compile(r"^>.*+(?:\n>.*+)*+", re.MULTILINE)
_LINES = re.compile(r"^>>> (?s:.*+)|^ {0,3}(?:>|&gt;).*+(?:\n {0,3}(?:>|&gt;).*+)*+", re.MULTILINE)
_TAG = re.compile(r"\[(/?)quote(?:[= ][^\]\n]{0,300}+)?\]", re.IGNORECASE)
_MARKS = re.compile(rf"{_TAG.pattern}|&(?:gt|lt|amp);", re.IGNORECASE)
# Who is said to have written it: in a tag, or first on the line, as `name:` or `<@name>`.
_NAMED = re.compile(
    r"\[quote[= ]([^\]\n]{0,300}+)\]|\A> (<@[^\s>]++>|[^\s:/]++:(?= ))", re.IGNORECASE
)
_POST_NUMBERS = re.compile(r",? ?\b(?:post|topic|full):\w{1,12}|\"")
_WORD = regex.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+|\p{{Extended_Pictographic}}")


class Quote(NamedTuple):
    text: str  # with its marks
    start: int

    @property
    def quoted(self) -> str:
        return _MARKS.sub(" ", _NAMED.sub(" ", self.text))

    @property
    def attribution(self) -> str:
        """The one who quotes can write anything here, so it counts as their own words."""
        named = (found[1] or found[2] or "" for found in _NAMED.finditer(self.text))
        return _POST_NUMBERS.sub("", " ".join(named))


def quotes_in(document: Document) -> list[Quote]:
    text = document.text
    if not (">" in text or "[" in text or "&gt;" in text):
        return []
    lines = _MAIL_LINES if document.traits else _LINES
    quotes, done = [], 0
    for start, end in sorted([*(found.span() for found in lines.finditer(text)), *_tagged(text)]):
        if start >= done:
            quotes.append(Quote(text[start:end], start))
            done = end
    return quotes


def without(document: Document, quotes: Collection[Quote]) -> Document:
    """The quotes must be in order."""
    if not quotes:
        return document
    pieces, done = [], 0
    for quote in quotes:
        pieces += [document.text[done : quote.start], quote.attribution]
        done = quote.start + len(quote.text)
    return Document("".join([*pieces, document.text[done:]]).strip(), *document[1:])


def own_words(document: Document) -> Document:
    return without(document, quotes_in(document))


def comparable(text: str) -> str:
    """What stays the same when a text is quoted: its words and emoji, whatever their case and
    markup. Each has a blank on both sides, so that `in` finds only whole ones."""
    return " ".join(["", *_WORD.findall(fold(_MARKS.sub(" ", text)).text.lower()), ""])


def _tagged(text: str) -> list[tuple[int, int]]:
    """The outermost pairs of tags."""
    spans, depth, start = [], 0, 0
    for tag in _TAG.finditer(text):
        if not tag[1]:
            start, depth = start if depth else tag.start(), depth + 1
        elif depth and not (depth := depth - 1):
            spans.append((start, tag.end()))
    return spans
