"""`streamer forget`."""

from typing import Annotated

import typer

from streamer.cli.options import Cases, Json
from streamer.cli.output import answer, note, say
from streamer.errors import UsageError


def forget(
    cases: Cases,
    author: Annotated[str | None, typer.Option(help="Erase all by this author.")] = None,
    id: Annotated[str | None, typer.Option("--id", help="Erase this message.")] = None,
    wait: Annotated[float, typer.Option(min=0, help="Seconds to wait for workers.")] = 600,
    abandon_stopped: Annotated[
        bool, typer.Option("--abandon-stopped", help="Stopped workers' folders are gone.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Erase text from the store's files, the snapshots and the model, for good."""
    from streamer.api.forgetting import forget

    if not (author or id):
        raise UsageError("say what to forget, with --author or --id")
    try:
        erased = forget(cases.store, cases.settings.state, id, author, wait, abandon_stopped, note)
    except KeyboardInterrupt:
        note("not finished: the text may still be in the files and the model. Run this again.")
        raise
    if not (deleted := erased.describe()):
        asked = [f"by the author {author!r}"] * bool(author) + [f"with the id {id!r}"] * bool(id)
        (note if as_json else say)(
            f"Nothing was erased: the store holds nothing {' or '.join(asked)}. Check the "
            "spelling and the case. If an earlier run erased it, that erasure is now complete."
        )
    elif not as_json:
        say(f"Erased {deleted}.")
    if erased.rules_kept:
        (note if as_json else say)(
            f"{erased.rules_kept:,} of the rules name this author, and were kept. To erase the "
            "name there too, run `streamer rules remove --author`, and then this again."
        )
    journal = "" if cases.store.db.is_sqlite else ", PostgreSQL's write-ahead log"
    reminder = f"Kafka's topics{journal} and your backups keep any copies until those expire."
    answer(as_json, erased._asdict(), reminder)
