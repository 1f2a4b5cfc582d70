"""One service under test: its workers, and the platform's side of its topics."""

import json
import tempfile
import threading
import urllib.error
import urllib.parse
import urllib.request
from collections import Counter, defaultdict
from contextlib import ExitStack
from functools import cached_property
from itertools import count
from pathlib import Path

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from bootstrap.sample import MESSAGES, campaign
from streamer.cli.main import app
from streamer.intake.reader import Incoming
from streamer.kafka.clients import ensure_topics
from streamer.service.model_manager import current_model
from streamer.service.scoring import ScoringService
from streamer.service.worker import Worker
from streamer.settings import Settings
from streamer.store.keys import digest
from streamer.store.labels.seeds import add_seeds
from streamer.store.store import Store
from streamer.task import DEFAULT_TASK
from streamer.text.document import Document
from streamer.training.example import Example
from tests.support.kafka_helpers import ordered_producer, read_json, unique, wait_until
from tests.support.label_log import logged

SAMPLE = [json.loads(line) for line in MESSAGES.read_text(encoding="utf-8").splitlines()]
CAMPAIGN = campaign(640)
PROBES = [row["text"] for row in SAMPLE[:12]] + CAMPAIGN[-12:]
_WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))

one_client = pytest.mark.parametrize("client", ["kafka-python"])
both_databases = pytest.mark.parametrize("database", ["sqlite", "postgresql"])
each_database_with_a_client = pytest.mark.parametrize(
    ("database", "client"), [("sqlite", "kafka-python"), ("postgresql", "confluent")]
)


