"""Tell a message's quotes from its author's own words.

A quote is a run of lines that start with `>`, all that follows Discord's `>>> `, or BBCode's
`[quote]`. The readers of events and of mail write their quotes in the first way.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from streamer.text.document import Document
from streamer.text.folded import fold

_MAIL_LINES = re.compile(r"^>.*+(?:\n>.*+)*+", re.MULTILINE)
_LINES = re.compile(r"^>>> (?s:.*+)|^ {0,3}(?:>|&gt;).*+(?:\n {0,3}(?:>|&gt;).*+)*+", re.MULTILINE)
_TAG = re.compile(r"\[(/?)quote(?:[= ][^\]\n]{0,300}+)?\]", re.IGNORECASE)
# Marks, and the attribution that Matrix puts at the start.
_NOT_QUOTED = re.compile(rf"{_TAG.pattern}|&(?:gt|lt|amp);|\A> <@[^\s>]++>", re.IGNORECASE)
_WORD = re.compile(r"\w+")


class Quote(NamedTuple):
    text: str  # with its marks
    start: int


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
    for text, start in quotes:
        pieces.append(document.text[done:start])
        done = start + len(text)
    return Document("".join([*pieces, document.text[done:]]).strip(), *document[1:])


def own_words(document: Document) -> Document:
    return without(document, quotes_in(document))


def written_words(text: str) -> list[str]:
    return _WORD.findall(_NOT_QUOTED.sub(" ", text))


def comparable(text: str) -> str:
    """What stays the same when a text is quoted: its words, whatever their case and markup."""
    return " ".join(_WORD.findall(fold(_NOT_QUOTED.sub(" ", text)).text.lower()))


def _tagged(text: str) -> list[tuple[int, int]]:
    """The outermost pairs of tags."""
    spans, depth, start = [], 0, 0
    for tag in _TAG.finditer(text):
        if not tag[1]:
            start, depth = start if depth else tag.start(), depth + 1
        elif depth and not (depth := depth - 1):
            spans.append((start, tag.end()))
    return spans
