"""`streamer labels ...`."""

import os
import re
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamer.cli.options import Json, State, settings_with
from streamer.errors import UsageError

if TYPE_CHECKING:
    from streamer.store.labels.undoing import Choice
    from streamer.store.store import Store

app = typer.Typer(help="List, export, undo and restore labels.", no_args_is_help=True)

Id = Annotated[str | None, typer.Option("--id", help="Labels on this message.")]
Moderator = Annotated[str | None, typer.Option(help="Labels by this moderator.")]
Since = Annotated[
    str | None, typer.Option(help="Feedback from this time on: ISO (UTC if no zone), 30m, 2h, 7d.")
]
Seed = Annotated[
    str | None, typer.Option(metavar="FILE", help="The rows of this seed: see `labels seeds`.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PREVIEW_ROWS = 10


@app.command("list")
def list_labels(
    id: Id = None,
    moderator: Moderator = None,
    seed: Seed = None,
    since: Since = None,
    limit: Annotated[
        int, typer.Option(min=1, max=10**9, help="How many of the newest to show.")
    ] = 50,
    state: State = None,
    as_json: Json = False,
) -> None:
    """Show the newest labels, and whether each still stands."""
    from streamer.cli.label_rows import describe, print_rows
    from streamer.cli.output import print_json
    from streamer.store.labels import undoing
    from streamer.store.store import Store

    with Store(settings_with(state), create=False) as store:
        choice = _choice(id, moderator, since)._replace(seed=_seed_named(store, seed))
        total, rows = undoing.latest(store, choice, limit)
    if as_json:
        return print_json({"total": total, "labels": list(map(describe, rows))})
    return print_rows(rows, total)


@app.command()
def seeds(state: State = None, as_json: Json = False) -> None:
    """Show the files that seeded the store. `undo --seed FILE` takes one back."""
    from streamer.cli.label_rows import describe_seed, print_seeds
    from streamer.cli.output import print_json
    from streamer.store.labels.seed_files import list_seed_files
    from streamer.store.store import Store

    with Store(settings_with(state), create=False) as store:
        files = list_seed_files(store)
    if as_json:
        return print_json({"seeds": list(map(describe_seed, files))})
    return print_seeds(files)


@app.command()
def export(
    file: Annotated[
        Path | None, typer.Argument(help="FILE.jsonl or FILE.csv.  [default: standard output]")
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Write CSV, whatever the name.")] = False,
    moderator: Moderator = None,
    since: Since = None,
    state: State = None,
    as_json: Json = False,
) -> None:
    """Write the labels that stand, with their text, as a file that `bootstrap` reads."""
    from streamer.cli.label_rows import export_rows
    from streamer.cli.output import note, print_json
    from streamer.store.labels import undoing
    from streamer.store.store import Store

    file = None if str(file) == "-" else file
    suffix = file.suffix.lower() if file else ""
    as_csv = csv or suffix == ".csv"
    if not as_csv and suffix not in ("", ".jsonl", ".ndjson", ".json"):
        raise UsageError(f"cannot write a {suffix} file: end its name with .jsonl or .csv")
    with Store(settings_with(state), create=False) as store:
        rows = undoing.learnt(store, _choice(None, moderator, since))
        count = export_rows(rows, store.head().generation.task, file, as_csv)
    if as_json and file:
        return print_json({"exported": count})
    return note(f"Exported {count:,} labels.")


@app.command()
def undo(
    id: Id = None,
    moderator: Moderator = None,
    seed: Seed = None,
    since: Since = None,
    yes: Yes = False,
    state: State = None,
    as_json: Json = False,
) -> None:
    """Take labels back, as if they had never been given. `restore` reverses it."""
    _set_undone(_choice(id, moderator, since)._replace(seed=seed), True, yes, state, as_json)


@app.command()
def restore(
    id: Id = None,
    moderator: Moderator = None,
    seed: Seed = None,
    since: Since = None,
    yes: Yes = False,
    state: State = None,
    as_json: Json = False,
) -> None:
    """Bring undone labels back."""
    _set_undone(_choice(id, moderator, since)._replace(seed=seed), False, yes, state, as_json)


@app.command()
def add_class(name: str, state: State = None, as_json: Json = False) -> None:
    """Add a class, keeping all that was learnt. In an ordinal task it is the worst."""
    from streamer.cli.output import print_json, say
    from streamer.events import storable
    from streamer.service.model_manager import current_model
    from streamer.store.store import Store

    settings = settings_with(state)
    with Store(settings, create=False) as store:
        task = store.add_class(storable(name).strip(), time.time())
        current_model(store, settings.state, save=True)
    if as_json:
        return print_json(task.model_dump())
    return say(f"The labels are now: {', '.join(task.classes)}")


def _set_undone(choice: "Choice", undone: bool, yes: bool, state: Path | None, json: bool) -> None:
    from streamer.cli.label_rows import print_rows
    from streamer.cli.output import note, print_json, progress, say
    from streamer.service.model_manager import current_model
    from streamer.store.labels import undoing
    from streamer.store.store import Store

    verb, done = ("undo", "undone") if undone else ("restore", "restored")
    if all(part is None for part in choice):
        raise UsageError(f"say which labels to {verb}, with --id, --moderator, --seed or --since")
    settings = settings_with(state)
    with Store(settings, create=False) as store:
        choice = choice._replace(seed=_seed_named(store, choice.seed), undone=not undone)
        total, rows = undoing.latest(store, choice, _PREVIEW_ROWS)
        early = undoing.still_waiting(store, choice)
        if (total or early) and not yes:
            print_rows(rows, total, stderr=json)
            more = f", and {len(early):,} that wait for their messages" if early else ""
            note(f"{verb.capitalize()} these {total:,} labels{more}? [y/N]")
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise UsageError(f"nothing was {done}; answer y, or add --yes")
        # Labels that arrive while the question is open were not in the preview.
        choice = choice._replace(up_to=rows[0].position if rows else 0)
        count = undoing.set_undone(store, choice, undone, time.time(), early)
        with progress("Rebuilding the model") as advance:
            version = current_model(store, settings.state, True, advance).version
    if json:
        return print_json({done: count, "model_version": version})
    return say(f"{count:,} labels {done}; model {version}")


def _seed_named(store: "Store", wanted: str | None) -> str | None:
    """The full name of the one seed that has this path, or whose name ends so."""
    from streamer.events import as_name
    from streamer.store.labels.seed_files import list_seed_files

    if wanted is None:
        return None
    names = [file.name for file in list_seed_files(store)]
    path, ending = as_name(os.path.abspath(wanted)), as_name(f"/{Path(wanted)}")  # noqa: PTH100
    found = [path] if path in names else [name for name in names if f"/{name}".endswith(ending)]
    if not found:
        raise UsageError(f"no seed is called {wanted!r}: `streamer labels seeds` lists them")
    if len(found) > 1:
        raise UsageError(f"say which seed you mean: {', '.join(found[:_PREVIEW_ROWS])}")
    return found[0]


def _choice(id: str | None, moderator: str | None, since: str | None) -> "Choice":
    from streamer.events import as_name, epoch_seconds
    from streamer.store.labels.undoing import Choice

    start = None
    if since is not None:
        ago = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", since.strip().lower())
        start = time.time() - float(ago[1]) * _SECONDS[ago[2]] if ago else epoch_seconds(since)
        # A bare 2026 or 30 would be read as a moment of 1970, and choose every label.
        if start is None or (
            not ago and since.strip().replace(".", "").isdecimal() and start < 10**9
        ):
            raise UsageError("--since takes a time such as 2026-01-02T03:04, or 30m, 2h or 7d")
    return Choice(id and as_name(id), moderator and as_name(moderator), start)
