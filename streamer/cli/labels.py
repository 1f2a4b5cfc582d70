"""`streamer labels ...`."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamer.cli.options import Cases, Json
from streamer.cli.output import answer, note, print_json, progress
from streamer.errors import UsageError
from streamer.times import iso_time

if TYPE_CHECKING:
    from streamer.store.labels.classes import ClassChange

app = typer.Typer(
    help="List, export and undo labels, and change the classes.", no_args_is_help=True
)

Id = Annotated[str | None, typer.Option("--id", help="Labels on this message.")]
Moderator = Annotated[str | None, typer.Option(help="Labels by this moderator.")]
Community = Annotated[str | None, typer.Option(help="Labels in this community.")]
Since = Annotated[
    str | None, typer.Option(help="Feedback from this time on: ISO (UTC if no zone), 30m, 2h, 7d.")
]
Seed = Annotated[
    str | None, typer.Option(metavar="FILE", help="The rows of this seed: see `labels seeds`.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Limit = Annotated[int, typer.Option(min=1, max=10**9, help="How many of the newest to show.")]


@app.command("list")
def list_labels(
    cases: Cases,
    id: Id = None,
    moderator: Moderator = None,
    seed: Seed = None,
    since: Since = None,
    community: Community = None,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Show the newest labels, and whether each still stands."""
    from streamer.api.labels import choose, describe_label
    from streamer.cli.label_rows import print_rows
    from streamer.store.labels.undoing import latest

    choice = choose(cases.store, id, moderator, seed, _start_time(since), community)
    total, rows = latest(cases.store, choice, limit)
    if as_json:
        return print_json({"total": total, "labels": list(map(describe_label, rows))})
    return print_rows(rows, total)


@app.command()
def seeds(cases: Cases, as_json: Json = False) -> None:
    """Show the files that seeded the store. `undo --seed FILE` takes one back."""
    from streamer.cli.label_rows import print_seeds
    from streamer.store.labels.seed_files import list_seed_files

    files = list_seed_files(cases.store)
    if as_json:
        described = [file._asdict() | {"seeded_at": iso_time(file.seeded_at)} for file in files]
        return print_json({"seeds": described})
    return print_seeds(files)


@app.command()
def export(
    cases: Cases,
    file: Annotated[
        Path | None, typer.Argument(help="FILE.jsonl or FILE.csv.  [default: standard output]")
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Write CSV, whatever the name.")] = False,
    moderator: Moderator = None,
    since: Since = None,
    community: Community = None,
    as_json: Json = False,
) -> None:
    """Write the labels that stand, with their text, as a file that `bootstrap` reads."""
    from streamer.api.labels import choose
    from streamer.cli.label_rows import export_rows
    from streamer.store.labels.undoing import learnt

    file = None if str(file) == "-" else file
    suffix = file.suffix.lower() if file else ""
    as_csv = csv or suffix == ".csv"
    if not as_csv and suffix not in ("", ".jsonl", ".ndjson", ".json"):
        raise UsageError(f"cannot write a {suffix} file: end its name with .jsonl or .csv")
    rows = learnt(
        cases.store, choose(cases.store, None, moderator, None, _start_time(since), community)
    )
    count = export_rows(rows, cases.store.head().generation.task, file, as_csv)
    if as_json and file:
        return print_json({"exported": count})
    return note(f"Exported {count:,} labels.")


@app.command("restore", help="Bring undone labels back.")
@app.command()
def undo(
    cases: Cases,
    context: typer.Context,
    id: Id = None,
    moderator: Moderator = None,
    seed: Seed = None,
    since: Since = None,
    community: Community = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Take labels back, as if they had never been given. `restore` reverses it."""
    from streamer.api.labels import choose, set_undone
    from streamer.cli.label_rows import print_rows

    verb, done = ("undo", "undone") if context.info_name == "undo" else ("restore", "restored")
    if all(flag is None for flag in (id, moderator, seed, since, community)):
        flags = "--id, --moderator, --seed, --since or --community"
        raise UsageError(f"say which labels to {verb}, with {flags}")

    def ask(newest: list[Any], total: int, waiting: int) -> None:
        print_rows(newest, total, stderr=as_json)
        more = f", and {waiting:,} that wait for their messages" if waiting else ""
        _ask(f"{verb.capitalize()} these {total:,} labels{more}?", done)

    choice = choose(cases.store, id, moderator, seed, _start_time(since), community)
    count = set_undone(cases.store, choice, verb == "undo", None if yes else ask)
    with progress("Rebuilding the model") as advance:
        version = cases.rebuild(advance)
    facts = {done: count, "model_version": version}
    answer(as_json, facts, f"{count:,} labels {done}; model {version}")


@app.command()
def add_class(cases: Cases, name: str, as_json: Json = False) -> None:
    """Add a class, keeping all that was learnt. In an ordinal task it is the worst."""
    from streamer.events import storable

    task = cases.store.add_class(storable(name).strip(), time.time())
    cases.rebuild()
    answer(as_json, task.model_dump(), f"The labels are now: {', '.join(task.classes)}")


@app.command()
def rename(cases: Cases, old: str, new: str, yes: Yes = False, as_json: Json = False) -> None:
    """Rename a class or, if NEW is a class already, merge OLD into it. OLD is still accepted."""
    from streamer.api.classes import Merge, rename_class

    def ask(merge: Merge) -> None:
        note(
            f"{merge.old} ({merge.old_labels:,} labels) will become part of {merge.new} "
            f"({merge.new_labels:,}), under the class weight and actions of {merge.new}. Audits "
            "must then earn blocking afresh, and any Perspective attribute or moderations "
            f"category that {merge.old} serves needs a new mapping. This cannot be taken back."
        )
        _ask(f"Merge {merge.old} into {merge.new}?", "merged")

    change = rename_class(cases.store, old, new, None if yes else ask)
    done = f"Merged {change.old} into" if change.merged else f"Renamed {change.old} to"
    _finish(cases, change, f"{done} {change.new}, in {change.labels:,} labels", as_json)
    if change.merged and yes:
        note(f"The class weight and actions of {change.new} now hold for what was {change.old}.")


@app.command()
def remove_class(cases: Cases, name: str, as_json: Json = False) -> None:
    """Remove a class that no label has."""
    from streamer.api import classes

    change = classes.remove_class(cases.store, name)
    _finish(cases, change, f"Removed {change.old}", as_json)


def _finish(cases: Cases, change: "ClassChange", done: str, as_json: bool) -> None:
    with progress("Rebuilding the model") as advance:
        version = cases.rebuild(advance)
    facts = change._asdict() | {"task": change.task.model_dump(), "model_version": version}
    evidence = "is kept" if change.evidence_kept else "has lapsed"
    answer(
        as_json,
        facts,
        f"{done}; model {version}. The evidence for blocking {evidence}.\n"
        f"The labels are now: {', '.join(change.task.classes)}",
    )


def _ask(question: str, done: str) -> None:
    note(f"{question} [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UsageError(f"nothing was {done}; answer y, or add --yes")


def _start_time(since: str | None) -> float | None:
    from streamer.events import epoch_seconds, seconds_in

    if since is None:
        return None
    if (ago := seconds_in(since)) is not None:
        return time.time() - ago
    start, is_number = epoch_seconds(since), since.strip().replace(".", "").isdecimal()
    # A bare 2026 or 30 would be read as a moment of 1970, and choose every label.
    if start is None or (is_number and start < 10**9):
        raise UsageError("--since takes a time such as 2026-01-02T03:04, or 30m, 2h or 7d")
    return start
