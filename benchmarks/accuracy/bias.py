"""The last fifth of a stream, after a seed of 1,000 rows, under each kind of feedback."""

import random

import numpy as np

from benchmarks import corpora
from benchmarks.accuracy.runs import f1_and_false_positives, play, seeded
from benchmarks.vectors import TOXIC_BERT, read_by, settings_with

SEED_ROWS, SEEDS = 1000, range(5)
NAMES = ("sms", "insults", "dota")


def bias(pretrained=None):
    yield "stream", "feedback", "false-positive rate", "F1", "frozen F1"
    for name in NAMES:
        orders = [_order(name, seed, pretrained) for seed in SEEDS]
        settings = settings_with(pretrained).model_dump()
        frozen = np.mean([_frozen_f1(rows, **settings) for rows in orders])
        for mode in ("all", "flagged", "corrections", "positives"):
            figures = []
            for rows in orders:
                run = play(rows, pretrained, seed_rows=SEED_ROWS, feedback=mode)
                last = len(rows) // 5
                labels = [served.label for served in run.served[-last:]]
                figures.append(f1_and_false_positives(rows[-last:], labels))
            f1, false_positives = np.mean(figures, axis=0)
            yield name, mode, f"{false_positives:.2%}", f1, frozen


def bias_with_toxic_bert():
    return bias(TOXIC_BERT)


def reference_share():
    yield "share withheld", *(f"{name} F1" for name in NAMES)
    for share in (0.0, 0.1, 0.2):
        each = ([_frozen_f1(_order(n, s), reference_share=share) for s in SEEDS] for n in NAMES)
        yield str(share), *map(np.mean, each)


def _order(name, seed, pretrained=None):
    """The first is the file's own order; the others are shuffles."""
    rows = read_by(pretrained, corpora.stream(name))
    return random.Random(seed).sample(rows, len(rows)) if seed else rows


def _frozen_f1(rows, **settings):
    last, model = rows[-(len(rows) // 5) :], seeded(rows[:SEED_ROWS], **settings)
    labels = model.decide(model.assess([row.document for row in last]))
    return f1_and_false_positives(last, labels)[0]
