"""Where a table's header is, if it has one."""

from collections import Counter
from collections.abc import Sequence

from bootstrap.corpus import names
from bootstrap.corpus.columns import survey
from bootstrap.corpus.names import name_key
from bootstrap.corpus.normal import is_usual_label
from bootstrap.corpus.records import Hints, Line
from bootstrap.corpus.spelling import as_number, is_missing

_MAX_TITLE_ROWS = 30


def find_header(
    sample: Sequence[Line], hints: Hints, labelled: bool
) -> tuple[list[str | None], int]:
    """The names of the columns, empty without a header, and where the data starts.

    A table that is `labelled` as a whole may have a single column.
    """
    given = f"{hints.text_column or ''},{hints.label_column or ''}".split(",")
    wanted = {name_key(name) for name in given if not name.strip().isdecimal()} - {""}
    wanted |= names.TEXT | names.MAIL | names.LABEL | names.CLASS | {"target"}
    usual = Counter(map(_filled, sample)).most_common(1)[0][0]
    top = list(enumerate(sample[:_MAX_TITLE_ROWS]))
    first_full = next(at for at, line in enumerate(sample) if _filled(line) >= usual)
    named = [
        (sum(name_key(cell) in wanted for cell in line.cells), _filled(line), -at)
        for at, line in top
        if not wanted.isdisjoint(map(name_key, line.cells))
        and (labelled or _filled(line) >= min(usual, 2))
        and (at == first_full or not _shares_values(line, sample))
    ]
    if named:
        at = -max(named)[2]
        return sample[at].cells, at + 1
    at, first = next(((at, line) for at, line in top if _filled(line) >= min(usual, 2)), top[0])
    if usual > 1 and _is_unlike_the_rest(first, sample[at + 1 :]):
        return first.cells, at + 1
    return [], at


def _filled(line: Line) -> int:
    return sum(cell is not None for cell in line.cells)


def _shares_values(line: Line, sample: Sequence[Line]) -> bool:
    """Whether a cell recurs in its column, as a label does and a name does not."""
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
    """Whether it has a word above numbers, or no label above labels. Any language will do."""
    rows = [line for line in rest if line.cells != first.cells]
    tops = [(c.name, c) for c in survey(first.cells, rows) if c.name and c.values]
    words = [column for top, column in tops if as_number(top) is None and not is_missing(top)]
    if any(column.is_numeric for column in words):
        return True
    if any(is_usual_label(top) or as_number(top) is not None for top, _ in tops):
        return False
    return any(column.repeats for column in words) and not _shares_values(first, rows)
