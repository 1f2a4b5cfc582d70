"""Markdown, Slack's markup, and forums' inline tags, as they render.

Each platform has its own dialect, and a record does not say which it is in. So this takes out the
marks that any of them would hide, which a CommonMark parser does not. It never drops words: what
one platform hides in a tag or a link, another shows. Those are moved to the end of their line.
"""

import html
import re
from itertools import chain
from typing import NamedTuple

from streamer.text.links import UNSPACED

MASKS = "*＊#%•_!"  # what people put in place of a letter, as in "f*ck"

_LETTER = rf"[^\W\d_{UNSPACED}]"
# A letter as an emoji's name, or in a box of brackets.
_SPELT_LETTER = re.compile(
    r":(?:regional_indicator_|alphabet-(?:white|yellow)-)([a-z]):|[【〖『「]([A-Za-z])[】〗』」]"
)
_LINK = re.compile(
    r"!?\[(?P<label>[^\[\]\n]*+)\]\( *+<?(?P<to>(?:[^\s()<>]++|\([^\s()]*+\))*+)>?"
    r"""(?: ++["'](?P<title>[^"'\n]*+)["'])? *+\)"""
    r"|<(?P<slack_to>[a-z]++:[^\s<>|]++)\|(?P<slack_label>[^<>\n]*+)>"
    r"|\[url=(?P<forum_to>[^\s\[\]]++)\](?P<forum_label>[^\[\n]*+)\[/url\]"
)
_REFERENCE_LINK = re.compile(r"\[([^\[\]\n]++)\]\[(\w{0,3}+)\]")
_TAG = re.compile(
    r"<(?P<html>/?[a-z]{1,8}+)(?P<attributes> [^<>\n]*+)?/?>|<!--(?P<comment>[^<>\n]*)-->"
    r"|\[(?P<forum>/?[a-z]{1,8}+)(?P<value>=[^\[\]\n]*+)?\]",
    re.IGNORECASE,
)
_CLOSING_TAG = re.compile(r"/(?<=[<\[]/)([A-Za-z]{1,8})[>\]]")
_STYLES = frozenset({
    "b", "i", "u", "s", "em", "strong", "del", "ins", "strike", "mark", "small", "big", "sub",
    "sup", "code", "kbd", "span", "font", "color", "size", "spoiler",
})  # fmt: skip
# The content is each alternative's last group. It stops at the next mark, so time stays linear.
_EMPHASIS = re.compile(
    r"\|\|(?!\s)([^|\n]*+)\|\|"
    r"|`(?!\s)([^`\n]++)`"
    r"|~~(?!\s)([^~\n]*+)~~|~([^\s~]++)~|~(?<!\w~)(?!\s)([^~\n]++)(?<!\s)~(?!\w)"
    # Single underscores inside a word are left where they may be snake_case.
    r"|__(?!\s)([^_\n]*+)__|_(?P<short_part>[^\W_]{1,2})_"
    r"|_(?<!\w_)(?:([^\W_]++)_|(?=[\w*~])([^_\n]++)(?<!\s)_(?!\w))"
    # Stars across words are left where they may be masks, as in "f**king id**t".
    r"|\*\*([^\s*]++)\*\*|\*([^\s*]++)\*"
    r"|\*(?<![\w*]\*)(?P<more>\*{0,2}+)(?!\s)([^*\n]++)(?<!\s)\*(?P=more)(?!\w)"
)
_STARS_OR_NEW_PARAGRAPH = re.compile(r"\n\n|\*(?<![*\\]\*)\**+")
_CODE, _PRODUCT = re.compile(r"`[^`]*+`"), re.compile(r"\*(?<=\b\w\*)(?=\w\b)")
_HAS_MARK = re.compile(r"[*_~|`]").search
_MAX_NESTING = 6
# These three entities hide no word, and tell the model something of where a text came from.
_ENTITY = re.compile(r"&(?!lt;|gt;|amp;)#?\w{1,32};")
_ESCAPE = re.compile(r"\\([*_~|`<>\[\]().#-])")
_IS_LETTER = re.compile(_LETTER).match


class Rendered(NamedTuple):
    text: str
    inside_words: int  # the number of times that markup split a word
    # The addresses of links on a piece of a word. They are there to split it, and nobody sees them.
    hidden_links: list[str]


