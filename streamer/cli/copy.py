"""`streamer copy`."""

from typing import Annotated

import typer

from streamer.cli.options import Json, State, settings_with
from streamer.cli.output import answer, note, progress


def copy(
    destination: Annotated[
        str, typer.Argument(help="A new state folder, or the URL of an empty database.")
    ],
    state: State = None,
    as_json: Json = False,
) -> None:
    """Copy the whole store, for staging or to move between SQLite and PostgreSQL."""
    from streamer.store.copying.transfer import copy_store

    with progress("Copying rows") as advance:
        copied = copy_store(settings_with(state), destination, advance)
    answer(
        as_json,
        copied._asdict(),
        f"Copied {copied.source} to {copied.destination}, with {copied.rows['messages']:,} "
        f"messages and {copied.rows['labels']:,} labels.",
    )
    if copied.source_in_use:
        note(
            "The original is in use, and the copy lacks all that it has stored since the start. To "
            "move for good, stop the workers and review servers, and copy again."
        )
    note(
        "To run the copy beside the original, give it its own state folder, kafka.group, "
        "topics.verdicts and topics.dead_letters. `streamer forget` erases from one store only."
    )
