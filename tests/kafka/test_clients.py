import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamer.errors import UsageError
from streamer.kafka.clients import ensure_topics
from streamer.kafka.embedded import embedded_broker
from streamer.kafka.inbox import GroupInbox
from streamer.kafka.outbox import ConfirmingOutbox
from streamer.settings import KafkaSettings
from tests.kafka.helpers import changed, committed, for_each_client, spelt, take, values
from tests.support.kafka_helpers import unique


def test_racing_workers_create_each_topic_once(kafka_settings, admin):
    names = [unique("a"), unique("b")]
    with ThreadPoolExecutor(3) as pool:
        created = pool.map(lambda _: ensure_topics(kafka_settings, names), range(3))
    assert sorted(name for each in created for name in each) == names
    assert ensure_topics(kafka_settings, names) == []
    assert len(admin.list_topics(timeout=30).topics[names[0]].partitions) == 3


def test_a_topic_that_the_broker_will_not_have_is_named(real_broker, kafka_settings):
    name = unique("clash")
    with pytest.raises(UsageError, match=f"will not create {name}_a"):
        ensure_topics(kafka_settings, [f"{name}.a", f"{name}_a"])


def test_the_embedded_broker_needs_only_its_address(new_inbox, new_outbox):
    def check(client):
        with embedded_broker(KafkaSettings(client=client)) as kafka:
            assert kafka == KafkaSettings(servers=kafka.servers, client=client)
            assert ensure_topics(kafka, ["a", "b"]) == ["a", "b"]
            assert new_outbox(kafka).deliver("a", [(b"", b"hello")]) == {}
            inbox = new_inbox(kafka, "a", "b", store_id="a")
            (record,) = take(inbox, 1)
            assert record.value == b"hello"
            inbox.commit([record._replace(partition=0)])
            assert committed(kafka, "a") == 1
            inbox.close()

    for_each_client(check)


def test_options_given_as_strings_reach_the_right_client(
    kafka_settings, client, topic, new_inbox, new_outbox
):
    limit = "message.max.bytes" if client == "confluent" else "max_request_size"
    options = {limit: "5000", "check.crcs": "False", "compression.type": "zstd", "client.id": "7"}
    kafka = changed(kafka_settings, options={spelt(client, k): v for k, v in options.items()})
    assert ensure_topics(kafka, [topic]) == []
    assert list(new_outbox(kafka).deliver(topic, [(None, bytes(6000)), (None, b"fits")])) == [0]
    assert values(take(new_inbox(kafka, topic), 1)) == [b"fits"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("no.such.option", "1"),
        ("retry.backoff.ms", "soon"),
        ("enable.auto.commit", "true"),
        ("enable.idempotence", "false"),
        ("acks", "0"),
        ("topic.request.required.acks", "0"),
        ("isolation.level", "read_uncommitted"),
        ("auto.offset.reset", "latest"),
    ],
)
def test_bad_and_unsafe_options_are_refused_at_once(kafka_settings, client, name, value):
    kafka = changed(kafka_settings, options={spelt(client, name): value})
    for start in (ConfirmingOutbox, lambda kafka: GroupInbox(kafka, ["a"])):
        with pytest.raises(UsageError, match=name.split(".")[0]):
            start(kafka)


def test_no_client_is_imported_until_it_is_chosen():
    script = "import sys, streamer.service.worker; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"kafka", "confluent_kafka"} & set(modules)
