"""Runs with default settings, which the sections share."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.corpora import TWO_CLASSES
from benchmarks.vectors import settings_with
from bootstrap.corpus import Row
from bootstrap.evaluate import Regime, Run, evaluate
from bootstrap.examples import seeded_model
from streamer.settings import ModelSettings, PolicySettings
from streamer.store.labels.seed_rows import seed_examples
from streamer.text.document import Document
from streamer.training.model import Model


def play(rows: Sequence[Row], pretrained: str | None = None, **regime) -> Run:
    return evaluate(
        rows, TWO_CLASSES, settings_with(pretrained), PolicySettings(), Regime(**regime)
    )


def seeded(rows: Sequence[Row], **settings) -> Model:
    examples = [example for _, example in seed_examples(rows)]
    return seeded_model(TWO_CLASSES, ModelSettings(**settings), examples)


def labels_for(model: Model, texts: Sequence[str]) -> list:
    return model.decide(model.assess([Document(text) for text in texts]))


def error_of(rows: Sequence[Row], verdicts: Sequence) -> float:
    return ranking_error([row.truth == "abuse" for row in rows], [v["score"] for v in verdicts])


def ranking_error(abusive: Sequence[bool], scores: Sequence[float]) -> float:
    """(1 - AUC)%"""
    return float(100 * (1 - roc_auc_score(abusive, scores)))


def f1_and_false_positives(rows: Sequence[Row], labels: Sequence) -> tuple[float, float]:
    true = np.array([row.truth == "abuse" for row in rows])
    said = np.array(labels) == "abuse"
    return 2 * (said & true).sum() / (said.sum() + true.sum()), said[~true].mean()
