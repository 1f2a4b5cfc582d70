"""librdkafka's mock broker: in memory, on loopback, about 5 MiB a partition. For demos only."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from streamer.errors import Unavailable
from streamer.settings import KafkaSettings

CLUSTER_ID_PREFIX = "mockCluster"
_KEPT = {"client", "group", "batch_size", "request_timeout", "session_timeout"}


@contextmanager
def embedded_broker(base: KafkaSettings = KafkaSettings()) -> Iterator[KafkaSettings]:  # noqa: B008
    from confluent_kafka import Producer

    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    try:
        (broker,) = host.list_topics(timeout=10).brokers.values()
        # Leave out the credentials and options, which were meant for a real cluster.
        kept = base.model_dump(include=_KEPT)
        yield KafkaSettings(servers=f"{broker.host}:{broker.port}", **kept)
    finally:
        host.close()


def create_embedded_topics(servers: str, topics: Sequence[str]) -> None:
    """The mock broker has no CreateTopics call: it makes a topic when a producer asks about it."""
    from confluent_kafka import KafkaException, Producer

    producer = Producer({"bootstrap.servers": servers, "log_level": 0})
    try:
        for topic in topics:
            producer.list_topics(topic, timeout=5)
    except KafkaException:
        raise Unavailable(f"the embedded broker at {servers} does not answer") from None
