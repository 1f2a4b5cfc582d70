"""With few labels or none: starter sets, deletes and silence, and what the queue offers."""

import random
from functools import cache

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import corpora
from benchmarks.accuracy.runs import error_of, f1_and_false_positives
from benchmarks.corpora import TWO_CLASSES
from benchmarks.vectors import MULTILINGUAL, TOXIC_BERT, read_by, settings_with
from bootstrap.evaluate import Regime, evaluate
from bootstrap.examples import seeded_model
from bootstrap.starter import parse_choice, starter_rows
from streamer.decisions.teaching import most_instructive
from streamer.settings import ModelSettings, PolicySettings
from streamer.store.keys import digest
from streamer.task_changes import with_class
from streamer.training.example import Example
from streamer.training.model import Model
from streamer.web.teaching import CANDIDATES

STARTER_OF = dict.fromkeys(("sms", "youtube", "enron1", "spamassassin"), "spam")
STARTER_OF |= dict.fromkeys(("insults", "offenseval", "dota"), "abuse")
HATECHECK_KINDS = "ident_neutral_nh", "ident_pos_nh", "profanity_nh", "counter_quote_nh"
DELAY = 50  # messages between a verdict and its delete, or its silence


def spam_starter():
    both = "spam,abuse", TOXIC_BERT
    yield (
        "corpus",
        *("AUC", "recall", "false positives"),
        *("with both sets and toxic-bert", "", ""),
    )
    for name in ("sms", "youtube", "enron1", "spamassassin"):
        rows = corpora.stream(name)
        yield name, *_figures(*judged("spam", None, rows)), *_figures(*judged(*both, rows))
    no_spam = {"irc": irc(), "told_br": corpora.as_two_classes("told_br")}
    no_spam |= {name: corpora.stream(name) for name in ("dota", "insults", "offenseval", "cold")}
    no_spam["banking77"] = corpora.other_file("banking77", "train", "")
    for name, rows in no_spam.items():
        yield f"{name}, all rows", "", "", f"{judged('spam', None, rows)[2].mean():.2%}", "", "", ""


def abuse_starter():
    systems = [("abuse", None), ("abuse", MULTILINGUAL), ("abuse", TOXIC_BERT)]
    systems += [("spam,abuse", TOXIC_BERT), (None, TOXIC_BERT)]
    offenseval = corpora.other_file("offenseval", "test", "not-offensive")
    hatecheck = corpora.other_file("hatecheck", "test", "non-hateful")
    kinds = np.array([row.where for row in hatecheck])
    yield (
        "starter", "model", "insults: AUC", "recall", "false positives",
        "offenseval test: AUC", "recall", "false positives",
        "HateCheck: hateful flagged", *HATECHECK_KINDS, "irc flagged",
    )  # fmt: skip
    for system in systems:
        hateful, _, flagged = judged(*system, hatecheck)
        shares = [flagged[hateful], *(flagged[kinds == kind] for kind in HATECHECK_KINDS)]
        yield (
            *(name or "none" for name in system),
            *_figures(*judged(*system, corpora.stream("insults"))),
            *_figures(*judged(*system, offenseval)),
            *(f"{each.mean():.1%}" for each in shares),
            f"{judged(*system, irc())[2].mean():.2%}",
        )


def giving_way():
    """(1 - AUC)% when every message is labelled."""
    yield "stream", "first 300: empty", "starter", "last third: empty", "starter"
    for name, chosen in STARTER_OF.items():
        rows, last = corpora.stream(name), len(corpora.stream(name)) // 3
        runs = [play_after(rows, starter) for starter in ([], starter_of(chosen, None))]
        parts = slice(300), slice(-last, None)
        yield name, *(error_of(rows[part], run.verdicts[part]) for part in parts for run in runs)


