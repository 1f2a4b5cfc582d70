"""Which columns hold the text and the label."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from bootstrap.corpus import names
from bootstrap.corpus.names import name_key
from bootstrap.corpus.records import Hints, Line
from streamer.errors import Unreadable
from streamer.intake.label_spelling import as_flag, as_number, is_missing
from streamer.intake.normal_label import are_verdicts, asks_if_normal
from streamer.task import MAX_CLASSES

SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class Column:
    index: int
    name: str | None
    values: list[str]

    def __str__(self) -> str:
        return self.name.strip()[:40] if self.name else f"column {self.index + 1}"

    @cached_property
    def key(self) -> str:
        return name_key(self.name)

    @property
    def is_numeric(self) -> bool:
        present = [value for value in self.values if not is_missing(value)]
        return sum(as_number(value) is not None for value in present) > 0.9 * len(present)

    @property
    def has_few_values(self) -> bool:
        distinct = len(set(self.values))
        return 0 < distinct <= min(MAX_CLASSES, max(2, len(self.values) * 2 // 3))

    @property
    def is_constant(self) -> bool:
        """False for a long table, which may only look constant because it is sorted."""
        return len(set(self.values)) == 1 and len(self.values) < SAMPLE_ROWS / 2

    @property
    def is_prose(self) -> bool:
        """Prose has several words or leaves ASCII, unlike numbers, dates, addresses and ids."""
        worded = sum(
            not v.isascii() or bool(re.search(r"[A-Za-z]\S*\s+\S", v)) for v in self.values
        )
        return worded * 3 > len(self.values)


def find_columns(header: Sequence[str | None], sample: Sequence[Line]) -> list[Column]:
    """The columns that are named or mostly filled. Other cells come from unquoted delimiters."""
    width = max([len(header), *(len(line.cells) for line in sample)])
    columns: list[Column] = []
    for index in range(1 if len(header) == 1 else width):
        name = header[index] if index < len(header) else None
        values = [cell for line in sample if (cell := cell_at(line.cells, index))]
        if name or len(values) > len(sample) * (0.9 if len(columns) > 1 else 0.5):
            columns.append(Column(index, name, values))
    return columns


def cell_at(cells: Sequence[str | None], index: int) -> str | None:
    return cells[index] if index < len(cells) else None


def named(columns: Sequence[Column], keys: Collection[str]) -> list[Column]:
    return [column for column in columns if column.key in keys]


def text_columns(columns: Sequence[Column], hints: Hints) -> list[Column]:
    """One column, or text and mail columns of which each row fills one."""
    if hints.text_column:
        return [_pick(columns, hints.text_column, "--text-column")]
    texts = named(columns, {"text"}) or named(columns, names.TEXT)
    mails = [column for column in named(columns, names.MAIL) if not _holds_addresses(column)]
    free = [column for column in columns if column.key not in names.NEVER_LABELS | names.LABEL]
    prose = [column for column in free if column.is_prose]
    varied = [column for column in prose if not column.has_few_values]
    # A `review` or `comments` with few values, beside varied prose, may be the moderators' notes.
    may_be_notes = len(texts) == 1 and texts[0].has_few_values and varied
    if len(texts) <= 1 and texts + mails and not may_be_notes:
        return texts + mails
    if not texts and len(varied or prose) == 1:
        return varied or prose
    raise Unreadable(
        f"cannot tell which column holds the text; {listing(columns)}. Choose with --text-column"
    )


def label_columns(columns: Sequence[Column], texts: Sequence[Column], hints: Hints) -> list[Column]:
    others = [column for column in columns if column not in texts]
    if hints.label_column:
        whole = named(columns, {name_key(hints.label_column)})
        parts = [hints.label_column] if whole else hints.label_column.strip(", ").split(",")
        chosen = [_pick(columns, part, "--label-column") for part in parts]
        if any(column in texts for column in chosen):
            raise Unreadable("one column cannot be both text and label; give --text-column too")
        return chosen
    usual = named(others, names.LABEL) or named(others, names.CLASS)
    if len(usual) == 1 or sorted(column.key for column in usual) == ["label", "labels"]:
        return usual
    free = [column for column in others if column.key not in names.NEVER_LABELS]
    likely = usual or [column for column in free if column.has_few_values]
    # Narrow them down, unless that would leave none.
    likely = [column for column in likely if "spam" in map(name_key, column.values)] or likely
    likely = [column for column in likely if not column.is_constant] or likely
    # A `target` is the label in some data sets, and in others the group that is attacked.
    targets = named(likely, {"target"})
    likely = [column for column in targets if are_verdicts(column.values)] or likely
    topics = named(others, {"", *names.TOPIC}) if len(others) == 1 else []
    if len(likely) == 1 and (are_verdicts(likely[0].values) or likely == topics):
        return likely
    raise _no_label_column(columns, likely, scores=any(column.is_numeric for column in free))


def _no_label_column(
    columns: Sequence[Column], likely: Sequence[Column], scores: bool
) -> Unreadable:
    other_way = "label the whole file with LABEL=PATH"
    if len(likely) > 1:
        doubt = f"the label could be in any of {', '.join(map(str, likely))}"
        other_way = "list several 0/1 columns there, separated by commas"
    elif likely:
        values = ", ".join(_quoted(value) for value, _ in Counter(likely[0].values).most_common(5))
        doubt = f"cannot tell whether {likely[0]}, with values such as {values}, is the label"
    else:
        doubt = "found no column of labels"
    threshold = " (and --threshold, if it holds scores)" if scores else ""
    return Unreadable(
        f"{doubt}; {listing(columns)}. Choose with --label-column{threshold}, or {other_way}"
    )


def check_yes_is_not_normal(label: Column, hints: Hints) -> None:
    """No usually marks a normal message, but under a heading such as `approved` yes does."""
    is_settled = hints.normal is not None or hints.no_normal or hints.order
    yeses = ["1"] if hints.threshold is not None else list(filter(as_flag, label.values))
    if yeses and not is_settled and asks_if_normal(label.name or ""):
        raise Unreadable(
            f"under {label}, {yeses[0].strip()!r} seems to mark a normal message. "
            "Name the normal label with --normal"
        )


def _holds_addresses(column: Column) -> bool:
    addresses = sum(bool(re.fullmatch(r"[^@\s]+@\S+", value.strip())) for value in column.values)
    return addresses * 2 > len(column.values)


def _pick(columns: Sequence[Column], wanted: str, flag: str) -> Column:
    found = named(columns, {name_key(wanted)} - {""})
    found = found or [column for column in columns if str(column.index + 1) == wanted.strip()]
    if len(found) == 1:
        return found[0]
    problem = "names several columns, so give a number" if found else "names no column"
    raise Unreadable(f"{flag} {wanted.strip()!r} {problem}; {listing(columns)}")


def listing(columns: Sequence[Column]) -> str:
    shown = (f"{c.index + 1} {c if c.name else f'({_quoted(c.values[0])})'}" for c in columns[:40])
    return f"the columns are: {', '.join(shown)}"


def _quoted(value: str) -> str:
    return repr(value if len(value) <= 30 else f"{value[:30]}…")
