"""The lines of a mail's text: quotes on lines that start with `>`, and all else run together."""

import re
from collections.abc import Iterable

from streamer.text.blanks import collapse

_INVISIBLE = r"\xad\u034f\u200b-\u200f\u2060-\u2064\u2800\u3164\ufeff"
_HAS_INVISIBLE = re.compile(f"[{_INVISIBLE}]").search  # much faster than a search for padding
_INVISIBLE_PADDING = re.compile(f"[ {_INVISIBLE}]{{8,}}")
_QUOTE = re.compile(r"\n(>.*+(?:\n>.*+)*+)")
_SIGNATURE = "-- "


def laid_out(text: str) -> str:
    """Each run of `>` lines is kept, with a blank line before any text that follows it."""
    if not _has_quote(text):
        return one_line(text)
    passages = _QUOTE.split("\n" + text.replace("\0", ""))
    passages[::2] = map(one_line, passages[::2])
    passages[1::2] = map(_quote, passages[1::2])
    return joined(passages)


def laid_out_page(text: str) -> str:
    """The same as `laid_out`, but faster for a page's text, whose spaces are collapsed already."""
    if _has_quote(text):
        return laid_out(text)
    return _unquoted(_without_padding(text.replace("\n", " ")))


def one_line(text: str) -> str:
    return _unquoted(_collapse(text.replace("\0", "")))


def joined(texts: Iterable[str]) -> str:
    """Texts that are laid out already, as one."""
    pieces: list[str] = []
    for text in filter(None, texts):
        if pieces and _is_quoted(pieces[-1], len(pieces[-1])):
            pieces.append("\n\n")
        elif pieces and text[0] != " ":
            pieces.append("\n" if text[0] == ">" else " ")
        pieces.append(text)
    return "".join(pieces)


def excerpt(text: str, room: int) -> str:
    """The two ends of a text that is laid out. What was in a quote still is, and nothing else."""
    if len(text) <= room:
        return text
    cut = len(text) - room // 2
    is_quoted = _is_quoted(text, cut)
    rest_of_line, _, rest = text[cut:].partition("\n")
    if is_quoted and rest_of_line:
        rest_of_line = "> " + rest_of_line
    start, end = text[: room // 2], f"{'' if is_quoted else ' '}{rest_of_line}\n{rest}"
    return joined([laid_out(start), laid_out(end)])


def unflowed(text: str, delete_space: bool) -> str:
    """Joins the lines that the sender's client wrapped with `format=flowed` (RFC 3676)."""
    pieces = []
    open_depth = None  # the quote depth of the paragraph that the next line may continue
    for line in text.replace("\r\n", "\n").split("\n"):
        unquoted = line.lstrip(">")
        depth = len(line) - len(unquoted)
        content = unquoted.removeprefix(" ")
        # A first line keeps its marks and its stuffed space, which says that a `>` is no quote.
        piece = content if depth == open_depth and content != _SIGNATURE else "\n" + line
        is_flowed = content.endswith(" ") and content != _SIGNATURE
        pieces.append(piece[:-1] if is_flowed and delete_space else piece)
        open_depth = depth if is_flowed else None
    return "".join(pieces)


def _has_quote(text: str) -> bool:
    return ">" in text and (text[0] == ">" or "\n>" in text)


def _is_quoted(text: str, at: int) -> bool:
    return text.startswith(">", text.rfind("\n", 0, at) + 1)


def _unquoted(line: str) -> str:
    """A space goes before a `>` that is first only because lines were joined or stripped."""
    return " " + line if line.startswith(">") else line


def _quote(lines: str) -> str:
    # One pass over the run is much faster than one for each line.
    return _collapse(lines.replace("\n", "\0")).replace(" \0", "\0").replace("\0", "\n")


def _collapse(text: str) -> str:
    return _without_padding(collapse(text))


def _without_padding(text: str) -> str:
    if text.isascii() or not _HAS_INVISIBLE(text):
        return text
    return _INVISIBLE_PADDING.sub(lambda run: " " if " " in run[0] else run[0][0], text).strip()
