"""What the use cases on labelled files share: reading the files, and telling the user so."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from bootstrap.corpus import Corpus, Hints, read_corpus
from streamer.task import Task

_SKIPS_SHOWN = 10


class Output(Protocol):
    """Where a use case sends notes and progress while it works, such as `streamer.cli.output`."""

    def note(self, text: str) -> None: ...
    def progress(
        self, what: str, total: int | None = None
    ) -> AbstractContextManager[Callable[[int], None]]: ...


def read_files(files: list[str], hints: Hints, task: Task | None, output: Output) -> Corpus:
    """Reads them, and says what was inferred and what was skipped."""
    with output.progress("Reading") as advance:
        corpus = read_corpus(files, hints, task, advance)
    for line in corpus.notes:
        output.note(line)
    output.note(f"Read {len(corpus.rows):,} rows, and skipped {len(corpus.skipped):,}.")
    for row in corpus.skipped[:_SKIPS_SHOWN]:
        output.note(f"  {row.where}: {row.cause}")
    if len(corpus.skipped) > _SKIPS_SHOWN:
        output.note(f"  and {len(corpus.skipped) - _SKIPS_SHOWN:,} more, which --json lists")
    return corpus
