"""`streamer bootstrap`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from streamer.cli import corpus_flags as flags
from streamer.cli.destinations import check_report
from streamer.cli.options import Json, State, settings_with
from streamer.errors import UsageError

if TYPE_CHECKING:
    from bootstrap.contradiction import Agreement
    from bootstrap.corpus import Corpus, Hints
    from bootstrap.tune import Tuning
    from streamer.settings import Settings
    from streamer.task import Task
    from streamer.training.example import Example

_UNKNOWN, _ADD_CLASS = (
    "unknown label",
    "To teach a new class, first run `streamer labels add-class`. To change the task, take back "
    "every label (`streamer labels undo --seed FILE`)",
)


def bootstrap(
    files: flags.Files,
    normal: flags.Normal = None,
    no_normal: flags.NoNormal = False,
    order: flags.Order = None,
    multi_label: flags.MultiLabel = False,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    threshold: flags.Threshold = None,
    encoding: flags.Encoding = None,
    tune_seconds: Annotated[float, typer.Option(min=0, help="The time for tuning.")] = 60,
    force: Annotated[
        bool, typer.Option("--force", help="Go on even if the model in use contradicts a file.")
    ] = False,
    report: flags.Report = None,
    state: State = None,
    as_json: Json = False,
) -> None:
    """Tune on labelled files, and seed the store with them."""
    from bootstrap.examples import seeds_and_sources
    from bootstrap.seed import check_enough, trial
    from bootstrap.summary import summarise, verdicts_for
    from bootstrap.tune import CANDIDATES, tune
    from streamer.cli.output import note, print_json, progress, say
    from streamer.cli.summaries import show_summary
    from streamer.service.model_manager import current_model
    from streamer.store.labels.seeds import add_seeds, policy_in_force, seeded_so_far
    from streamer.store.store import Store

    check_report(report, files)
    settings = settings_with(state)
    stored_task, stored_model, has_seeds = seeded_so_far(settings)
    hints = flags.hints_from(
        text_column, label_column, normal, no_normal, order, multi_label, threshold, encoding
    )
    corpus = _read(files, hints, stored_task, settings.task.declared())
    task, (seeds, sources), read = corpus.task, seeds_and_sources(corpus.rows), len(corpus.rows)
    corpus.rows.clear()
    examples, start = [example for _, example in seeds], settings.model.over(stored_model)
    start.check_against(task)
    if not has_seeds:
        check_enough(examples, task)
    agreement = _check_against_model(settings, examples, sources, force) if stored_task else None
    # Later files join a model that is tuned already.
    seconds = 0 if has_seeds else tune_seconds
    with progress("Tuning", len(CANDIDATES)) as advance:
        tuning = tune(examples, task, start, settings.model.model_fields_set, seconds, advance)
    note("Trying the model on held-out rows.")
    tried, held_out = trial(examples, task, tuning.settings), None
    if tried.test and tried.model.ready:
        verdicts = verdicts_for(tried.model, tried.test)
        held_out = summarise(task, verdicts, [example.truth for example in tried.test])
    else:
        note("Some class has too few different texts to hold any out, so there are no figures.")
    if report:
        from bootstrap.report import of_trial, write_report

        write_report(report, "bootstrap", files, of_trial(tried), policy_in_force(settings))
    learnt = len(tried.train)
    del tried, examples
    with Store(settings) as store:
        with progress("Storing", len(seeds)) as advance:
            tally = add_seeds(store, seeds, task, tuning.settings, time.time(), advance, sources)
        seeds.clear()
        with progress("Learning", store.head().position) as advance:
            version = current_model(store, settings.state, True, advance).version
    if has_seeds and (tally.added or tally.relabelled):
        note("The seed has changed, so audits must earn blocking afresh.")
    if as_json:
        facts = {"rows": read, **vars(tally), "skipped": [s._asdict() for s in corpus.skipped]}
        chosen = {"task": task.model_dump(), "tuned": tuning.changes, "model_version": version}
        tries = {"settings_tried": tuning.tried, "tuning_out_of_time": tuning.out_of_time}
        figures = {"held_out": held_out, "agreement": agreement and agreement._asdict()}
        return print_json(facts | chosen | tries | figures)
    if tune_seconds:
        say("No tuning: the store is seeded already." if has_seeds else _describe(tuning))
    if held_out:
        say(f"On {held_out['rows']:,} held-out rows, with a model that learnt {learnt:,} others:")
        show_summary(held_out)
    if agreement:
        say(f"The model in use agrees with {agreement.share:.0%} of {agreement.rows:,} new labels.")
    others = (f"{n:,} {what}" for what, n in vars(tally).items() if n and what != "added")
    return say(
        f"Seeded {tally.added:,} new rows{''.join(f', {x}' for x in others)}; model {version}"
    )


def _check_against_model(
    settings: "Settings", examples: list["Example"], sources: list[str], force: bool
) -> "Agreement | None":
    from bootstrap.contradiction import check_against_model
    from streamer.cli.output import progress
    from streamer.service.model_manager import current_model
    from streamer.store.labels.seeds import standing_labels
    from streamer.store.store import Store

    with Store(settings, create=False) as store:
        with progress("Loading the model in use") as advance:
            model = current_model(store, settings.state, progress=advance).model
        stored = standing_labels(store, [example.key for example in examples])
    return check_against_model(model, examples, sources, stored, force)


def _read(
    files: list[str], hints: "Hints", stored: "Task | None", declared: "Task | None"
) -> "Corpus":
    from streamer.cli.output import note

    try:
        corpus = flags.read_files(files, hints, stored or declared)
    except UsageError as problem:
        if stored and _UNKNOWN in str(problem):
            raise UsageError(f"{problem}. {_ADD_CLASS}") from None
        raise
    if stored and any(row.cause.startswith(_UNKNOWN) for row in corpus.skipped):
        note(_ADD_CLASS)
    return corpus


def _describe(tuning: "Tuning") -> str:
    if not (tuning.tried or tuning.out_of_time):
        return "No tuning: the rows are too few, or every setting that it tries is fixed."
    changes = ", ".join(f"{name} = {value}" for name, value in tuning.changes.items())
    late = " It ran out of time: --tune-seconds gives it more." if tuning.out_of_time else ""
    return (
        f"Tuning tried {tuning.tried} other settings, and chose {changes or 'the defaults'}.{late}"
    )
