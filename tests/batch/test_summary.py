import numpy as np
import pytest
from sklearn import metrics

from bootstrap.summary import auc, summarise
from streamer.task import DEFAULT_TASK, Task


def verdict(label, score):
    return {"label": label, "score": score, "models": {"logistic": 1 - score}}


def test_the_figures_are_scikit_learns_even_where_scores_tie():
    random = np.random.default_rng(0)
    scores = random.random(200).round(1)
    spam, flagged = random.random(200) < scores, scores > 0.5
    labels, truths = (np.where(yes, "spam", "ham").tolist() for yes in (flagged, spam))
    summary = summarise(DEFAULT_TASK, list(map(verdict, labels, scores)), truths)
    assert summary["auc"] == pytest.approx(metrics.roc_auc_score(spam, scores))
    assert summary["models"]["logistic"]["auc"] == pytest.approx(1 - summary["auc"])
    assert summary["accuracy"] == pytest.approx(metrics.accuracy_score(spam, flagged))
    assert summary["classes"]["spam"]["f1"] == pytest.approx(metrics.f1_score(spam, flagged))
    specificity = metrics.recall_score(spam, flagged, pos_label=False)
    assert summary["false_positive_rate"] == pytest.approx(1 - specificity)


def test_rows_of_one_class_have_no_auc():
    assert auc([0.1, 0.9], np.array([True, True])) is None
    assert auc([0.1, 0.9], np.array([False, False])) is None


def test_in_routing_a_score_is_calibrated_against_being_right():
    verdicts = [verdict("a", 1.0), verdict("a", 0.9), verdict("b", 0.9), verdict("b", 0.6)]
    summary = summarise(Task.of(["a", "b"], None), verdicts, ["a", "b", "b", "b"])
    # The top bin expects 2.8 right and has 2; the other expects 0.6 and has 1.
    assert summary["calibration_error"] == pytest.approx((0.8 + 0.4) / 4)


def test_an_ordinal_mistake_counts_by_its_steps():
    task = Task.of(["none", "mild", "severe"], "none", "ordinal")
    verdicts = [verdict("none", 0.1), verdict("severe", 0.9), verdict("mild", 0.7)]
    assert summarise(task, verdicts, ["severe", "mild", "mild"])["mean_error"] == 1
