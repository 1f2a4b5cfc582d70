"""What each tuned constant and learning rule is worth, on data that it was not chosen on.

`korean` and `told_br`, taken as normal against the rest, had no part in choosing any of them, and
nor had these shuffles of the other streams. Shuffles hide what a rule does for drift, so `enron1`
is also run in its own order, on which the rules were chosen. Messages are scored 20 at a time.
ABLATE=TEXT runs only the changes whose names contain the text.
"""

import os
import random
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from statistics import geometric_mean

import numba
import numpy as np
from numba.extending import is_jitted
from scipy.stats import poisson

from benchmarks import corpora
from benchmarks.accuracy.runs import labels_for, ranking_error, seeded
from bootstrap.examples import seeded_model
from bootstrap.sample import campaign
from streamer.models.chances import sigmoid
from streamer.settings import ModelSettings
from streamer.store.keys import digest
from streamer.task import Task
from streamer.text.document import Document
from streamer.training import one_message
from streamer.training.example import Example
from streamer.training.model import Model

NEW_CORPORA = {"korean": 6000, "told_br": 6000}
NEW_ORDERS = {
    "sms": 6000,
    "youtube": 2000,
    "insults": 6000,
    "dota": 6000,
    "cold": 3000,
    "enron1": 1500,
}
BLOCK, SALT = 20, 0

# For each change: the constants that switch the rule off, or give it its textbook value.
CHANGES = {
    "Other hashes and draws: the noise": {"SALT": 1},
    "Features of one value, not by Naive Bayes": {
        "models.logistic.BASE_VALUE": 1000.0,
        "models.logistic.NORM_PADDING": 1.5e8,
    },
    "No base value": {"models.logistic.BASE_VALUE": 0.0},
    "Words count like n-grams": {"models.logistic.WORD_SCALE": 1.0},
    "Negative weights at full rate": {"models.logistic.NEGATIVE_RATE": 1.0},
    "No padding of the norm": {"models.logistic.NORM_PADDING": 1e-9},
    "AdaGrad's usual epsilon": {"models.logistic.EPSILON": 1e-8},
    "Laplace smoothing": {"models.naive_bayes.SMOOTHING": 1.0},
    "No replay": {"training.replay.MAX_ROWS": 0},
    "Replay of any age alike": {"training.replay.RECENCY": 1},
    "Replay by chance, not evenly": {"training.replay.evenly": "chance"},
    "No push after a correction": {"models.logistic.MAX_PUSH_PER_FEATURE": 0.0},
    "Reference share not doubled early": {"training.planner.EARLY_SHARE": 1},
    "Reference rows by chance, not evenly": {"training.planner.evenly": "chance"},
    "Corrections do not hold": {"training.corrections.MAX_KEPT": 0},
    "Replay ends no correction": {"training.corrections.Corrections.end_if_contradicted": "skip"},
    "One penalty for all learners": {"training.mixing.OTHER_PENALTY": 10.0},
    "The same penalty for the intercept": {"training.mixing.INTERCEPT_PENALTY": 10.0},
    "No fading at drift": {"models.logistic.Logistic.fade": "skip"},
    "No more passes in routing": {"training.planner.ROUTING_PASSES": 0},
    "river's tie threshold": {"models.river_native.TIE_THRESHOLD": 0.05},
    "river's grace period and delta": {
        "models.river_native.GRACE_PERIOD": 200,
        "models.river_native.SPLIT_DELTA": 1e-7,
    },
    "A refit every 100 labels from the start": {"training.model.EARLY_REFITS": 100},
    "Bagging at Poisson(1)": {"models.adwin_bagging.MEAN_WEIGHT": 1.0},
}
_STAND_INS = {
    "skip": lambda *_: None,
    "chance": lambda turn: random.Random(turn).random(),
}


def ablation():
    yield (
        "change", "error, new corpora", "error, new orders", "enron1 in order",
        "the bag's error", "biased F1", "biased false positives", "log loss, small seed",
        "wrong after drift", "routing accuracy", "corrections held", "near copies right",
        "campaign caught",
    )  # fmt: skip
    chosen = {name: each for name, each in CHANGES.items() if os.getenv("ABLATE", "") in name}
    # A process for each, since a kernel holds on to the constants that it was compiled with.
    with ProcessPoolExecutor(mp_context=get_context("spawn"), max_tasks_per_child=1) as pool:
        results = pool.map(_measure, [{}, *chosen.values()])
        for name, figures in zip(["The defaults", *chosen], results, strict=True):
            yield name, *figures


def _measure(change):
    for path, value in change.items():
        set_constant(path, _STAND_INS.get(value, value))
    corpus_errors = [_error(_shuffled(name, rows, 0)) for name, rows in NEW_CORPORA.items()]
    order_errors = [
        _error(_shuffled(*each, order)) for each in NEW_ORDERS.items() for order in (0, 1)
    ]
    errors = [geometric_mean(mix for mix, _ in each) for each in (corpus_errors, order_errors)]
    bag = geometric_mean(bag for _, bag in corpus_errors + order_errors)
    names = (*NEW_CORPORA, "sms", "insults", "dota")
    modes = "flagged", "corrections", "positives"
    biased = [_biased(name, mode, order) for name in names for mode in modes for order in (0, 1)]
    log_loss = np.mean([_log_loss(name, order) for name in names for order in range(30)])
    after_drift = np.mean([_wrong_after_drift(name) for name in names])
    corrections = np.mean([_corrections(n, order) for n in names for order in range(4)], axis=0)
    in_order, _ = _error(corpora.stream("enron1"))
    return (
        *errors,
        in_order,
        bag,
        *np.mean(biased, axis=0),
        log_loss,
        after_drift,
        np.mean([_routing(name, 1000) for name in ("banking77", "native_language")]),
        *corrections,
    )


