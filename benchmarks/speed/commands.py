"""`streamer score` and `streamer bootstrap`, each as a whole process."""

import pickle
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import orjson

from benchmarks import corpora
from benchmarks.speed.in_process import CORPORA, SEED_ROWS, taught_river
from benchmarks.speed.race import HEADER, clocks, race

STREAMER = sys.executable, "-m", "streamer"
LINES, AUTHORS = (1000, 300_000), 10_000


def score():
    """A large file has the corpus's lines many times, each with a number of its own."""
    yield HEADER
    for corpus in CORPORA:
        with tempfile.TemporaryDirectory() as folder:
            yield from _score(corpus, Path(folder))


def _score(corpus, folder):
    rows, draw = corpora.stream(corpus), random.Random(0)
    state, seeds, river, messages = (folder / n for n in ("state", "s.jsonl", "river", "m.jsonl"))
    _write(seeds, ({"text": row.document.text, "label": row.truth} for row in rows[:SEED_ROWS]))
    _output(*STREAMER, "bootstrap", seeds, "--tune-seconds", "0", "--state", state)
    river.write_bytes(pickle.dumps(taught_river(rows[:SEED_ROWS])))
    commands = {
        "river": (sys.executable, Path(__file__).with_name("river_score.py"), river, messages),
        "streamer score": (*STREAMER, "score", messages, "--state", state),
    }
    for size in LINES:
        drawn = draw.choices(rows[SEED_ROWS:], k=size)
        texts = (f"{row.document.text} {at}" for at, row in enumerate(drawn))
        _write(messages, ({"id": f"m{at}", "text": text} for at, text in enumerate(texts)))

        def contender(command, size=size):
            def work():
                assert _output(*command).count(b"\n") == size

            return lambda: work

        contenders = {name: contender(command) for name, command in commands.items()}
        yield from race(f"{size:,} lines of {corpus}", size, contenders, rounds=3)


def bootstrap():
    """With default flags, once the kernels are compiled."""
    yield "corpus", "CPU s", "wall s", "settings tried", "chosen", "held-out accuracy"
    with tempfile.TemporaryDirectory() as folder:
        _output(*STREAMER, "bootstrap", "--starter", "spam", "--state", Path(folder, "warm"))
        file, start = corpora.path("banking77", "train"), clocks()
        said = _output(*STREAMER, "bootstrap", file, "--json", "--state", Path(folder, "timed"))
        (cpu, wall), done = clocks() - start, orjson.loads(said)
    tuning = done["settings_tried"], done["tuned"]
    yield "banking77", f"{cpu:.1f}", f"{wall:.1f}", *tuning, done["held_out"]["accuracy"]


def _write(file, records):
    file.write_bytes(b"\n".join(map(orjson.dumps, records)))


def _output(*command):
    return subprocess.run(command, check=True, capture_output=True).stdout
