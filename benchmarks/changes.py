"""The figures of docs/changes.md: `python -m benchmarks.changes coverage`, `backtest` or `copy`."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.corpora import NORMAL, TWO_CLASSES, stream
from bootstrap.backtest.comparison import compare
from bootstrap.backtest.replay import Answer, Judged
from bootstrap.evaluate import Regime, evaluate
from streamer.api.use_cases import UseCases
from streamer.intake.reader import Reader
from streamer.quality.outcomes import Traffic
from streamer.settings import ModelSettings, PolicySettings, Settings
from streamer.store.labels.seed_rows import seed_examples
from streamer.store.labels.seeds import add_seeds
from streamer.store.labels.submission import Source
from streamer.store.store import Store
from tests.support.postgres import Postgres, fresh_database

TRIALS, SEEDS = 500, 10_000
PROPOSALS = {"learning_rate": 0.3}, {"threshold": 0.3}, {"decider": "naive_bayes"}
# The messages in a trial, and the shares of the flagged and the others that get a label.
DESIGNS = (500, 1, 1), (5000, 1, 1), (5000, 0.1, 0.01), (50_000, 0.1, 0.01)


def coverage():
    """A corpus's true difference is known. Each trial draws traffic from it, and samples that."""
    draw = np.random.default_rng(0)
    for name in ("sms", "insults", "dota"):
        served = _served(name)
        flagged = np.array([TWO_CLASSES.is_flagged(each.label) for each in served])
        for proposal in PROPOSALS:
            pairs = zip(stream(name), served, _served(name, **proposal), strict=True)
            rows = [
                Judged(row.truth, Answer(a.label, False), Answer(b.label, False), a, 0.0, True)
                for row, a, b in pairs
            ]
            true = compare("seed", rows, TWO_CLASSES, Traffic(), False, {"label"}).figures
            for design in DESIGNS:
                trials = [_trial(rows, flagged, draw, *design) for _ in range(TRIALS)]
                for at, figure in enumerate(true):
                    ends = np.array([t[at].interval for t in trials if t[at].interval])
                    if len(ends) >= TRIALS / 2:
                        held = (ends[:, 0] <= figure.difference) & (figure.difference <= ends[:, 1])
                        print(name, proposal, design, figure.name, f"{held.mean():.3f}", sep="\t")


def _served(name, **settings):
    model = ModelSettings(**settings)
    return evaluate(stream(name), TWO_CLASSES, model, PolicySettings(), Regime()).served


def _trial(rows, flagged, draw, messages, of_flagged, of_others):
    traffic = draw.integers(len(rows), size=messages)
    chances = np.where(flagged[traffic], of_flagged, of_others)
    chosen = draw.random(messages) < chances
    sample = [
        rows[at]._replace(served=rows[at].served._replace(audit_chance=chance))
        for at, chance in zip(traffic[chosen], chances[chosen], strict=True)
    ]
    count = int(flagged[traffic].sum())
    basis = "seed" if of_others == 1 else "audits"
    return compare(
        basis, sample, TWO_CLASSES, Traffic(count, messages - count), False, {"label"}
    ).figures


def backtest():
    with tempfile.TemporaryDirectory() as state:
        _fill(state, [row for name in NORMAL for row in stream(name)], None, label_every=1)
        for change in ("model.learning_rate=0.3", "policy.block_threshold=0.9"):
            _timed(change, "backtest", change, "--state", state)


def copy():
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() as server,
        fresh_database(server.url) as url,
    ):
        state = f"{folder}/first"
        _fill(state, [*stream("sms"), *stream("insults"), *stream("dota")], 1_000_000, 50)
        print(f"{Path(state, 'streamer.db').stat().st_size / 1e6:,.0f} MB")
        _timed("SQLite to PostgreSQL", "copy", url, "--state", state)
        _timed("PostgreSQL to SQLite", "copy", f"{folder}/back", STREAMER_STORE=url)
        _timed("SQLite to SQLite", "copy", f"{folder}/second", "--state", state)


def _fill(state, rows, messages, label_every):
    """Seeds a store with some of the rows, and serves the others until it has that many."""
    random.Random(0).shuffle(rows)
    settings = Settings(state=state)
    reader, traffic = Reader(settings.input), enumerate(cycle(rows[SEEDS:]))
    traffic = islice(traffic, messages or len(rows) - SEEDS)
    with Store(settings) as store:
        add_seeds(store, seed_examples(rows[:SEEDS]), TWO_CLASSES, ModelSettings(), time.time())
        cases = UseCases(store, settings)
        while batch := list(islice(traffic, 2000)):
            sent = [json.dumps({"id": at, "text": row.document.text}) for at, row in batch]
            verdicts = map(json.loads, cases.serve([reader.message(m.encode()) for m in sent]))
            labels = [
                json.dumps({"id": at, "label": row.truth, "audit": verdict["audit"]}).encode()
                for (at, row), verdict in zip(batch, verdicts, strict=True)
                if at % label_every == 0
            ]
            sources = [Source("feedback", 0, 0, time.time(), None, label) for label in labels]
            cases.feedback([(*reader.feedback(source.value), source) for source in sources])
        print(store.counts())


def _timed(what, *arguments, **environment):
    """A child's peak memory starts at its parent's, so GNU time is the parent."""
    command = ["time", "-f", f"{what}: %e s, %U s of CPU, %M kB", sys.executable, "-m", "streamer"]
    subprocess.run([*command, *arguments], env=os.environ | environment, check=True)


if __name__ == "__main__":
    {"coverage": coverage, "backtest": backtest, "copy": copy}[sys.argv[1]]()
