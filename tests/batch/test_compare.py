from typing import get_args

import numpy as np
import pytest
from rich.console import Console
from scipy.stats import laplace
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel, sigmoid_kernel
from sklearn.preprocessing import normalize

from bootstrap.compare import run
from bootstrap.compare.estimators import BATCH, KERNELS, Training, laplace_naive_bayes
from bootstrap.compare.features import Features, tf_idf
from bootstrap.compare.run import random_split
from bootstrap.corpus import read_corpus
from streamer.cli import summaries
from streamer.models.registry import LEARNERS
from streamer.settings import FeatureGroup, ModelSettings, NormalisingStep
from streamer.store.labels.seed_rows import examples_of
from streamer.text.document import Document
from streamer.training.example import Example
from tests.batch.made import KINDS, corpus, rows, write


@pytest.fixture
def one_batch_model(monkeypatch):
    monkeypatch.setattr(run, "BATCH", [m._replace(most_rows=60) for m in BATCH[:1]])


def by_name(report):
    return {model["name"]: model for model in report["models"]}


def split_of(made, seed=0):
    read = read_corpus([write(made)])
    return random_split(read.task, examples_of(read.rows), 0.4, seed)


@pytest.mark.parametrize("kind", KINDS)
def test_every_model_learns_every_kind(streamer, kind):
    models = by_name(streamer("compare", *corpus(kind, 240), "--vocabulary", 400, "--json").json)
    assert len(models) == 20
    assert {*LEARNERS, "the mix"} < set(models)
    for name, model in models.items():
        assert model["skipped"] is None, name
        assert model["train_seconds"] > 0 and model["score_seconds"] > 0
        assert (model["mean_error"] is not None) == (kind == "ordinal")
        # The online trees need more rows than these before their first split.
        if name not in ("hoeffding_tree", "adwin_bagging"):
            assert model["f1"] > 0.6 and model["auc"] > 0.7, name
    chosen = models["SVM, RBF"]["chosen"]
    assert set(chosen["rude"] if kind == "multilabel" else chosen) == {"C", "gamma"}


def test_a_model_that_cannot_take_a_tiny_class_is_skipped_with_the_cause(streamer):
    train = write([*rows(count=60), *rows(["rare"], 2)])
    test = write([*rows(count=30, seed=1), *rows(["rare"], 1)], "held.jsonl")
    ran = streamer("compare", train, "--test", test, "--normal", "ham")
    (skipped,) = (line for line in ran.out.splitlines() if "skipped" in line)
    assert "quadratic" in skipped and "one training row" in skipped


def test_a_rare_or_unknown_label_does_not_stop_a_multi_label_task(streamer, one_batch_model):
    unsure = [row | {"labels": {"rude": True}} for row in rows([["rude"]], 10, seed=3)]
    made = [*rows(KINDS["multilabel"][0]), *unsure, *rows([["rare"]], 1)]
    models = by_name(streamer("compare", write(made), "--json").json)
    assert models["logistic regression"]["micro_f1"] > 0.8


def test_duplicates_never_straddle_the_split_and_the_seed_moves_it():
    made = rows() + [row | {"text": row["text"].upper()} for row in rows()]
    split = split_of(made)
    train, test = ({e.document.text.lower() for e in s} for s in (split.train, split.test))
    assert not train & test
    assert 0.3 < len(split.test) / len(made) < 0.5
    assert split_of(made).test == split.test != split_of(made, seed=1).test


def test_test_rows_that_duplicate_training_text_are_counted(streamer, one_batch_model):
    copies = [row | {"text": row["text"].title()} for row in rows(count=7)]
    test = write([*rows(count=30, seed=1), *copies], "held.jsonl")
    ran = streamer("compare", write(rows()), "--test", test, "--json")
    assert [ran.json[n] for n in ("train_rows", "test_rows", "test_duplicates")] == [143, 37, 7]
    assert "7 test rows duplicate" in ran.err
    assert "too few rows" in streamer("compare", "rows.jsonl", "--test", "rows.jsonl").refusal


