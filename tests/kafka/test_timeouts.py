"""`kafka.request_timeout`, against a broker whose every answer comes late."""

import threading

import pytest

from streamer.errors import Unavailable
from streamer.kafka.clients import ensure_topics
from streamer.service.worker import Worker
from streamer.settings import KafkaSettings, Settings
from tests.kafka.helpers import changed, committed, for_each_client, take, values
from tests.support.kafka_fixtures import missing
from tests.support.kafka_helpers import unique, wait_until
from tests.support.kafka_proxy import Proxy
from tests.support.kafka_server import ApacheKafka, can_run_kafka

# Connecting takes two answers, and a first delivery four or more: longer than the defaults allow.
DELAY = 3


@pytest.mark.slow
def test_a_slow_broker_is_an_outage_until_the_timeout_is_raised(tmp_path, new_inbox, new_outbox):
    if not can_run_kafka():
        missing("Apache Kafka needs Java and Maven")

    def check(client):
        direct = KafkaSettings(servers=server.servers, client=client, group=unique("group"))
        hasty = changed(direct, servers=proxy.address, partitions=1, request_timeout=1)
        with pytest.raises(Unavailable):
            ensure_topics(hasty, ["a"])
        with pytest.raises(Unavailable):
            new_outbox(hasty).deliver("a", [(None, b"lost")])

        patient = changed(hasty, request_timeout=120)
        (topic,) = ensure_topics(patient, [unique("topic")])
        inbox, records = new_inbox(patient, topic), []
        assert new_outbox(patient).deliver(topic, [(None, b"late")]) == {}
        wait_until(lambda: records.extend(inbox.poll(1, 1)) or records, 100 * DELAY)
        inbox.commit(records)
        assert (values(records), committed(direct, topic)) == ([b"late"], 1)
        inbox.close()

    with (
        Proxy() as proxy,
        ApacheKafka(tmp_path, {"SLOW": "PLAINTEXT"}, proxies={"SLOW": proxy}) as server,
    ):
        proxy.delay = DELAY
        for_each_client(check)


@pytest.mark.parametrize("seconds", [1, 120])
def test_both_clients_accept_the_whole_range(kafka_settings, topic, new_inbox, new_outbox, seconds):
    kafka = changed(kafka_settings, request_timeout=seconds)
    assert new_outbox(kafka).deliver(topic, [(None, b"x")], 60) == {}
    assert values(take(new_inbox(kafka, topic), 1)) == [b"x"]


@pytest.mark.parametrize(
    ("seconds", "silent", "is_healthy"), [(5, 200, False), (60, 200, True), (60, 500, False)]
)
def test_a_worker_that_waits_for_a_slow_broker_is_not_taken_for_stuck(seconds, silent, is_healthy):
    worker = Worker(Settings(kafka={"request_timeout": seconds}), threading.Event())
    worker._retry.heartbeat -= silent
    assert (worker._why_unhealthy() is None) == is_healthy
