"""Put an event's texts, links and quotes together as one text."""

import re
from collections.abc import Iterable
from itertools import pairwise

_BREAKS_LINK = re.compile(r"[][\\\n]")
_BREAKS_ADDRESS = re.compile(r"[\s()<>]")
_END_OF_QUOTE = re.compile(r"^(>.*+\n)(?=[^>\n])", re.MULTILINE)
_STYLE = re.compile(r"[*_~`\\]")
_LIST_NUMBER_OR_FENCE = re.compile(
    r"^[> \t]*+(?:\d{1,3}[.)] |(?:[a-z]|[ivx]{2,4})\. |[•◦▪]\ufe0e? |```\w{1,12}$)"
)
# An address is one word, and so is each symbol outside ASCII.
_WORD = re.compile(r"\w++(?:[./:@-]++\w++)*+|[^\0-\x7f\s]")

_Phrase = str | tuple[str, str]


def lines(parts: Iterable[str]) -> str:
    return "\n".join(filter(None, parts))


def link(label: str, address: str) -> str:
    if not (label and address) or label == address:
        return label or address
    if _BREAKS_LINK.search(label) or _BREAKS_ADDRESS.search(address):
        return f"{label}\n{address}\n"
    return f"[{label}]({address})"


def quote(text: str) -> str:
    """It ends in a line break, so that `lines` leaves a blank line after it."""
    kept = (line.removeprefix("> ") for line in text.splitlines() if line.strip())
    return "".join(f"> {line}\n" for line in kept)


def with_quotes_ended(text: str) -> str:
    """Or Markdown would take the line after a quote for a part of it."""
    return _END_OF_QUOTE.sub("\\1\n", text) if ">" in text else text


def once(*versions: str) -> str:
    """The first version of a text, and the lines of the others that say something else.

    Styling is no difference. Quoting is, or a quote in one version could excuse another's words.
    """
    if len(given := list(dict.fromkeys(filter(None, versions)))) < 2:
        return lines(given)
    if len({_STYLE.sub("", version) for version in given}) == 1:
        return given[0]
    kept: list[str] = []
    own: set[_Phrase] = set()
    shown: set[_Phrase] = set()
    for version in given:
        read = [(line, line.lstrip()[:1] == ">", _words(line)) for line in version.split("\n")]
        new = (
            line
            for line, is_quote, words in read
            if not _phrases(words) <= (shown if is_quote else own)
        )
        kept.append(lines(new) if kept else version)
        own |= _phrases([word for _, is_quote, words in read if not is_quote for word in words])
        shown |= _phrases([word for _, _, words in read for word in words])
    return with_quotes_ended(lines(kept))


def _words(line: str) -> list[str]:
    return _WORD.findall(_STYLE.sub("", _LIST_NUMBER_OR_FENCE.sub("", line)))


def _phrases(words: list[str]) -> set[_Phrase]:
    """The words and each pair of neighbours. Versions differ in where they put an address."""
    return {*words, *pairwise(word for word in words if "://" not in word)}
