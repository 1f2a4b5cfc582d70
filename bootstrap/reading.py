"""What the use cases on labelled files share: reading the files, and telling the user so."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol, TypeVar

from bootstrap.corpus import Corpus, Hints, Row, read_corpus
from streamer.pretrained.encoder import encoder_of
from streamer.settings import ModelSettings
from streamer.task import Task
from streamer.training.example import Example

_SKIPS_SHOWN = 10
_Labelled = TypeVar("_Labelled", Row, Example)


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


def encode_rows(
    rows: Sequence[_Labelled], settings: ModelSettings, output: Output
) -> list[_Labelled]:
    """The rows, each with its vector if the settings name a pretrained model."""
    if not (rows and (encoder := encoder_of(settings))):
        return list(rows)
    with output.progress("Encoding", len(rows)) as advance:
        documents = encoder.read([row.document for row in rows], advance)
    return [row._replace(document=read) for row, read in zip(rows, documents, strict=True)]
