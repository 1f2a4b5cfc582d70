"""The flags that the commands on labelled files share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from streamer.cli.options import FromFlags

if TYPE_CHECKING:
    from bootstrap.corpus import Hints

FILES_HELP = "Labelled files or folders, or LABEL=PATH."
Files = Annotated[list[str], Argument(help=FILES_HELP)]
Starter = Annotated[
    list[str] | None,
    Option(
        metavar="SETS", help="Start from built-in rows: spam, abuse, spam,abuse or abuse=CLASS."
    ),
]
Pretrained = Annotated[
    str | None,
    Option(metavar="NAME", help="A second opinion: a Hugging Face model, a folder, or none."),
]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Write a page of charts and mistakes.")
]


@contextmanager
def _hints(
    normal: Annotated[str | None, Option(help="The label of messages that need no action.")] = None,
    no_normal: Annotated[bool, Option("--no-normal", help="Routing: no label is normal.")] = False,
    order: Annotated[
        str | None, Option(help="Ordinal: the labels, mildest first, as a,b,c.")
    ] = None,
    multi_label: Annotated[
        bool, Option("--multi-label", help="A cell holds several labels.")
    ] = False,
    text_column: Annotated[str | None, Option(help="The text's column, by name or number.")] = None,
    label_column: Annotated[
        str | None, Option(help="The label's column, by name or number.")
    ] = None,
    threshold: Annotated[
        float | None, Option(help="The labels are scores: 1 from this one up, and otherwise 0.")
    ] = None,
    encoding: Annotated[str | None, Option(help="The files' encoding, such as cp1250.")] = None,
) -> Iterator["Hints"]:
    from bootstrap.corpus import Hints

    steps = tuple(step.strip() for step in order.split(",")) if order else ()
    yield Hints(
        text_column, label_column, normal, no_normal, steps, multi_label, threshold, encoding
    )


CorpusFlags = Annotated["Hints", FromFlags(_hints)]
