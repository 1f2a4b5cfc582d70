"""`streamer bootstrap`."""

from typing import Annotated, Any

import typer

from streamer.cli import output
from streamer.cli.corpus_flags import CorpusFlags, Files, Report
from streamer.cli.destinations import check_report
from streamer.cli.options import Json, State, settings_with


def bootstrap(
    files: Files,
    hints: CorpusFlags,
    tune_seconds: Annotated[float, typer.Option(min=0, help="The time for tuning.")] = 60,
    force: Annotated[
        bool, typer.Option("--force", help="Go on even if the model in use contradicts a file.")
    ] = False,
    report: Report = None,
    state: State = None,
    as_json: Json = False,
) -> None:
    """Tune on labelled files, and seed the store with them."""
    from bootstrap.bootstrap_files import bootstrap_files
    from streamer.cli.summaries import show_summary

    check_report(report, files)
    done = bootstrap_files(files, hints, settings_with(state), tune_seconds, force, report, output)
    if as_json:
        return output.print_json(done)
    if tune_seconds:
        output.say(_describe_tuning(done))
    if held_out := done["held_out"]:
        heading = "On {rows:,} held-out rows, with a model that learnt {train_rows:,} others:"
        output.say(heading.format_map(held_out))
        show_summary(held_out)
    if agreement := done["agreement"]:
        line = "The model in use agrees with {share:.0%} of {rows:,} new labels."
        output.say(line.format_map(agreement))
    counts = [f"{done['added']:,} new rows"]
    counts += [f"{done[key]:,} {key}" for key in ("relabelled", "present", "erased") if done[key]]
    return output.say(f"Seeded {', '.join(counts)}; model {done['model_version']}")


def _describe_tuning(done: dict[str, Any]) -> str:
    tried, out_of_time = done["settings_tried"], done["tuning_out_of_time"]
    if not done["first_seed"]:
        return "No tuning: the store is seeded already."
    if not (tried or out_of_time):
        return "No tuning: the rows are too few, or every setting that it tries is fixed."
    changes = ", ".join(f"{name} = {value}" for name, value in done["tuned"].items())
    late = " It ran out of time: --tune-seconds gives it more." if out_of_time else ""
    return f"Tuning tried {tried} other settings, and chose {changes or 'the defaults'}.{late}"
