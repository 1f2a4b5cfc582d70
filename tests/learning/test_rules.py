"""A test for each rule that benchmarks/accuracy/ablation.py switches off. Each fails without it."""

import random
from collections import Counter

import numpy as np
import pytest
from river.datasets import synth

from benchmarks.accuracy.drift import dense_batch
from bootstrap.corpus import Row
from bootstrap.evaluate import Regime, evaluate
from bootstrap.sample import campaign
from streamer.models.adwin_bagging import AdwinBagging
from streamer.models.chances import sigmoid
from streamer.models.heads import Heads
from streamer.models.hoeffding_tree import HoeffdingTree
from streamer.models.logistic import Logistic
from streamer.models.naive_bayes import NaiveBayes
from streamer.settings import ModelSettings, PolicySettings
from streamer.task import DEFAULT_TASK, Task
from streamer.text.document import Document
from streamer.training.mixing import Mix
from streamer.training.replay import ReplayPools
from streamer.training.rows import TrainingRow
from tests.learning.made import (
    BITS,
    EXAMPLES,
    SEEDS,
    UNSEEN,
    accuracy,
    assessed,
    example,
    hashed_batch,
    said,
    taught,
)

SETTINGS = ModelSettings(hash_bits=BITS)
OTHER = {"ham": "spam", "spam": "ham"}
HAM = [each for each in UNSEEN if each.truth == "ham"]


def moved(answer=1, features=1, ratio=0.0, whole_words=False, intercept=0.0):
    """How far one label moves its row's log odds, the intercept aside."""
    model = Logistic(1, SETTINGS)
    model._intercepts[0, 0] = intercept
    batch, labels = hashed_batch([np.arange(features)], [answer], whole_words)
    batch.count_ratios += ratio
    model.learn(batch, labels)
    return model.logits(batch).item() - model._intercepts[0, 0]


def test_a_feature_never_seen_is_learnt_and_a_one_sided_one_faster():
    assert 0 < 10 * moved(ratio=0.0) < moved(ratio=3.0) == moved(ratio=-3.0)


def test_a_whole_word_counts_for_more_than_an_n_gram():
    assert moved(whole_words=True) > 2 * moved()


def test_a_weight_moves_slower_below_zero():
    assert moved(answer=0) == pytest.approx(-0.55 * moved(answer=1))


def test_a_few_words_count_for_less_than_many():
    assert moved(features=100) > 30 * moved(features=1)


def test_a_small_error_makes_a_small_first_step():
    assert 0 < 10 * moved(intercept=4.0) < moved(intercept=0.0)


def test_naive_bayes_smooths_lightly_and_counts_no_replay():
    model, (batch, targets) = NaiveBayes(1, SETTINGS), hashed_batch([[0], [1]], [1, 0])
    model.learn(batch, targets)
    model.learn(batch, targets._replace(is_replay=np.ones(2, bool)))
    model.logits(batch)
    assert np.exp(batch.count_ratios[:, 0]) == pytest.approx([1.4 / 0.4, 0.4 / 1.4])


def test_reports_of_spam_alone_do_not_make_everything_spam():
    """With no reference set, whose calibration would hide it, only replay prevents that."""
    reports = [each for each in EXAMPLES[60:] if each.truth == "spam"]
    reports += [example(text, "spam") for text in campaign(300)]
    assert accuracy(taught(SEEDS[:60] + reports, reference_share=0), HAM) >= 0.8


def test_replay_favours_recent_rows_and_spreads_its_draws_evenly():
    pools = ReplayPools(2, has_normal=True)
    for number in range(1000):
        pools.add(TrainingRow(number, 1, 0, number, bytes(4), None, None))
    for start in range(0, 1000, 40):
        turns = range(start, start + 40)
        replayed = [row.number for turn in turns for row in pools.sample(turn, [0.5, 0.5])]
        assert 19 <= sum(number >= 875 for number in replayed) <= 21


@pytest.mark.parametrize("decider", ["ensemble", "naive_bayes", "hoeffding_tree"])
def test_one_label_turns_the_verdict_on_its_text_whichever_model_decides(decider):
    model = taught(SEEDS, decider=decider)
    for each in UNSEEN[:20]:
        (before,) = said(model, [each])
        model.learn([each._replace(truth=OTHER[before])])
        assert said(model, [each]) == [OTHER[before]]


def test_a_correction_carries_over_to_a_near_copy():
    turned = []
    for each in UNSEEN[:20]:
        model, copy = taught(SEEDS), example(f"{each.document.text} today", each.truth)
        model.learn([each._replace(truth=OTHER[each.truth])])
        turned.append(said(model, [copy]) == [OTHER[each.truth]])
    assert sum(turned) >= 12


def test_a_retraction_takes_the_push_back_from_a_near_copy():
    for each in UNSEEN[:10]:
        model, copy = taught(SEEDS), [example(f"{each.document.text} today", each.truth)]
        before, wrong = assessed(model, copy).mixed, each._replace(truth=OTHER[each.truth])
        model.learn([wrong])
        pushed = abs(assessed(model, copy).mixed - before)
        model.learn([wrong._replace(truth=None, replaces=wrong.truth)])
        assert abs(assessed(model, copy).mixed - before) < pushed / 3


def test_a_fifth_of_a_small_seed_is_withheld_evenly_from_each_class():
    withheld = {row.key for row in taught(SEEDS).planner.reference}
    for name in OTHER:
        is_withheld = [each.key in withheld for each in SEEDS if each.truth == name]
        assert set(np.diff(np.flatnonzero(is_withheld))) <= {3, 5, 8}


