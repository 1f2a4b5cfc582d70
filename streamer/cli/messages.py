"""The messages that `streamer score` is given: lines of JSON, saved mails and mboxes."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from streamer.cli.output import note
from streamer.cli.saved_mail import has_mail_name, mails_in, sniffed
from streamer.cli.streams import chunks_of, line_batches, opened
from streamer.errors import Unreadable, UsageError
from streamer.intake.reader import Incoming, Reader
from streamer.settings import InputSettings

Batch = tuple[Iterable[str], list[Incoming]]  # the messages' sources, such as inbox.mbox:12, first
_MAILS_A_BATCH = 200


class MessageFiles:
    """What cannot be read is named on standard error, and the rest goes on."""

    def __init__(self, settings: InputSettings, files: Sequence[Path]) -> None:
        self._files = files
        self._expects_mail = settings.format == "email"
        self._json = Reader(settings.model_copy(update={"format": "json"}))
        self._mail = Reader(
            InputSettings(format="email", max_record_bytes=settings.max_record_bytes)
        )
        self._failed: Counter[str] = Counter()

    def batches(self) -> Iterator[Batch]:
        for file in self._files:
            name = os.fsencode(file).decode(errors="replace")  # JSON cannot hold every file's name
            try:
                yield from self._file(file, name)
            except (Unreadable, OSError) as problem:
                reason = problem.strerror if isinstance(problem, OSError) else problem
                if len(self._files) == 1:
                    raise UsageError(f"{name}: {reason}") from None
                self._fail("files", name, reason)

    def raise_if_any_failed(self) -> None:
        if not self._failed:
            return
        counts = " and ".join(f"{count:,} of the {kind}" for kind, count in self._failed.items())
        hint = '. Each line must be a JSON message, such as {"id": "m1", "text": "hello"}'
        raise UsageError(f"{counts} got no verdict{hint if 'lines' in self._failed else ''}")

    def _file(self, file: Path, name: str) -> Iterator[Batch]:
        if has_mail_name(file):
            from bootstrap.corpus.files import load

            yield from self._mails(load(file), name)
            return
        with opened(file) as stream:
            raw, chunks = None, chunks_of(stream)
            if self._expects_mail or name != "-":
                raw, chunks = sniffed(chunks)
            yield from self._lines(chunks, name) if raw is None else self._mails(raw, name)

    def _lines(self, chunks: Iterable[bytes], name: str) -> Iterator[Batch]:
        prefix = f"{name}: " if len(self._files) > 1 else ""
        for lines in line_batches(chunks):
            numbers, messages = [], []
            for number, line in lines:
                try:
                    if message := self._json.message(line, b"%d" % number):
                        numbers.append(number)
                        messages.append(message)
                except Unreadable as problem:
                    self._fail("lines", f"{prefix}line {number}", problem)
            yield (f"{name}:{number}" for number in numbers), messages

    def _mails(self, raw: bytes, name: str) -> Iterator[Batch]:
        mails = mails_in(raw, name)
        while some := list(islice(mails, _MAILS_A_BATCH)):
            sources, messages = [], []
            for source, mail in some:
                try:
                    if message := self._mail.message(mail):
                        sources.append(source)
                        messages.append(message)
                except Unreadable as problem:
                    self._fail("mails", source, problem)
            yield sources, messages

    def _fail(self, kind: str, where: str, reason: object) -> None:
        note(f"{where}: {reason}")
        self._failed[kind] += 1
