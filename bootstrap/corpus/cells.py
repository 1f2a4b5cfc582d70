"""How text is written inside one cell."""

import json
import re

# Leading apostrophes are matched too, so that text which already has one survives the round trip.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")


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


def _without_surrogates(text: str) -> str:
    """A text that was cut short may end in half an emoji, which a database refuses."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