def test_a_subsampled_model_is_marked(streamer, one_batch_model):
    lines = streamer("compare", write(rows())).out.splitlines()
    (marked,) = (line for line in lines if "subsampled to 60 rows" in line)
    assert "logistic regression" in marked


def test_a_narrow_terminal_cuts_nothing_off(streamer, one_batch_model, monkeypatch):
    monkeypatch.setattr(summaries, "console", lambda: Console(width=80))
    out = streamer("compare", *corpus("ordinal")).out
    assert "…" not in out
    assert "hoeffding_tree" in out and "precision" in out
    (note,) = (line for line in out.splitlines() if "subsampled to 60 rows" in line)
    assert note.startswith("logistic regression: C ")


@pytest.mark.parametrize(("features", "learns"), [("words", False), ("characters", True)])
def test_features_reach_both_kinds_of_model(streamer, one_batch_model, features, learns):
    glued = [row | {"text": row["text"].replace(" ", "")} for row in rows()]
    models = by_name(streamer("compare", write(glued), "--features", features, "--json").json)
    assert [models[n]["auc"] > 0.9 for n in ("the mix", "logistic regression")] == [learns] * 2


def test_the_vocabulary_is_the_most_frequent_terms():
    split = split_of([row | {"text": f"{row['text']} always"} for row in rows()])
    terms = tf_idf(Features(split.train, split.test), ModelSettings(), "words", 1)
    assert terms.train.shape == (len(split.train), 1)
    assert terms.test.min() > 0


def test_the_traits_of_mail_are_features_whatever_the_choice():
    mail = [Example(0, Document("same", f"from:{host}"), "ham") for host in ("a.org", "b.org")]
    terms = tf_idf(Features(mail, mail), ModelSettings(), "words", 10)
    assert terms.train.shape == (2, 3)
    assert (terms.test[0] != terms.test[1]).nnz == 2


def test_ablation_tries_every_part_and_finds_the_one_that_matters(streamer, one_batch_model):
    shouted = [
        row | {"text": row["text"].upper()} for row in rows(["ham", "spam"], count=60, seed=1)
    ]
    arguments = write(rows()), "--test", write(shouted, "held.jsonl"), "--ablate", "--json"
    found = {
        (a["setting"], a["change"]): a for a in streamer("compare", *arguments).json["ablations"]
    }
    assert set(found) >= {
        *(("normalise", f"without {step}") for step in get_args(NormalisingStep)),
        *(("features", f"without {group}") for group in get_args(FeatureGroup)),
        *(("hash_bits", bits) for bits in ("14", "18", "24")),
        ("stemming", "english"),
        ("stop_words", "english"),
    }
    assert found["normalise", "without case"]["auc_change"] < -0.2
    assert found["normalise", "without accents"]["auc_change"] == 0


def test_the_kernels_are_scikit_learns():
    points = normalize(np.random.default_rng(0).random((6, 4)))
    dots = points @ points.T
    assert np.allclose(KERNELS["rbf"](dots, 0.3), rbf_kernel(points, gamma=0.3))
    assert np.allclose(KERNELS["polynomial"](dots, 0.3), polynomial_kernel(points, gamma=0.3))
    assert np.allclose(KERNELS["sigmoid"](dots, 0.3), sigmoid_kernel(points, gamma=0.3, coef0=0))


def test_laplace_naive_bayes_recovers_the_true_odds():
    no, yes = laplace(0, 1), laplace(1, 2)
    points = np.r_[no.rvs(20_000, random_state=0), yes.rvs(10_000, random_state=1)][:, None]
    classes = np.repeat([0, 1], [20_000, 10_000])
    at = np.linspace(-3, 3, 7)
    scores = laplace_naive_bayes(Training(points, classes, classes)).scores(at[:, None])
    assert np.allclose(np.diff(scores)[:, 0], yes.logpdf(at) - no.logpdf(at) - np.log(2), atol=0.1)
