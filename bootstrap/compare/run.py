"""The use case behind `streamer compare`: every model in turn, on one split."""

from pathlib import Path
from typing import NamedTuple

from bootstrap.compare.batch import BatchRunner
from bootstrap.compare.estimators import BATCH
from bootstrap.compare.online import ablate, online_models, run_online, variants, with_features
from bootstrap.compare.results import Comparison, Split, timed
from bootstrap.compare.tables import tables
from bootstrap.corpus import Hints
from bootstrap.examples import check_enough, seeded_model
from bootstrap.reading import Output, encode_rows, read_files
from bootstrap.splits import Trial, normalised_texts, split_examples
from streamer.errors import UsageError
from streamer.pretrained.encoder import pinned
from streamer.settings import ModelSettings, Settings
from streamer.store.labels.seed_rows import examples_of
from streamer.task import Task
from streamer.training.example import Example

MOST_HELD_OUT = 20_000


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
    mix = with_features(pinned(settings.model), options.features)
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

    online = online_models(mix)
    train, encoding_train = timed(encode_rows, split.train, mix, output)
    test, encoding_test = timed(encode_rows, split.test, mix, output)
    split = split._replace(train=train, test=test)
    changes = list(variants(mix)) if options.ablate else []
    models, ablations = [], []
    with output.progress("Comparing", len(online) + len(BATCH) + len(changes)) as advance:
        # Loading the kernels must not count as the first model's time.
        seeded_model(task, mix, split.train[:100]).warm_up()
        for name, own in online.items():
            models.append(run_online(split, name, own, (encoding_train, encoding_test)))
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


def random_split(task: Task, examples: list[Example], test_share: float, seed: int) -> Split:
    train, test = split_examples(examples, test_share, seed)
    if not test:
        raise UsageError("the split leaves no row to test on: raise --test-share")
    check_enough(train, task, "the training share has")
    return Split(task, train, test[:MOST_HELD_OUT])


def given_split(task: Task, train: list[Example], test: list[Example]) -> Split:
    """Drops training rows whose text is in the test rows, since memorising them would pay."""
    train_texts, test_texts = (normalised_texts(rows, ModelSettings()) for rows in (train, test))
    shared = set(train_texts) & set(test_texts)
    kept = [row for row, text in zip(train, train_texts, strict=True) if text not in shared]
    check_enough(kept, task, "without the texts of the test file, the files have")
    return Split(task, kept, test, sum(text in shared for text in test_texts))
