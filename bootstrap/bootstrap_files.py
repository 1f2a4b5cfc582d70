"""The use case behind `streamer bootstrap`: read, check, tune, test, and then seed the store."""

import time
from pathlib import Path
from typing import Any

from bootstrap.contradiction import Agreement, check_against_model
from bootstrap.corpus import Corpus, Hints
from bootstrap.examples import check_enough
from bootstrap.reading import Output, read_files
from bootstrap.splits import trial
from bootstrap.summary import ScoredPredictions
from bootstrap.tune import CANDIDATES, tune
from streamer.errors import UsageError
from streamer.service.model_manager import current_model
from streamer.settings import Settings
from streamer.store.labels.seed_rows import as_example, keyed_rows
from streamer.store.labels.seeds import add_seeds, policy_in_force, seeded_so_far, standing_labels
from streamer.store.store import Store
from streamer.task import Task
from streamer.training.example import Example

_UNKNOWN_LABEL = "unknown label"
_HOW_TO_ADD_A_CLASS = (
    "To teach a new class, first run `streamer labels add-class`. To change the task, take back "
    "every label (`streamer labels undo --seed FILE`)"
)


def bootstrap_files(
    files: list[str],
    hints: Hints,
    settings: Settings,
    tune_seconds: float,
    force: bool,
    report: Path | None,
    output: Output,
) -> dict[str, Any]:
    """Returns what `--json` prints. Nothing is stored until every check has passed."""
    stored_task, stored_model, has_seeds = seeded_so_far(settings)
    corpus = _read(files, hints, stored_task, settings, output)
    task, rows_read = corpus.task, len(corpus.rows)
    keyed = keyed_rows(corpus.rows)
    seeds = [(row.id, as_example(key, row)) for key, row in keyed]
    sources = [row.source for _, row in keyed]
    # A large corpus fills memory, so each copy goes once it has been used.
    del keyed, corpus.rows[:]
    examples, untuned = [example for _, example in seeds], settings.model.over(stored_model)
    untuned.check_against(task)
    if not has_seeds:
        check_enough(examples, task)
    agreement = (
        _check_agreement(examples, sources, settings, force, output) if stored_task else None
    )

    # Later files join a model that is tuned already.
    seconds = 0 if has_seeds else tune_seconds
    with output.progress("Tuning", len(CANDIDATES)) as advance:
        tuning = tune(examples, task, untuned, settings.model.model_fields_set, seconds, advance)
    output.note("Trying the model on held-out rows.")
    tried, held_out = trial(examples, task, tuning.settings), None
    if tried.test and tried.model.ready:
        held_out = ScoredPredictions.of_model(tried.model, tried.test).summary()
        held_out["train_rows"] = len(tried.train)
    else:
        output.note("Some class has too few different texts to hold out, so there are no figures.")
    if report:
        from bootstrap.report import ReportData, write_report

        data = ReportData.of_trial(tried)
        write_report(report, "bootstrap", files, data, policy_in_force(settings))
    del tried, examples

    with Store(settings) as store:
        with output.progress("Storing", len(seeds)) as advance:
            counts = add_seeds(store, seeds, task, tuning.settings, time.time(), advance, sources)
        seeds.clear()
        with output.progress("Learning", store.head().position) as advance:
            version = current_model(store, settings.state, save=True, progress=advance).version
    if has_seeds and (counts.added or counts.relabelled):
        output.note("The seed has changed, so audits must earn blocking afresh.")
    return {
        "rows": rows_read,
        **vars(counts),
        "skipped": [row._asdict() for row in corpus.skipped],
        "task": task.model_dump(),
        "first_seed": not has_seeds,
        "tuned": tuning.changes,
        "model_version": version,
        "settings_tried": tuning.tried,
        "tuning_out_of_time": tuning.out_of_time,
        "held_out": held_out,
        "agreement": agreement and agreement._asdict(),
    }


def _read(
    files: list[str], hints: Hints, stored_task: Task | None, settings: Settings, output: Output
) -> Corpus:
    """Where a file has a label that the store's task lacks, says how to add it."""
    try:
        corpus = read_files(files, hints, stored_task or settings.task.declared(), output)
    except UsageError as problem:
        if stored_task and _UNKNOWN_LABEL in str(problem):
            raise UsageError(f"{problem}. {_HOW_TO_ADD_A_CLASS}") from None
        raise
    if stored_task and any(row.cause.startswith(_UNKNOWN_LABEL) for row in corpus.skipped):
        output.note(_HOW_TO_ADD_A_CLASS)
    return corpus


def _check_agreement(
    examples: list[Example], sources: list[str], settings: Settings, force: bool, output: Output
) -> Agreement | None:
    with Store(settings, create=False) as store:
        with output.progress("Loading the model in use") as advance:
            model = current_model(store, settings.state, progress=advance).model
        stored = standing_labels(store, examples, sources)
    return check_against_model(model, examples, sources, stored, force)
