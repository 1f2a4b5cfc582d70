"""The use case behind `streamer evaluate`: replay labelled files as a stream, and measure."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import orjson

from bootstrap.corpus import Hints, Row
from bootstrap.evaluate import Regime, evaluate
from bootstrap.reading import Output, encode_rows, read_files
from bootstrap.starter import Starters, starter_rows, task_with
from bootstrap.summary import summarise
from streamer.pretrained.encoder import pinned
from streamer.settings import Settings
from streamer.store.labels.chain import pack_truth

# Real streams have bursts, but their labels change far more often than this share of chance.
SORTED_SHARE = 0.1
_SHUFFLED = (
    "The rows are sorted by label, so a model would meet each class only after the last. They are "
    "taken in a fixed shuffle instead; --keep-order takes them as they are."
)


def evaluate_files(
    files: list[str],
    hints: Hints,
    starters: Starters,
    settings: Settings,
    regime: Regime,
    keep_order: bool,
    predictions: Path | None,
    report: Path | None,
    output: Output,
) -> dict[str, Any]:
    """Returns what `--json` prints."""
    if regime.feedback in ("flagged", "positives") and not (
        regime.seed_rows or regime.audits or starters
    ):
        warning = "an empty model may never get ready: give --seed-rows or --starter."
        output.note(f"With --feedback {regime.feedback}, {warning}")
    model = pinned(settings.model)
    corpus = read_files(files, hints, settings.task.declared(), output)
    task = task_with(starters, corpus.task)
    starter = encode_rows([row for _, row in starter_rows(starters, task)], model, output)
    rows = encode_rows(corpus.rows, model, output)
    shuffle = None if keep_order else _shuffled_if_sorted(rows, regime.seed_rows)
    if shuffle:
        output.note(_SHUFFLED)
        rows = [rows[at]._replace(id=rows[at].id or str(at + 1)) for at in shuffle]
    places_in_file = (shuffle or range(len(rows)))[regime.seed_rows :]
    with output.progress("Scoring and learning", len(places_in_file)) as advance:
        run = evaluate(rows, task, model, settings.policy, regime, advance, starter)
    if predictions:
        with predictions.open("wb") as file:
            for _, verdict in sorted(zip(places_in_file, run.verdicts, strict=True)):
                file.write(orjson.dumps(verdict, option=orjson.OPT_APPEND_NEWLINE))
    if report:
        from bootstrap.report import ReportData, write_report

        write_report(report, "evaluate", files, ReportData.of_run(run, rows), settings.policy)
    return summarise(task, run.verdicts, [row.truth for row in run.rows]) | {
        "task": task.model_dump(),
        "labels": run.labels,
        "shuffled": bool(shuffle),
        "not_ready": sum(not verdict["ready"] for verdict in run.verdicts),
        "drift_at_rows": [places_in_file[int(at)] + 1 for at in run.model.drifts],
        "skipped": [row._asdict() for row in corpus.skipped],
    }


def _shuffled_if_sorted(rows: Sequence[Row], seed_rows: int) -> list[int] | None:
    """The rows' places in a fixed shuffle. A seed that holds every label stays the seed."""
    labels = [pack_truth(row.truth) for row in rows]
    start = seed_rows if set(labels[:seed_rows]) == set(labels) else 0
    if not _is_sorted(labels[start:]):
        return None
    places = range(start, len(rows))
    return [*range(start), *random.Random(0).sample(places, len(places))]


def _is_sorted(labels: Sequence[bytes | None]) -> bool:
    counts, total = Counter(labels), len(labels)
    by_chance = sum(count * (total - count) / total for count in counts.values())
    # Even a sorted file changes label once for each further class.
    changes = sum(one != other for one, other in pairwise(labels))
    return len(counts) > 1 and changes - (len(counts) - 1) < SORTED_SHARE * by_chance
