"""Choosing the reader for each file or folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from bootstrap.corpus import files
from bootstrap.corpus.delimited import find_delimiter, read_delimited
from bootstrap.corpus.encoding import Text, decode
from bootstrap.corpus.fasttext import is_fasttext, read_fasttext
from bootstrap.corpus.files import load, suffix
from bootstrap.corpus.jsonrows import is_json, read_json
from bootstrap.corpus.mail import has_headers, is_mbox, split_mbox
from bootstrap.corpus.names import is_known, name_key
from bootstrap.corpus.records import Hints, Skipped
from bootstrap.corpus.table import Table
from streamer.errors import Unreadable, UsageError
from streamer.events import as_name, storable
from streamer.store.labels.seed_rows import Row
from streamer.text.document import Document
from streamer.text.mail import parse_mail

Rows = Iterator[Row | Skipped]

_JSON = {".jsonl", ".ndjson", ".json"}
_TABLES = {".csv", ".tsv", ".xlsx", ".parquet", *_JSON}
_MAILBOXES = {".mbox", ".mbx"}


@dataclass
class Reader:
    hints: Hints
    notes: list[str]
    source: str = ""  # the full path of the file or folder that is being read
    first_table: str = ""  # how it was read, to add to an error about the labels

    def read(self, source: str) -> Rows:
        label, path = _parse(source)
        self.source = as_name(os.path.abspath(path))  # noqa: PTH100 - resolve() follows links
        try:
            yield from self._folder(path, label) if path.is_dir() else self._file(path, label)
        except Unreadable as problem:
            raise UsageError(f"{path}: {problem}") from None

    def _file(self, path: Path, label: str | None) -> Rows:
        name, raw = str(path), load(path)
        if raw.startswith(b"PK\x03\x04"):
            return self._workbook(name, raw, label)
        if raw.startswith(b"PAR1") and b"\0" in raw:
            from bootstrap.corpus.parquet import read_parquet  # pyarrow is slow to import

            keys, records = read_parquet(name, raw)
            return self._table(name, Table(records, self.hints, label, header=keys))
        if suffix(path) == ".eml" or (suffix(path) not in _TABLES and _is_mail(raw)):
            place = files.folder_label(path.resolve().parent.name)
            named = files.file_label(path) if _is_mailbox(path, raw) else place
            return self._messages(path, raw, label or named)
        text = self._decode(path, raw)
        if is_json(text) or suffix(path) in _JSON:
            keys, lines = read_json(name, text)
            return self._table(name, Table(lines, self.hints, label, header=keys))
        if is_fasttext(text):
            self.notes.append(f"{path}: one message a line, with fastText's labels")
            hints = Hints(threshold=self.hints.threshold)
            table = Table(read_fasttext(name, text), hints, label, header=["text", "label"])
            return table.rows(self.source)
        if label and suffix(path) not in _TABLES and not self.hints.text_column:
            self.notes.append(f"{path}: one message a line, all labelled {label}")
            return (
                self._text(line.rstrip("\r\n"), label, f"{path}:{number}")
                for number, line in enumerate(text, 1)
                if line.strip()
            )
        delimiter = find_delimiter(text)
        rows = read_delimited(name, text, delimiter)
        return self._table(name, Table(rows, self.hints, label, delimiter=delimiter))

    def _table(self, name: str, table: Table) -> Rows:
        self.notes.append(f"{name}: {table.describe()}")
        self.first_table = self.first_table or f"{self.notes[-1]}; {table.listing}"
        return table.rows(self.source)

    def _workbook(self, name: str, raw: bytes, label: str | None) -> Rows:
        """Reads the main sheet, and others that have its header or usual column names."""
        from bootstrap.corpus.sheets import read_sheets  # openpyxl is slow to import

        tables, problems = {}, {}
        sheets = read_sheets(name, raw)
        for title, lines in sheets.items():
            try:
                tables[title] = Table(lines, self.hints, label)
            except Unreadable as problem:
                problems[title] = str(problem)
        if not tables:
            largest = max(problems, key=lambda title: len(sheets[title]), default="")
            raise Unreadable(problems.get(largest, "it has no rows"))
        main = max(tables, key=lambda t: (_has_usual_names(tables[t]), len(sheets[t])))
        parts = []
        for title in sheets:
            table = tables.get(title)
            if table and (_names(table) == _names(tables[main]) or _has_usual_names(table)):
                parts.append(self._table(title, table))
            else:
                cause = problems.get(title, f"its columns are not those of {main}")
                self.notes.append(f"{title} was not read: {cause}")
        return chain.from_iterable(parts)

    def _folder(self, root: Path, label: str | None) -> Rows:
        paths = list(files.walk(root))
        if not paths:
            raise Unreadable("the folder holds no files")
        depth = None if label else files.label_depth(root, paths)
        if files.is_maildir(root) and any(map(files.is_maildir, root.glob(".*"))):
            self.notes.append(f"{root}: its subfolders are read only if given, as LABEL=PATH")
        places: dict[str, str] = {}
        for path in paths:
            parts = path.relative_to(root).parts[:-1]
            place = root.resolve().name if depth is None else "".join(parts[depth : depth + 1])
            if place and not label:
                places[place] = files.folder_label(place.removesuffix(".mbox"))
            try:
                yield from self._in_folder(path, label, places.get(place), loose=not parts)
            except Unreadable as problem:
                if suffix(path) in _TABLES and place:
                    raise UsageError(f"{path}: {problem}") from None
                yield Skipped(str(path), str(problem))
        renamed = [f"{place} is {name}" for place, name in places.items() if place != name]
        if renamed:
            self.notes.append(f"{root}: labels from folder names; {', '.join(renamed)}")

    def _in_folder(self, path: Path, label: str | None, place: str | None, loose: bool) -> Rows:
        """`place` is the folder's label, which a table does not take. A `loose` file is directly
        in the folder that was given, and if it is an mbox its name is its label."""
        if suffix(path) in _TABLES:
            return self._file(path, label)
        raw = load(path)
        if loose and not label and _is_mailbox(path, raw):
            place = files.file_label(path)
        if not (label := label or place):
            raise Unreadable("it is not in a folder named for a label")
        return self._messages(path, raw, label)

    def _messages(self, path: Path, raw: bytes, label: str) -> Rows:
        kind = suffix(path)
        if _is_mailbox(path, raw):
            for line, message in split_mbox(raw):
                yield self._mail(message, label, f"{path}:{line}")
        elif raw.strip() and (kind == ".eml" or path.parent.name == "cur" or _is_mail(raw)):
            yield self._mail(raw, label, str(path))
        else:
            yield self._text("".join(decode(raw, self.hints.encoding)), label, str(path))

    def _text(self, text: str, label: str, where: str) -> Row:
        return Row(None, Document(storable(text)), label, None, where, self.source)

    def _mail(self, raw: bytes, label: str, where: str) -> Row | Skipped:
        try:
            mail = parse_mail(raw)
        except Unreadable as problem:
            return Skipped(where, str(problem))
        return Row(None, mail.document, label, mail.sender, where, self.source)

    def _decode(self, path: Path, raw: bytes) -> Text:
        text = decode(raw, self.hints.encoding)
        if not (self.hints.encoding or text.encoding.startswith("utf")):
            self.notes.append(
                f"{path}: not UTF-8, so read as {text.encoding} (change it with --encoding)"
            )
        if line := text.first_damaged_line():
            self.notes.append(
                f"{path}: bytes that are not {text.encoding} were replaced, first on line {line}. "
                "If the file is in another encoding, give --encoding"
            )
        return text


def _has_usual_names(table: Table) -> bool:
    return any(map(is_known, table.header))


def _names(table: Table) -> set[str]:
    return set(map(name_key, table.header))


def _parse(source: str) -> tuple[str | None, Path]:
    label, equals, rest = source.partition("=")
    if os.path.lexists(source) or not (equals and label.strip() and rest):
        label, rest = "", source
    path = Path(os.path.expanduser(rest))  # noqa: PTH111 - Path.expanduser raises on an unknown user
    if not rest or not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a locked folder
        raise UsageError(f"{rest}: no such file or folder")
    return label.strip() or None, path


def _is_mail(raw: bytes) -> bool:
    """One header could be a line of prose, but not after an mbox's separator."""
    return has_headers(raw) or is_mbox(raw, at_least=1)


def _is_mailbox(path: Path, raw: bytes) -> bool:
    """A saved mail often starts like an mbox, so with one message the file's name decides."""
    if suffix(path) == ".eml" or path.parent.name in ("cur", "new"):
        return False
    return is_mbox(raw, at_least=1 if suffix(path) in _MAILBOXES or path.name == "mbox" else 2)
