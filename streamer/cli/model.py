"""`streamer model ...`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamer.cli.options import Cases, Json
from streamer.cli.output import note, print_json, print_table, progress, say
from streamer.times import iso_time

if TYPE_CHECKING:
    from streamer.store.settings_history import Change

app = typer.Typer(help="See and go back to earlier model settings.", no_args_is_help=True)


@app.command()
def history(cases: Cases, as_json: Json = False) -> None:
    """Show when the model settings changed, and how. The last entry is in force."""
    from streamer.store.settings_history import entries

    found = entries(cases.store.db)
    if as_json:
        described = [
            {
                "entry": entry.number,
                "at": iso_time(entry.at),
                "reason": entry.reason,
                "changes": changes_as_json(entry.changes),
                "settings": entry.settings.model_dump(),
            }
            for entry in found
        ]
        return print_json({"history": described})
    rows = []
    for entry in found:
        first, *others = change_lines(entry.changes, "model.") or ["the defaults"]
        rows.append([str(entry.number), iso_time(entry.at), entry.reason, first])
        rows += [["", "", "", line] for line in others]
    return print_table(["entry", "time", "reason", "change"], rows)


@app.command()
def revert(
    cases: Cases,
    entry: Annotated[
        int | None, typer.Argument(help="From `model history`.  [default: the one before the last]")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Leave the other settings as they are. May be repeated."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Go back to earlier model settings, keeping every label. Running workers follow."""
    from streamer.api import reverting

    done = reverting.revert(cases.store, cases.settings.model, entry, only or ())
    which = f"{', '.join(only) if only else 'the settings'} of entry {done.entry}"
    with progress("Rebuilding the model") as advance:
        version = cases.rebuild(advance)
    if as_json:
        changes = changes_as_json(done.changes)
        print_json(done._asdict() | {"changes": changes, "model_version": version})
    elif done.changes:
        say(f"Back to {which}; model {version}")
        for line in change_lines(done.changes, "model."):
            say(f"  {line}")
    else:
        say(f"In force already: {which}.")
    if done.changes:
        note("Running workers switch once they have rebuilt. Audits must earn blocking afresh.")
    if done.still_set:
        keys = ", ".join(f"model.{key}" for key in done.still_set)
        note(f"streamer.toml or the environment still sets {keys}: remove that, for every worker.")


def change_lines(changes: "dict[str, Change]", prefix: str = "") -> list[str]:
    shown = {key: [json.dumps(v, ensure_ascii=False) for v in c] for key, c in changes.items()}
    return [f"{prefix}{key}: {before} -> {after}" for key, (before, after) in shown.items()]


def changes_as_json(changes: "dict[str, Change]") -> dict[str, Any]:
    return {key: change._asdict() for key, change in changes.items()}
