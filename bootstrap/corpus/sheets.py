"""Excel workbooks, as one table a sheet."""

import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from bootstrap.corpus.cells import as_cell, unescape_cell
from bootstrap.corpus.files import check_size
from bootstrap.corpus.records import Line
from streamer.errors import Unreadable

# SyntaxError is the base of the XML parsers' errors.
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, OSError, ValueError, SyntaxError, TypeError)
_NOT_A_WORKBOOK = "it is not a valid xlsx workbook; unpack an archive, or save it as xlsx or CSV"


def read_sheets(name: str, raw: bytes) -> dict[str, list[Line]]:
    """The visible sheets that hold anything, by the name under which they are reported."""
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            check_size(sum(part.file_size for part in archive.infolist()))
        # openpyxl warns of styles and validation rules that it drops, which are of no use here.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
            visible = {f"{name}[{s.title}]": s for s in book if s.sheet_state == "visible"}
            sheets = {title: list(_lines(title, sheet)) for title, sheet in visible.items()}
    except _DAMAGE:
        raise Unreadable(_NOT_A_WORKBOOK) from None
    return {title: lines for title, lines in sheets.items() if lines}


def _lines(title: str, sheet: Any) -> Iterator[Line]:
    # Some programs declare a wrong size, and openpyxl would stop there.
    sheet.reset_dimensions()
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_cell(value) for value in values]
        if any(cells):
            yield Line(f"{title}:{number}", cells)


def _cell(value: object) -> str | None:
    cell = as_cell(unescape(value) if isinstance(value, str) else value)
    return unescape_cell(cell) if cell and cell.strip() else None
