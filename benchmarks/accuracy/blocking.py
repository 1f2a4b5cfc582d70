"""How soon honest answers earn blocking, and how seldom careless ones do."""

import random

import numpy as np

from benchmarks import corpora
from benchmarks.accuracy.runs import play
from streamer.settings import PolicySettings

SEED_ROWS, RUNS = 1000, 100


def blocked(run):
    """The answers given before the first block, the blocks, their precision, and the share of
    normal messages that were blocked from then on."""
    blocks = np.array([served.action == "block" for served in run.served])
    if not blocks.any():
        return None, 0, None, None
    first, abusive = int(blocks.argmax()), np.array([row.truth == "abuse" for row in run.rows])
    answers = sum(served.audit_chance is not None for served in run.served[:first])
    precision, rate = abusive[blocks].mean(), blocks[first:][~abusive[first:]].mean()
    return answers, int(blocks.sum()), float(precision), float(rate)


def audits_only(rows, **regime):
    return play(rows, seed_rows=SEED_ROWS, feedback="none", audits=True, **regime)


def earning():
    yield "stream", "order", "answers", "blocks", "their precision", "normal blocked %"
    for name in ("sms", "enron1", "spamassassin", "youtube", "dota", "cold", "insults"):
        for order in range(10 if name in ("sms", "enron1") else 1):
            answers, blocks, precision, rate = blocked(audits_only(_order(name, order), key=order))
            figures = (
                ("never", 0, "", "") if not blocks else (answers, blocks, precision, 100 * rate)
            )
            yield name, f"shuffle {order}" if order else "the file's", *figures


def careless():
    yield "stream", "audits answered", "runs", "runs that block", "below the precision"
    for name in ("cold", "insults"):
        for kind, answers in (("abuse only", _abuse_only), ("half", _half)):
            precisions = [
                blocked(audits_only(_order(name, key), key=key, answers=answers(key)))[2]
                for key in range(RUNS)
            ]
            blocking = [value for value in precisions if value is not None]
            below = sum(value < PolicySettings().block_precision for value in blocking)
            yield name, kind, RUNS, len(blocking), below


def _order(name, key):
    rows = corpora.stream(name)
    return random.Random(key).sample(rows, len(rows)) if key else rows


def _abuse_only(_):
    return lambda row, truth: truth == "abuse"


def _half(key):
    coin = random.Random(key)
    return lambda row, truth: coin.random() < 0.5
