"""Our models beside river's and scikit-learn's, on plain settings."""

import numpy as np
import pytest
from river import linear_model, optim
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB

from streamer.models import logistic, naive_bayes
from streamer.models.chances import sigmoid
from streamer.models.heads import Heads
from streamer.settings import ModelSettings
from streamer.task import DEFAULT_TASK
from streamer.training.mixing import Mix
from tests.learning.made import BITS, hashed_batch

SETTINGS = ModelSettings(hash_bits=BITS)
_random = np.random.default_rng(0)
SLOTS = np.array([_random.choice(60, 12, replace=False) for _ in range(300)])
ANSWERS = (SLOTS < 30).sum(axis=1) > 6


@pytest.mark.parametrize(("loss", "theirs"), [("log", "Log"), ("hinge", "Hinge")])
def test_logistic_descends_as_rivers_adagrad_does(loss, theirs):
    ours = logistic.Logistic(1, ModelSettings(hash_bits=BITS, loss=loss))
    river = linear_model.LogisticRegression(
        optim.AdaGrad(SETTINGS.learning_rate, eps=logistic.EPSILON),
        loss=getattr(optim.losses, theirs)(),
        intercept_lr=0,
    )
    # With nothing counted, every feature has the same value.
    value = logistic.BASE_VALUE / np.sqrt(12 * logistic.BASE_VALUE**2 + logistic.NORM_PADDING)
    # Below zero ours is slower on purpose, so these weights start, and stay, far above it.
    table, intercepts = np.float32([[20, 0]] * 60), np.array([[-20 * 12 * value, 0]])
    ours.restore({"_table": table, "_intercepts": intercepts})
    for slot in range(60):
        river._weights[slot] = 20.0
    for slots, answer in zip(SLOTS, ANSWERS, strict=True):
        river.intercept, x = intercepts[0, logistic.WEIGHT], dict.fromkeys(slots.tolist(), value)
        expected = river.predict_proba_one(x)[True]
        river.learn_one(x, bool(answer))
        logit = ours.learn(*hashed_batch([slots], [answer])).item()
        assert river.loss.mean_func(logit) == pytest.approx(expected, abs=1e-3)
    assert np.ptp(list(river.weights.values())) > 2


def test_naive_bayes_weighs_features_as_scikit_learn_does():
    ours, (batch, targets) = naive_bayes.NaiveBayes(1, SETTINGS), hashed_batch(SLOTS, ANSWERS)
    ours.learn(batch, targets)
    present = csr_matrix([np.isin(np.arange(60), slots) for slots in SLOTS])
    theirs = BernoulliNB(alpha=naive_bayes.SMOOTHING).fit(present, ANSWERS)
    ratios = np.diff(theirs.feature_log_prob_, axis=0)[0]
    expected = ratios[SLOTS].sum(axis=1) + np.diff(theirs.class_log_prior_)[0]
    # They smooth the class totals a little differently.
    assert ours.logits(batch)[:, 0] == pytest.approx(expected / 13**0.5, abs=0.02)


def test_with_much_evidence_the_mix_is_scikit_learns_logistic_regression():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (4, 20_000, 1))
    yes = random.random(20_000) < sigmoid([0.6, 0.3, 0.0, 0.2] @ logits[..., 0] - 0.5)
    weights = random.uniform(0.5, 1.5, 20_000)
    mix = Mix(list(SETTINGS.enabled), Heads(DEFAULT_TASK), SETTINGS)
    mix.fit(logits, np.int8(yes)[:, None], weights)
    theirs = LogisticRegression(C=1e6).fit(logits[..., 0].T, yes, sample_weight=weights)
    assert mix.weights[0] == pytest.approx([*theirs.coef_[0], *theirs.intercept_], abs=0.01)
    assert mix(logits)[:, 0] == pytest.approx(theirs.decision_function(logits[..., 0].T), abs=0.1)
