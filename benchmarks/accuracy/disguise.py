"""Recall and false positives on messages that are disguised only after training."""

import random
import re

import numpy as np

from benchmarks import corpora
from benchmarks.accuracy.runs import labels_for, seeded

SEEDS, FIGURES = (1000, 3500), ("recall", "false positives")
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
