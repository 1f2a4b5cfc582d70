from concurrent.futures import ThreadPoolExecutor

import pytest

from streamer.errors import Unavailable
from tests.kafka.helpers import values
from tests.support.kafka_helpers import produce, read_topic, unique, wait_until


def pairs(count):
    return [(b"key-%d" % number, b"value-%d" % number) for number in range(count)]


def test_keys_go_where_javas_partitioner_sends_them(kafka_settings, topic, new_outbox):
    sent = [(bytes(range(255, 255 - size, -1)), b"") for size in range(40)] + pairs(200)
    assert new_outbox(kafka_settings).deliver(topic, sent) == {}
    produce(kafka_settings, topic, sent, partitioner="murmur2_random")
    records = read_topic(kafka_settings, topic)
    assert len(records) == 2 * len(sent)
    assert len({(record.key, record.partition) for record in records}) == len(sent)


def test_threads_share_an_outbox(kafka_settings, topic, new_outbox):
    outbox, sent = new_outbox(kafka_settings), pairs(40)
    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(lambda pair: outbox.deliver(topic, [pair]), sent))
    assert sorted((r.key, r.value) for r in read_topic(kafka_settings, topic)) == sorted(sent)


def test_many_batches_arrive_whole_and_in_order(real_broker, kafka_settings, topic, new_outbox):
    sent = [(b"same", b"%0300d" % number) for number in range(20_000)]
    assert new_outbox(kafka_settings).deliver(topic, sent, 60) == {}
    assert [(r.key, r.value) for r in read_topic(kafka_settings, topic)] == sent


@pytest.mark.parametrize(
    ("config", "bad", "reason"),
    [
        ({"max.message.bytes": 2000}, (b"k", bytes(3000)), "too large"),
        ({}, (b"k", bytes(2_000_000)), "too large"),
        ({}, (b"k", bytes(51_000_000)), "too large"),
        ({"cleanup.policy": "compact"}, (None, b""), "invalid"),
    ],
    ids=["over the topic's limit", "over the broker's", "over the client's", "invalid"],
)
def test_only_the_bad_records_are_refused(
    kafka_settings, topic_with, new_outbox, config, bad, reason
):
    topic, outbox, good = topic_with(config), new_outbox(kafka_settings), pairs(300)
    refused = outbox.deliver(topic, [*good[:7], bad, *good[7:], bad])
    assert sorted(refused) == [7, 301]
    assert all(reason in said for said in refused.values())
    assert outbox.deliver(topic, [(b"k", b"after")]) == {}
    expected = [value for _, value in good] + [b"after"]
    assert sorted(values(read_topic(kafka_settings, topic))) == sorted(expected)


def test_a_missing_topic_is_blamed_on_neither_the_record_nor_the_broker(
    kafka_settings, topic, admin, new_outbox
):
    outbox = new_outbox(kafka_settings)
    assert outbox.deliver(topic, pairs(1)) == {}
    admin.delete_topics([topic])[topic].result()
    wait_until(lambda: topic not in admin.list_topics(timeout=30).topics)
    for name in (topic, unique("never")):
        with pytest.raises(Unavailable, match=f"^topic {name} does not exist"):
            outbox.deliver(name, pairs(1), timeout=0.5)
