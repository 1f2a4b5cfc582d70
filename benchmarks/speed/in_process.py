"""Scoring and learning through the library, beside river, and raw mail beside bogofilter."""

import copy
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import streamer
from benchmarks import corpora, peers
from benchmarks.accuracy.runs import labels_for, seeded
from benchmarks.speed.race import HEADER, race
from streamer.store.keys import digest
from streamer.text.mail import parse_mail
from streamer.training.example import Example
from streamer.verdict import Served

SEED_ROWS = 1000
# Short texts, and comments that are two and a half times as long.
CORPORA = "sms", "insults"
# So few are given one a call where that is slow, to keep a run short.
SLOW_CALLS = 500


def in_process():
    yield HEADER
    for corpus in CORPORA:
        yield from scoring(corpus)
        yield from learning(corpus)
    yield from mail()


def scoring(corpus):
    rows = corpora.stream(corpus)
    seed, texts = rows[:SEED_ROWS], _texts(rows[SEED_ROWS:])
    river, vowpal, classifier = taught_river(seed), peers.vowpal(), _taught_classifier(seed)
    for row in seed:
        vowpal.learn(f"{1 if row.truth == 'abuse' else -1} {peers.vowpal_words(row.document.text)}")
    estimator = streamer.Estimator(normal="normal").fit(_texts(seed), _truths(seed))
    task = {"classes": ["normal", "abuse"], "normal": "normal"}
    with tempfile.TemporaryDirectory() as state, streamer.open(state, create=True, task=task) as f:
        f.feedback({"text": row.document.text, "label": row.truth} for row in seed)
        preview, few = partial(f.score, remember=False), texts[:SLOW_CALLS]
        quick = {
            "river, one a call": _each(river.predict_proba_one, texts),
            "Vowpal Wabbit": _each(lambda text: vowpal.predict(peers.vowpal_words(text)), texts),
            "Classifier.predict_proba_one": _each(classifier.predict_proba_one, texts),
            "Estimator.predict_proba, a batch": _each(estimator.predict_proba, [texts]),
            "Filter.score, a batch, not stored": _each(preview, [texts]),
        }
        yield from race(f"score {corpus}", len(texts), quick)
        slow = {
            "river": _each(river.predict_proba_one, few),
            "Classifier.predict_one": _each(classifier.predict_one, few),
            "Estimator.predict_proba": _each(lambda text: estimator.predict_proba([text]), few),
            "Filter.score, not stored": _each(preview, few),
            "Filter.score, stored": _each(f.score, few),
        }
        yield from race(f"score {corpus}, one a call", len(few), slow, rounds=5)


def learning(corpus):
    rows = corpora.stream(corpus)
    seed, rest = rows[:SEED_ROWS], rows[SEED_ROWS:]
    texts, truths = _texts(rest), _truths(rest)
    examples = [
        Example(
            digest(at), row.document, row.truth, author=f"u{at}", served=Served(said, 0, "", {})
        )
        for at, (row, said) in enumerate(zip(rest, labels_for(seeded(seed), texts), strict=True))
    ]
    classifier = _taught_classifier(seed)

    def river():
        learn = taught_river(seed).learn_one
        return lambda: list(map(learn, texts, (truth == "abuse" for truth in truths)))

    def worker():
        return partial(seeded(seed).learn, examples)

    def in_a_batch():
        estimator = streamer.Estimator(normal="normal").partial_fit(_texts(seed), _truths(seed))
        return partial(estimator.partial_fit, texts, truths)

    def one_a_call():
        taught = copy.deepcopy(classifier)
        return lambda: (list(map(taught.learn_one, texts, truths)), taught.predict_proba_one(""))

    contenders = {
        "river, one a call": river,
        "A worker's model, a batch": worker,
        "Estimator.partial_fit, a batch": in_a_batch,
        "Classifier.learn_one": one_a_call,
    }
    yield from race(f"learn {corpus}", len(rest), contenders, rounds=5)


def mail():
    rows, mails = corpora.stream("spamassassin"), corpora.raw_mails()
    model, rest = seeded(rows[:SEED_ROWS]), mails[SEED_ROWS:]
    with tempfile.TemporaryDirectory() as folder:
        for row, raw in zip(rows[:SEED_ROWS], mails, strict=False):
            peers.bogofilter_learn(folder, raw, row.truth == "abuse")
        files = [Path(folder, f"{at}.eml") for at in range(len(rest))]
        for file, raw in zip(files, rest, strict=True):
            file.write_bytes(raw)

        def ours():
            documents = [parse_mail(file.read_bytes()).document for file in files]
            return model.heads.scores(model.assess(documents).mixed)[0].tolist()

        def theirs():
            command = ["bogofilter", "-C", "-d", folder, "-b", "-T"]
            names = b"\n".join(map(bytes, files))
            said = subprocess.run(command, input=names, capture_output=True, check=False)
            assert said.stdout.count(b"\n") == len(files), said.stderr

        contenders = {"bogofilter -b": lambda: theirs, "Streamer": lambda: ours}
        yield from race("score raw mail", len(rest), contenders)


def _each(call, arguments):
    """A contender that needs no setting up."""
    return lambda: lambda: list(map(call, arguments))


def _texts(rows):
    return [row.document.text for row in rows]


def _truths(rows):
    return [row.truth for row in rows]


def taught_river(rows):
    river = peers.river_pipeline()
    for row in rows:
        river.learn_one(row.document.text, row.truth == "abuse")
    return river


def _taught_classifier(rows):
    classifier = streamer.Classifier(["normal", "abuse"], normal="normal")
    for row in rows:
        classifier.learn_one(row.document.text, row.truth)
    return classifier
