"""The platform's side: messages, edits and labels, and a record of what Kafka acknowledged."""

import heapq
import json
import random
import time
from itertools import count
from typing import NamedTuple

from tests.service.rig import CAMPAIGN, SAMPLE
from tests.support.kafka_helpers import ordered_producer

IDS_A_SECOND, AUTHORS = 12, 300
# Seconds between two records about one id. With none, they race each other through two topics.
GAPS = 0, 0, 0.05, 0.5, 3, 20
TEXTS = [*SAMPLE, *({"text": text, "label": "spam"} for text in CAMPAIGN[:100])]


class Message(NamedTuple):
    id: str
    revision: int
    text: str
    author: str | None
    at: int = 0  # the record's time, in milliseconds

    def as_json(self):
        return {"id": self.id, "text": self.text, "author": self.author}


class Label(NamedTuple):
    id: str
    label: str
    moderator: str  # differs for every label, and so finds it in the log
    text: str | None = None
    revision: int | None = None
    copies: int = 1  # how many times it is sent
    at: int = 0

    def as_json(self):
        # A copy is the same label only if it states its time.
        stamp = self.at if self.copies > 1 else None
        fields = {
            name: getattr(self, name) for name in self._fields if name not in ("copies", "at")
        }
        return {k: v for k, v in (fields | {"timestamp": stamp}).items() if v is not None}


def story(id, chance):
    """The records about one id in the order of sending: texts, and labels anywhere among them."""
    rows = chance.choices(TEXTS, k=chance.choice([1, 1, 1, 2, 2, 3]))
    # A verdict on a message with no author depends on the model alone.
    author = f"u{chance.randrange(AUTHORS)}" if chance.random() < 0.8 else None
    messages = [Message(id, n, f"{row['text']} {id}v{n}", author) for n, row in enumerate(rows, 1)]
    records = list(messages)
    for number in range(chance.choice([0, 0, 0, 1, 1, 2, 3])):
        row, message = chance.choice(list(zip(rows, messages, strict=True)))
        name = row["label"] if chance.random() < 0.7 else chance.choice(["ham", "spam"])
        names_text = chance.choice([{}, {}, {"text": message.text}, {"revision": message.revision}])
        label = Label(id, name, f"{id}-{number}", copies=chance.choice([1, 1, 1, 2]), **names_text)
        records.insert(chance.randint(0, len(records)), label)
    return records


class Traffic:
    def __init__(self, servers, topics, seed):
        self._topics, self._chance = topics, random.Random(f"traffic {seed}")
        # It never gives up on a record, which might then have been written or not.
        options = {"message.timeout.ms": 0, "reconnect.backoff.max.ms": 500}
        self._producer = ordered_producer(servers, options)
        self._due, self._order, self._last_time = [], count(), 0
        self._refusals = []
        self.acknowledged = set()

    def run(self, stop):
        """Send until `stop` is set, then the rest of each story, and wait for Kafka to take all."""
        started = time.monotonic()
        for number in count():
            now = number / IDS_A_SECOND
            if stop.wait(started + now - time.monotonic()):
                break
            self._send_due(now)
            for record in story(f"m{number}", self._chance):
                self._schedule(record, now)
                now += self._chance.choice(GAPS)
        self._send_due(float("inf"))
        if self._producer.flush(180) or self._refusals:
            raise RuntimeError(f"Kafka did not acknowledge all the traffic: {self._refusals[:3]}")

    def _schedule(self, record, due):
        heapq.heappush(self._due, (due, next(self._order), record))

    def _send_due(self, now):
        while self._due and self._due[0][0] <= now:
            due, _, record = heapq.heappop(self._due)
            # No two records share a time, so which text a label means is never a tie.
            self._last_time = max(self._last_time + 1, time.time_ns() // 10**6)
            if not record.at:
                record = record._replace(at=self._last_time)
                for _ in range(getattr(record, "copies", 1) - 1):
                    self._schedule(record, due + self._chance.choice(GAPS))
            self._send(record)
        self._producer.poll(0)

    def _send(self, record):
        def report(error, _):
            if error:
                self._refusals.append(error)
            else:
                self.acknowledged.add(record)

        # Labels have random keys, so that those on one id reach several workers in any order.
        if isinstance(record, Label):
            topic, key = self._topics.feedback, str(self._chance.random())
        else:
            topic, key = self._topics.messages, record.id
        value = json.dumps(record.as_json())
        self._producer.produce(topic, value, key, timestamp=self._last_time, on_delivery=report)
