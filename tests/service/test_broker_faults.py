"""A broker that is away, refuses records, or has forgotten the group."""

import json
import random
import threading
from base64 import b64decode
from collections import Counter
from contextlib import ExitStack
from unittest.mock import patch

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewTopic

from streamer.kafka.outbox import ConfirmingOutbox
from streamer.settings import TopicSettings
from streamer.store import roster
from tests.service.rig import Rig, one_client
from tests.support.kafka_helpers import produce, unique, wait_until

CLIENTS = ("kafka-python", "confluent")


def another_service(rig, client):
    """A service of its own on the same broker."""
    topics = TopicSettings(**{field: unique(name) for field, name in TopicSettings()})
    kafka = {"client": client, "group": unique("group"), "batch_size": 5}
    return Rig(rig.changed(state=unique("state"), topics=topics, kafka=kafka))


def is_unready(worker):
    status, reason = worker.get("/readyz")
    return status == 503 and "answer" in reason


@pytest.mark.slow
@one_client
def test_the_broker_is_absent_at_start_and_restarts_mid_stream(apache_kafka, rig):
    """Both clients and both faults share one restart, which is slow."""
    with ExitStack() as stack:
        busy, late = (
            [stack.enter_context(another_service(rig, c)) for c in CLIENTS] for _ in range(2)
        )
        for service in busy + late:
            service.seed()
        for service in busy:
            service.create_topics()
            service.send_traffic(200)
        entered, broker_is_down = hold_deliveries(stack, after=3)
        for service in busy:
            service.start()
        wait_until(lambda: len(entered) == len(busy))
        apache_kafka.stop()
        try:
            broker_is_down.set()
            workers = [s.workers[0] for s in busy] + [s.start() for s in late]
            stopped_early = late[0].start()
            wait_until(lambda: all(map(is_unready, [*workers, stopped_early])))
            assert {worker.get("/healthz")[0] for worker in workers} == {200}
            stopped_early.stop()
            # A worker that holds a batch still lets go of a model that must not be used.
            store = busy[0].store
            store.add_class("other", 0.0)
            wanted = [store.head().generation.number]
            wait_until(lambda: [holder.generation for holder in roster.holders(store)] == wanted)
        finally:
            apache_kafka.start()
        for service in late + busy:
            service.workers[0].await_ready()
            service.send_traffic()
        for service in late + busy:
            service.assert_consistent()


def hold_deliveries(stack, after):
    """Let each outbox make `after` deliveries, and hold the next until the returned event is set.

    Also returns the set of outboxes that are being held.
    """
    deliver, calls, entered, go = ConfirmingOutbox.deliver, Counter(), set(), threading.Event()

    def held(outbox, *arguments):
        calls[outbox] += 1
        if calls[outbox] > after:
            entered.add(outbox)
            go.wait(180)
        return deliver(outbox, *arguments, 10 if calls[outbox] != after + 1 else 1)

    stack.enter_context(patch.object(ConfirmingOutbox, "deliver", held))
    stack.callback(go.set)
    return entered, go


def create(rig, topic, **config):
    config = {name.replace("_", "."): value for name, value in config.items()}
    rig.admin.create_topics([NewTopic(topic, 1, config=config)])[topic].result()


def test_a_verdict_that_is_too_large_becomes_a_dead_letter(real_broker, rig):
    create(rig, rig.topics.verdicts, max_message_bytes=1500)
    rig.seed()
    rig.create_topics()
    rig.send_traffic(8)
    rig.send([{"id": "x" * 900, "text": "hello"}])
    rig.send_traffic(8)
    rig.start()
    rig.assert_consistent(refused=["x" * 900])
    (letter,) = (d for d in rig.dead_letters() if "refused its verdict" in d["reason"])
    assert "max.message.bytes" in letter["reason"]
    assert json.loads(b64decode(letter["value_base64"]))["id"] == "x" * 900


