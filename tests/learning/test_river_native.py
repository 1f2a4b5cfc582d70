"""Each of these fails if river changes a private class in a way that Streamer would feel."""

import numpy as np
from river import drift, tree
from river.datasets import synth

from benchmarks.accuracy.drift import dense_batch
from streamer.models import river_native
from streamer.models.chances import sigmoid
from streamer.models.hoeffding_tree import HoeffdingTree
from streamer.models.river_native import RiseDetector, Tree
from streamer.settings import ModelSettings

PAIRS = list(synth.SEA(seed=1, noise=0.1).take(4000))
ROWS, ANSWERS = [list(x.values()) for x, _ in PAIRS], [int(y) for _, y in PAIRS]


def test_the_flattened_tree_scores_as_rivers_public_class_does():
    ours, (batch, targets) = HoeffdingTree(1, ModelSettings()), dense_batch(np.array(ROWS), ANSWERS)
    ours.learn(batch, targets)
    ours.refresh()
    river = tree.HoeffdingTreeClassifier(
        grace_period=river_native.GRACE_PERIOD,
        delta=river_native.SPLIT_DELTA,
        tau=river_native.TIE_THRESHOLD,
        max_depth=8,
        leaf_prediction="mc",
    )
    for x, y in PAIRS:
        river.learn_one(x, y)
    assert len(ours._flat.values) == river.n_nodes > 5
    expected = [river.predict_proba_one(x)[True] for x, _ in PAIRS]
    # Our leaves add one to each count, so that none is ever certain.
    assert np.mean(np.abs(sigmoid(ours.logits(batch)[:, 0]) - expected)) < 0.01


def test_a_restored_tree_grows_as_the_original_does():
    original, restored = Tree(3), Tree(3)
    for at, (row, answer) in enumerate(zip(ROWS, ANSWERS, strict=True)):
        if at == 1050:
            restored.restore(original.dump())
            halfway = restored.nodes()
        original.learn_one(row, answer, 2.0)
        restored.learn_one(row, 1 - answer if at < 1050 else answer, 2.0)
    assert repr(restored.nodes()) == repr(original.nodes())  # A leaf's threshold is NaN.
    assert 1 < len(halfway) < len(restored.nodes())
    assert np.mean(np.array(list(map(restored.predict_one, ROWS))) == ANSWERS) > 0.8


def test_a_restored_detector_sees_a_rise_when_rivers_public_class_does():
    errors = np.random.default_rng(0).random(2000) < np.repeat([0.05, 0.4], 1000)
    ours, river = RiseDetector(), drift.ADWIN()
    for error in errors.tolist():
        saved, ours = ours.dump(), RiseDetector()
        ours.restore(saved)
        river.update(error)
        assert ours.rose(error) == river.drift_detected
        if river.drift_detected:
            return
    raise AssertionError("no rise was seen")
