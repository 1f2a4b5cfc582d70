"""The flags that the commands on labelled files share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from bootstrap.corpus import Hints

Files = Annotated[list[str], Argument(help="Labelled files or folders, or LABEL=PATH.")]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Write a page of charts and mistakes.")
]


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
) -> "Hints":
    from bootstrap.corpus import Hints

    steps = tuple(step.strip() for step in order.split(",")) if order else ()
    return Hints(
        text_column, label_column, normal, no_normal, steps, multi_label, threshold, encoding
    )


def with_corpus_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the flags of `_hints` in place of its `hints` parameter."""
    flags = inspect.signature(_hints).parameters

    @wraps(command)
    def run(**arguments: Any) -> None:
        hints = _hints(**{name: arguments.pop(name) for name in flags})
        command(hints=hints, **arguments)

    # Typer builds a command's flags from its signature and annotations.
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        parameters += flags.values() if parameter.name == "hints" else [parameter]
    by_keyword = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
