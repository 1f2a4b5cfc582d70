"""From the lines of any table to labelled rows."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from bootstrap.corpus import names
from bootstrap.corpus.columns import (
    SAMPLE_ROWS,
    cell_at,
    check_yes_is_not_normal,
    find_columns,
    label_columns,
    listing,
    named,
    text_columns,
)
from bootstrap.corpus.header import find_header
from bootstrap.corpus.labels import NEEDS_THRESHOLD
from bootstrap.corpus.mail import has_headers
from bootstrap.corpus.records import Cells, Hints, Line, Skipped
from streamer.errors import Unreadable
from streamer.events import as_name, as_optional_name, epoch_seconds, storable
from streamer.intake.label_spelling import as_flag, as_number, is_fraction, is_missing
from streamer.intake.reader import from_base64
from streamer.store.labels.seed_rows import Row
from streamer.text.document import Document, in_community
from streamer.text.mail import parse_mail


class Table:
    """`label`, if given, labels every row. JSON and Parquet give their keys as the `header`."""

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
            causes = [f"; {line.where}: {line.cause}" for line in head if isinstance(line, Skipped)]
            raise Unreadable(f"it has no rows{causes[0] if causes else ''}")
        self.header, start = (
            find_header(sample, hints, bool(label)) if header is None else (header, 0)
        )
        self._has_keys = header is not None
        self._title_rows = start - 1 if self.header and start else start
        self._lines = chain(head[start:], rest)
        self._label, self._threshold = label, hints.threshold
        self._delimiter = delimiter
        self._choose_columns(sample[start:], hints)

    def _choose_columns(self, sample: Sequence[Line], hints: Hints) -> None:
        if not sample:
            raise Unreadable("it has a header but no rows")
        columns = find_columns(self.header, sample)
        self.listing = listing(columns)
        self._texts = text_columns(columns, hints)
        self._labels = [] if self._label else label_columns(columns, self._texts, hints)
        if len(self._labels) == 1:
            check_yes_is_not_normal(self._labels[0], hints)
        spare = [column for column in columns if column not in self._texts + self._labels]
        self._optional = {
            field: found[0].index
            for field, keys in names.OPTIONAL.items()
            if (found := [column for key in keys for column in named(spare, {key})])
        }
        if hints.text_column:
            self._optional.pop("subject", None)
        self._width = columns[-1].index + 1
        self._is_column_per_label = len(self._labels) > 1 and hints.label_column is not None
        values = {value for column in self._labels for value in column.values}
        # Where people only tick what applies, an empty cell is a no. Beside zeros it is unknown.
        is_ticked = self._threshold is None and False not in map(as_flag, values)
        self._blank_is_no = self._is_column_per_label and is_ticked
        has_scores = self._threshold is None and sum(map(is_fraction, values)) > 1
        if self._is_column_per_label and has_scores:
            raise Unreadable(f"{NEEDS_THRESHOLD}; {self.listing}")
        whole = [line.cells for line in sample if not any(line.cells[self._width :])]
        self._usual_labels = {cell_at(row, label.index) for row in whole for label in self._labels}
        times = [column for column in named(spare, names.TIME) if column.values]
        self._has_times = not self._optional.keys().isdisjoint(names.TIME)
        self._ignores_times = bool(times) and not any(epoch_seconds(c.values[0]) for c in times)

    def describe(self) -> str:
        note = "text from " if self.header else "no header; text from "
        if "subject" in self._optional:
            note += "the subject and "
        note += " or ".join(map(str, self._texts))
        labels = (", " if self._is_column_per_label else " or ").join(map(str, self._labels))
        note += f", label from {labels}" if labels else f", all labelled {self._label}"
        if labels and self._threshold is not None:
            note += f" (1 from {self._threshold:g} up)"
        if self._title_rows:
            note += f"; title rows passed over: {self._title_rows}"
        if self._ignores_times:
            note += "; times are ignored unless written as 2026-01-02 15:04 or as epoch numbers"
        return note

    def rows(self, source: str) -> Iterator[Row | Skipped]:
        for line in self._lines:
            if isinstance(line, Skipped):
                yield line
            elif self._has_keys or line.cells != self.header:  # joined files repeat the header
                try:
                    yield self._row(line, source)
                except Unreadable as problem:
                    yield Skipped(line.where, str(problem))

    def _row(self, line: Line, source: str) -> Row:
        cells = line.cells + [None] * (self._width - len(line.cells))
        if self._delimiter and len(cells) > self._width and any(cells[self._width :]):
            cells = self._rejoin(cells, self._delimiter)
        fields = {name: cell for name, at in self._optional.items() if (cell := cells[at])}
        document, sender = self._content(cells, fields.get("subject"), fields.get("traits", ""))
        label = sys.intern(self._label or self._label_of(cells))
        if not fields:  # the usual case, and much faster
            return Row(None, document, label, sender, line.where, source)
        return Row(
            id=as_name(fields["id"]) if "id" in fields else None,
            document=in_community(document, as_optional_name(fields.get("community"))),
            truth=label,
            author=as_optional_name(fields.get("author")) or sender,
            where=line.where,
            source=source,
            automatic="automatic" in fields and bool(as_flag(fields["automatic"])),
            channel=as_optional_name(fields.get("channel")),
            timestamp=_timestamp(fields) if self._has_times else None,
        )

    def _rejoin(self, cells: Cells, delimiter: str) -> Cells:
        """Joins the cells of a text that was split because its delimiters were not quoted."""
        last = max(index for index, cell in enumerate(cells) if cell)
        start = self._texts[0].index
        end = start + last + 2 - self._width
        text = delimiter.join(cell or "" for cell in cells[start:end])
        joined = [*cells[:start], text, *cells[end:]]
        moved = [column.index for column in self._labels if column.index > start]
        if all(joined[index] and joined[index] in self._usual_labels for index in moved):
            return joined
        if all(cells[index] and cells[index] in self._usual_labels for index in moved):
            return cells
        raise Unreadable(f"{last + 1} cells where {self._width} were expected; quote the text")

    def _content(
        self, cells: Cells, subject: str | None, traits: str
    ) -> tuple[Document, str | None]:
        """The row's document and, if it is a raw mail, its sender."""
        for column in self._texts:
            if not (body := cells[column.index]):
                continue
            if column.key == "emailbase64":
                mail = parse_mail(from_base64(body))
            elif column.key == "email" and has_headers(body.encode(), at_least=1):
                mail = parse_mail(body.encode())
            else:
                return Document(storable(f"{subject}\n{body}" if subject else body), traits), None
            return mail.document, mail.sender
        # JSON can say that a message was empty; an empty cell says only that it is missing.
        if subject or traits or any(cells[text.index] == "" for text in self._texts):
            return Document(storable(subject or ""), traits), None
        raise Unreadable("no text")

    def _label_of(self, cells: Cells) -> str:
        if self._is_column_per_label:
            return self._flags_of(cells)
        label = None
        for column in self._labels:
            if not label and (cell := self._label_at(cells, column.index)) is not None:
                label = cell
        if label is None and self._has_keys:
            raise Unreadable("no label")
        return label or ""

    def _label_at(self, cells: Cells, index: int) -> str | None:
        cell = cells[index]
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


def _timestamp(fields: dict[str, str]) -> float | None:
    stamp, date, time = map(fields.get, names.TIME)
    if date and time and not stamp:
        # A spreadsheet's date cell has a time of midnight, which is cut off.
        return epoch_seconds(f"{date[:10]}T{time}") or epoch_seconds(date)
    written = stamp or date or time
    return epoch_seconds(written) if written else None
