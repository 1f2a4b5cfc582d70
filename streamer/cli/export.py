"""`streamer export`."""

import json
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from streamer.cli.options import Json, ReadingCases
from streamer.cli.output import note, print_json
from streamer.cli.streams import private_output
from streamer.errors import UsageError


def export(
    cases: ReadingCases,
    author: Annotated[str, typer.Option(help="The person, as messages name them.")],
    file: Annotated[
        Path | None, typer.Argument(help="A new file, for JSON Lines.  [default: standard output]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write all that the store holds on one person. Changes nothing."""
    from streamer.api.exporting import records_of

    file, counts = None if str(file) == "-" else file, Counter[str]()
    if file and file.is_file():
        raise UsageError(f"{file} exists already: name a new file")
    records = records_of(cases.store, author)
    if first := next(records, None):
        with private_output(file) as stream:
            for record in chain([first], records):
                counts[record["record"]] += 1
                stream.write(f"{json.dumps(record, ensure_ascii=False)}\n".encode())
    if as_json and file:
        print_json({"exported": counts})
    if counts:
        note("Exported: " + ", ".join(f"{kind} {count:,}" for kind, count in counts.items()))
    else:
        note(f"The store holds nothing on {author!r}. Check the spelling and the case.")