def test_a_verdict_that_the_topic_rejects_becomes_a_dead_letter(real_broker, rig, monkeypatch):
    deliver = ConfirmingOutbox.deliver

    def with_one_key_missing(outbox, topic, records):
        return deliver(outbox, topic, [(None if k == b"m3" else k, v) for k, v in records])

    # A compacted topic takes no record without a key.
    create(rig, rig.topics.verdicts, cleanup_policy="compact")
    monkeypatch.setattr(ConfirmingOutbox, "deliver", with_one_key_missing)
    rig.seed()
    rig.create_topics()
    rig.send_traffic(8)
    rig.start()
    rig.assert_consistent(refused=["m3"])
    (letter,) = (d for d in rig.dead_letters() if "invalid for topic" in d["reason"])
    assert json.loads(b64decode(letter["value_base64"]))["id"] == "m3"


@pytest.mark.parametrize("limit", [1_048_588, 20_000])
def test_the_dead_letter_for_a_record_near_the_limit_fits(real_broker, rig, limit):
    for topic in (rig.topics.messages, rig.topics.dead_letters):
        create(rig, topic, max_message_bytes=limit)
    rig.seed()
    rig.create_topics()
    junk = random.Random(0).randbytes(limit - 100)
    rig.produce(rig.topics.messages, [junk])
    rig.unreadable += 1
    rig.send_traffic(8)
    rig.start()
    rig.assert_consistent()
    (letter,) = (d for d in rig.dead_letters() if d["truncated"])
    kept = b64decode(letter["value_base64"])
    assert (letter["size"], letter["offset"]) == (len(junk), 0)
    assert junk.startswith(kept)
    assert len(kept) > limit / 4


def errors(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]


def test_expired_offsets_are_reported_and_teach_nothing_twice(real_broker, seeded, caplog):
    for _ in range(2):
        seeded.send_traffic()
        seeded.start()
        seeded.drain()
        seeded.stop()
    assert errors(caplog) == []
    # This is what expiry does: it deletes an empty group and its offsets.
    seeded.admin.delete_consumer_groups([seeded.kafka.group])[seeded.kafka.group].result()
    before = len(seeded.sent)
    seeded.send_traffic()
    worker = seeded.start()
    seeded.assert_consistent()
    assert worker.metric("redelivered_total") == before
    (line,) = errors(caplog)
    assert "EXPIRED" in line


def test_records_deleted_before_they_were_read_are_reported(real_broker, seeded, caplog):
    seeded.start()
    seeded.ask(["first"], partition=0)
    seeded.stop()
    seeded.produce(seeded.topics.messages, seeded.new_messages(5)[0], partition=0)
    cut = TopicPartition(seeded.topics.messages, 0, 6)
    for deletion in seeded.admin.delete_records([cut]).values():
        deletion.result()
    seeded.send_traffic()
    seeded.start()
    seeded.assert_consistent()
    (line,) = seeded.wait(lambda: errors(caplog))
    assert "MISSED 5 records" in line


def test_the_topics_that_a_worker_creates_take_the_largest_record(real_broker, rig):
    limit = 12_000_000
    rig.start(input={"max_record_bytes": limit}).await_ready()
    message = json.dumps({"id": "large", "text": "hello"}).encode().ljust(limit)
    junk = random.Random(0).randbytes(limit)
    produce(rig.kafka, rig.topics.messages, [message, junk], **{"message.max.bytes": 2 * limit})
    rig.drain()
    assert [verdict["id"] for verdict in rig.verdicts()] == ["large"]
    (letter,) = rig.dead_letters()
    assert not letter["truncated"]
    assert b64decode(letter["value_base64"]) == junk


def test_a_deleted_topic_is_named_and_created_again(real_broker, seeded, caplog):
    seeded.start()
    for _, topic in seeded.topics:
        seeded.send_traffic(8)
        seeded.drain()
        seeded.admin.delete_topics([topic])[topic].result()
        seeded.wait(lambda: any(f"{topic} had been deleted" in e for e in errors(caplog)))  # noqa: B023
        # The platform's own producer would have to get over the deletion too.
        del seeded._producer
    assert len(seeded.ask(["hello"])) == 1
    assert "does not answer" not in caplog.text
