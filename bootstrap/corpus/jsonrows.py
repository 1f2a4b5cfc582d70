"""JSON Lines and JSON arrays, as a table with a column for each key."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from bootstrap.corpus.cells import as_cell
from bootstrap.corpus.encoding import Text
from bootstrap.corpus.names import name_key
from bootstrap.corpus.records import Cells, Line, Skipped
from streamer.errors import Unreadable

MAX_KEYS = 1000
_WRAPPERS = ("data", "rows", "items", "messages")

_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_SINGLE_DOCUMENT = re.compile(rf'\[|\{{\n|\{{\s*"(?:{"|".join(_WRAPPERS)})"\s*:\s*\[')
_SPACE = re.compile(r"[\s,]*")
_key = lru_cache(MAX_KEYS)(name_key)


def is_json(text: Text) -> bool:
    return re.match(r'\[?\s*\{\s*"|\[\s*\]$', _opening(text)) is not None


def read_json(name: str, text: Text) -> tuple[Cells, Iterator[Line | Skipped]]:
    """The keys of all the rows, and the rows."""
    names: dict[str, str | None] = {}
    for _, value in _values(name, text):
        for key in value if isinstance(value, dict) else ():
            names.setdefault(_key(key), key)
        if len(names) > MAX_KEYS:
            raise Unreadable(f"its rows have more than {MAX_KEYS} different keys")
    return list(names.values()), _lines(_values(name, text), list(names))


def _lines(values: Iterator[tuple[str, object]], keys: list[str]) -> Iterator[Line | Skipped]:
    for where, value in values:
        if isinstance(value, dict):
            cells = {_key(key): cell for key, cell in value.items()}
            yield Line(where, [as_cell(cells.get(key)) for key in keys])
        elif isinstance(value, json.JSONDecodeError):
            yield Skipped(where, f"not valid JSON: {value.msg}")
        else:
            yield Skipped(where, "not a JSON object")


def _opening(text: Text) -> str:
    lines = (line.lstrip()[:200].rstrip() for line in text if line.strip())
    return "\n".join(islice(lines, 3))


def _values(name: str, text: Text) -> Iterator[tuple[str, object]]:
    if _SINGLE_DOCUMENT.match(_opening(text)):
        for number, item in enumerate(_items("".join(text)), 1):
            yield f"{name}, item {number}", item
        return
    for number, line in enumerate(text, 1):
        if line.strip():
            try:
                yield f"{name}:{number}", _DECODER.decode(line.strip().removesuffix(","))
            except (ValueError, RecursionError) as problem:
                yield f"{name}:{number}", problem


def _items(document: str) -> Iterator[object]:
    """The rows of an array, of an object that wraps one, or of a series of indented objects."""
    position = 0
    while (space := _SPACE.match(document, position)) and space.end() < len(document):
        try:
            value, position = _DECODER.raw_decode(document, space.end())
        except (ValueError, RecursionError) as problem:
            raise Unreadable(f"it is not valid JSON: {problem}") from None
        yield from _unwrapped(value)


def _unwrapped(value: object) -> list[object]:
    if isinstance(value, dict):
        for key in _WRAPPERS:
            if isinstance(value.get(key), list):
                return list(value[key])
    return value if isinstance(value, list) else [value]