def silence():
    """The last fifth of a stream. Nobody works the queue, so no flagged message is ever cleared."""
    yield "stream", "feedback", "F1", "recall", "false positives"
    on = PolicySettings(silence_hours=24)
    cases = {
        "none": (PolicySettings(), Regime(feedback="none")),
        "deletes": (PolicySettings(), Regime(feedback="positives", delay=DELAY)),
        "deletes and silence": (on, Regime(feedback="positives", delay=DELAY)),
        "the same, a fifth of the abuse not deleted": (
            on,
            Regime(feedback="positives", delay=DELAY, notices=lambda row: row % 5 > 0),
        ),
    }
    for name in ("youtube", "sms", "insults"):
        rows, last = corpora.stream(name), len(corpora.stream(name)) // 5
        for case, (policy, regime) in cases.items():
            run = play_after(rows, starter_of(STARTER_OF[name], None), policy, regime)
            labels = [served.label for served in run.served[-last:]]
            f1, false_positives = f1_and_false_positives(rows[-last:], labels)
            caught = [
                a == "abuse"
                for a, b in zip(labels, rows[-last:], strict=True)
                if b.truth == "abuse"
            ]
            yield name, case, f1, np.mean(caught), f"{false_positives:.1%}"


def teaching():
    """From an empty model, with ten new messages for each label. Means of five shuffles."""
    yield "stream", "choice", "labels until ready", *(f"AUC at {n} labels" for n in (50, 100, 200))
    for name in ("sms", "insults", "dota", "cold"):
        for choice, choose in (("at random", _at_random), ("the queue's", most_instructive)):
            yield name, choice, *np.mean([_taught(name, choose, seed) for seed in range(5)], axis=0)


def _taught(name, choose, seed):
    rows = random.Random(seed).sample(corpora.stream(name), 5500)
    model, figures, ready_at = Model(TWO_CLASSES, ModelSettings()), [], 200
    test, waiting = rows[3000:], rows[:CANDIDATES]
    for labels in range(1, 201):
        row = waiting.pop(choose(model, [row.document for row in waiting]))
        model.learn([Example(digest(labels), row.document, row.truth)])
        waiting = [*waiting, *rows[CANDIDATES + 10 * (labels - 1) :][:10]][-CANDIDATES:]
        ready_at = min(ready_at, labels) if model.ready else ready_at
        if labels in (50, 100, 200):
            scores = model.assess([row.document for row in test]).mixed[:, 0]
            figures.append(roc_auc_score([row.truth == "abuse" for row in test], scores))
    return ready_at, *figures


def _at_random(model, documents):
    return len(documents) - 1  # The rows are shuffled.


def irc():
    return corpora.other_file("irc", "stream", "ham")


def _task(chosen):
    return with_class(TWO_CLASSES, "spam") if "," in chosen else TWO_CLASSES


@cache
def starter_of(chosen, pretrained):
    classes = parse_choice(chosen if "," in chosen else f"{chosen}=abuse")
    return read_by(pretrained, [example for _, example in starter_rows(classes, _task(chosen))])


@cache
def _model(chosen, pretrained):
    return seeded_model(_task(chosen), settings_with(pretrained), starter_of(chosen, pretrained))


def judged(chosen, pretrained, rows):
    """Whether each row is abusive, its log odds, and whether it is flagged. With no starter set,
    these are the pretrained classifier's own."""
    documents = [row.document for row in read_by(pretrained, rows)]
    if chosen:
        logits = _model(chosen, pretrained).assess(documents).mixed[:, 0]
    else:
        logits = np.array([document.vector[0] for document in documents], float)
    return np.array([row.truth == "abuse" for row in rows]), logits, logits > 0


def _figures(abusive, logits, flagged):
    return (
        f"{roc_auc_score(abusive, logits):.4f}",
        flagged[abusive].mean(),
        f"{flagged[~abusive].mean():.1%}",
    )


def play_after(rows, starter, policy=None, regime=None):
    settings = ModelSettings(), policy or PolicySettings(), regime or Regime()
    return evaluate(rows, TWO_CLASSES, *settings, starter=starter)
