"""`streamer evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from streamer.cli import corpus_flags as flags
from streamer.cli.destinations import check_predictions, check_report
from streamer.cli.options import Json, settings_with
from streamer.errors import UsageError

_SHUFFLED = (
    "The rows are sorted by label, so a model would meet each class only after the last. They are "
    "taken in a fixed shuffle instead; --keep-order takes them as they are."
)


def evaluate(
    files: flags.Files,
    normal: flags.Normal = None,
    no_normal: flags.NoNormal = False,
    order: flags.Order = None,
    multi_label: flags.MultiLabel = False,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    threshold: flags.Threshold = None,
    encoding: flags.Encoding = None,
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
    report: flags.Report = None,
    as_json: Json = False,
) -> None:
    """Score each row and then learn it, in order and in memory."""
    import orjson

    from bootstrap.evaluate import Regime, evaluate
    from bootstrap.order import shuffled_if_sorted
    from bootstrap.summary import summarise
    from streamer.cli.output import note, print_json, progress, say
    from streamer.cli.summaries import show_summary
    from streamer.training.planner import READY_LABELS

    check_predictions(predictions, files)
    check_report(report, files)
    if report and predictions and report.resolve() == predictions.resolve():
        raise UsageError("--report and --predictions name the same file")
    if feedback in ("flagged", "positives") and not (seed_rows or audits):
        note(f"With --feedback {feedback}, an empty model may never get ready: give --seed-rows.")
    settings = settings_with(None)
    hints = flags.hints_from(
        text_column, label_column, normal, no_normal, order, multi_label, threshold, encoding
    )
    corpus = flags.read_files(files, hints, settings.task.declared())
    rows = corpus.rows
    shuffle = None if keep_order else shuffled_if_sorted(rows, seed_rows)
    if shuffle:
        note(_SHUFFLED)
        rows = [rows[at]._replace(id=rows[at].id or str(at + 1)) for at in shuffle]
    places = (shuffle or range(len(rows)))[seed_rows:]
    regime = Regime(seed_rows, delay, feedback, audits)
    with progress("Scoring and learning", len(places)) as advance:
        run = evaluate(rows, corpus.task, settings.model, settings.policy, regime, advance)
    if predictions:
        with predictions.open("wb") as out:
            for _, verdict in sorted(zip(places, run.verdicts, strict=True)):
                out.write(orjson.dumps(verdict, option=orjson.OPT_APPEND_NEWLINE))
    if report:
        from bootstrap.report import of_run, write_report

        write_report(report, "evaluate", files, of_run(run, rows), settings.policy)
    summary = summarise(corpus.task, run.verdicts, [row.truth for row in run.rows])
    unready = sum(not verdict["ready"] for verdict in run.verdicts)
    if as_json:
        facts = {"task": corpus.task.model_dump(), "labels": run.labels}
        facts |= {"shuffled": bool(shuffle), "not_ready": unready}
        drift = {"drift_at_rows": [places[int(at)] + 1 for at in run.model.drifts]}
        return print_json(
            summary | facts | drift | {"skipped": [s._asdict() for s in corpus.skipped]}
        )
    say(
        f"Scored {summary['rows']:,} rows, each before its label; {run.labels:,} labels were given."
    )
    if unready:
        say(
            f"{unready:,} rows were scored before the model had {READY_LABELS} labels in each of "
            "two classes, and so were allowed."
        )
    return show_summary(summary)
