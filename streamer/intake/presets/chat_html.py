"""The text of a message in HTML, as Matrix and Discourse send it.

Their clients drop styles and unknown tags, so nothing can be hidden as it can in a mail. The mail
reader therefore gets only the tags that make lines and quotes, with links and alt text as text.
"""

import re

from streamer.events import storable
from streamer.intake.presets.files import alt_text
from streamer.text.html import QUOTE_TAGS, HtmlReader

_VALUE = r"""\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|([^\s>]*+))"""
_ATTRIBUTE = re.compile(rf"([^\s/>][^\s/>=]*+)(?:{_VALUE})?+", re.ASCII)
# Whatever starts like a tag or a comment matches, closed or not, which keeps the time linear.
_TAG = re.compile(
    r"<!--(?:-?>|.*?(?:--!?>|\Z))"
    r"""|<(/?)([a-z][^\s/>]*+)((?:=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+)|[^>=]++)*+)>?""",
    re.ASCII | re.DOTALL | re.IGNORECASE,
)
_BLOCKS = frozenset({
    "aside", "br", "caption", "dd", "details", "div", "dt", "h1", "h2", "h3", "h4", "h5", "h6",
    "hr", "li", "ol", "p", "pre", "summary", "table", "td", "th", "tr", "ul",
})  # fmt: skip
_SHOWN_ATTRIBUTES = "title", "data-mx-spoiler", "data-mx-maths"
# A mention or another place on the same site.
_NO_ADDRESS = re.compile(r"https://matrix\.to/#/(?:@|%40)[^\s/]*+\Z|matrix:u/|#|/(?![/\\])")


def html_text(markup: str) -> str:
    pieces = _TAG.split(storable(markup))
    simple = [_escaped(pieces[0])]
    notes: list[str] = []  # addresses and tooltips, which follow the passage that they are in
    asides: list[str] = []  # what each open one was written as
    for at in range(1, len(pieces), 4):
        slash, name, rest, text = pieces[at : at + 4]
        name, attributes = (name or "").lower(), _attributes(rest) if rest else {}
        if name == "aside" and not slash:
            asides.append("blockquote" if "quote" in attributes.get("class", "").split() else name)
            name = asides[-1]
        elif name == "aside" and asides:
            name = asides.pop()
        if name in QUOTE_TAGS:
            simple += *notes, f"<{slash}blockquote>"
            notes.clear()
        elif name in _BLOCKS:
            simple.append(f"<{slash}{name}>")
        elif name == "img":
            simple.append(f" {_escaped(alt_text(attributes.get('alt')))} ")
        if attributes:
            notes += (f"<br>{_escaped(note)}" for note in _notes(attributes, text))
        simple.append(_escaped(text))
    return HtmlReader().read("".join(simple + notes)).text


def _attributes(source: str) -> dict[str, str]:
    """Of two with one name, the first holds."""
    return {name.lower(): "".join(value) for name, *value in _ATTRIBUTE.findall(source)[::-1]}


def _notes(attributes: dict[str, str], label: str) -> list[str]:
    notes = [alt_text(attributes[name]) for name in _SHOWN_ATTRIBUTES if name in attributes]
    if not _NO_ADDRESS.match(address := attributes.get("href", "")):
        notes.append(address)
    return [note for note in notes if note not in ("", label, attributes.get("alt"))]


def _escaped(text: str) -> str:
    return text.replace("<", "&lt;")
