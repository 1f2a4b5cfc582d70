"""Page times with a million stored messages: `python -m tests.web.timing FOLDER`.

The first run fills a SQLite store in the folder. This is no part of the test suite.
"""

import random
import statistics
import sys
import time
from pathlib import Path

from streamer.decisions.judgement import Judgement
from streamer.events import Feedback
from streamer.intake.reader import Incoming
from streamer.kafka.embedded import embedded_broker
from streamer.settings import Settings, TopicSettings
from streamer.store.labels.submission import Source, Submission
from streamer.store.messages.edits import KnownKeys
from streamer.store.store import Store
from streamer.text.document import Document
from streamer.training.example import NO_SIGNALS
from tests.web.rig import SAMPLE, Rig, seed

MESSAGES, BATCH, REPEATS = 1_000_000, 10_000, 9
MODELS = ("logistic", "naive_bayes", "hoeffding_tree", "adwin_bagging")
PAGES = {
    "Queue, same item again": "/",
    "Find by id": "/find?by=id&q=m5",
    "Find by author, no match": "/find?by=author&q=nobody",
    "Find by text, common word": "/find?q=free",
    "Find by text, no match": "/find?q=xylophone",
    "Find by Cyrillic text, no match": "/find?q=приз",
    "One message": "/messages/5",
    "History": "/history",
    "History of a moderator with no labels": "/history?by=nobody",
    "Quality": "/quality",
}


def verdict(id, label, audit):
    score, action = (0.9, "review") if label == "spam" else (0.1, "allow")
    return {
        "id": id, "revision": 1, "label": label, "score": score, "action": action, "audit": audit,
        "ready": True, "scores": {"ham": 1 - score, "spam": score}, "model_version": "2.1",
        "models": dict.fromkeys(MODELS, score),
    }  # fmt: skip


def fill(store):
    """Sample texts, each made unique. Verdicts are made up, and one message in ten is labelled."""
    draw, now = random.Random(0), time.time()
    for first in range(0, MESSAGES, BATCH):
        rows = {f"m{n}": draw.choice(SAMPLE) for n in range(first, first + BATCH)}
        batch = [
            Incoming(id, Document(f"{row['text']} {id}"), f"u{draw.randrange(50_000)}", "general")
            for id, row in rows.items()
        ]
        # Every audit is among the labelled, or the queue would serve nothing else.
        verdicts = [verdict(id, rows[id]["label"], n % 50 == 0) for n, id in enumerate(rows)]
        flagged = [v["label"] == "spam" for v in verdicts]
        chances = [0.02 if v["audit"] else None for v in verdicts]
        nothing = [None] * BATCH
        judged = Judgement(verdicts, [NO_SIGNALS] * BATCH, flagged, chances, nothing, nothing)
        keys = store.keys.of_ids(rows).tolist()
        store.remember(batch, keys, KnownKeys(), [now] * BATCH, judged, 1, now)
        # For the metrics only, so that the server need not learn them before it starts.
        labels = [
            Feedback(id=v["id"], label=v["label"], audit=v["audit"], moderator="two", learn=False)
            for v in verdicts[::10]
        ]
        source = Source("feedback", 0, first, now, None, b"")
        store.submit([Submission(label, source) for label in labels], now)


def report(name, step):
    walls, cpus = [], []
    for _ in range(REPEATS):
        wall, cpu = time.perf_counter(), time.process_time()
        step().response.raise_for_status()
        walls.append(1000 * (time.perf_counter() - wall))
        cpus.append(1000 * (time.process_time() - cpu))
    figures = statistics.median(walls), max(walls), statistics.median(cpus)
    print(f"| {name} | {' | '.join(f'{figure:.0f}' for figure in figures)} |", flush=True)


def main(state):
    if not (state / "streamer.db").exists():
        with Store(Settings(state=state)) as store:
            seed(store)
            fill(store)
    with embedded_broker() as kafka, Rig(state, kafka, TopicSettings()) as rig:
        rig.start()
        one = rig.moderator(f"one {time.time_ns()}")
        print("| Page | Median, ms | Slowest, ms | CPU, ms |\n|---|--:|--:|--:|")
        report("Label, and show the next item", lambda: one.submit("/label", label="spam"))
        for name, path in PAGES.items():
            report(name, lambda path=path: one.open(path))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
