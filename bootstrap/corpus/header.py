"""Where a table's header is, if it has one."""

from collections.abc import Sequence
from statistics import mode

from bootstrap.corpus import names
from bootstrap.corpus.columns import find_columns
from bootstrap.corpus.names import name_key
from bootstrap.corpus.records import Cells, Hints, Line
from streamer.intake.label_spelling import as_number, is_missing
from streamer.intake.normal_label import is_usual_label

_MAX_TITLE_ROWS = 30


def find_header(sample: Sequence[Line], hints: Hints, labelled: bool) -> tuple[Cells, int]:
    """The names of the columns, empty without a header, and the index of the first row of data.

    A table that is `labelled` as a whole may have a single column.
    """
    given = f"{hints.text_column or ''},{hints.label_column or ''}".split(",")
    wanted = names.KNOWN | {name_key(name) for name in given if not name.strip().isdecimal()} - {""}
    width = mode(map(_filled, sample))
    first_full = next(line for line in sample if _filled(line) >= width)
    top = sample[:_MAX_TITLE_ROWS]
    # A title usually fills a single cell.
    untitled = [line for line in top if _filled(line) >= min(width, 2)]

    def wanted_names(line: Line) -> int:
        return sum(name_key(cell) in wanted for cell in line.cells)

    candidates = [
        line
        for line in filter(wanted_names, top if labelled else untitled)
        if line is first_full or not _shares_values(line, sample)
    ]
    if candidates:
        header = max(candidates, key=lambda line: (wanted_names(line), _filled(line)))
        return header.cells, sample.index(header) + 1
    first = (untitled or top)[0]
    start = sample.index(first)
    if width > 1 and _is_unlike_the_rest(first, sample[start + 1 :]):
        return first.cells, start + 1
    return [], start


def _filled(line: Line) -> int:
    return sum(cell is not None for cell in line.cells)


def _shares_values(line: Line, sample: Sequence[Line]) -> bool:
    """Whether one of its cells recurs in the same column. Labels recur, and headings do not."""
    mine = [name_key(cell) for cell in line.cells]
    if sum(map(names.is_known, mine)) > 1:
        return False
    for other in sample:
        theirs = [name_key(cell) for cell in other.cells]
        pairs = zip(mine, theirs, strict=False)
        if theirs != mine and any(a and a == b and not names.is_known(a) for a, b in pairs):
            return True
    return False


def _is_unlike_the_rest(first: Line, rest: Sequence[Line]) -> bool:
    """Spots a header in any language: a word above numbers, or a unique word above labels."""
    rows = [line for line in rest if line.cells != first.cells]
    tops = [(c.name, c) for c in find_columns(first.cells, rows) if c.name and c.values]
    words = [column for top, column in tops if as_number(top) is None and not is_missing(top)]
    if any(column.is_numeric for column in words):
        return True
    if any(is_usual_label(top) or as_number(top) is not None for top, _ in tops):
        return False
    return any(column.has_few_values for column in words) and not _shares_values(first, rows)
