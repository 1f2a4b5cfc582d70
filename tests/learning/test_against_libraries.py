"""Our models beside river's and scikit-learn's, on plain settings."""

import numpy as np
import pytest
from river import linear_model, optim, tree
from river.datasets import synth
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB

from streamer.models import linear as ours
from streamer.models.forest import Forest, tree_logit
from streamer.models.heads import Heads, sigmoid
from streamer.settings import ModelSettings
from streamer.task import DEFAULT_TASK
from streamer.training.mixing import LEAST_LEAD, Mixer

BITS = 10
SETTINGS = ModelSettings(hash_bits=BITS)


def rows(count=300):
    random = np.random.default_rng(0)
    for _ in range(count):
        slots = random.choice(60, 12, replace=False)
        yield slots, (slots << (32 - BITS)).astype(np.uint32), int((slots < 30).sum() > 6)


@pytest.mark.parametrize(("loss", "theirs"), [("log", "Log"), ("hinge", "Hinge")])
def test_logistic_descends_as_rivers_adagrad_does(loss, theirs):
    linear, scales = ours.new_linear(ModelSettings(hash_bits=BITS, loss=loss), 1), np.empty(12)
    river = linear_model.LogisticRegression(
        optim.AdaGrad(SETTINGS.learning_rate, eps=ours.FIRST_SQUARES),
        loss=getattr(optim.losses, theirs)(),
        intercept_lr=0,
    )
    # With nothing counted, every feature has the same scale.
    value = ours.LEAST_SCALE / np.sqrt(12 * ours.LEAST_SCALE**2 + ours.SHORT_TEXT)
    # Below zero ours is slower on purpose, so these weights start, and stay, far above it.
    linear.table[:60, ours.WEIGHT], linear.totals[0, ours.WEIGHT] = 20, -20 * 12 * value
    for slot in range(60):
        river._weights[slot] = 20.0
    for slots, row, target in rows():
        river.intercept = linear.totals[0, ours.WEIGHT]
        river.learn_one(dict.fromkeys(slots.tolist(), value), bool(target))
        ours.descend(linear, row, 0, target, 0.0, 1.0, scales)
    expected = [river.weights[slot] for slot in range(60)]
    assert linear.table[:60, ours.WEIGHT] == pytest.approx(expected, abs=1e-3)
    assert np.ptp(expected) > 2


def test_a_weight_moves_slower_below_zero_and_a_whole_word_counts_for_more():
    def taught(target, row):
        linear, scales = ours.new_linear(SETTINGS, 1), np.empty(2)
        ours.descend(linear, row, 0, target, 0.0, 1.0, scales)
        return linear.table[:2, ours.WEIGHT], scales

    gram_and_word = np.array([0, (1 << (32 - BITS)) | 1], np.uint32)
    (accusing, scales), (excusing, _) = taught(1, gram_and_word), taught(0, gram_and_word)
    assert 0 < accusing[0] < accusing[1]
    assert excusing == pytest.approx(-ours.EXCUSE_PACE * accusing)
    assert scales[1] == ours.WORD_SCALE * scales[0]


def test_naive_bayes_weighs_features_as_scikit_learn_does():
    linear, scales, data = ours.new_linear(SETTINGS, 1), np.empty(12), list(rows())
    for _, row, target in data:
        ours.count(linear, row, 0, target, 1.0)
    present = csr_matrix([np.isin(np.arange(60), slots) for slots, _, _ in data])
    theirs = BernoulliNB(alpha=ours.SMOOTHING).fit(present, [target for *_, target in data])
    ratios = np.diff(theirs.feature_log_prob_, axis=0)[0]
    for slots, row, _ in data[:20]:
        expected = ratios[slots].sum() + np.diff(theirs.class_log_prior_)[0]
        # They smooth the class totals a little differently.
        assert ours.margins(linear, row, 0, scales)[1] == pytest.approx(
            expected / 13**0.5, abs=0.02
        )


def test_the_flattened_tree_scores_as_rivers_public_class_does():
    pairs = list(synth.SEA(seed=1, noise=0.1).take(4000))
    dense, targets = np.array([list(x.values()) for x, _ in pairs]), [y for _, y in pairs]
    forest = Forest(1, 3, ["hoeffding_tree"])
    forest.learn(dense[:, None], np.array(targets, np.int8)[:, None], np.arange(len(pairs)))
    river = tree.HoeffdingTreeClassifier(
        grace_period=100, delta=0.01, tau=0.16, max_depth=8, leaf_prediction="mc"
    )
    for x, y in pairs:
        river.learn_one(x, y)
    flat = forest.flatten()
    assert len(flat.values) == river.n_nodes > 5
    chances = sigmoid(np.array([tree_logit(flat, 0, 0, row) for row in dense]))
    expected = [river.predict_proba_one(x)[True] for x, _ in pairs]
    # Our leaves add one to each count, so that none is ever certain.
    assert np.mean(np.abs(chances - expected)) < 0.01


def test_with_much_evidence_the_mix_is_scikit_learns_logistic_regression():
    random = np.random.default_rng(0)
    each = random.normal(0, 2, (20_000, 1, 4))
    yes = random.random(20_000) < sigmoid(each[:, 0] @ [0.6, 0.3, 0.0, 0.2] - 0.5)
    weights = random.uniform(0.5, 1.5, 20_000)
    mix = Mixer(Heads(DEFAULT_TASK), SETTINGS).fit(each, yes[:, None].astype(np.int8), weights)
    theirs = LogisticRegression(C=1e6).fit(each[:, 0], yes, sample_weight=weights)
    assert mix.weights[0] == pytest.approx([*theirs.coef_[0], *theirs.intercept_], abs=0.01)


def test_the_rest_of_the_mix_is_fitted_around_a_lead_model_at_its_floor():
    random = np.random.default_rng(0)
    each = random.normal(5, 1, (5000, 1, 4))
    yes = random.random(5000) < 0.2
    mix = Mixer(Heads(DEFAULT_TASK), SETTINGS).fit(
        each, yes[:, None].astype(np.int8), np.ones(5000)
    )
    assert mix.weights[0, 0] == LEAST_LEAD
    scores = sigmoid(each[:, 0] @ mix.weights[0, :-1] + mix.weights[0, -1])
    assert scores.mean() == pytest.approx(yes.mean(), abs=0.01)
