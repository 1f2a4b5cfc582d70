import logging
import time
from unittest.mock import Mock

import pytest
from confluent_kafka import Consumer, TopicPartition

from streamer.errors import UsageError
from streamer.kafka.monitor import BrokerMonitor, OffsetGap
from streamer.settings import KafkaSettings
from tests.kafka.helpers import changed, committed, logged, quick_to_rebalance, take, values
from tests.support.kafka_helpers import ordered_producer, produce, wait_until

NUMBERS = [b"%d" % number for number in range(10)]


def test_a_new_group_reads_every_record_as_it_was_sent(kafka_settings, topic, new_inbox, caplog):
    caplog.set_level(logging.INFO)
    sent = [(b"k", b"\xff"), (None, b""), (b"gone", None)]
    produce(kafka_settings, topic, sent, partition=1)
    inbox = new_inbox(kafka_settings, topic)
    records = take(inbox, 3)
    assert [(r.key, r.value) for r in records] == sent
    assert [r[:3] for r in records] == [(topic, 1, offset) for offset in range(3)]
    assert records[0].timestamp == pytest.approx(time.time(), abs=600)
    assert type(records[0].key) is type(records[0].value) is bytes
    assert inbox.connected
    inbox.close()
    (line,) = caplog.messages
    assert line.startswith("assigned partitions")


def test_a_partial_batch_does_not_wait_for_the_timeout(kafka_settings, topic, new_inbox):
    produce(kafka_settings, topic, [b"one"])
    assert values(new_inbox(kafka_settings, topic).poll(100, 1000)) == [b"one"]


def test_polls_that_never_wait_still_join_and_resume(kafka_settings, topic, new_inbox):
    produce(kafka_settings, topic, NUMBERS, partition=0)
    for number in NUMBERS[:2]:
        inbox = new_inbox(kafka_settings, topic)
        records = wait_until(lambda: inbox.poll(1, 0), 30)  # noqa: B023
        assert values(records) == [number]
        inbox.commit(records)
        inbox.close()


def test_every_codec_is_read(kafka_settings, topic, new_inbox):
    sent = {codec: codec.encode() * 500 for codec in ("gzip", "snappy", "lz4", "zstd")}
    for codec, value in sent.items():
        produce(kafka_settings, topic, [value], partition=0, **{"compression.type": codec})
    assert values(take(new_inbox(kafka_settings, topic), 4)) == list(sent.values())


def test_only_the_given_records_are_committed(kafka_settings, topic, new_inbox):
    produce(kafka_settings, topic, NUMBERS, partition=0)
    inbox = new_inbox(kafka_settings, topic)
    records = take(inbox, 10)
    inbox.commit(records[3::-1])
    assert committed(kafka_settings, topic) == 4
    inbox.close()
    assert values(take(new_inbox(kafka_settings, topic), 6)) == NUMBERS[4:]


def test_lag_counts_what_is_not_polled_yet(kafka_settings, topic, new_inbox):
    produce(kafka_settings, topic, NUMBERS, partition=0)
    inbox = new_inbox(kafka_settings, topic)
    assert len(take(inbox, 1, limit=1)) == 1
    assert inbox.lag() == {topic: 9}
    take(inbox, 9)
    assert inbox.lag() == {topic: 0}


def test_both_clients_share_a_group_and_commit_only_their_own(
    real_broker, kafka_settings, topic, new_inbox, caplog
):
    caplog.set_level(logging.INFO)
    for partition in range(3):
        produce(kafka_settings, topic, [b"x"], partition=partition)
    first = new_inbox(quick_to_rebalance(kafka_settings), topic)
    held = take(first, 3)
    other = "confluent" if kafka_settings.client == "kafka-python" else "kafka-python"
    second = new_inbox(changed(kafka_settings, client=other), topic)
    moved = []

    def shared():
        first.poll(10, 0.01)
        moved.extend(second.poll(10, 0.01))
        assignments = logged(caplog, "INFO")[1:]
        return len(assignments) == 2 and f" {len(moved)} of " in str(assignments)

    wait_until(shared)
    moved.extend(second.poll(10, 1))
    first.commit(held)
    first.close()
    second.close()
    again = new_inbox(kafka_settings, topic)
    assert sorted(take(again, len(moved)) + again.poll(10, 1)) == sorted(moved)


