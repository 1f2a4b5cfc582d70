"""The flags that the commands on labelled files share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bootstrap.corpus import Corpus, Hints
    from streamer.task import Task

Files = Annotated[list[str], typer.Argument(help="Labelled files or folders, or LABEL=PATH.")]
Normal = Annotated[str | None, typer.Option(help="The label of messages that need no action.")]
NoNormal = Annotated[bool, typer.Option("--no-normal", help="Routing: no label is normal.")]
Order = Annotated[str | None, typer.Option(help="Ordinal: the labels, mildest first, as a,b,c.")]
MultiLabel = Annotated[bool, typer.Option("--multi-label", help="A cell holds several labels.")]
TextColumn = Annotated[str | None, typer.Option(help="The text's column, by name or number.")]
LabelColumn = Annotated[str | None, typer.Option(help="The label's column, by name or number.")]
Threshold = Annotated[
    float | None, typer.Option(help="The labels are scores: 1 from this one up, and otherwise 0.")
]
Encoding = Annotated[str | None, typer.Option(help="The files' encoding, such as cp1250.")]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write a page of charts and mistakes.")
]

_SKIPS_SHOWN = 10


def hints_from(
    text_column: str | None,
    label_column: str | None,
    normal: str | None,
    no_normal: bool,
    order: str | None,
    multi_label: bool,
    threshold: float | None,
    encoding: str | None,
) -> "Hints":
    from bootstrap.corpus import Hints

    steps = tuple(step.strip() for step in order.split(",")) if order else ()
    return Hints(
        text_column, label_column, normal, no_normal, steps, multi_label, threshold, encoding
    )


def read_files(files: list[str], hints: "Hints", task: "Task | None") -> "Corpus":
    """Reads them, and says what was inferred and what was skipped."""
    from bootstrap.corpus import read_corpus
    from streamer.cli.output import note, progress

    with progress("Reading") as advance:
        corpus = read_corpus(files, hints, task, advance)
    for line in corpus.notes:
        note(line)
    note(f"Read {len(corpus.rows):,} rows, and skipped {len(corpus.skipped):,}.")
    for where, cause in corpus.skipped[:_SKIPS_SHOWN]:
        note(f"  {where}: {cause}")
    if len(corpus.skipped) > _SKIPS_SHOWN:
        note(f"  and {len(corpus.skipped) - _SKIPS_SHOWN:,} more, which --json lists")
    return corpus
