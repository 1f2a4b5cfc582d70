"""`streamer compare`."""

from typing import Annotated, Literal

import typer

from streamer.cli import corpus_flags as flags
from streamer.cli.destinations import check_report
from streamer.cli.options import Json, settings_with


def compare(
    files: flags.Files,
    normal: flags.Normal = None,
    no_normal: flags.NoNormal = False,
    order: flags.Order = None,
    multi_label: flags.MultiLabel = False,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    threshold: flags.Threshold = None,
    encoding: flags.Encoding = None,
    test: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Test on this, and split nothing off.")
    ] = None,
    test_share: Annotated[
        float, typer.Option(min=0.01, max=0.99, help="The share of rows split off to test on.")
    ] = 0.4,
    seed: Annotated[int, typer.Option(min=0, help="Another number gives another split.")] = 0,
    features: Annotated[
        Literal["words", "characters", "both"], typer.Option(help="What the models read.")
    ] = "both",
    vocabulary: Annotated[
        int, typer.Option(min=1, metavar="N", help="Batch models keep the N most frequent terms.")
    ] = 50_000,
    ablate: Annotated[
        bool, typer.Option("--ablate", help="Also try the mix with each setting changed.")
    ] = False,
    report: flags.Report = None,
    as_json: Json = False,
) -> None:
    """Set the online models beside batch models, on one split."""
    from bootstrap.compare.contest import from_files, from_split
    from bootstrap.compare.online import with_features
    from bootstrap.compare.run import compare, count_runs
    from bootstrap.compare.tables import tables
    from bootstrap.examples import seed_examples
    from streamer.cli.output import note, print_json, progress
    from streamer.cli.summaries import show_table

    sources = [*files, *(test or ())]
    check_report(report, sources)
    settings = settings_with(None)
    hints = flags.hints_from(
        text_column, label_column, normal, no_normal, order, multi_label, threshold, encoding
    )
    corpus = flags.read_files(files, hints, settings.task.declared())
    examples, skipped = [example for _, example in seed_examples(corpus.rows)], corpus.skipped
    if test:
        held = flags.read_files(test, hints, corpus.task)
        skipped += held.skipped
        contest = from_files(corpus.task, examples, [e for _, e in seed_examples(held.rows)])
        if contest.duplicates:
            note(
                f"{contest.duplicates:,} test rows duplicate training text, so "
                f"{len(examples) - len(contest.train):,} rows are left out of training."
            )
    else:
        contest = from_split(corpus.task, examples, test_share, seed)
    model = with_features(settings.model, features)
    with progress("Comparing", count_runs(model, ablate)) as advance:
        comparison = compare(contest, model, features, vocabulary, ablate, advance)
    shown = tables(contest, comparison)
    if report:
        from bootstrap.examples import seeded_model
        from bootstrap.report import of_trial, write_report
        from bootstrap.seed import Trial

        mix = Trial(seeded_model(contest.task, model, contest.train), contest.train, contest.test)
        write_report(report, "compare", sources, of_trial(mix), settings.policy, shown)
    if not as_json:
        for table in shown:
            show_table(table)
        return
    print_json(
        {
            "task": contest.task.model_dump(),
            "train_rows": len(contest.train),
            "test_rows": len(contest.test),
            "test_duplicates": contest.duplicates,
            "models": [result._asdict() for result in comparison.models],
            "ablations": [ablation._asdict() for ablation in comparison.ablations],
            "skipped": [row._asdict() for row in skipped],
        }
    )
