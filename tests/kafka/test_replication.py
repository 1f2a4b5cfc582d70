"""Topics that are created on three brokers."""

import pytest
from confluent_kafka.admin import AdminClient

from streamer.errors import UsageError
from streamer.kafka.clients import ensure_topics
from streamer.settings import KafkaSettings
from tests.kafka.helpers import changed, values
from tests.support.kafka_fixtures import missing
from tests.support.kafka_helpers import read_topic, unique, wait_until
from tests.support.kafka_server import can_run_kafka, kafka_cluster


@pytest.mark.slow
def test_created_topics_outlive_a_broker(tmp_path, new_outbox):
    """Both clients share one cluster, which is slow to start."""
    if not can_run_kafka():
        missing("Apache Kafka needs Java and Maven")
    with kafka_cluster(tmp_path, 3) as (first, _, last):
        admin = AdminClient({"bootstrap.servers": first.servers, "log_level": 0})
        each_client = [
            KafkaSettings(servers=first.servers, client=client, partitions=3)
            for client in ("kafka-python", "confluent")
        ]

        def replicas(topic):
            def partitions():
                return admin.list_topics(topic, 30).topics[topic].partitions

            return {len(partition.replicas) for partition in wait_until(partitions).values()}

        def created(kafka):
            (topic,) = ensure_topics(kafka, [unique("topic")])
            return topic

        topics, sent = [created(kafka) for kafka in each_client], [b"%d" % n for n in range(10)]
        for kafka, topic in zip(each_client, topics, strict=True):
            assert replicas(topic) == {3}
            assert new_outbox(kafka).deliver(topic, [(each, each) for each in sent], 60) == {}
            assert replicas(created(changed(kafka, replication=2))) == {2}
            with pytest.raises(UsageError, match=r"kafka\.replication"):
                created(changed(kafka, replication=4))
        last.stop()
        for kafka, topic in zip(each_client, topics, strict=True):
            assert sorted(values(read_topic(kafka, topic))) == sent
            assert replicas(created(kafka)) == {3}
