"""The text of an HTML page that a person would see."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from streamer.text.appearance import Appearance
from streamer.text.blanks import collapse
from streamer.text.css import Declaration, Declarations, Styles

# Parsing takes quadratic time in the depth of nesting and in a tag's attributes, and quadratic
# memory in unclosed formatting tags. Past these sizes the markup is simplified first.
_MANY_TAGS = 600
_MANY_CHARACTERS = 16_000
_PIECE = re.compile(r"(?:<?[^<]*+){1,3000}")
_ATTRIBUTE = r"""[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))?+"""
_LONG_TAG = re.compile(
    rf"(<(?!/?\w++>)/?[a-zA-Z][^\s/>]*+(?:{_ATTRIBUTE}){{0,100}}+)(?:{_ATTRIBUTE})*+", re.ASCII
)
_TAG_OPENING = re.compile(r"(?!\A)<(?!/\w++(?:>|\Z))(?=/?[a-zA-Z])", re.ASCII)
_ROOT_TAG = re.compile(r"<(?:html|body)", re.IGNORECASE)
_FORMATTING = r"(?=(?:a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)[\s/>])"
_FORMATTING_START = re.compile(f"<{_FORMATTING}", re.IGNORECASE)
_FORMATTING_END = re.compile(f"</{_FORMATTING}", re.IGNORECASE)
_RENAMED = "inline-"
# The parser copies a select's chosen option into a `selectedcontent`. Where they nest, each can
# double the page. Both names start alike.
_SELECT_TAG = re.compile("<select", re.IGNORECASE)
_MANY_SELECT_TAGS = 6

_BLOCKS = frozenset({
    "address", "article", "aside", "blockquote", "body", "br", "button", "caption", "center", "dd",
    "details", "dir", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form",
    "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "legend", "li", "main", "menu", "nav",
    "ol", "option", "p", "pre", "section", "summary", "table", "td", "textarea", "th", "tr", "ul",
    "mx-reply",
})  # fmt: skip
QUOTE_TAGS = frozenset({"blockquote", "mx-reply"})
# Marks the line breaks that show, as the source's own do not. The parser leaves no NUL in a text.
_BREAK = "\0"
_NEVER_SHOWN = frozenset({"script", "style", "title", "template", "iframe", "noembed", "noframes"})
_STYLE_ATTRIBUTES = frozenset(
    {"style", "color", "text", "bgcolor", "background", "hidden", "size", "class", "id"}
)
# For each tag: an attribute, the CSS property that it sets, and the value if it is not its own.
_BACKGROUND = [("bgcolor", "background", None), ("background", "background-image", "unknown")]
_ATTRIBUTE_STYLES: dict[str, Sequence[tuple[str, str, str | None]]] = {
    "a": [("href", "color", "unknown")],
    "font": [("color", "color", None), ("size", "font-size", "medium")],
    "body": [("text", "color", None), *_BACKGROUND],
    **dict.fromkeys(("table", "tbody", "tr", "td", "th"), _BACKGROUND),
}
_DEFAULT = Appearance()

_Attributes = Mapping[str, str | None]


class Page(NamedTuple):
    """`text` has a line for each block. A quote's lines start with `> `, however deep it is, and
    a blank line follows them. `hidden` names the ways in which text was hidden. `links` and
    `images` are URLs."""

    text: str
    hidden: list[str]
    links: list[str]
    images: list[str]
    tags: list[str]


class _Tag(NamedTuple):
    name: str
    is_shown: bool
    is_block: bool


class HtmlReader:
    """Reads the HTML parts of one email. The size limits apply to their sum, or many small parts
    could each cost the parser's worst case. With `one_line_quotes`, a quote has a single mark."""

    def __init__(self, one_line_quotes: bool = False) -> None:
        self._quote_break = " " if one_line_quotes else "\n> "
        self._tags = 0
        self._characters = 0
        self._styles = Styles()

    def read(self, markup: str) -> Page:
        self._styles.start_page()
        page = _PageReader(self._styles, self._quote_break)
        may_copy = len(_SELECT_TAG.findall(markup)) <= _MANY_SELECT_TAGS
        options = 0 if may_copy else LexborDocumentOptions.WO_EVENTS
        for piece in self._pieces(markup):
            tree = LexborHTMLParser(piece, options=options)
            for sheet in tree.tags("style"):
                self._styles.add_sheet(sheet.text())
            page.read(tree.root)
        tags = list(dict.fromkeys(name for name, _, _ in page.tags.values()))
        return Page(page.text(), list(page.hidden), page.links, page.images, tags)

    def _pieces(self, markup: str) -> Iterator[str]:
        self._tags += markup.count("<")
        self._characters += len(markup)
        if self._characters > _MANY_CHARACTERS:
            # A vertical tab is white space to `re` and not to HTML.
            markup = _with_short_tags(markup.replace("\v", " "))
            if len(_ROOT_TAG.findall(markup)) > 10:  # their attributes all land on one element
                markup = _ROOT_TAG.sub("<div", markup)
        if self._tags <= _MANY_TAGS:
            yield markup
            return
        for piece in _PIECE.finditer(markup):
            # The parser reopens unclosed formatting tags, but not tags that it does not know.
            renamed = _FORMATTING_START.sub(f"<{_RENAMED}", piece[0])
            yield _FORMATTING_END.sub(f"</{_RENAMED}", renamed)


