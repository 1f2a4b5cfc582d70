"""The use case behind `streamer bootstrap`: read, check, tune, test, and then seed the store."""

import time
from pathlib import Path
from typing import Any

from bootstrap.contradiction import Agreement, check_against_model
from bootstrap.corpus import Corpus, Hints
from bootstrap.examples import check_enough
from bootstrap.reading import Output, encode_rows, read_files
from bootstrap.splits import MOST_TRIAL_ROWS, Trial, trial
from bootstrap.starter import Starters, starter_rows, task_with
from bootstrap.summary import ScoredPredictions
from bootstrap.tune import CANDIDATES, tune
from streamer.errors import UsageError
from streamer.pretrained.encoder import encoder_of, pinned
from streamer.service.configuring import wanted_model
from streamer.service.model_manager import current_model
from streamer.settings import ModelSettings, Settings
from streamer.store.labels import vectors
from streamer.store.labels.seed_rows import as_example, keyed_rows
from streamer.store.labels.seeds import (
    Seed,
    Seeded,
    add_seeds,
    policy_in_force,
    seeded_so_far,
    standing_labels,
)
from streamer.store.store import Store
from streamer.task import Task
from streamer.training.example import Example

_UNKNOWN_LABEL, _ONE_LABEL = "unknown label", "every usable row is labelled"
_HOW_TO_ADD_A_CLASS = (
    "To teach a new class, first run `streamer labels add-class`. To change the task, take back "
    "every label (`streamer labels undo --seed FILE`, or `--seed starter`)"
)
_FLAGS_NEED_FILES = (
    "flags such as --normal say how to read a file. With no file, name your own labels in the "
    "settings task.classes and task.normal"
)


def bootstrap_files(
    files: list[str],
    hints: Hints,
    starters: Starters,
    settings: Settings,
    tune_seconds: float,
    force: bool,
    report: Path | None,
    output: Output,
) -> dict[str, Any]:
    """Returns what `--json` prints. Nothing is stored until every check has passed."""
    stored_task, stored_model, has_seeds = seeded_so_far(settings)
    untuned = pinned(wanted_model(settings).over(stored_model))
    corpus = _read(files, hints, starters, stored_task, settings, output)
    task, rows_read = task_with(starters, corpus.task), len(corpus.rows)
    untuned = untuned.for_task(task)
    untuned.check_against(task)
    keyed = keyed_rows(corpus.rows)
    ids, sources = [row.id for _, row in keyed], [row.source for _, row in keyed]
    examples = [as_example(key, row) for key, row in keyed]
    # A large corpus fills memory, so each copy goes once it has been used.
    del keyed, corpus.rows[:]
    if files and not (has_seeds or starters):
        check_enough(examples, task)
    is_checked = files and stored_task
    agreement = _check_agreement(examples, sources, settings, force, output) if is_checked else None

    # Later files join a model that is tuned already.
    seconds = 0 if has_seeds else tune_seconds
    with output.progress("Tuning", len(CANDIDATES)) as advance:
        tuning = tune(examples, task, untuned, settings.model.model_fields_set, seconds, advance)
    from_starters = starter_rows(starters, task)
    starter = encode_rows([example for _, example in from_starters], untuned, output)
    # Any further rows are encoded as the stored model learns them.
    examples[:MOST_TRIAL_ROWS] = encode_rows(examples[:MOST_TRIAL_ROWS], untuned, output)
    held_out = None
    if files:
        output.note("Trying the model on held-out rows.")
        tried = trial(examples, task, tuning.settings, starter)
        held_out = _held_out(tried, output)
        if report:
            from bootstrap.report import ReportData, write_report

            data = ReportData.of_trial(tried)
            write_report(report, "bootstrap", files, data, policy_in_force(settings))
        del tried

    seeds = [*zip(ids, examples, strict=True), *((None, example) for example in starter)]
    sources += [source for source, _ in from_starters]
    del examples, starter
    counts, version = _store(seeds, sources, task, tuning.settings, settings, output)
    if has_seeds and (counts.added or counts.relabelled):
        output.note("The seed has changed, so audits must earn blocking afresh.")
    return {
        "rows": rows_read,
        "starter_rows": len(from_starters),
        **vars(counts),
        "skipped": [row._asdict() for row in corpus.skipped],
        "task": task.model_dump(),
        "first_seed": not has_seeds,
        "tuned": tuning.changes,
        "pretrained": untuned.pretrained,
        "model_version": version,
        "settings_tried": tuning.tried,
        "tuning_out_of_time": tuning.out_of_time,
        "held_out": held_out,
        "agreement": agreement and agreement._asdict(),
    }


def _held_out(tried: Trial, output: Output) -> dict[str, Any] | None:
    if tried.test and tried.model.ready:
        summary = ScoredPredictions.of_model(tried.model, tried.test).summary()
        return summary | {"train_rows": len(tried.train)}
    output.note("Some class has too few different texts to hold out, so there are no figures.")
    return None


def _store(
    seeds: list[Seed],
    sources: list[str],
    task: Task,
    model: ModelSettings,
    settings: Settings,
    output: Output,
) -> tuple[Seeded, str]:
    """Empties `seeds`. Returns the counts, and the new model's version."""
    with Store(settings) as store:
        with output.progress("Storing", len(seeds)) as advance:
            counts = add_seeds(store, seeds, task, model, time.time(), advance, sources)
        if encoder := encoder_of(model):
            read = {e.key: e.document.vector for _, e in seeds if e.document.vector is not None}
            vectors.add(store.db, encoder.id, read)
        seeds.clear()
        with output.progress("Learning", store.head().position) as advance:
            return counts, current_model(store, settings.state, True, advance).version


def _read(
    files: list[str],
    hints: Hints,
    starters: Starters,
    stored_task: Task | None,
    settings: Settings,
    output: Output,
) -> Corpus:
    """Where a file has a label that the store's task lacks, says how to add it."""
    task = stored_task or settings.task.declared()
    if not files:
        if hints != Hints():
            raise UsageError(_FLAGS_NEED_FILES)
        return Corpus([], task_with(starters, task), [], [])
    try:
        corpus = read_files(files, hints, task, output)
    except UsageError as problem:
        if starters and _ONE_LABEL in str(problem):  # such as a file of deleted spam
            return read_files(files, hints, task_with(starters, None), output)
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
