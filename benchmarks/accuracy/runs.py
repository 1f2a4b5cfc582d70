"""Runs with default settings, which the sections share."""

from collections.abc import Sequence

from benchmarks.corpora import TWO_CLASSES
from bootstrap.corpus import Row
from bootstrap.evaluate import Regime, Run, evaluate
from bootstrap.examples import seeded_model
from streamer.settings import ModelSettings, PolicySettings
from streamer.store.labels.seed_rows import seed_examples
from streamer.text.document import Document
from streamer.training.model import Model


def play(rows: Sequence[Row], **regime) -> Run:
    return evaluate(rows, TWO_CLASSES, ModelSettings(), PolicySettings(), Regime(**regime))


def seeded(rows: Sequence[Row], **settings) -> Model:
    examples = [example for _, example in seed_examples(rows)]
    return seeded_model(TWO_CLASSES, ModelSettings(**settings), examples)


def labels_for(model: Model, texts: Sequence[str]) -> list:
    return model.decide(model.assess([Document(text) for text in texts]))
