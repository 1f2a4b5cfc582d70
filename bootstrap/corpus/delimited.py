"""CSV, TSV and their kin, as rows of cells."""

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

DELIMITERS = "\t,;|"
_SAMPLE = 200


class Record(NamedTuple):
    number: int
    cells: list[str]
    stray_quote: bool = False


def find_delimiter(text: Text) -> str:
    # A cell may hold a whole email, far past the csv module's default limit.
    csv.field_size_limit(MAX_FILE_BYTES)
    return max(DELIMITERS, key=lambda delimiter: _fit(text, delimiter))


def read_delimited(name: str, text: Text, delimiter: str) -> Iterator[Line]:
    records: Iterator[Record]
    if delimiter == "\t" and _quotes_are_text(text):
        records = (Record(number, _split(line, "\t")) for number, line in enumerate(text, 1))
    else:
        records = _records(text, delimiter, _is_spaced(text, delimiter))
    for number, cells, _ in records:
        values = [unescape_cell(cell) if cell.strip() else None for cell in cells]
        if any(values):
            yield Line(f"{name}:{number}", values)


def _fit(text: Text, delimiter: str) -> tuple[bool, float]:
    """The right delimiter parts a header into known names, or all rows into as many cells."""
    filled = (record for record in _records(text, delimiter) if any(map(str.strip, record.cells)))
    sample = list(islice(filled, _SAMPLE))
    parted = [record for record in sample if len(record.cells) > 1]
    if not parted:
        return False, delimiter == ","
    named = len(parted) * 2 > len(sample) and any(map(is_known, parted[0].cells))
    widths = Counter(len(record.cells) for record in parted)
    sound = sum(not record.stray_quote for record in parted)
    return named, (max(widths.values()) + len(parted) + sound) / len(sample)


def _is_spaced(text: Text, delimiter: str) -> bool:
    """Whether the file was typed with a space after each delimiter."""
    if is_known(next(iter(text), None)):  # A single column, whose commas belong to its text.
        return False
    parted = (line.rstrip(f"{delimiter}\r\n").partition(delimiter) for line in islice(text, 20))
    return all(rest.startswith(" ") for _, mark, rest in parted if mark)


def _quotes_are_text(text: Text) -> bool:
    """Many TSV files have no quoting, so that a quotation mark is just a character."""
    balance = 0
    for record in _records(text, "\t"):
        if record.stray_quote:
            balance += 1
        elif any("\n" in cell or "\t" in cell or cell.startswith('"') for cell in record.cells):
            balance -= 1
    return balance > 0


def _records(lines: Iterable[str], delimiter: str, spaced: bool = False) -> Iterator[Record]:
    """A stray quote stays in its own line: the lines that it swallowed are read again."""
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
        yield Record(number, _mend(taken[0], delimiter), stray_quote=True)
        number += 1
        again.extendleft(reversed(taken[1:]))
        taken.clear()


def _are_whole_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Two stray quotes can pair up. Only tabs tell, since prose has commas on every line."""
    return delimiter == "\t" and width > 1 and all(line.count("\t") == width - 1 for line in lines)


def _mend(line: str, delimiter: str) -> list[str]:
    """The cells of a line that breaks the quoting rules."""
    mark = re.escape(delimiter)
    cell = rf'{mark}(?: *"(.{{0,5000}}?)(?<!\\)" *(?={mark}|$)|([^{mark}]*))'
    found = re.findall(cell, delimiter + line.rstrip("\r\n"))
    return [bare or re.sub(r'[\\"]"', '"', quoted) for quoted, bare in found]


def _split(line: str, delimiter: str) -> list[str]:
    return line.rstrip("\r\n").split(delimiter)