def set_constant(path, value):
    if path in globals():
        globals()[path] = value
        return
    package, name, *owner, attribute = path.split(".")
    module = import_module(f"streamer.{package}.{name}")
    target = getattr(module, owner[0]) if owner else module
    assert hasattr(target, attribute), path
    setattr(target, attribute, value)
    if attribute == "SMOOTHING":
        module._LOGS = np.log(value + np.arange(len(module._LOGS))).astype(np.float32)
    if attribute == "MEAN_WEIGHT":
        module._POISSON_CDF = poisson.cdf(range(20), value)
    if package == "models" and not owner:
        for holder in (module, one_message):
            for key, kernel in list(vars(holder).items()):
                if is_jitted(kernel) and kernel.__module__ == holder.__name__:
                    setattr(holder, key, numba.njit(kernel.py_func, error_model="numpy"))


def _shuffled(name, rows, order):
    every = corpora.as_two_classes(name) if name in NEW_CORPORA else corpora.stream(name)
    return random.Random(100 + order).sample(every, min(rows, len(every)))


def _play(model, rows, is_reported=lambda said, truth: True):
    """Whether each row was abusive and was flagged, and the mix's and the bag's log odds."""
    columns = []
    for start in range(0, len(rows), BLOCK):
        block, examples = rows[start : start + BLOCK], []
        assessment = model.assess([row.document for row in block])
        logits = assessment.mixed[:, 0], assessment.by_model["adwin_bagging"][:, 0]
        for row, said, mixed, bag in zip(block, model.decide(assessment), *logits, strict=True):
            said = "normal" if said == "abuse" and model.is_approved(row.document) else said
            columns.append((row.truth == "abuse", said == "abuse", mixed, bag))
            if is_reported(said, row.truth):
                examples.append(Example(digest(SALT, len(columns)), row.document, row.truth))
        model.learn(examples)
    return map(np.array, zip(*columns, strict=True))


def _empty():
    return Model(corpora.TWO_CLASSES, ModelSettings(fair_feedback=True, hash_bits=22 - SALT))


def _seeded(rows):
    return seeded([row._replace(document=Document(row.document.text + " " * SALT)) for row in rows])


def _error(rows):
    abusive, _, *logits = _play(_empty(), rows)
    return [ranking_error(abusive, each) for each in logits]


def _biased(name, mode, order):
    """F1 and the false-positive rate over the second half, after a seed of 1,000 rows."""
    rows = _shuffled(name, 8000, order)
    is_reported = {
        "flagged": lambda said, truth: said == "abuse",
        "corrections": lambda said, truth: said != truth,
        "positives": lambda said, truth: truth == "abuse",
    }[mode]
    played = _play(_seeded(rows[:1000]), rows[1000:], is_reported)
    abusive, flagged, *_ = (column[len(column) // 2 :] for column in played)
    return 2 * (abusive & flagged).sum() / (abusive.sum() + flagged.sum()), flagged[~abusive].mean()


def _log_loss(name, order):
    rows = _shuffled(name, 1500, order)
    logits = _seeded(rows[:300]).assess([row.document for row in rows[300:]]).mixed[:, 0]
    signs = np.array([1 if row.truth == "abuse" else -1 for row in rows[300:]])
    return -np.log(sigmoid(signs * logits)).mean()


def _wrong_after_drift(name):
    """The share of wrong verdicts in the 2,000 rows after the two labels swap meanings."""
    rows, other = _shuffled(name, 5000, 0), {"abuse": "normal", "normal": "abuse"}
    swapped = [row._replace(truth=other[row.truth]) for row in rows[3000:]]
    abusive, flagged, *_ = _play(_empty(), rows[:3000] + swapped)
    return (abusive != flagged)[3000:].mean()


def _routing(name, seed_rows):
    """Accuracy on the rest of a training file, after a seed of so many of its rows."""
    lines = corpora.lines(name, "train")
    task = Task.of(sorted({line["label"] for line in lines}), None)
    random.Random(100).shuffle(lines)
    seeds = [
        Example(digest(SALT, at), Document(line["text"]), line["label"], seed=True)
        for at, line in enumerate(lines[:seed_rows])
    ]
    model, rest = seeded_model(task, ModelSettings(), seeds), lines[seed_rows:]
    said = labels_for(model, [line["text"] for line in rest])
    return np.mean([label == line["label"] for label, line in zip(said, rest, strict=True)])


def _corrections(name, order):
    """The share of corrected texts that then get their label, the same with one word added, and
    the share of a templated campaign that is flagged after five labels."""
    rows = _shuffled(name, 1400, order)
    model, texts = _seeded(rows[:1000]), random.Random(order).sample(campaign(205), 205)
    model.learn([Example(digest(text), Document(text), "abuse") for text in texts[:5]])
    caught, right = labels_for(model, texts[5:]).count("abuse") / 200, []
    for at, row in enumerate(rows[1000:]):
        copies = [row.document.text, f"{row.document.text} lol"]
        if row.truth not in labels_for(model, copies):
            model.learn([Example(digest(at), row.document, row.truth)])
            right.append([label == row.truth for label in labels_for(model, copies)])
    return *np.mean(right or [[1, 1]], axis=0), caught