def test_aborted_records_are_skipped_quietly(real_broker, kafka_settings, topic, new_inbox, caplog):
    producer = ordered_producer(real_broker.servers, {"transactional.id": topic})
    producer.init_transactions(60)
    for value, end in [(b"no", producer.abort_transaction), (b"yes", producer.commit_transaction)]:
        producer.begin_transaction()
        producer.produce(topic, value, partition=0)
        producer.flush(30)
        end(30)
    inbox = new_inbox(kafka_settings, topic)
    assert values(take(inbox, 1)) == [b"yes"]
    wait_until(lambda: not inbox.poll(10, 0.1) and inbox.lag() == {topic: 0}, 20)
    inbox.close()
    assert not logged(caplog, "ERROR")


@pytest.mark.parametrize(
    ("offset", "said"),
    [(2, "MISSED 5 records"), (50, "past the end"), (None, "first 7 records are deleted")],
)
def test_lost_offsets_resume_at_the_earliest_loudly(
    kafka_settings, topic, admin, new_inbox, quick_monitor, caplog, offset, said
):
    produce(kafka_settings, topic, NUMBERS, partition=0)
    if offset:
        config = {"bootstrap.servers": kafka_settings.servers, "group.id": kafka_settings.group}
        with Consumer(config) as consumer:
            consumer.commit(offsets=[TopicPartition(topic, 0, offset)], asynchronous=False)
    for deletion in admin.delete_records([TopicPartition(topic, 0, 7)]).values():
        deletion.result()
    inbox = new_inbox(kafka_settings, topic)
    assert values(take(inbox, 3)) == NUMBERS[7:]
    wait_until(lambda: logged(caplog, "ERROR"), 20)
    inbox.close()
    (line,) = logged(caplog, "ERROR")
    assert said in line
    assert topic in line


def test_a_loss_straight_after_an_ordinary_batch_is_reported(caplog, monkeypatch):
    ends = {"earliest": 7, "latest": 10}
    broker = Mock(describe=lambda _: {}, offset=lambda _, end: ends[end])
    monkeypatch.setattr("streamer.kafka.kafka_python.Admin", lambda _: broker)
    monitor = BrokerMonitor(KafkaSettings(), [])
    monitor.checked.wait()
    monitor.check_later(("topic", 0), OffsetGap(expected=1, found=1))
    monitor.check_later(("topic", 0), OffsetGap(expected=2, found=7))
    monitor.close()
    (line,) = wait_until(lambda: logged(caplog, "ERROR"), 20)
    assert "MISSED 5 records" in line


def test_a_record_above_the_fetch_size_is_read(kafka_settings, topic_with, new_inbox, new_outbox):
    topic = topic_with({"max.message.bytes": 30_000_000})
    assert new_outbox(kafka_settings).deliver(topic, [(None, bytes(20_000_000))], 60) == {}
    assert len(take(new_inbox(kafka_settings, topic), 1)[0].value) == 20_000_000


def test_a_session_timeout_out_of_range_is_named(real_broker, kafka_settings, topic, new_inbox):
    with pytest.raises(UsageError, match="session_timeout"):
        take(new_inbox(changed(kafka_settings, session_timeout=0.3), topic), 1)


def test_a_poll_is_bounded_by_bytes_before_compression(
    real_broker, kafka_settings, topic, new_inbox
):
    sent = NUMBERS + [number * 900_000 for number in NUMBERS * 6]
    produce(kafka_settings, topic, sent, partition=0, **{"compression.type": "zstd"})
    inbox, read = new_inbox(kafka_settings, topic), []
    while len(read) < len(sent):
        batch = values(take(inbox, 1))
        assert sum(map(len, batch)) <= 16_000_000
        read += batch
        assert inbox.lag() == {topic: len(sent) - len(read)}
    assert read == sent


def test_of_two_stores_that_join_at_once_the_later_reads_nothing(
    real_broker, kafka_settings, topic, new_inbox
):
    for partition in range(3):
        produce(kafka_settings, topic, [b"x"], partition=partition)
    other = "confluent" if kafka_settings.client == "kafka-python" else "kafka-python"
    named = {"client.id" if other == "confluent" else "client_id": "mine"}
    first = new_inbox(quick_to_rebalance(kafka_settings), topic, store_id="b")
    later = new_inbox(changed(kafka_settings, client=other, options=named), topic, store_id="a")
    take(first, 3)

    def poll_both():
        first.poll(10, 0.01)
        assert later.poll(10, 0.01) == []

    with pytest.raises(UsageError, match="another store"):
        wait_until(poll_both)
    later.close()
    for partition in range(3):
        produce(kafka_settings, topic, [b"after"], partition=partition)
    read = []
    wait_until(lambda: read.extend(values(first.poll(10, 0.1))) or read.count(b"after") >= 3)
