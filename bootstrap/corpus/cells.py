"""How text is written inside one cell."""

import json
import re
from collections.abc import Sequence

# Leading apostrophes are matched too, so that text which already has one survives the round trip.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5}|[nrt'\"\\])")
_BYTES = re.compile(r"(?<!\\)(?:\\x[0-9a-f]{2})+")
_SINGLE = {"n": "\n", "r": "\r", "t": "\t"}


def escape_cell(text: str) -> str:
    """The text, with an apostrophe in front if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def as_cell(value: object) -> str | None:
    """A JSON, Parquet or spreadsheet value as a CSV file would hold it."""
    if value is None or isinstance(value, str):
        return value and _without_surrogates(value)
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str)
    return str(value)


def are_python_literals(texts: Sequence[str]) -> bool:
    quoted = all(len(text) > 1 and text[0] == text[-1] == '"' for text in texts)
    return quoted and any(_ESCAPE.search(text) for text in texts)


def from_python_literal(cell: str) -> str:
    """The outer escapes are of characters. Inside lie up to two more rounds, of UTF-8 bytes."""
    text = _ESCAPE.sub(_character, cell.removeprefix('"').removesuffix('"'))
    for _ in range(2):
        text = _ESCAPE.sub(_character, _BYTES.sub(_utf8, text))
    return _without_surrogates(text)


def _character(escape: re.Match[str]) -> str:
    kind, digits = escape[0][1], escape[0][2:]
    return chr(int(digits, 16)) if digits else _SINGLE.get(kind, kind)


def _utf8(escapes: re.Match[str]) -> str:
    return bytes.fromhex(escapes[0].replace("\\x", "")).decode(errors="replace")


def _without_surrogates(text: str) -> str:
    """Half an emoji, as left by cutting text short, could not be stored."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
