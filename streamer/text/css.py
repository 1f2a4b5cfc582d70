"""The CSS declarations that can hide text, and which of them apply to an element."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import tinycss2

from streamer.text.appearance import Appearance

# tinycss2 is written in Python, so megabytes of CSS in one email would stall a worker.
MAX_CSS_CHARACTERS = 100_000
_MAX_VALUE_CHARACTERS = 100

_COLOUR_PROPERTIES = {"color", "background", "background-color", "background-image"}
_PROPERTIES = {
    *_COLOUR_PROPERTIES,
    *("display", "visibility", "opacity", "font", "font-size", "overflow", "text-indent"),
    *("height", "max-height", "width", "max-width", "position", "left", "top"),
}
_SYNONYMS = {"background-color": "background", "font": "font-size"}
# Dropping other properties before parsing saves up to half the time. Only plain values are
# matched, so that no string, comment or bracket is cut.
_IRRELEVANT = re.compile(
    rf"([{{;]\s*+)(?!(?:{'|'.join(_PROPERTIES)}):)[a-z-]++:[\w #%.,!-]*+(?=[;}}])"
)
_SIMPLE_SELECTOR = re.compile(r"[\w-]*(?:[.#][\w-]+)?")
_SELECTOR_NAME = re.compile(r"[.#]?[\w-]+")

Parsed = TypeVar("Parsed")


class Declaration(NamedTuple):
    name: str
    value: str
    important: bool = False


Declarations = tuple[Declaration, ...]


class Rule(NamedTuple):
    """Rules sort in the order of CSS's cascade, with the winner last."""

    specificity: tuple[bool, bool, bool]
    position: int
    declaration: Declaration


class Styles:
    """The CSS of one email. `is_incomplete` says that some was too large or broken to parse."""

    def __init__(self) -> None:
        self.is_incomplete = False
        # Of a selector's rules for one property and importance, only the last can win.
        self.rules: defaultdict[str, dict[tuple[str, bool], Rule]] = defaultdict(dict)
        self._matching: dict[tuple[str, str | None, str | None], Declarations] = {}
        self._inline: dict[str, Declarations] = {}
        self._position = 0
        self._characters = 0

    def start_page(self) -> None:
        """A stylesheet applies only to its own part of the email."""
        self.rules.clear()

    def add_sheet(self, css: str) -> None:
        self._matching.clear()
        for selector, declarations in self._parse(_parse_sheet, css):
            specificity = "#" in selector, "." in selector, selector[:1].isalpha()
            for declaration in declarations:
                self._position += 1
                rule = Rule(specificity, self._position, declaration)
                self.rules[selector][declaration.name, declaration.important] = rule

    def matching(self, tag: str, classes: str | None, identifier: str | None) -> Declarations:
        key = tag, classes, identifier
        if key not in self._matching:
            names = [f".{name}" for name in (classes or "").lower().split()]
            names += [f"#{identifier.lower()}"] if identifier else []
            selectors = self.rules.keys() & [tag, *names, *(tag + name for name in names)]
            rules = sorted(rule for name in selectors for rule in self.rules[name].values())
            self._matching[key] = tuple(rule.declaration for rule in rules)
        return self._matching[key]

    def inline(self, css: str) -> Declarations:
        if css not in self._inline:
            self._inline[css] = self._parse(_parse_inline, css)
        return self._inline[css]

    def _parse(self, parser: Callable[[str], tuple[Parsed, ...]], css: str) -> tuple[Parsed, ...]:
        self._characters += len(css)
        if self._characters <= MAX_CSS_CHARACTERS:
            # tinycss2 raises on very deep nesting, and on a number with thousands of digits.
            with suppress(RecursionError, ValueError):
                return parser(_IRRELEVANT.sub(r"\1", css))
        self.is_incomplete = True
        return ()


@lru_cache(maxsize=1024)
def _parse_inline(css: str) -> Declarations:
    return _declarations(tinycss2.parse_blocks_contents(css, skip_comments=True))


@lru_cache(maxsize=64)
def _parse_sheet(css: str) -> tuple[tuple[str, Declarations], ...]:
    return tuple(_rules(tinycss2.parse_stylesheet(css, skip_comments=True), is_nested=False))


def _rules(nodes: Iterable[Any], is_nested: bool) -> Iterator[tuple[str, Declarations]]:
    """Only a rule for a tag, a class or an id is matched exactly. Any other, or one under
    `@media`, may or may not apply, so text that it might reveal counts as visible."""
    for node in nodes:
        if node.type not in ("qualified-rule", "at-rule") or not node.content:
            continue
        contents = tinycss2.parse_blocks_contents(node.content)
        if node.type == "qualified-rule" and (declarations := _declarations(contents)):
            for selector in map(str.strip, tinycss2.serialize(node.prelude).lower().split(",")):
                if is_nested or not _SIMPLE_SELECTOR.fullmatch(selector):
                    yield _last_name(selector), _as_unknown(declarations)
                else:
                    yield selector, declarations
        yield from _rules(contents, is_nested=True)


def _last_name(selector: str) -> str:
    """The tag, class or id that a selector ends in. For `*` it is the body, which all inherit."""
    subject = selector.replace(">", " ").rpartition(" ")[2].partition(":")[0]
    names: list[str] = _SELECTOR_NAME.findall(subject)
    return names[-1] if names else "body"


@lru_cache(maxsize=1024)
def _as_unknown(declarations: Declarations) -> Declarations:
    """The declarations that might reveal text, each with its value unknown."""
    return tuple(
        Declaration(name, "unknown")
        for name, value, _ in declarations
        if name in _COLOUR_PROPERTIES or not Appearance().with_style({name: value}).hidden_by
    )


def _declarations(nodes: Iterable[Any]) -> Declarations:
    found = {}
    for node in nodes:
        if node.type == "declaration" and node.lower_name in _PROPERTIES:
            tokens = node.value
            if node.lower_name == "font":
                tokens = list(filter(_is_size, tokens))[:1]  # a second is the line height
            name = _SYNONYMS.get(node.lower_name, node.lower_name)
            value = tinycss2.serialize(tokens).strip().lower()[:_MAX_VALUE_CHARACTERS]
            found[name, node.important] = Declaration(name, value, node.important)
    return tuple(found.values())


def _is_size(token: Any) -> bool:
    """In the `font` shorthand, any plain number but 0 is a weight."""
    return token.type in ("dimension", "percentage") or (token.type == "number" and not token.value)
