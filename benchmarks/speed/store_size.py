"""Each page and command on a small store, and on one with a million messages and labels.

Filling the large one takes ten minutes. To keep both for the next run, set BENCHMARK_STORES to a
folder.
"""

import itertools
import json
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.changes import _fill
from benchmarks.corpora import TWO_CLASSES, stream
from benchmarks.speed.bench import STREAMER
from streamer.api.use_cases import UseCases
from streamer.intake.reader import Reader
from streamer.settings import KafkaSettings, Settings, TopicSettings
from streamer.store.store import Store
from tests.support.kafka_helpers import wait_until
from tests.web.rig import Moderator, Rig

SIZES, ROUNDS = (2000, 1_000_000), 5
COMMANDS = (
    "status",
    "labels list",
    "labels list --moderator nobody",
    "labels list --since 1m",
    "labels list --id 5",
    "labels seeds",
    "labels export --moderator nobody",
    "tokens list",
    "rules list",
    "model history",
    "explain --id 5",
    "explain hello",
    "export --author u5",
)
PAGES = {
    "Queue, same item again": "/",
    "Find by id": "/find?by=id&q=5",
    "Find by author, no match": "/find?by=author&q=nobody",
    "Find by text, common word": "/find?q=free",
    "Find by text, no match": "/find?q=xylophonist",
    "Find by Cyrillic text, no match": "/find?q=ксилофон",
    "One message": "/messages/5",
    "History": "/history",
    "History of a moderator with no labels": "/history?by=nobody",
    "Quality": "/quality",
    "Rules": "/rules",
    "Preview of a rule": "/rules/preview?kind=phrase&entry=free+prize&action=review",
    "Try it": "/try",
    "`/docs`": "/docs",
    "`/v1/explain`": "/v1/explain?id=5",
    "`/metrics`, with a token": "/metrics",
    "Queue of an empty community": "/?community=none",
    "History of an empty community": "/history?community=none",
    "Quality of an empty community": "/quality?community=none",
}


def commands():
    yield "Command, whole process", "Small, s", "CPU", "A million, s", "CPU"
    with _stores() as states:
        for command in COMMANDS:
            runs = [partial(_run, [*command.split(), "--state", state]) for state in states]
            yield f"`{command}`", *(f"{seconds:.2f}" for seconds in _timed(runs, _children_cpu))


def pages():
    yield "Page", "Small, ms", "CPU", "A million, ms", "CPU"
    with _stores() as states:
        small, large = (dict(_page_times(state)) for state in states)
    for name in small:
        yield name, *(f"{1000 * seconds:.0f}" for seconds in (*small[name], *large[name]))


def _page_times(state):
    """The CPU time includes the client's."""
    with Rig(state, KafkaSettings(), TopicSettings()) as rig:
        rig.start(broker=False, web={"port": 0, "kafka": False})
        token = rig.token(f"timed {time.time_ns()}")
        one = Moderator(rig.client(token), token)
        wait_until(lambda: rig.api.get("/readyz").is_success)
        one.open()
        steps = {"Label, and show the next item": partial(_label, one)}
        for name, step in (steps | {n: partial(one.open, p) for n, p in PAGES.items()}).items():
            yield (
                name,
                _timed([lambda step=step: step().response.raise_for_status()], time.process_time),
            )


def _label(moderator):
    form = "/campaign" if moderator.text("#raid") else "/label"
    return moderator.submit(form, label=TWO_CLASSES.flagged_classes[0])


def _timed(steps, cpu_clock):
    """Each one's median wall time and CPU time. They take turns."""
    times = [([], []) for _ in steps]
    for _, (step, (walls, cpus)) in itertools.product(
        range(ROUNDS), zip(steps, times, strict=True)
    ):
        wall, cpu = time.perf_counter(), cpu_clock()
        step()
        walls.append(time.perf_counter() - wall)
        cpus.append(cpu_clock() - cpu)
    return [statistics.median(each) for pair in times for each in pair]


def _run(arguments):
    subprocess.run([*STREAMER, *arguments], check=True, capture_output=True)


def _children_cpu():
    return os.times().children_user + os.times().children_system


@contextmanager
def _stores():
    with tempfile.TemporaryDirectory() as temporary:
        states = [Path(os.environ.get("BENCHMARK_STORES", temporary), str(n)) for n in SIZES]
        for state, size in zip(states, SIZES, strict=True):
            if not state.exists():
                rows = [*stream("sms"), *stream("insults"), *stream("dota")]
                _fill(state, rows, size, label_every=1)
                _add_unlabelled(state, rows, max(size // 10, 2000))
            with Store(settings := Settings(state=state)) as store:
                UseCases(store, settings).rebuild()  # as a service has its snapshot
        yield states


def _add_unlabelled(state, rows, count):
    """So that some wait for review."""
    settings = Settings(state=state, policy={"raids": False})
    reader, traffic = Reader(settings.input), zip(range(count), itertools.cycle(rows))
    records = (
        json.dumps(
            {"id": f"new-{at}", "text": f"{row.document.text} {at}", "author": f"u{at % 10_000}"}
        )
        for at, row in traffic
    )
    with Store(settings) as store:
        cases = UseCases(store, settings)
        while batch := list(itertools.islice(records, 2000)):
            cases.serve([reader.message(record.encode()) for record in batch])
        cases.rebuild()
