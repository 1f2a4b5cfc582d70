"""From producing a message to reading its verdict, at a steady rate, while other things happen."""

import gc
import time

import numpy as np
import orjson

from benchmarks.speed.bench import Workers, open_bench
from streamer.settings import Settings
from streamer.store.labels import undoing
from streamer.store.store import Store

RATE, SECONDS, BURST = 2000, 20, 10_000
PROBE = "a text that is sent again and again, to see when its score moves"


class Steady:
    """Iterating sends `rate` messages a second, and yields the verdicts as they come."""

    def __init__(self, service, rate=RATE, probe_every=20):
        self._service, self._rate, self._probe_every = service, rate, probe_every
        self.delays, self.partitions = [], []

    def __iter__(self):
        service, bench = self._service, self._service.bench
        service.drain()
        bench.consumer.assign(service.ends())
        # This process's own pauses, to connect or to collect, would count against the worker.
        bench.consumer.poll(1)
        gc.freeze()
        started, sent, due_at = time.monotonic(), 0, {}
        while True:
            due = int((time.monotonic() - started) * self._rate)
            for number, (message, _) in enumerate(bench.traffic(due - sent), sent):
                # From when it was due, so that a stall here cannot hide one there.
                due_at[message["id"]] = started + (number + 1) / self._rate
                if self._probe_every and number % self._probe_every == 0:
                    message = {"id": f"probe-{message['id']}", "text": PROBE}
                service.send("messages", [message])
            sent = due
            service.check()
            records, now = bench.consumer.consume(1000, 0.001), time.monotonic()
            for record in records:
                verdict = orjson.loads(record.value())
                # After a rebalance a verdict may come twice.
                if at := due_at.pop(verdict["id"].removeprefix("probe-"), None):
                    self.delays.append(now - at)
                    self.partitions.append(record.partition())
                    yield verdict


def milliseconds(delays):
    return [f"{1000 * value:.0f}" for value in np.quantile(delays, [0.5, 0.99, 1])]


def latency():
    yield "client", "measure", "median ms", "p99 ms", "worst ms"
    with open_bench() as bench:
        for client in ("kafka-python", "confluent"):
            workers, backlog = Workers(bench, client, client), bench.traffic(BURST)
            workers.send("messages", [message for message, _ in backlog])
            verdicts, labels = _steady(workers)
            yield client, "message to verdict", *milliseconds(verdicts)
            yield client, "label to changed score", *milliseconds(labels)
            delays, seconds = _burst(workers, backlog)
            yield (
                client,
                f"verdict, during {BURST:,} labels ({seconds:.1f} s)",
                *milliseconds(delays),
            )
            delays, seconds = _rebuild(workers, backlog[0][0]["id"])
            yield client, f"verdict, during a rebuild ({seconds:.1f} s)", *milliseconds(delays)
            workers.stop()


def _steady(workers):
    steady, delays, before, labelled_at = Steady(workers), [], None, 0.0
    for verdict in steady:
        if not verdict["id"].startswith("probe"):
            continue
        if before is not None and verdict["score"] != before:
            delays.append(time.monotonic() - labelled_at)
            before = None
        elif before is None and len(steady.delays) >= RATE * SECONDS:
            break
        elif before is None and time.monotonic() - labelled_at > 0.2:
            before, labelled_at = verdict["score"], time.monotonic()
            workers.send("feedback", [workers.label(verdict, "ham" if before > 0.5 else "spam")])
    return steady.delays, delays


def _burst(workers, backlog):
    def send():
        workers.send("feedback", [workers.label(*pair) for pair in backlog])

    return _during(workers, send, lambda before, now: now[1] >= before[1] + len(backlog))


def _rebuild(workers, id):
    with Store(Settings(state=workers.state)) as store:

        def undo():
            undoing.set_undone(store, undoing.Choice(id=id), True, time.time())

        return _during(workers, undo, lambda before, now: now[0] > before[0])


def _during(workers, begin, is_over):
    """The delays until `model_version` shows that what was begun is over, and a moment more."""
    steady, before, over_at = Steady(workers), None, None
    for verdict in steady:
        version = [int(part) for part in verdict["model_version"].split(".")]
        if before is None:
            before, begun_at = version, time.monotonic()
            begin()
        elif over_at is None and is_over(before, version):
            over_at = time.monotonic()
        elif over_at and time.monotonic() > over_at + 0.5:
            break
    return steady.delays, over_at - begun_at
