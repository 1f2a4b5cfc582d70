"""The use case behind `streamer compare`: every model in turn, on one split."""

from pathlib import Path
from typing import NamedTuple

from bootstrap.compare.ablation import ablate, variants
from bootstrap.compare.batch import BatchRunner
from bootstrap.compare.estimators import BATCH
from bootstrap.compare.online import ONLINE, run_online, with_features
from bootstrap.compare.results import Comparison
from bootstrap.compare.split import given_split, random_split
from bootstrap.compare.tables import tables
from bootstrap.corpus import Hints
from bootstrap.examples import seeded_model
from bootstrap.reading import Output, examples_of, read_files
from bootstrap.seed import Trial
from streamer.settings import Settings


class Options(NamedTuple):
    test_files: list[str]
    test_share: float
    seed: int
    features: str  # words, characters or both
    vocabulary: int
    ablate: bool


def compare_files(
    files: list[str],
    hints: Hints,
    settings: Settings,
    options: Options,
    report: Path | None,
    output: Output,
) -> Comparison:
    corpus = read_files(files, hints, settings.task.declared(), output)
    task, examples, skipped = corpus.task, examples_of(corpus.rows), corpus.skipped
    if options.test_files:
        test_corpus = read_files(options.test_files, hints, task, output)
        skipped += test_corpus.skipped
        split = given_split(task, examples, examples_of(test_corpus.rows))
    else:
        split = random_split(task, examples, options.test_share, options.seed)
    if split.duplicates:
        output.note(
            f"{split.duplicates:,} test rows duplicate training text, so "
            f"{len(examples) - len(split.train):,} rows are left out of training."
        )

    mix = with_features(settings.model, options.features)
    changes = list(variants(mix)) if options.ablate else []
    models, ablations = [], []
    with output.progress("Comparing", len(ONLINE) + len(BATCH) + len(changes)) as advance:
        # Loading the kernels must not count as the first model's time.
        seeded_model(task, mix, split.train[:100]).warm_up()
        for name, change in ONLINE.items():
            models.append(run_online(split, name, mix.model_copy(update=change)))
            advance(len(models))
        runner = BatchRunner(split, mix, options.features, options.vocabulary)
        for model in BATCH:
            models.append(runner.run(model))
            advance(len(models))
        for variant in changes:
            ablations.append(ablate(split, mix, variant, mix=models[0]))
            advance(len(models) + len(ablations))
    sizes = len(split.train), len(split.test), split.duplicates
    comparison = Comparison(task, *sizes, models, ablations, [row._asdict() for row in skipped])

    if report:
        from bootstrap.report import ReportData, write_report

        trial = Trial(seeded_model(task, mix, split.train), split.train, split.test)
        sources, data = files + options.test_files, ReportData.of_trial(trial)
        write_report(report, "compare", sources, data, settings.policy, tables(comparison))
    return comparison
