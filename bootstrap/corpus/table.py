"""From the rows of any table to entries."""

import base64
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from bootstrap.corpus import names
from bootstrap.corpus.cells import are_python_literals, from_python_literal
from bootstrap.corpus.columns import (
    SAMPLE_ROWS,
    cell_at,
    check_sense,
    label_columns,
    listing,
    named,
    survey,
    text_columns,
)
from bootstrap.corpus.header import find_header
from bootstrap.corpus.labels import NEEDS_THRESHOLD
from bootstrap.corpus.mail import has_headers
from bootstrap.corpus.records import Entry, Hints, Line, Skipped
from bootstrap.corpus.spelling import as_flag, as_number, is_fraction, is_missing
from streamer.errors import Unreadable
from streamer.events import epoch_seconds
from streamer.text.document import Document
from streamer.text.mail import read_mail

Cells = list[str | None]


class Table:
    """`label` stands for every row's. `header` is given when the lines cannot hold one."""

    def __init__(
        self,
        lines: Iterable[Line | Skipped],
        hints: Hints,
        label: str | None,
        header: Cells | None = None,
        delimiter: str | None = None,
    ) -> None:
        rest = iter(lines)
        head = list(islice(rest, SAMPLE_ROWS))
        sample = [line for line in head if isinstance(line, Line)]
        if not sample:
            first = f"; {head[0].where}: {head[0][1]}" if head else ""
            raise Unreadable(f"it has no rows{first}")
        self.header, start = (
            find_header(sample, hints, bool(label)) if header is None else (header, 0)
        )
        self._is_grid = header is None
        self.above = start - 1 if self.header and start else start
        self._lines = chain(head[start:], rest)
        self._label, self._threshold = label, hints.threshold
        self._delimiter = delimiter
        self._choose_columns(sample[start:], hints)

    def _choose_columns(self, sample: Sequence[Line], hints: Hints) -> None:
        if not sample:
            raise Unreadable("it has a header but no rows")
        columns = survey(self.header, sample)
        self.listing = listing(columns)
        self.texts = text_columns(columns, hints)
        self._labels = [] if self._label else label_columns(columns, self.texts, hints)
        if len(self._labels) == 1:
            check_sense(self._labels[0], hints)
        spare = [column for column in columns if column not in self.texts + self._labels]

        def first(*keys: str) -> int | None:
            return next((column.index for key in keys for column in named(spare, {key})), None)

        self._id, self._author = first(*names.ID), first(*names.AUTHOR)
        self._traits, self._automatic = first("traits"), first("automatic")
        self._channel, self._time = first("channel"), first("timestamp", "date", "time")
        self._subject = None if hints.text_column else first("subject")
        self._bodies = [(column.index, column.key) for column in self.texts]
        self._width = columns[-1].index + 1
        self._literals = self._traits is None and are_python_literals(self.texts[0].values)
        self._flags = len(self._labels) > 1 and hints.label_column is not None
        values = {value for column in self._labels for value in column.values}
        # Where people only tick what applies, an empty cell is a no. Beside zeros it is unknown.
        is_ticked = self._threshold is None and False not in map(as_flag, values)
        self._blank_is_no = self._flags and is_ticked
        if self._flags and self._threshold is None and sum(map(is_fraction, values)) > 1:
            raise Unreadable(f"{NEEDS_THRESHOLD}; {self.listing}")
        whole = [line.cells for line in sample if not any(line.cells[self._width :])]
        self._seen = {cell_at(cells, column.index) for cells in whole for column in self._labels}

    def describe(self) -> str:
        text = " or ".join(map(str, self.texts))
        subject = "the subject and " if self._subject is not None else ""
        labels = (", " if self._flags else " or ").join(map(str, self._labels))
        label = f"label from {labels}" if labels else f"all labelled {self._label}"
        title = f"; title rows passed over: {self.above}" if self.above else ""
        cut = f" (1 from {self._threshold:g} up)" if labels and self._threshold is not None else ""
        return (
            f"{'' if self.header else 'no header; '}text from {subject}{text}, {label}{cut}{title}"
        )

    def __iter__(self) -> Iterator[Entry | Skipped]:
        for line in self._lines:
            if isinstance(line, Skipped):
                yield line
            elif not (self._is_grid and line.cells == self.header):
                try:
                    yield self._entry(line)
                except Unreadable as problem:
                    yield Skipped(line.where, str(problem))

    def _entry(self, line: Line) -> Entry:
        cells = line.cells
        if self._delimiter and any(cells[self._width :]):
            cells = self._rejoin(cells, self._delimiter)
        document = self._document(cells)
        label = sys.intern(self._label or self._label_of(cells))
        id_, author = cell_at(cells, self._id), cell_at(cells, self._author)
        automatic = (flag := cell_at(cells, self._automatic)) is not None and bool(as_flag(flag))
        channel, time = cell_at(cells, self._channel), cell_at(cells, self._time)
        sent = channel or None, epoch_seconds(time) if time else None
        return Entry(id_ or None, document, label, author or None, line.where, automatic, *sent)

    def _rejoin(self, cells: Cells, delimiter: str) -> Cells:
        """Puts back together a text whose delimiters were not quoted."""
        last = max(index for index, cell in enumerate(cells) if cell)
        start = self.texts[0].index
        end = start + last + 2 - self._width
        text = delimiter.join(cell or "" for cell in cells[start:end])
        joined = [*cells[:start], text, *cells[end:]]
        moved = [column.index for column in self._labels if column.index > start]
        if all(joined[index] and joined[index] in self._seen for index in moved):
            return joined
        if all(cells[index] and cells[index] in self._seen for index in moved):
            return cells
        raise Unreadable(f"{last + 1} cells where {self._width} were expected; quote the text")

    def _document(self, cells: Cells) -> Document:
        subject, traits = cell_at(cells, self._subject), cell_at(cells, self._traits) or ""
        for index, key in self._bodies:
            body = cell_at(cells, index)
            if not body:
                continue
            if key == "emailbase64":
                return read_mail(_from_base64(body))
            if key == "email" and has_headers(body.encode(), fewest=1):
                return read_mail(body.encode())
            text = from_python_literal(body) if self._literals else body
            return Document(f"{subject}\n{text}" if subject else text, traits)
        # JSON can say that a message was empty; an empty cell says only that it is missing.
        if subject or traits or any(cell_at(cells, index) == "" for index, _ in self._bodies):
            return Document(subject or "", traits)
        raise Unreadable("no text")

    def _label_of(self, cells: Cells) -> str:
        if self._flags:
            return self._flags_of(cells)
        found = [self._label_at(cells, column.index) for column in self._labels]
        if not self._is_grid and all(cell is None for cell in found):
            raise Unreadable("no label")
        return next(filter(None, found), "")

    def _label_at(self, cells: Cells, index: int) -> str | None:
        cell = cell_at(cells, index)
        if self._threshold is None:
            return cell
        if cell is None or is_missing(cell):
            return None
        if (score := as_number(cell)) is None:
            raise Unreadable(f"{cell[:50]!r} is not a number, which --threshold needs")
        return "1" if score >= self._threshold else "0"

    def _flags_of(self, cells: Cells) -> str:
        flags = {}
        for column in self._labels:
            cell = self._label_at(cells, column.index)
            if cell or self._blank_is_no:
                flags[str(column)] = as_flag(cell or "0")
        for name, flag in flags.items():
            if flag is None:
                raise Unreadable(f"{name} must be 0 or 1, since --label-column names several")
        if not flags:
            raise Unreadable("no label")
        return json.dumps(flags)


def _from_base64(cell: str) -> bytes:
    try:
        return base64.b64decode("".join(cell.split()), validate=True)
    except ValueError:
        raise Unreadable("`email_base64` is not base64") from None
