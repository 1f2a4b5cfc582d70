"""Recovery when the meaning of labels, or the traffic, changes."""

import numpy as np
from river.datasets import synth

from benchmarks import corpora
from benchmarks.accuracy.runs import play
from bootstrap.summary import auc
from streamer.models.adwin_bagging import AdwinBagging
from streamer.models.learner import CONTEXT, Batch, Targets
from streamer.models.river_native import RiseDetector
from streamer.models.trees import TEXT_MODELS
from streamer.settings import ModelSettings

BEFORE, AFTER, WINDOW, REFIT = 5000, 2000, 500, 100
STREAMS = {"SEA": synth.SEA, "Agrawal": synth.Agrawal, "Sine": synth.Sine}


def dense_batch(rows, answers):
    """Rows of numbers as the context of messages with no text, and their targets."""
    count, width = rows.shape
    context = np.pad(rows, ((0, 0), (0, len(CONTEXT) - width)))
    no_scores = dict.fromkeys(TEXT_MODELS, np.zeros((count, 1)))
    batch = Batch(np.zeros(0, np.uint32), np.zeros(count + 1, np.int64), context, no_scores)
    return batch, Targets(np.int8(answers)[:, None], np.zeros(count, bool))


def bagged_run(name, seed, flip):
    """Accuracy just before the change and 2,000 labels after it, and where drift was reported."""
    pairs = list(STREAMS[name](seed=seed).take(BEFORE + AFTER))
    rows = np.array([list(x.values()) for x, _ in pairs], float)
    targets = np.array([y for _, y in pairs], np.int8)
    targets[BEFORE:] ^= flip
    bag, detector, right = AdwinBagging(1, ModelSettings()), RiseDetector(), []
    for start in range(0, len(rows), REFIT):
        block = slice(start, start + REFIT)
        logits = bag.learn(*dense_batch(rows[block], targets[block]))
        right += list((logits[:, 0] > 0) == targets[block])
        bag.refresh()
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
