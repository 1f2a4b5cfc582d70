"""What the faults strike, and how to tell that each has recovered."""

import random
import threading
from contextlib import suppress
from itertools import cycle

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from streamer.errors import Unavailable
from tests.service.processes import WorkerProcess
from tests.support.kafka_helpers import wait_until

PATIENCE_SECONDS = 180
# multiprocessing polls all its children at each start, and two threads that poll one child at
# once can lose its exit code.
_CHILDREN = threading.RLock()


def eventually(what, condition):
    """The condition's first true value. A request may fail while Kafka is busy or leaders move."""

    def holds():
        with suppress(KafkaException, Unavailable):
            return condition()

    try:
        return wait_until(holds, PATIENCE_SECONDS)
    except AssertionError as error:
        raise TimeoutError(f"waited {PATIENCE_SECONDS} s for {what}") from error


class Brokers:
    def __init__(self, nodes, seed):
        self._nodes, self._chance, self._last = nodes, random.Random(f"brokers {seed}"), None

    def __str__(self):
        return f"broker-{self._last.folder.name}"

    def victim(self):
        """Never the last one again, which may now lead no partition."""
        self._last = self._chance.choice([node for node in self._nodes if node is not self._last])
        return self._last

    def await_recovery(self, stop):
        # Every broker is asked, since one that has just thawed does not know that it was dropped.
        eventually(
            "every replica to be in sync",
            lambda: stop.is_set() or all(map(self._sees_all_in_sync, self._nodes)),
        )

    def _sees_all_in_sync(self, node):
        admin = AdminClient({"bootstrap.servers": node.servers, "log_level": 0})
        cluster = admin.list_topics(timeout=5)
        partitions = [p for topic in cluster.topics.values() for p in topic.partitions.values()]
        return {len(cluster.brokers), *(len(p.isrs) for p in partitions)} == {len(self._nodes)}


class _Process(WorkerProcess):
    @property
    def running(self):
        with _CHILDREN:
            return super().running

    def check(self):
        """An exit is counted by `SupervisedWorker`, and does not end the run."""


class SupervisedWorker:
    """A worker that is started again whenever it ends, each time with the next of `settings`."""

    def __init__(self, settings):
        self._settings, self.state = cycle(settings), settings[0].state
        self._process = None
        self.exits = []  # the end of the log, for each time that it ended by itself

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def __str__(self):
        return self.state.name

    @property
    def pid(self):
        return self._process.pid

    def victim(self):
        self._restart_if_ended()
        return self

    def start(self):
        with _CHILDREN:
            self._process = _Process(next(self._settings))

    def kill(self):
        with _CHILDREN:
            if self._process and not self._note_exit():
                self._process.kill()
            self._process = None

    def stop(self):
        """SIGTERM, at which it saves its model."""
        if not self._note_exit():
            self._process.stop()
        self._process = None

    def await_recovery(self, stop):
        """Until it has given a verdict on a new message."""
        before = None

        def has_served():
            nonlocal before
            if (served := self._ask(_messages_served)) is None:
                return False
            before = served if before is None else min(before, served)
            return served > before

        eventually(f"a verdict from {self}", lambda: stop.is_set() or has_served())

    def is_ready(self):
        return self._ask(lambda process: process.get("/readyz")[0] == 200)

    def version(self):
        return self._ask(WorkerProcess.version)

    def _ask(self, question):
        """None if the worker does not answer yet."""
        self._restart_if_ended()
        with suppress(OSError):
            return self._process.url and question(self._process)

    def _restart_if_ended(self):
        if self._note_exit():
            self.start()

    def _note_exit(self):
        if has_ended := not self._process.running:
            self.exits.append(self._process.log[-2000:])
        return has_ended


def _messages_served(process):
    return sum(sample.value for sample in process.samples("streamer_messages_total"))
