"""Markdown, Slack's markup, and forums' inline tags, as they render.

Each platform has its own dialect, and a record does not say which it is in. So this reads what any
of them would hide, which a CommonMark parser does not, and does so in a few microseconds.
"""

import html
import re
from typing import NamedTuple

from streamer.text.links import UNSPACED

MASKS = "*#%•_!"  # what people put in place of a letter, as in "f*ck"

_LETTER = rf"[^\W\d_{UNSPACED}]"
_LINK = re.compile(
    r"!?\[(?P<label>[^\[\]\n]*+)\]\( *+<?(?P<to>(?:[^\s()<>]++|\([^\s()]*+\))*+)>?"
    r"""(?: ++["'][^"'\n]*+["'])? *+\)"""
    r"|<(?P<slack_to>[a-z]++:[^\s<>|]++)\|(?P<slack_label>[^<>\n]*+)>"
    r"|\[url=(?P<forum_to>[^\s\[\]]++)\](?P<forum_label>[^\[\n]*+)\[/url\]"
)
_STYLES = (
    "b|i|u|s|em|strong|del|ins|strike|mark|small|big|sub|sup|code|kbd|span|font|wbr|color|size"
    "|spoiler"
)
_TAG = re.compile(
    rf"</?(?:{_STYLES})(?: [^<>\n]*+)?/?>|\[/?(?:{_STYLES})(?:=[^\[\]\n]*+)?\]|<!--[^<>]*-->",
    re.IGNORECASE,
)
# The content is each alternative's last group. It stops at the next mark, so time stays linear.
_EMPHASIS = re.compile(
    r"\|\|(?!\s)([^|\n]*+)\|\|"
    r"|`(?!\s)([^`\n]++)`"
    r"|~~(?!\s)([^~\n]*+)~~|~([^\s~]++)~|~(?<!\w~)(?!\s)([^~\n]++)(?<!\s)~(?!\w)"
    # Single underscores inside a word are left where they may be snake_case.
    r"|__(?!\s)([^_\n]*+)__|_([^\W_]{1,2})_|_(?<!\w_)(?:([^\W_]++)_|(?=[\w*~])([^_\n]++)(?<!\s)_(?!\w))"
    # Stars across words are left where they may be masks, as in "f**king id**t".
    r"|\*\*([^\s*]++)\*\*|\*([^\s*]++)\*"
    r"|\*(?<![\w*]\*)(?P<more>\*{0,2}+)(?!\s)([^*\n]++)(?<!\s)\*(?P=more)(?!\w)"
)
_HAS_MARK = re.compile(r"[*_~|`]").search
_MAX_NESTING = 6
# These three hide no word, and tell the model something of where a text came from.
_ESCAPE = re.compile(r"&(?!lt;|gt;|amp;)#?\w{1,32};|\\([*_~|`<>\[\]().#-])")
_IS_LETTER = re.compile(_LETTER).match


class Rendered(NamedTuple):
    text: str  # with each link's address at the end of its line
    inside_words: int  # how many pieces of markup were there
    # The addresses of links on a piece of a word. They are there to split it, and nobody sees them.
    hidden_links: list[str]


def render(text: str) -> Rendered:
    page = _Page()
    if "](" in text or "|" in text or "[url=" in text:
        text = "\n".join(map(page.with_links_moved, text.split("\n")))
    if "<" in text or "[" in text:
        text = _TAG.sub(lambda tag: page.shown(tag, ""), text)
    for _ in range(_MAX_NESTING):
        text, found = _EMPHASIS.subn(page.emphasised, text) if _HAS_MARK(text) else (text, 0)
        if not found:
            break
    if "&" in text or "\\" in text:
        text = _ESCAPE.sub(lambda escape: escape[1] or html.unescape(escape[0]), text)
    return Rendered(text.replace("[.]", "."), page.inside_words, list(page.hidden_links))


class _Page:
    def __init__(self) -> None:
        self.inside_words = 0
        self.hidden_links: dict[str, None] = {}
        self._addresses: list[str] = []

    def shown(self, markup: re.Match[str], content: str) -> str:
        start, end = markup.span()
        before, after = (
            start and _IS_LETTER(markup.string, start - 1),
            _IS_LETTER(markup.string, end),
        )
        self.inside_words += bool(before or after if content else before and after)
        return content

    def emphasised(self, match: re.Match[str]) -> str:
        return self.shown(match, match[match.lastindex or 0])

    def with_links_moved(self, line: str) -> str:
        self._addresses = []
        line = _LINK.sub(self._label, line)
        return " ".join([line, *dict.fromkeys(self._addresses)])

    def _label(self, link: re.Match[str]) -> str:
        label = link["label"] or link["slack_label"] or link["forum_label"] or ""
        address = link["to"] or link["slack_to"] or link["forum_to"] or ""
        before = self.inside_words
        self.shown(link, label)
        if self.inside_words > before and " " not in label:
            self.hidden_links[address] = None
        else:
            self._addresses.append(address)
        return label