def render(text: str) -> Rendered:
    page = _Page(text)
    if not text.isascii() or "indicator_" in text or "alphabet-" in text:
        text = _SPELT_LETTER.sub(page.last_group, text)
    if "<" in text or "[" in text:
        text = "\n".join(map(page.without_links_and_tags, text.split("\n")))
    for _ in range(_MAX_NESTING):
        text, found = _EMPHASIS.subn(page.last_group, text) if _HAS_MARK(text) else (text, 0)
        if not found:
            break
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    text = without_escapes(text).replace("[.]", ".")
    return Rendered(text, page.inside_words, list(page.hidden_links))


def stars_that_mask_nothing(text: str) -> list[tuple[int, int]]:
    """The spans, in order, of those around an emphasis and those that multiply in code."""
    if "*" not in text:
        return []
    products = (_PRODUCT.finditer(text, *code.span()) for code in _CODE.finditer(text))
    return sorted([*_emphasis_stars(text), *(star.span() for star in chain(*products))])


def _emphasis_stars(text: str) -> list[tuple[int, int]]:
    """In `**f*** it**` the second run is too long to close the first, and so is not among them."""
    spans: list[tuple[int, int]] = []
    openers: list[tuple[int, int]] = []
    unclosed = 0
    for run in _STARS_OR_NEW_PARAGRAPH.finditer(text):
        start, end = run.span()
        before, after = text[start - 1 : start] or " ", text[end : end + 1] or " "
        can_open = not (before.isalnum() or after.isspace())
        can_close = not (before.isspace() or after.isalnum()) and end - start <= unclosed
        if run[0].isspace():
            openers, unclosed = [], 0
        elif can_close:
            spans += [(start, end), *openers[-1:]]
            del openers[-1:]
            unclosed -= end - start
        elif can_open:
            openers.append((start, end))
            unclosed += end - start
    return spans


def without_escapes(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text


class _Page:
    def __init__(self, text: str) -> None:
        self.inside_words = 0
        self.hidden_links: dict[str, None] = {}
        self._has_references = "]: " in text
        # A style's tag must be closed somewhere, or `a[i]` and `<u are>` would count.
        self._styles = _STYLES.intersection(map(str.lower, _CLOSING_TAG.findall(text)))
        self._moved: list[str] = []

    def last_group(self, markup: re.Match[str]) -> str:
        content = markup[markup.lastindex or 0]
        # Honest text has these too: "file_to_mod", and backticks in "I`m sure it`s so".
        if markup.lastgroup != "short_part" and " " not in content:
            self.inside_words += _splits_a_word(markup, content)
        return content

    def without_links_and_tags(self, line: str) -> str:
        self._moved = []
        line = _LINK.sub(self._label, line)
        if self._has_references:
            line = _REFERENCE_LINK.sub(r"\1", line)
        line = _TAG.sub(self._tag, line)
        return " ".join([line, *filter(None, dict.fromkeys(self._moved))])

    def _label(self, link: re.Match[str]) -> str:
        label = link["label"] or link["slack_label"] or link["forum_label"] or ""
        address = link["to"] or link["slack_to"] or link["forum_to"] or ""
        is_in_word = _splits_a_word(link, label) and "://" in address  # unlike `calls[name](x)`
        self.inside_words += is_in_word
        if is_in_word and " " not in label:
            self.hidden_links[address] = None
        else:
            self._moved.append(address)
        self._moved.append(link["title"])
        return label

    def _tag(self, tag: re.Match[str]) -> str:
        name, is_in_word = (tag["html"] or tag["forum"] or "").lower(), _splits_a_word(tag, "")
        # Inside a word, a comment or a tag of no meaning is dropped by the forums that take HTML.
        is_filler = is_in_word and not tag["forum"] and (len(name) <= 1 or name == "wbr")
        if name.lstrip("/") not in self._styles and not is_filler:
            return tag[0]
        self.inside_words += is_in_word
        self._moved.append((tag["attributes"] or tag["comment"] or tag["value"] or "").strip())
        return ""


def _splits_a_word(markup: re.Match[str], content: str) -> bool:
    start, end = markup.span()
    before, after = start and _IS_LETTER(markup.string, start - 1), _IS_LETTER(markup.string, end)
    return bool(before or after if content else before and after)
