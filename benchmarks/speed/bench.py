"""Apache Kafka, services as processes with topics of their own, and traffic for them."""

import itertools
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import orjson
import psutil
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from benchmarks import corpora
from streamer.kafka.clients import ensure_topics
from streamer.settings import KafkaSettings, TopicSettings
from tests.support import kafka_server

SEED_ROWS, AUTHORS = 1000, 10_000
PARTITIONS = KafkaSettings().partitions
STREAMER = [sys.executable, "-m", "streamer"]


class Bench:
    def __init__(self, stack, corpus, distinct):
        """With `distinct`, a number makes each text differ from all others."""
        self._distinct, self._times, self.all_at_once = distinct, itertools.count(10**9), False
        self.stack, self.folder = stack, Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.servers = stack.enter_context(kafka_server.ApacheKafka(self.folder / "kafka")).servers
        address = {"bootstrap.servers": self.servers, "log_level": 0}
        # With the workers' partitioner, a verdict's partition tells its message's.
        sending = {"queue.buffering.max.messages": 0, "linger.ms": 1, "partitioner": "murmur2"}
        self.producer, self.admin = Producer(address | sending), AdminClient(address)
        self.consumer = Consumer(address | {"group.id": "bench", "fetch.wait.max.ms": 5})
        stack.callback(self.consumer.close)
        lines, self.seed_file = corpora.lines(corpus), self.folder / "seed.jsonl"
        self.seed_file.write_bytes(b"\n".join(map(orjson.dumps, lines[:SEED_ROWS])))
        self._lines, self._random = lines[SEED_ROWS:], random.Random(0)

    def traffic(self, count):
        """Messages with random ids, each with its true label, which is never sent with it.

        The corpus's lines come again and again. So the messages' own times are a second apart, or
        nearly all would be part of a raid.
        """
        draw, traffic = self._random, []
        for line in draw.choices(self._lines, k=count):
            author, id = draw.randrange(AUTHORS), draw.getrandbits(64)
            text = f"{line['text']} {id % 10**7}" if self._distinct else line["text"]
            message = {"id": f"{id:x}", "text": text, "author": f"u{author}"}
            times = {} if self.all_at_once else {"timestamp": next(self._times)}
            traffic.append((message | times, line["label"]))
        return traffic


@contextmanager
def open_bench(corpus="sms", distinct=False):
    with ExitStack() as stack:
        yield Bench(stack, corpus, distinct)


class Service:
    """Some processes that read one pair of topics."""

    def __init__(self, bench, name, partitions=PARTITIONS):
        self.partitions = partitions
        self.bench, self.name, self.processes, self.sent = bench, name, [], 0
        self.topics = {role: f"{name}.{role}" for role in TopicSettings.model_fields}
        kafka = KafkaSettings(servers=bench.servers, partitions=partitions)
        ensure_topics(kafka, list(self.topics.values()))
        bench.stack.callback(self.stop)

    def launch(self, command, env=None):
        with (self.bench.folder / f"{self.name}.log").open("a") as log:
            self.processes.append(psutil.Popen(command, env=env, stderr=log))

    def stop(self):
        while self.processes:
            process = self.processes.pop()
            if process.poll() is None:
                process.resume()
                process.terminate()
                process.wait()

    def check(self):
        if any(process.poll() is not None for process in self.processes):
            sys.exit((self.bench.folder / f"{self.name}.log").read_text())

    def cpu(self):
        return sum(sum(process.cpu_times()[:2]) for process in self.processes)

    def send(self, role, events):
        for event in events:
            self.bench.producer.produce(self.topics[role], orjson.dumps(event), event["id"])
        self.sent += len(events) if role == "messages" else 0

    def label(self, message, label):
        return {"id": message["id"], "label": label}

    def ends(self):
        """Where each partition of the verdicts ends."""
        partitions = [TopicPartition(self.topics["verdicts"], n) for n in range(self.partitions)]
        for partition in partitions:
            partition.offset = self.bench.consumer.get_watermark_offsets(partition)[1]
        return partitions

    def drain(self):
        self.bench.producer.flush()
        while sum(end.offset for end in self.ends()) < self.sent:
            self.check()
            time.sleep(0.03)


class Loop(Service):
    def __init__(self, bench, name, kind, *arguments):
        super().__init__(bench, name)
        module = "benchmarks.speed.loops"
        self.launch([sys.executable, "-m", module, kind, bench.servers, name, *arguments])

    def label(self, message, label):
        return message | {"label": label}


class Workers(Service):
    """`streamer run` with default settings, but for those given, seeded from the corpus."""

    def __init__(self, bench, name, client, count=1, **settings):
        super().__init__(bench, name, settings.get("kafka__partitions", PARTITIONS))
        self.state = bench.folder / name
        bench.stack.callback(shutil.rmtree, self.state, ignore_errors=True)
        bench.stack.callback(self.stop)
        own = {"state": self.state, "kafka__servers": bench.servers, "kafka__client": client}
        own |= {"kafka__group": name, "metrics__port": 0}
        own |= {f"topics__{role}": topic for role, topic in self.topics.items()} | settings
        self.env = os.environ | {f"STREAMER_{key.upper()}": str(own[key]) for key in own}
        seeding = [*STREAMER, "bootstrap", bench.seed_file, "--tune-seconds", "0"]
        subprocess.run(seeding, env=self.env, check=True, capture_output=True)
        for _ in range(count):
            self.start()

    def start(self, **env):
        env = self.env | env
        option = "client.id" if env["STREAMER_KAFKA__CLIENT"] == "confluent" else "client_id"
        env["STREAMER_KAFKA__OPTIONS"] = orjson.dumps({option: f"{len(self.processes)}"}).decode()
        self.launch([*STREAMER, "run"], env)

    def add_rules(self, count):
        """Half are phrases of two words from `insults`, and half are made-up domains."""
        draw = random.Random(0)
        texts = " ".join(line["text"] for line in corpora.lines("insults"))
        words = sorted(set(re.findall("[a-z]{3,}", texts)))
        for kind, form in (("phrase", "{} {}"), ("domain", "{}{}.example")):
            entries = (form.format(*draw.sample(words, 2)) for _ in range(count // 2))
            command = [*STREAMER, "rules", "import", "-", "--kind", kind, "--name", kind]
            listed = "\n".join(entries).encode()
            subprocess.run(command, input=listed, env=self.env, check=True, capture_output=True)

    def owners(self):
        """By partition of the messages, the process that has it."""
        group = self.bench.admin.describe_consumer_groups([self.name])[self.name].result()
        return {
            each.partition: self.processes[int(member.client_id.partition(".")[0])]
            for member in group.members
            for each in member.assignment.topic_partitions
            if each.topic == self.topics["messages"]
        }

    def disk(self):
        return sum(file.stat().st_size for file in self.state.glob("streamer.db*"))
