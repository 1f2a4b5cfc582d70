"""Recall and false positives on messages that are disguised only after training."""

import math
import random
import re
from functools import cache
from itertools import product
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks import corpora
from benchmarks.accuracy.runs import error_of, labels_for, play, seeded
from benchmarks.accuracy.tricks import TRICKS, padded
from streamer.text.document import Document
from streamer.training import one_message, passages

SEEDS, FIGURES = (1000, 3500), ("recall", "false positives")
PADDING_WORDS = {"sms": 200, "insults": 200, "youtube": 200, "spamassassin": 300, "enron1": 300}
_CYRILLIC = dict(zip("aceopxyiABCEHKMOPTX", "асеорхуіАВСЕНКМОРТХ", strict=True))
_chance = random.Random(0).random

DISGUISES = {
    "none": lambda text: text,
    "look-alikes, every one": lambda text: "".join(_CYRILLIC.get(c, c) for c in text),
    "look-alikes, half": lambda t: "".join(
        _CYRILLIC.get(c, c) if _chance() < 0.5 else c for c in t
    ),
    "invisible characters": "\u200b".join,
    "every character spaced": " ".join,
    "letters spaced, word breaks lost": lambda text: " ".join(text.replace(" ", "")),
    "long words spaced": lambda t: re.sub(r"[A-Za-z]{4,}", lambda word: " ".join(word[0]), t),
    "long words dotted": lambda t: re.sub(r"[A-Za-z]{4,}", lambda word: ".".join(word[0]), t),
    "stacked accents": lambda text: re.sub("[A-Za-z]", "\\g<0>\u0301\u0316\u0334", text),
    "digit swaps": lambda text: text.translate(str.maketrans("oie", "013")),
}


def disguise():
    """Both classes are disguised alike, so a rule that flagged disguises as such would show."""
    rows = corpora.stream("sms")
    yield "disguise", *(f"{what}, seed of {size:,}" for size in SEEDS for what in FIGURES)
    models = [seeded(rows[:size]) for size in SEEDS]
    unseen = rows[max(SEEDS) :]
    abusive = np.array([row.truth == "abuse" for row in unseen])
    for name, change in DISGUISES.items():
        texts = [change(row.document.text) for row in unseen]
        flagged = [np.array(labels_for(model, texts)) == "abuse" for model in models]
        yield name, *(each[side].mean() for each in flagged for side in (abusive, ~abusive))


def tricks():
    """Recall (and false positives), with each trick applied to both classes."""
    names = "sms", "youtube", "insults"
    yield "trick", *names
    runs = [_seeded_and_unseen(name, 0) for name in names]
    for name, change in {"none": str, **TRICKS}.items():
        yield name, *(_rates(m, rows, [change(r.document.text) for r in rows]) for m, rows in runs)


def padding():
    """Recall (and false positives), with normal words added to both classes."""
    yield "padding", *PADDING_WORDS
    runs = (_seeded_and_unseen(name, 0) for name in PADDING_WORDS)
    yield "none", *(_rates(m, rows, [r.document.text for r in rows]) for m, rows in runs)
    for shuffled, place in product((False, True), ("after", "before", "around")):
        rates = (padded_rates(name, place, shuffled) for name in PADDING_WORDS)
        yield f"{'random words' if shuffled else 'whole texts'}, {place}", *rates


def padding_orders():
    """Whole texts added after, with the stream in its own order (0) and in nine others."""
    yield "order", "sms", "insults"
    for order in range(10):
        yield order, *(padded_rates(name, "after", False, order) for name in ("sms", "insults"))


def padded_rates(name, place, shuffled, order=0):
    model, rows = _seeded_and_unseen(name, order)
    texts = [row.document.text for row in rows]
    normal = [row.document.text for row in rows if row.truth == "normal"]
    return _rates(model, rows, padded(texts, normal, PADDING_WORDS[name], place, shuffled))


class Rates(NamedTuple):
    recall: float
    false_positives: float

    def __str__(self):
        return f"{self.recall:.3f} ({self.false_positives:.1%})"


@cache
def _seeded_and_unseen(name, order):
    rows = list(corpora.stream(name))
    if order:
        random.Random(order).shuffle(rows)
    return seeded(rows[: len(rows) * 3 // 5]), rows[len(rows) * 3 // 5 :]


def _rates(model, rows, texts):
    documents = [Document(t, row.document.traits) for row, t in zip(rows, texts, strict=True)]
    flagged = np.array(model.decide(model.assess(documents))) == "abuse"
    abusive = np.array([row.truth == "abuse" for row in rows])
    return Rates(flagged[abusive].mean(), flagged[~abusive].mean())


def padding_ablation():
    """The error on two streams of long texts, and the rates on padded texts."""
    yield "change", "enron1", "spamassassin", "sms, padded", "insults, padded", "enron1, padded"
    changes = {
        "the defaults": {"LONG": passages.LONG},
        "no passages": {"LONG": math.inf},
        "the penalty is not fitted": {"EXTRA_ALARMS": math.inf},
    }
    for name, constants in changes.items():
        _seeded_and_unseen.cache_clear()
        # The kernel for one message holds on to its constants, so it is left out.
        with patch.multiple(passages, **constants), patch.object(one_message, "USUAL_LEARNERS", []):
            runs = (play(corpora.stream(stream)) for stream in ("enron1", "spamassassin"))
            errors = [f"{error_of(run.rows, run.verdicts):.4f}" for run in runs]
            rates = [padded_rates(each, "after", False) for each in ("sms", "insults", "enron1")]
        yield name, *errors, *rates
    _seeded_and_unseen.cache_clear()