class WorkerEndpoints:
    """Reads a worker's metrics and health probes, at `url`."""

    def get(self, path):
        url = wait_until(lambda: self.url)
        try:
            with _WITHOUT_PROXY.open(url + path, timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as refusal:
            with refusal:
                return refusal.code, refusal.read().decode()

    def samples(self, *names):
        """Those with these names, or all."""
        query = urllib.parse.urlencode({"name[]": names}, doseq=True)
        families = text_string_to_metric_families(self.get(f"/metrics?{query}")[1])
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """The sum over the series that have these labels, or None if there is none."""
        values = [
            sample.value
            for sample in self.samples()
            if sample.name == f"streamer_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def version(self):
        names = "streamer_model_generation", "streamer_model_position"
        values = {sample.name: int(sample.value) for sample in self.samples(*names)}
        return ".".join(str(values[name]) for name in names)

    def await_ready(self):
        wait_until(lambda: self.get("/readyz")[0] == 200)
        return self


class WorkerThread(WorkerEndpoints):
    def __init__(self, settings):
        self._stop, self.error = threading.Event(), None
        self.worker = Worker(settings, self._stop)
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)
        self._thread.start()

    def _run(self):
        try:
            self.worker.run()
        except Exception as error:
            self.error = error

    @property
    def url(self):
        self.check()
        return self.worker.metrics_url

    @property
    def running(self):
        return self._thread.is_alive()

    def check(self):
        if self.error:
            raise self.error

    def await_crash(self):
        """Wait for the worker to fail, and return its error."""
        wait_until(lambda: not self.running)
        error, self.error = self.error, None
        return error

    def stop(self):
        self._stop.set()
        wait_until(lambda: not self.running)
        self.check()


class Rig:
    def __init__(self, settings):
        self.settings, self.workers = settings, []
        self.sent, self.labelled, self.unreadable = set(), {}, 0
        self._numbers, self._stack, self._errors = count(), ExitStack(), []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._stack:
            self.stop()

    @property
    def kafka(self):
        return self.settings.kafka

    @property
    def topics(self):
        return self.settings.topics

    def changed(self, **changes):
        """A copy of the settings. A dict changes only those keys of its section."""
        values = dict(self.settings)
        for name, value in changes.items():
            is_section = isinstance(value, dict)
            values[name] = (
                values[name].model_dump(exclude_unset=True) | value if is_section else value
            )
        return Settings(**values)

    def change(self, **changes):
        self.settings = self.changed(**changes)

    @cached_property
    def store(self):
        return self._stack.enter_context(Store(self.settings))

    def seed(self, rows=SAMPLE, task=DEFAULT_TASK):
        seeds = [
            (None, Example(digest(row["text"]), Document(row["text"]), row["label"], seed=True))
            for row in rows
        ]
        add_seeds(self.store, seeds, task, self.settings.model, 0.0)

    def create_topics(self):
        kafka = self.kafka.model_copy(update={"client": "confluent", "options": {}})
        ensure_topics(kafka, [name for _, name in self.topics])

    def start(self, kind=WorkerThread, **changes):
        self.workers.append(kind(self.changed(**changes)))
        return self.workers[-1]

    def stop(self):
        with ExitStack() as stack:
            while self.workers:
                stack.callback(self.workers.pop().stop)

    def wait(self, condition, **options):
        """As `wait_until`, but a worker's crash is reported at once."""

        def holds():
            for worker in list(self.workers):
                worker.check()
            return condition()

        return wait_until(holds, **options)

    def command(self, *arguments):
        """A `streamer` command's JSON report."""
        store = self.settings.store and self.settings.store.get_secret_value()
        env = {"STREAMER_STATE": str(self.settings.state), "STREAMER_STORE": store}
        done = CliRunner().invoke(app, [*arguments, "--json"], env=env, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)

    @cached_property
    def _connection(self):
        return {
            "bootstrap.servers": self.kafka.servers,
            "log_level": 0,
            "reconnect.backoff.max.ms": 200,
        }

    @cached_property
    def admin(self):
        return AdminClient(self._connection)

    @cached_property
    def _producer(self):
        options = {"message.max.bytes": 10**7, "sticky.partitioning.linger.ms": 0}
        return ordered_producer(self.kafka.servers, self._connection | options)

    @cached_property
    def offsets_client(self):
        """Reads and sets the group's offsets, without joining the group."""
        options = {"group.id": self.kafka.group, "enable.auto.commit": False}
        return self._stack.enter_context(Consumer(self._connection | options))

    def produce(self, topic, values, key=None, partition=-1):
        def report(error, _):
            self._errors.append(error)

        for value in values:
            encoded = value if isinstance(value, bytes | None) else json.dumps(value).encode()
            self._producer.produce(topic, encoded, key, partition, on_delivery=report)
        assert self._producer.flush(90) == 0
        assert not any(self._errors)

    def send(self, messages, **where):
        self.produce(self.topics.messages, messages, **where)
        self.sent.update(message["id"] for message in messages)

    def label(self, labels, **where):
        self.produce(self.topics.feedback, labels, **where)
        self.labelled.update((row["id"], row.get("label", row.get("labels"))) for row in labels)

    def new_messages(self, size):
        """New messages, and a label for each."""
        messages, labels = [], []
        for _ in range(size):
            n = next(self._numbers)
            row = SAMPLE[n % len(SAMPLE)] if n % 4 else {"text": CAMPAIGN[n % 600], "label": "spam"}
            messages.append({"id": f"m{n}", "text": f"{row['text']} {n}", "author": f"u{n % 7}"})
            labels.append({"id": f"m{n}", "label": row["label"], "moderator": "fair"})
        return messages, labels

    def send_traffic(self, size=40):
        """Messages, labels that come early, late and twice, and a bad record on each topic."""
        messages, labels = self.new_messages(size)
        self.label(labels[::4])
        self.produce(self.topics.messages, [b"not JSON"])
        self.send(messages)
        self.produce(self.topics.feedback, [b"not JSON"])
        self.label(labels[1::4] + labels[::8])
        self.unreadable += 2

    def partitions(self):
        return [
            TopicPartition(topic, number)
            for topic in (self.topics.messages, self.topics.feedback)
            for number in self.offsets_client.list_topics(topic, 60).topics[topic].partitions
        ]

    def uncommitted(self):
        return sum(self._uncommitted_by_partition())

    def _uncommitted_by_partition(self):
        for partition in self.offsets_client.committed(self.partitions(), 60):
            first, end = self.offsets_client.get_watermark_offsets(partition, 60)
            yield end - max(partition.offset, first)

    def partitions_per_member(self):
        """How many partitions each member has, once the group is stable."""
        groups = self.admin.list_consumer_groups().result().valid
        if self.kafka.group not in {group.group_id for group in groups}:
            return []
        group = self.admin.describe_consumer_groups([self.kafka.group])[self.kafka.group].result()
        held = [len(member.assignment.topic_partitions) for member in group.members]
        return held if group.state.name == "STABLE" else []

    def rewind(self, offsets):
        self.wait(lambda: not self.partitions_per_member())
        self.offsets_client.commit(offsets=offsets, asynchronous=False)

    def drain(self):
        """Wait until every record is handled."""
        self.wait(lambda: not any(self._uncommitted_by_partition()))

    def version(self):
        head = self.store.head()
        return f"{head.generation.number}.{head.position}"

    def settle(self):
        """Wait until every record is handled, and every worker has learnt the whole log."""
        self.drain()
        self.wait(lambda: all(w.version() == self.version() for w in self.workers if w.running))

    def verdicts(self):
        return read_json(self.kafka, self.topics.verdicts)

    def dead_letters(self):
        return read_json(self.kafka, self.topics.dead_letters)

    def feedback_rows(self):
        return [row for row in logged(self.store) if not row.seed]

    def ask(self, texts, **where):
        """The running workers' verdicts on these texts."""
        messages = [{"id": unique("probe"), "text": text} for text in texts]
        self.send(messages, **where)
        self.drain()
        by_id = {verdict["id"]: verdict for verdict in self.verdicts()}
        return [by_id[message["id"]] for message in messages]

    def assert_nothing_is_lost(self, refused=()):
        """Each message has one verdict however often it was published, and each label is in the
        log once. `refused` are the messages that must have a dead letter instead."""
        self.drain()
        published = defaultdict(set)
        for verdict in self.verdicts():
            published[verdict["id"]].add(json.dumps(verdict))
        assert set(published) == self.sent - set(refused)
        assert [id for id, versions in published.items() if len(versions) > 1] == []
        places = {(d["topic"], d["partition"], d["offset"]) for d in self.dead_letters()}
        assert len(places) == self.unreadable + len(refused)
        rows = self.feedback_rows()
        learnt = [(row.message_id, json.loads(row.truth)) for row in rows if row.effective]
        assert sorted(learnt) == sorted(self.labelled.items())
        records = Counter((row.source_partition, row.source_offset) for row in rows)
        assert set(records.values()) <= {1}

    def assert_consistent(self, refused=()):
        """Nothing is lost, and the model that is served equals a replay of the log."""
        self.assert_nothing_is_lost(refused)
        self.settle()
        served = self.ask(PROBES)
        assert {verdict["model_version"] for verdict in served} == {self.version()}
        assert scores(served) == replayed(self.store, self.settings)


def scores(verdicts):
    return [(verdict["score"], verdict["scores"], verdict["models"]) for verdict in verdicts]


def replayed(store, settings):
    """The scores of a model built from the log alone."""
    with tempfile.TemporaryDirectory() as empty:
        replayer = current_model(store, Path(empty))
    batch = [Incoming("probe", Document(text)) for text in PROBES]
    return scores(ScoringService(store, settings.policy).preview(replayer, batch).verdicts)
