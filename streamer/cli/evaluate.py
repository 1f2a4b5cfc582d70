"""`streamer evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from streamer.cli import output
from streamer.cli.corpus_flags import CorpusFlags, Files, Pretrained, Report, Starter
from streamer.cli.destinations import check_predictions, check_report
from streamer.cli.options import Json, settings_with


def evaluate(
    files: Files,
    hints: CorpusFlags,
    starter: Starter = None,
    pretrained: Pretrained = None,
    seed_rows: Annotated[int, typer.Option(min=0, help="Seed with the first N rows.")] = 0,
    delay: Annotated[int, typer.Option(min=0, help="Each label comes N messages late.")] = 0,
    feedback: Annotated[
        Literal["all", "flagged", "corrections", "positives"],
        typer.Option(help="Which messages get a label."),
    ] = "all",
    audits: Annotated[bool, typer.Option("--audits", help="Audits are answered too.")] = False,
    keep_order: Annotated[
        bool, typer.Option("--keep-order", help="Do not shuffle rows that are sorted by label.")
    ] = False,
    predictions: Annotated[Path | None, typer.Option(help="Write each verdict here.")] = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Score each row and then learn it, in order and in memory."""
    from bootstrap.evaluate import Regime
    from bootstrap.evaluate_files import evaluate_files
    from bootstrap.starter import parse_choice
    from streamer.cli.summaries import show_summary
    from streamer.training.planner import READY_LABELS

    check_predictions(predictions, files, report)
    check_report(report, files)
    settings = settings_with(None, model={"pretrained": pretrained})
    starters, regime = parse_choice(*starter or ()), Regime(seed_rows, delay, feedback, audits)
    done = evaluate_files(
        files, hints, starters, settings, regime, keep_order, predictions, report, output
    )
    if as_json:
        return output.print_json(done)
    heading = "Scored {rows:,} rows, each before its label; {labels:,} labels were given."
    output.say(heading.format_map(done))
    if done["not_ready"]:
        output.say(
            f"{done['not_ready']:,} rows were scored before the model had {READY_LABELS} labels "
            "in each of two classes, and so were allowed."
        )
    return show_summary(done)