def _with_short_tags(markup: str) -> str:
    """Each tag keeps only its first 100 attributes. A match may really be inside a comment or a
    title, so any tag that starts within it is escaped."""
    pieces = _LONG_TAG.split(markup)
    pieces[1::2] = [_TAG_OPENING.sub("&lt;", t) if t.rfind("<") else t for t in pieces[1::2]]
    return "".join(pieces)


class _PageReader:
    def __init__(self, styles: Styles, quote_break: str) -> None:
        self.styles = styles
        self.quote_break = quote_break
        self.passages: list[str] = []
        self.pending: list[str] = []  # the text since the last start or end of a quote
        self.hidden: dict[str, None] = {}
        self.links: list[str] = []
        self.images: list[str] = []
        self.tags: dict[str, _Tag] = {}  # by the parser's name

    def text(self) -> str:
        self._end_passage(is_quote=False)
        return "\n".join(self.passages)

    def read(self, node: LexborNode | None) -> None:
        """Depth first, with an explicit stack, since pages nest deeper than Python recurses."""
        write, tags, rules = self.pending.append, self.tags, self.styles.rules
        # For each open element: its next sibling, its parent's appearance, and if it is a block.
        stack: list[tuple[LexborNode | None, Appearance, bool]] = []
        appearance = _DEFAULT
        quote_depth = pre_depth = None  # of the outermost one that is open
        while True:
            while node is None:
                if not stack:
                    return
                node, appearance, is_block = stack.pop()
                if is_block:
                    write(_BREAK)
                    if len(stack) == quote_depth:
                        self._end_passage(is_quote=True)
                        quote_depth = None
                    elif len(stack) == pre_depth:
                        pre_depth = None
            tag = node.tag or "-"
            if tag == "-text":
                text = node.text_content or ""
                if not appearance.hidden_by:
                    write(text if pre_depth is None else text.replace("\n", _BREAK))
                elif not text.isspace():
                    self.hidden[appearance.hidden_by] = None
                elif appearance.hidden_by in ("colour", "visibility"):  # the gap still shows
                    write(" ")
            elif tag[0] != "-":
                tag, is_shown, is_block = tags.get(tag) or tags.setdefault(tag, _tag(tag))
                if is_shown:
                    attributes, inner = node.attributes, appearance
                    if attributes or tag in rules or tag == "img":
                        inner = self._enter(tag, attributes, appearance)
                    if is_block := is_block and inner.removed_by != "display":
                        write(_BREAK)
                        if tag in QUOTE_TAGS and quote_depth is None:
                            self._end_passage(is_quote=False)
                            quote_depth = len(stack)
                        elif tag == "pre" and pre_depth is None:
                            pre_depth = len(stack)
                    if tag == "bdo" and attributes.get("dir") == "rtl" and not inner.hidden_by:
                        write(f"\u202e{node.text()}\u202c")
                    else:
                        stack.append((node.next, appearance, is_block))
                        node, appearance = node.first_child, inner
                        continue
            node = node.next

    def _end_passage(self, is_quote: bool) -> None:
        collapsed = collapse("".join(self.pending))
        self.pending.clear()
        lines = list(filter(None, map(str.strip, collapsed.split(_BREAK))))
        if lines and is_quote:
            self.passages.append(f"> {self.quote_break.join(lines)}\n")
        elif lines:
            self.passages.append("\n".join(lines))

    def _enter(self, tag: str, attributes: _Attributes, parent: Appearance) -> Appearance:
        """Notes the element's link or image, and returns its appearance."""
        styles = self.styles
        if "href" in attributes:
            self.links.append(attributes["href"] or "")
        elif tag == "form" and (action := attributes.get("action")):
            self.links.append(action)
        elif tag == "img":
            self.images.append(attributes.get("src") or "")
            return parent
        elif tag not in styles.rules and _STYLE_ATTRIBUTES.isdisjoint(attributes):
            return parent
        declarations = _attribute_style(tag, attributes)
        if styles.rules:
            declarations += styles.matching(tag, attributes.get("class"), attributes.get("id"))
        if inline := attributes.get("style"):
            declarations += styles.inline(inline)
        if styles.is_incomplete:
            return _DEFAULT  # the CSS that was not parsed might reveal anything
        return _cascade(parent, declarations) if declarations else parent


@lru_cache(maxsize=1024)
def _tag(parsed: str) -> _Tag:
    name = parsed.removeprefix(_RENAMED)
    return _Tag(name, name not in _NEVER_SHOWN, name in _BLOCKS)


def _attribute_style(tag: str, attributes: _Attributes) -> Declarations:
    """The style that HTML's own attributes give, which any CSS overrides."""
    style: Declarations = ()
    for attribute, name, value in _ATTRIBUTE_STYLES.get(tag, ()):
        if given := attributes.get(attribute):
            style += _declare(name, value or given[:30])
    return style + _declare("display", "none") if "hidden" in attributes else style


@lru_cache(maxsize=1024)
def _declare(name: str, value: str) -> Declarations:
    return (Declaration(name, value.strip().lower()),)


@lru_cache(maxsize=4096)
def _cascade(parent: Appearance, declarations: Declarations) -> Appearance:
    """An important declaration beats any other, and otherwise the last one wins."""
    ordered = sorted(declarations, key=attrgetter("important"))
    return parent.with_style({name: value for name, value, _ in ordered})