def test_a_stray_label_on_an_everyday_line_does_not_hold_for_long():
    everyday = [example("good game", "ham", key=n, seed=True) for n in range(60)]
    stray, model = example("good game", "spam", key=99), taught(SEEDS + everyday)
    model.learn([stray])
    assert said(model, [stray]) == ["spam"]
    model.learn(UNSEEN[:10])
    assert said(model, [stray]) == ["ham"]


def fitted(logits, yes):
    mix = Mix(list(SETTINGS.enabled), Heads(DEFAULT_TASK), SETTINGS)
    mix.fit(logits[..., None], np.int8(yes)[:, None], np.ones(len(yes)))
    return mix.weights[0]


def test_on_a_few_rows_the_lead_weight_moves_further_than_another():
    generator = np.random.default_rng(0)
    logits = np.tile(generator.normal(0, 1, 60), (4, 1))
    lead, other, *_ = fitted(logits, generator.random(60) < 0.5)
    assert 1 - lead > 2 * -other > 0


def test_the_intercept_undoes_a_large_shift():
    generator = np.random.default_rng(0)
    honest = generator.normal(0, 2, 200)
    logits = np.zeros((4, 200))
    logits[0] = honest + 5
    lead, *_, intercept = fitted(logits, generator.random(200) < sigmoid(honest))
    assert lead > 0.7 and intercept / lead == pytest.approx(-5, abs=0.5)


def test_the_mix_is_fitted_within_the_first_hundred_labels():
    assert len(taught(EXAMPLES[:80], fair_feedback=True).mix.reference.scores)


def test_drift_fades_the_weights_at_the_next_refit():
    flipped = [example(f"{each.document.text}!", OTHER[each.truth]) for each in EXAMPLES]
    model, shrinkages = taught(EXAMPLES, fair_feedback=True), []
    for each in flipped:
        squares = model.ensemble.learners[1]._table[:, 1].sum()
        model.learn([each])
        shrinkages.append(model.ensemble.learners[1]._table[:, 1].sum() / squares)
    assert len([share for share in shrinkages if share < 0.2]) == len(model.drifts) > 0


ROUTING = Task.of(["billing", "cards", "loans"], None)


def routing_rows(count, noise):
    draw = random.Random(0)
    words = {name: [f"{name}{chr(97 + n) * 2}" for n in range(20)] for name in ROUTING.classes}
    for key in range(count):
        name = draw.choice(ROUTING.classes)
        truth = draw.choice(ROUTING.classes) if draw.random() < noise else name
        yield example(" ".join(draw.sample(words[name], 4)), truth, key=key, seed=True)


def test_a_routing_seed_is_learnt_whole_and_more_than_once(monkeypatch):
    steps, learn = Counter(), Logistic.learn

    def counting(self, batch, targets):
        steps.update(targets.is_replay.tolist())
        return learn(self, batch, targets)

    monkeypatch.setattr(Logistic, "learn", counting)
    taught(list(routing_rows(200, noise=0)), ROUTING)
    assert steps[False] == 200
    assert steps[True] > 3 * 200  # two replays after each row, and then the further passes


def test_a_noisy_routing_seed_does_not_invert_the_mix():
    model = taught(list(routing_rows(260, noise=0.15)), ROUTING)
    assert accuracy(model, list(routing_rows(100, noise=0))) > 0.9


def dense(rows):
    pairs = list(synth.SEA(seed=1).take(rows))
    return np.array([list(x.values()) for x, _ in pairs]), [y for _, y in pairs]


def test_a_tree_splits_early_between_two_equally_good_inputs():
    inputs, answers = dense(100)
    twins = np.tile(inputs[:, :2].sum(axis=1, keepdims=True), 2)
    tree, (batch, targets) = HoeffdingTree(1, SETTINGS), dense_batch(twins, answers)
    tree.learn(batch, targets)
    tree.refresh()
    assert np.ptp(tree.logits(batch)) > 2


def test_the_bag_weighs_rows_enough_to_split_before_one_tree_would():
    batch, targets = dense_batch(*dense(60))
    bag = AdwinBagging(1, SETTINGS)
    bag.learn(batch, targets)
    bag.refresh()
    assert np.ptp(bag.logits(batch)) > 0


def test_names_with_digits_add_nothing_to_a_friendly_line():
    model = taught(SEEDS)
    plain, swapped = "thanks Bobby Jonny Rosie Tommy", "thanks B0bby J0nny R0sie T0mmy"
    by_model = assessed(model, [example(plain, "ham"), example(swapped, "ham")]).by_model
    assert np.ptp(by_model["logistic"]) < 0.5


def test_evaluate_feeds_the_trees_the_sender_rates():
    """Flooders say what everyone says, so only their rate tells."""
    draw, rows = random.Random(0), []
    for minute in range(150):
        floods = minute % 2
        for second in range(8):
            text, author = draw.choice(HAM).document.text, f"{minute} {0 if floods else second}"
            truth, time = "spam" if floods else "ham", 60.0 * minute + second
            rows.append(Row(None, Document(text), truth, author, "", timestamp=time))

    def right(rows):
        regime = Regime(delay=10)
        run = evaluate(rows, DEFAULT_TASK, ModelSettings(hash_bits=16), PolicySettings(), regime)
        scores = np.array([verdict["models"]["adwin_bagging"] for verdict in run.verdicts])
        return np.mean(((scores > 0.5) == [row.truth == "spam" for row in rows])[800:])

    assert right(rows) > 0.85 > 0.7 > right([row._replace(timestamp=None) for row in rows])
