"""Scoring and learning without Kafka or the store. Contenders take turns, round after round."""

import subprocess
import tempfile
import time
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage

import numpy as np

from benchmarks import corpora, peers
from benchmarks.accuracy.runs import labels_for, seeded
from streamer.store.keys import digest
from streamer.text.document import Document
from streamer.text.mail import parse_mail
from streamer.training.example import Example
from streamer.verdict import Served

ROUNDS, SEED_ROWS = 7, 1000


def in_process():
    yield "job", "contender", "CPU µs", "wall µs", "Streamer's rate ÷ this"
    yield from _race("score sms", *_scoring())
    yield from _race("learn sms", *_learning())
    with tempfile.TemporaryDirectory() as folder:
        yield from _race("score raw mail", *_mail(Path(folder)))


def _race(job, count, contenders):
    """Each contender is a function that sets up, and returns the work to be timed."""
    times = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, prepare in contenders.items():
            work, start = prepare(), _clocks()
            work()
            times[name].append((_clocks() - start) * 1e6 / count)
    medians = {name: np.median(each, axis=0) for name, each in times.items()}
    for name, (cpu, wall) in medians.items():
        yield job, name, f"{cpu:.1f}", f"{wall:.1f}", f"{cpu / medians['Streamer'][0]:.2f}"


def _clocks():
    return np.array([time.process_time() + sum(getrusage(RUSAGE_CHILDREN)[:2]), time.monotonic()])


def _scores(model, documents):
    return model.heads.scores(model.assess(documents).mixed)[0].tolist()


def _taught_river(rows):
    river = peers.river_pipeline()
    for row in rows:
        river.learn_one(row.document.text, row.truth == "abuse")
    return river


def _scoring():
    rows = corpora.stream("sms")
    seed, texts = rows[:SEED_ROWS], [row.document.text for row in rows[SEED_ROWS:]]
    model, river, vowpal = seeded(seed), _taught_river(seed), peers.vowpal()
    for row in seed:
        vowpal.learn(f"{1 if row.truth == 'abuse' else -1} {peers.vowpal_words(row.document.text)}")
    return len(texts), {
        "Streamer": lambda: lambda: _scores(model, list(map(Document, texts))),
        "Streamer, one at a time": lambda: lambda: [_scores(model, [Document(t)]) for t in texts],
        "river": lambda: lambda: list(map(river.predict_proba_one, texts)),
        "Vowpal Wabbit": lambda: lambda: [vowpal.predict(peers.vowpal_words(t)) for t in texts],
    }


def _learning():
    rows = corpora.stream("sms")
    seed, rest = rows[:SEED_ROWS], rows[SEED_ROWS:]
    said = labels_for(seeded(seed), [row.document.text for row in rest])
    examples = [
        Example(
            digest(at), row.document, row.truth, author=f"u{at}", served=Served(label, 0, "", {})
        )
        for at, (row, label) in enumerate(zip(rest, said, strict=True))
    ]

    def ours():
        model = seeded(seed)
        return lambda: model.learn(examples)

    def theirs():
        river = _taught_river(seed)
        return lambda: [river.learn_one(row.document.text, row.truth == "abuse") for row in rest]

    return len(rest), {"Streamer": ours, "river": theirs}


def _mail(folder):
    rows, mails = corpora.stream("spamassassin"), corpora.raw_mails()
    model, rest = seeded(rows[:SEED_ROWS]), mails[SEED_ROWS:]
    for row, mail in zip(rows[:SEED_ROWS], mails, strict=False):
        peers.bogofilter_learn(str(folder), mail, row.truth == "abuse")
    files = [folder / f"{at}.eml" for at in range(len(rest))]
    for file, mail in zip(files, rest, strict=True):
        file.write_bytes(mail)

    def ours():
        return _scores(model, [parse_mail(file.read_bytes()).document for file in files])

    def theirs():
        command, names = ["bogofilter", "-C", "-d", folder, "-b", "-T"], map(bytes, files)
        said = subprocess.run(command, input=b"\n".join(names), capture_output=True, check=False)
        assert said.stdout.count(b"\n") == len(files), said.stderr

    return len(rest), {"Streamer": lambda: ours, "bogofilter -b": lambda: theirs}
