"""Which reader a source needs."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from bootstrap.corpus import folders
from bootstrap.corpus.delimited import find_delimiter, read_delimited
from bootstrap.corpus.encoding import BYTE_ORDER_MARKS, Text, decode
from bootstrap.corpus.fasttext import is_fasttext, read_fasttext
from bootstrap.corpus.files import load, suffix
from bootstrap.corpus.jsonrows import is_json, read_json
from bootstrap.corpus.mail import has_headers, is_mbox, split_mbox
from bootstrap.corpus.names import is_known, name_key
from bootstrap.corpus.normal import is_usual_label
from bootstrap.corpus.records import Entry, Hints, Skipped
from bootstrap.corpus.table import Table
from streamer.errors import Unreadable, UsageError
from streamer.events import as_name
from streamer.text.document import Document
from streamer.text.mail import read_mail

Entries = Iterator[Entry | Skipped]

_JSON = {".jsonl", ".ndjson", ".json"}
_TABLES = {".csv", ".tsv", ".xlsx", ".parquet", *_JSON}
_MAILBOXES = {".mbox", ".mbx"}


@dataclass
class Reader:
    hints: Hints
    notes: list[str]
    first_table: str = ""  # how it was read, to show beside a question about the labels

    def read(self, source: str) -> Entries:
        label, path = _parse(source)
        try:
            yield from self._folder(path, label) if path.is_dir() else self._file(path, label)
        except Unreadable as problem:
            raise UsageError(f"{path}: {problem}") from None

    def _file(self, path: Path, label: str | None) -> Entries:
        raw = load(path)
        if raw.startswith(b"PK\x03\x04"):
            return self._workbook(str(path), raw, label)
        if raw.startswith(b"PAR1") and b"\0" in raw:
            return self._parquet(str(path), raw, label)
        self._require_text(raw)
        if suffix(path) == ".eml" or (suffix(path) not in _TABLES and has_headers(raw)):
            place = folders.folder_label(path.resolve().parent.name)
            named = folders.file_label(path) if _is_mailbox(path, raw) else place
            return self._messages(path, raw, label or named)
        text = self._decode(path, raw)
        if is_json(text) or suffix(path) in _JSON:
            keys, lines = read_json(str(path), text)
            return self._table(str(path), Table(lines, self.hints, label, header=keys))
        if is_fasttext(text):
            self.notes.append(f"{path}: one message a line, with fastText's labels")
            return read_fasttext(str(path), text, label)
        if label and suffix(path) not in _TABLES and not self.hints.text_column:
            self.notes.append(f"{path}: one message a line, all labelled {label}")
            return (
                Entry(None, Document(line.rstrip("\r\n")), label, None, f"{path}:{number}")
                for number, line in enumerate(text, 1)
                if line.strip()
            )
        delimiter = find_delimiter(text)
        rows = read_delimited(str(path), text, delimiter)
        return self._table(str(path), Table(rows, self.hints, label, delimiter=delimiter))

    def _table(self, name: str, table: Table) -> Entries:
        self.notes.append(f"{name}: {table.describe()}")
        self.first_table = self.first_table or f"{self.notes[-1]}; {table.listing}"
        return iter(table)

    def _parquet(self, name: str, raw: bytes, label: str | None) -> Entries:
        # Like openpyxl, pyarrow is slow to import.
        from bootstrap.corpus.parquet import read_parquet

        keys, lines = read_parquet(name, raw)
        return self._table(name, Table(lines, self.hints, label, header=keys))

    def _workbook(self, name: str, raw: bytes, label: str | None) -> Entries:
        """Reads the main sheet, and others that have its header or usual column names."""
        # openpyxl is slow to import, and most files are not workbooks.
        from bootstrap.corpus.sheets import read_sheets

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
        main = max(tables, key=lambda t: (_is_named(tables[t]), len(sheets[t])))
        parts = []
        for title in sheets:
            table = tables.get(title)
            if table and (_names(table) == _names(tables[main]) or _is_named(table)):
                parts.append(self._table(title, table))
            else:
                cause = problems.get(title, f"its columns are not those of {main}")
                self.notes.append(f"{title} was not read: {cause}")
        return chain.from_iterable(parts)

    def _folder(self, root: Path, label: str | None) -> Entries:
        files = list(folders.walk(root))
        if not files:
            raise Unreadable("the folder holds no files")
        depth = None if label else folders.label_depth(root, files)
        if folders.is_maildir(root) and any(map(folders.is_maildir, root.glob(".*"))):
            self.notes.append(f"{root}: its subfolders are read only if given, as LABEL=PATH")
        places: dict[str, str] = {}
        for path in files:
            parts = path.relative_to(root).parts[:-1]
            place = root.resolve().name if depth is None else "".join(parts[depth : depth + 1])
            if place and not label:
                places[place] = folders.folder_label(place.removesuffix(".mbox"))
            try:
                yield from self._member(path, label, places.get(place), loose=not parts)
            except Unreadable as problem:
                if suffix(path) in _TABLES and place:
                    raise UsageError(f"{path}: {problem}") from None
                yield Skipped(str(path), str(problem))
        renamed = [f"{place} is {name}" for place, name in places.items() if place != name]
        if renamed:
            self.notes.append(f"{root}: labels from folder names; {', '.join(renamed)}")

    def _member(self, path: Path, label: str | None, place: str | None, loose: bool) -> Entries:
        """A table's own labels come before its folder's. A loose mbox is named for its label."""
        if suffix(path) in _TABLES:
            try:
                return self._file(path, label)
            except Unreadable:
                if not (place and is_usual_label(place)):
                    raise
                return self._file(path, place)
        raw = load(path)
        if loose and not label and _is_mailbox(path, raw):
            place = folders.file_label(path)
        if not (label := label or place):
            raise Unreadable("it is not in a folder named for a label")
        return self._messages(path, raw, label)

    def _messages(self, path: Path, raw: bytes, label: str) -> Entries:
        kind = suffix(path)
        if _is_mailbox(path, raw):
            for line, message in split_mbox(raw):
                yield _mail(message, label, f"{path}:{line}")
        elif raw.strip() and (kind == ".eml" or path.parent.name == "cur" or has_headers(raw)):
            yield _mail(raw, label, str(path))
        else:
            self._require_text(raw)
            yield Entry(
                None, Document("".join(decode(raw, self.hints.encoding))), label, None, str(path)
            )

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

    def _require_text(self, raw: bytes) -> None:
        if raw.startswith(b"\xd0\xcf\x11\xe0"):
            raise Unreadable(
                "it is an old or password-protected Office file; save it as xlsx or CSV"
            )
        if raw[257:262] == b"ustar":
            raise Unreadable("it is a tar archive; unpack it and give the folder")
        head = raw[:1024]
        is_binary = b"\0\0" in head or head.count(0) > len(head) / 10
        if is_binary and not (self.hints.encoding or raw.startswith(BYTE_ORDER_MARKS)):
            raise Unreadable(
                "it is not text, mail, xlsx or Parquet. If it is UTF-16 or UTF-32 with no "
                "byte-order mark, give --encoding, such as utf-16-le"
            )
        if not raw.strip():
            raise Unreadable("it is empty")


def _is_named(table: Table) -> bool:
    return any(map(is_known, table.header))


def _names(table: Table) -> set[str]:
    return set(map(name_key, table.header))


def full_path(source: str) -> str:
    """The name under which a source's rows are stored."""
    return as_name(os.path.abspath(_parse(source)[1]))  # noqa: PTH100 - resolve() follows links


def _parse(source: str) -> tuple[str | None, Path]:
    label, equals, rest = source.partition("=")
    if os.path.lexists(source) or not (equals and label.strip() and rest):
        label, rest = "", source
    path = Path(os.path.expanduser(rest))  # noqa: PTH111 - Path.expanduser raises on an unknown user
    if not rest or not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a locked folder
        raise UsageError(f"{rest}: no such file or folder")
    return label.strip() or None, path


def _is_mailbox(path: Path, raw: bytes) -> bool:
    """A single saved mail often starts as an mbox does, so the name decides for one message."""
    if suffix(path) == ".eml" or path.parent.name in ("cur", "new"):
        return False
    return is_mbox(raw, fewest=1 if suffix(path) in _MAILBOXES or path.name == "mbox" else 2)


def _mail(raw: bytes, label: str, where: str) -> Entry | Skipped:
    try:
        return Entry(None, read_mail(raw), label, None, where)
    except Unreadable as problem:
        return Skipped(where, str(problem))
