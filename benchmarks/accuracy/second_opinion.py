"""Error, as (1 - AUC)%, from an empty model, with and without a pretrained second opinion."""

from benchmarks import corpora
from benchmarks.accuracy.runs import error_of, play, ranking_error
from benchmarks.accuracy.tasks import ORDER
from benchmarks.vectors import MULTILINGUAL, TOXIC_BERT, read_by, settings_with
from bootstrap.corpus import Hints, read_corpus
from bootstrap.examples import seeded_model
from bootstrap.summary import ScoredPredictions
from streamer.store.labels.seed_rows import examples_of

FIRST, ROWS = 300, 4000
SEED_ROWS = 1000


def second_opinion():
    """Each cell is the first 300 rows / the first 4,000, or all of `insults`."""
    yield (
        "stream",
        "hashed alone",
        "with multilingual MiniLM",
        "with toxic-bert",
        "toxic-bert alone",
    )
    for name in corpora.NORMAL:
        rows = corpora.stream(name)[: None if name == "insults" else ROWS]
        cells = []
        for pretrained in (None, MULTILINGUAL, TOXIC_BERT):
            verdicts = play(read_by(pretrained, rows), pretrained).verdicts
            cells.append([error_of(rows[:end], verdicts[:end]) for end in (FIRST, None)])
        own = [float(row.document.vector[0]) for row in read_by(TOXIC_BERT, rows)]
        abusive = [row.truth == "abuse" for row in rows]
        cells.append([ranking_error(abusive[:n], own[:n]) for n in (FIRST, None)])
        yield name, *(f"{first:.1f} / {whole:.2f}" for first, whole in cells)


def task_kinds():
    """On each test file, after a seed of 1,000 training rows."""
    yield "corpus", "measure", "hashed alone", "with multilingual MiniLM"
    for name, average in (("banking77", "macro"), ("told_br", "micro"), ("korean", "macro")):
        hints = Hints(order=tuple(ORDER) if name == "korean" else ())
        train = read_corpus([str(corpora.path(name, "train"))], hints)
        test = read_corpus([str(corpora.path(name, "test"))], hints, train.task)
        figures = []
        for pretrained in (None, MULTILINGUAL):
            seeds = read_by(pretrained, examples_of(train.rows)[:SEED_ROWS])
            model = seeded_model(train.task, settings_with(pretrained), seeds)
            tried = ScoredPredictions.of_model(model, read_by(pretrained, examples_of(test.rows)))
            figures.append(tried.summary()[average]["f1"])
        yield name, f"{average} F1", *figures
