"""The targets that are quick to check. `python -m benchmarks.accuracy` measures them all."""

import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from benchmarks.accuracy.disguise import DISGUISES, disguise, padded_rates, tricks
from benchmarks.accuracy.streams import TARGETS
from benchmarks.accuracy.tricks import TRICKS
from benchmarks.corpora import NORMAL, lines, path
from streamer.cli.main import app

pytestmark = pytest.mark.usefixtures("corpora")


@pytest.mark.parametrize(
    "name", ["insults", "sms", "youtube", pytest.param("spamassassin", marks=pytest.mark.slow)]
)
def test_evaluate_meets_the_target(name, tmp_path):
    out = tmp_path / "verdicts.jsonl"
    flags = ["--normal", NORMAL[name], "--predictions", str(out), "--json"]
    done = CliRunner().invoke(app, ["evaluate", str(path(name)), *flags], catch_exceptions=False)
    scores = [json.loads(line)["score"] for line in out.read_text().splitlines()]
    area = roc_auc_score([line["label"] != NORMAL[name] for line in lines(name)], scores)
    assert 100 * (1 - area) <= TARGETS[name]
    assert json.loads(done.stdout)["calibration_error"] <= 0.02


@pytest.fixture(scope="module")
def disguised(corpora):
    """By disguise: recall and the false-positive rate, for each size of seed."""
    _, *rows = disguise()
    return {name: np.reshape(figures, (-1, 2)) for name, *figures in rows}


MISSES = ("letters spaced, word breaks lost",)
MISSED = pytest.mark.xfail(strict=True, reason="a known miss: see docs/benchmarks.md")


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=MISSED) if n in MISSES else n for n in list(DISGUISES)[1:]],
)
def test_a_disguise_costs_at_most_two_points_of_recall(disguised, name):
    assert all(disguised[name][:, 0] >= disguised["none"][:, 0] - 0.02)


def test_a_disguise_as_such_flags_no_normal_message(disguised):
    for name, figures in disguised.items():
        assert all(figures[:, 1] <= disguised["none"][:, 1] + 0.005), name


@pytest.fixture(scope="module")
def tricked(corpora):
    """By trick: the rates on each corpus."""
    _, *rows = tricks()
    return {name: rates for name, *rates in rows}


@pytest.mark.parametrize("name", TRICKS)
def test_a_trick_costs_little_recall_and_few_false_positives(tricked, name):
    for rates, plain in zip(tricked[name], tricked["none"], strict=True):
        assert abs(rates.recall - plain.recall) <= 0.05
        assert abs(rates.false_positives - plain.false_positives) <= 0.10


@pytest.mark.parametrize(
    ("name", "recall", "false_positives"),
    [
        ("sms", 0.90, 0.05),
        ("insults", 0.45, 0.12),
        pytest.param("spamassassin", 0.90, 0.05, marks=pytest.mark.slow),
    ],
)
def test_padding_leaves_enough_recall(name, recall, false_positives):
    rates = padded_rates(name, "after", shuffled=False)
    assert rates.recall >= recall and rates.false_positives <= false_positives
