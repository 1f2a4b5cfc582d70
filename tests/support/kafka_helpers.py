"""The platform's side of the topics, written on the plain client and not on the code under test."""

import json
import time
import uuid

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from streamer.kafka.driver import Record


def unique(name):
    return f"{name}-{uuid.uuid4().hex[:10]}"


def ordered_producer(servers, options=None):
    """A new partition often refuses its first batch. Without idempotence, which this client leaves
    off, the retry lands behind later batches."""
    config = {"bootstrap.servers": servers, "enable.idempotence": True, "log_level": 0}
    return Producer(config | (options or {}))


def produce(kafka, topic, values, partition=-1, **options):
    """Send values: bytes, None, a (key, value) pair, or anything else as JSON."""
    errors = []
    producer = ordered_producer(kafka.servers, options)
    for item in values:
        key, value = item if isinstance(item, tuple) else (None, item)
        if not isinstance(value, bytes | None):
            value = json.dumps(value).encode()
        producer.produce(topic, value, key, partition, on_delivery=lambda e, _: errors.append(e))
        producer.poll(0)
    assert producer.flush(60) == 0
    assert not any(errors), next(filter(None, errors))


def read_topic(kafka, topic):
    """Every record that the topic holds now."""
    consumer = Consumer(
        {
            "bootstrap.servers": kafka.servers,
            "group.id": unique("reader"),
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
            "log_level": 0,
        }
    )
    try:
        unfinished = set(consumer.list_topics(topic, 30).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, number, -2) for number in unfinished])
        records = []
        while unfinished:
            m = consumer.poll(30)
            assert m is not None, f"{topic} could not be read to its end"
            if not m.error():
                at = m.timestamp()[1] / 1000
                records.append(Record(topic, m.partition(), m.offset(), at, m.key(), m.value()))
            elif m.error().code() == KafkaError._PARTITION_EOF:
                unfinished.discard(m.partition())
            else:
                raise KafkaException(m.error())
        return records
    finally:
        consumer.close()


def read_json(kafka, topic):
    return [json.loads(record.value) for record in read_topic(kafka, topic)]


def wait_until(condition, timeout=90, longest_pause=0.3):
    """The condition's first true value. The pauses grow, since most conditions cost requests."""
    deadline, pause = time.monotonic() + timeout, 0.05
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
        pause = min(1.5 * pause, longest_pause)
    return value
