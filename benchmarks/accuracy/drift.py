"""Recovery when the meaning of labels, or the traffic, changes."""

import numpy as np
from river.datasets import synth

from benchmarks import corpora
from benchmarks.accuracy.runs import play
from bootstrap.summary import auc
from streamer.models.forest import Forest, tree_logit
from streamer.models.river_native import RiseDetector
from streamer.store.keys import digest

BEFORE, AFTER, WINDOW, REFIT = 5000, 2000, 500, 100
STREAMS = {"SEA": synth.SEA, "Agrawal": synth.Agrawal, "Sine": synth.Sine}


def bagged_run(name, seed, flip):
    """Accuracy just before the change and 2,000 labels after it, and where drift was reported."""
    pairs = list(STREAMS[name](seed=seed).take(BEFORE + AFTER))
    rows = np.array([list(x.values()) for x, _ in pairs], float)
    targets = np.array([y for _, y in pairs], np.int8)
    targets[BEFORE:] ^= flip
    keys = np.array([digest(seed, at) for at in range(len(rows))])
    forest, detector, right = Forest(1, rows.shape[1], ["adwin_bagging"]), RiseDetector(), []
    for start in range(0, len(rows), REFIT):
        block, flat = slice(start, start + REFIT), forest.flatten()
        right += list(
            np.array([tree_logit(flat, 0, 1, row) > 0 for row in rows[block]]) == targets[block]
        )
        forest.learn(rows[block, None], targets[block, None], keys[block])
    alarms = [at for at, hit in enumerate(right) if detector.rose(not hit)]
    return np.mean(right[BEFORE - WINDOW : BEFORE]), np.mean(right[-WINDOW:]), alarms


def dense_streams():
    yield "stream", "accuracy before", "after", "worst loss", "flips reported", "false alarms"
    for name in STREAMS:
        before, after, alarms = zip(*(bagged_run(name, s, True) for s in range(10)), strict=True)
        reported = sum(any(at >= BEFORE for at in each) for each in alarms)
        false = sum(len(bagged_run(name, seed, False)[2]) for seed in range(10))
        loss = np.max(np.subtract(before, after))
        yield name, np.mean(before), np.mean(after), loss, f"{reported} of 10", false


def text_streams():
    yield "second half of youtube", "wrong labels %", "(1 - AUC)%", "drift reports"
    youtube = corpora.stream("youtube")
    half = youtube[len(youtube) // 2 :]
    abusive = np.array([row.truth == "abuse" for row in half])
    for name, rows in (("youtube alone", youtube), ("after sms", corpora.stream("sms") + youtube)):
        run = play(rows)
        served = run.served[-len(half) :]
        wrong = np.mean([said.label != row.truth for said, row in zip(served, half, strict=True)])
        area = auc(np.array([said.score for said in served]), abusive)
        yield name, 100 * wrong, 100 * (1 - area), len(run.model.drifts)
