"""CSV and TSV files, as rows of cells.

Files of messages often have stray quotes, or a whole email in each cell. These mislead
`csv.Sniffer` and CleverCSV, so the delimiter is chosen by parsing the first rows with each.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from bootstrap.corpus.cells import unescape_cell
from bootstrap.corpus.encoding import Text
from bootstrap.corpus.files import MAX_FILE_BYTES
from bootstrap.corpus.names import is_known
from bootstrap.corpus.records import Line

_DELIMITERS = "\t,;|"
_SAMPLE_ROWS = 200


class Record(NamedTuple):
    number: int
    cells: list[str]
    stray_quote: bool = False


def find_delimiter(text: Text) -> str:
    # A cell may hold a whole email, far past the csv module's default limit.
    csv.field_size_limit(MAX_FILE_BYTES)
    return max(_DELIMITERS, key=lambda delimiter: _score(text, delimiter))


def read_delimited(name: str, text: Text, delimiter: str) -> Iterator[Line]:
    records = _records(text, delimiter, _is_spaced(text, delimiter))
    if delimiter == "\t" and _is_unquoted_tsv(text):
        records = (Record(n, line.rstrip("\r\n").split("\t")) for n, line in enumerate(text, 1))
    for record in records:
        cells = [unescape_cell(cell) if cell.strip() else None for cell in record.cells]
        if any(cells):
            yield Line(f"{name}:{record.number}", cells)


def _score(text: Text, delimiter: str) -> tuple[bool, float]:
    """The right delimiter splits the header into known names, or else every row equally."""
    filled = (record for record in _records(text, delimiter) if any(map(str.strip, record.cells)))
    sample = list(islice(filled, _SAMPLE_ROWS))
    split = [record for record in sample if len(record.cells) > 1]
    if not split:
        return False, delimiter == ","
    has_header = len(split) * 2 > len(sample) and any(map(is_known, split[0].cells))
    same_width = max(Counter(len(record.cells) for record in split).values())
    well_quoted = sum(not record.stray_quote for record in split)
    return has_header, (len(split) + same_width + well_quoted) / len(sample)


def _is_spaced(text: Text, delimiter: str) -> bool:
    """Whether the file was typed with a space after each delimiter."""
    if is_known(next(iter(text), None)):  # A single column, whose commas belong to its text.
        return False
    splits = (line.rstrip(f"{delimiter}\r\n").partition(delimiter) for line in islice(text, 20))
    return all(rest.startswith(" ") for _, mark, rest in splits if mark)


def _is_unquoted_tsv(text: Text) -> bool:
    """Many TSV files have no quoting, so that a quotation mark is just a character."""
    balance = 0
    for record in _records(text, "\t"):
        if record.stray_quote:
            balance += 1
        elif any("\n" in cell or "\t" in cell or cell.startswith('"') for cell in record.cells):
            balance -= 1
    return balance > 0


def _records(lines: Iterable[str], delimiter: str, spaced: bool = False) -> Iterator[Record]:
    """Parses with `csv`. If a quote is never closed, the lines after it are read again as rows."""
    source = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []

    def take() -> str | None:
        line = again.popleft() if again else next(source, None)
        if line is not None:
            taken.append(line)
        return line

    number = 1
    while True:
        reader = csv.reader(
            iter(take, None), delimiter=delimiter, skipinitialspace=spaced, strict=True
        )
        try:
            for cells in reader:
                if len(taken) > 1 and _are_whole_rows(taken, delimiter, len(cells)):
                    break
                yield Record(number, cells)
                number += len(taken)
                taken.clear()
        except csv.Error:
            pass
        if not taken:
            return
        yield Record(number, _split_loosely(taken[0], delimiter), stray_quote=True)
        number += 1
        again.extendleft(reversed(taken[1:]))
        taken.clear()


def _are_whole_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether two stray quotes joined whole rows. Only tabs show it, as prose has commas too."""
    return delimiter == "\t" and width > 1 and all(line.count("\t") == width - 1 for line in lines)


def _split_loosely(line: str, delimiter: str) -> list[str]:
    """The cells of a line that breaks the quoting rules."""
    mark = re.escape(delimiter)
    cell = rf'{mark}(?: *"(.{{0,5000}}?)(?<!\\)" *(?={mark}|$)|([^{mark}]*))'
    found = re.findall(cell, delimiter + line.rstrip("\r\n"))
    return [bare or re.sub(r'[\\"]"', '"', quoted) for quoted, bare in found]
