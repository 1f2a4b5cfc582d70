"""One test for each use of kafka-python's private members.

Most first show the fault in the plain library. If that half fails after an upgrade, the fault is
mended and the workaround can go. If the other half fails, the private members have changed.
"""

import socket
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from streamer.kafka import kafka_python_internals as internals
from tests.kafka.helpers import values
from tests.support.kafka_helpers import produce, read_topic, unique, wait_until

pytestmark = pytest.mark.usefixtures("real_broker")


@pytest.fixture
def client():
    return "kafka-python"


def test_a_failed_connection_gives_its_cause_and_leaves_no_thread():
    with socket.socket() as bound:  # it does not listen, so it refuses connections
        bound.bind(("127.0.0.1", 0))
        servers = f"127.0.0.1:{bound.getsockname()[1]}"
        config = {"bootstrap_servers": servers, "bootstrap_timeout_ms": 500}
        with pytest.raises(errors.KafkaTimeoutError, match="Unable to bootstrap"):
            KafkaProducer(**config)

        before = set(threading.enumerate())
        with pytest.raises(internals.ConnectionFailed) as raised:
            internals.open_client(KafkaAdminClient, config)
    assert isinstance(raised.value.args[0], errors.KafkaConnectionError)
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(
    ("manager", "expected"),
    [(KafkaConnectionManager, []), (internals._ConnectionManager, [b"refused"])],
    ids=["plain", "patched"],
)
def test_a_reply_that_arrives_with_the_hang_up_is_read(manager, expected):
    received, lost = [], []
    protocol = SimpleNamespace(
        data_received=received.append, connection_lost=lost.append, _sensors=None
    )
    with socket.create_server(("127.0.0.1", 0)) as server, closing(NetworkSelector()) as net:
        node = SimpleNamespace(host="127.0.0.1", port=server.getsockname()[1])
        transport = net.run(manager(net)._build_transport, node)
        with server.accept()[0] as accepted:
            accepted.sendall(b"refused")
        transport.set_protocol(protocol)
        transport.resume_reading()
        wait_until(lambda: net.poll(timeout_ms=10) or lost, 20)
    assert received == expected


def test_polls_that_never_wait_join_only_in_the_background(kafka_settings, topic):
    def subscribed():
        consumer = KafkaConsumer(
            topic, bootstrap_servers=kafka_settings.servers, group_id=unique("g")
        )
        consumer.partitions_for_topic(topic)
        return consumer

    with subscribed() as plain:
        for _ in range(10):
            plain.poll(0)
            time.sleep(0.05)
        assert not plain.assignment()

    with subscribed() as patched:
        join = internals.BackgroundJoin(patched)
        wait_until(lambda: (join.wait(0) and patched.poll(0)) or patched.assignment(), 30)


@pytest.mark.parametrize(
    ("take", "fetches_ahead"),
    [(lambda consumer, limit: consumer.poll(0, limit), True), (internals.buffered_records, False)],
    ids=["plain", "patched"],
)
def test_buffered_records_are_taken_without_fetching_ahead(
    kafka_settings, topic, monkeypatch, take, fetches_ahead
):
    produce(kafka_settings, topic, [b"1", b"2", b"3"], partition=0)
    partition, fetches = TopicPartition(topic, 0), []
    with KafkaConsumer(bootstrap_servers=kafka_settings.servers) as consumer:
        consumer.assign([partition])
        consumer.seek(partition, 0)
        assert values(consumer.poll(30_000, 1)[partition]) == [b"1"]
        monkeypatch.setattr(consumer._fetcher, "send_fetches", lambda: fetches.append("sent"))
        assert values(take(consumer, 10)[partition]) == [b"2", b"3"]
        assert consumer.position(partition) == 3
    assert bool(fetches) == fetches_ahead


def send(sender, topic, sent, timeout=30):
    records = [(None, value) for value in sent]
    return sender.send(topic, records, {0: list(range(len(sent)))}, time.monotonic() + timeout)


def test_whole_batches_are_confirmed_in_order(kafka_settings, topic):
    sent = [b"%0300d" % number for number in range(200)]
    with KafkaProducer(bootstrap_servers=kafka_settings.servers) as producer:
        producer.partitions_for(topic)
        assert send(internals.BatchSender(producer), topic, sent) == {}
    assert values(read_topic(kafka_settings, topic)) == sent


def test_a_batch_that_is_too_large_fails_instead_of_being_split(kafka_settings, topic_with):
    topic, sent = topic_with({"max.message.bytes": 2000}), [bytes(1200)] * 2
    with KafkaProducer(bootstrap_servers=kafka_settings.servers) as producer:
        producer.partitions_for(topic)
        sender = internals.BatchSender(producer)
        del producer._sender._can_split
        with pytest.raises(errors.KafkaTimeoutError):
            send(sender, topic, sent, timeout=0.3)
        wait_until(lambda: len(read_topic(kafka_settings, topic)) == 2)

        failed = send(internals.BatchSender(producer), topic, sent)
        assert [type(error) for error in failed.values()] == [errors.MessageSizeTooLargeError] * 2


def test_only_an_abort_stops_a_producer_whose_records_are_stuck(kafka_settings, topic):
    producer = KafkaProducer(bootstrap_servers=kafka_settings.servers)
    sender = internals.BatchSender(producer)
    with pytest.raises(errors.KafkaTimeoutError):
        send(sender, unique("absent"), [b"stuck"], timeout=0)

    with pytest.raises(errors.KafkaTimeoutError):
        producer.close(timeout=0)
    assert producer._sender.is_alive()

    sender.abort()
    wait_until(lambda: not producer._sender.is_alive(), 20)
    producer.close(timeout=0)
