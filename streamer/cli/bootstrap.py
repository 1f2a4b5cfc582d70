"""`streamer bootstrap`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from streamer.cli import output
from streamer.cli.corpus_flags import FILES_HELP, CorpusFlags, Pretrained, Report, Starter
from streamer.cli.destinations import check_report
from streamer.cli.options import Json, State, settings_with
from streamer.errors import UsageError


def bootstrap(
    hints: CorpusFlags,
    files: Annotated[list[str] | None, typer.Argument(help=FILES_HELP)] = None,
    starter: Starter = None,
    pretrained: Pretrained = None,
    tune_seconds: Annotated[float, typer.Option(min=0, help="The time for tuning.")] = 60,
    force: Annotated[
        bool, typer.Option("--force", help="Go on even if the model in use contradicts a file.")
    ] = False,
    report: Report = None,
    state: State = None,
    as_json: Json = False,
) -> None:
    """Seed the store with a starter set or labelled files, and tune on the files."""
    from bootstrap.bootstrap_files import bootstrap_files
    from bootstrap.starter import SETS, parse_choice
    from streamer.cli.summaries import show_summary

    files, starters = files or [], parse_choice(*starter or ())
    if not (files or starters or pretrained):
        raise UsageError("give labelled files, or with none, --starter spam, abuse or spam,abuse")
    if starters and (stray := [name for name in files if name in SETS and not Path(name).exists()]):
        raise UsageError(f"{stray[0]} is no file. Join starter sets with a comma: spam,abuse")
    if report and not files:
        raise UsageError("--report needs labelled files: a starter set's rows measure nothing")
    check_report(report, files)
    settings = settings_with(state, model={"pretrained": pretrained})
    done = bootstrap_files(files, hints, starters, settings, tune_seconds, force, report, output)
    if as_json:
        return output.print_json(done)
    if files and tune_seconds:
        output.say(_describe_tuning(done))
    if held_out := done["held_out"]:
        heading = "On {rows:,} held-out rows, with a model that learnt {train_rows:,} others:"
        output.say(heading.format_map(held_out))
        show_summary(held_out)
    if agreement := done["agreement"]:
        line = "The model in use agrees with {share:.0%} of {rows:,} new labels."
        output.say(line.format_map(agreement))
    if starters:
        classes = ", ".join(done["task"]["classes"])
        output.say(f"The labels are: {classes}. Yours will outweigh the starter's synthetic rows.")
    if name := done["pretrained"]:
        output.say(f"The second opinion is from {name}.")
    elif pretrained:
        output.say("There is no second opinion now.")
    if not (files or starters):
        return output.say(f"The model is {done['model_version']}")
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
