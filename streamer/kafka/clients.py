"""Creates the topics that are missing."""

import time
from collections.abc import Sequence
from contextlib import closing

from streamer.errors import Unavailable, UsageError
from streamer.kafka import problems
from streamer.kafka.driver import Admin, check_options, load_driver
from streamer.kafka.embedded import CLUSTER_ID_PREFIX, create_embedded_topics
from streamer.settings import InputSettings, KafkaSettings

DEFAULT_RECORD_BYTES = InputSettings().max_record_bytes
KAFKA_DEFAULT_MAX_BYTES = 1_048_588


def ensure_topics(
    kafka: KafkaSettings, topics: Sequence[str], record_bytes: int = DEFAULT_RECORD_BYTES
) -> list[str]:
    """Create the topics that are missing, and return those that this call created."""
    check_options(kafka)
    with closing(load_driver(kafka).Admin(kafka)) as admin:
        codes = admin.describe(topics)
        if hidden := [topic for topic in topics if codes[topic] in problems.TOPIC_FORBIDDEN]:
            raise UsageError(f"Kafka denies the Describe permission on topics {', '.join(hidden)}")
        missing = [topic for topic in topics if codes[topic] == problems.UNKNOWN_TOPIC]
        if not missing:
            return []
        if admin.cluster_id().startswith(CLUSTER_ID_PREFIX):
            create_embedded_topics(kafka.servers, missing)
            return missing
        codes = {topic: _create(admin, kafka, topic, record_bytes) for topic in missing}
        if denied := [topic for topic in missing if codes[topic] in problems.TOPIC_FORBIDDEN]:
            raise UsageError(
                f"topics {', '.join(denied)} do not exist, and Kafka denies the Create "
                "permission on them: create them, or grant it"
            )
        _await_topics(admin, missing, kafka.request_timeout)
        return [topic for topic in missing if codes[topic] == problems.NO_ERROR]


def _create(admin: Admin, kafka: KafkaSettings, topic: str, record_bytes: int) -> int:
    """The broker's code for a topic that was created, exists already or is forbidden."""
    # Room for a dead letter's base64, and for a key, headers and the rest of a producer's batch.
    max_bytes = min(record_bytes * 4 // 3 + KAFKA_DEFAULT_MAX_BYTES, 2**31 - 1)
    # Counting the brokers would miss any that are down just now, so try each number in turn.
    for replicas in [kafka.replication] if kafka.replication else [3, 2, 1]:
        status = admin.create(topic, kafka.partitions, replicas, max_bytes)
        if status.code in (problems.NO_ERROR, problems.TOPIC_EXISTS, *problems.TOPIC_FORBIDDEN):
            return status.code
        if status.code in problems.BAD_TOPIC_REQUEST:
            raise UsageError(f"Kafka will not create {topic}: {status.text}")
        if status.code != problems.BAD_REPLICATION:
            raise problems.explain(kafka, status)
    raise UsageError(
        f"Kafka will not create {topic} with {replicas} replicas: set kafka.replication to a "
        "number that the cluster allows"
    )


def _await_topics(admin: Admin, topics: Sequence[str], timeout: float) -> None:
    """Brokers hear of a new topic a moment after the controller has confirmed it."""
    deadline = time.monotonic() + timeout
    while problems.UNKNOWN_TOPIC in admin.describe(topics).values():
        if time.monotonic() > deadline:
            raise Unavailable(f"Kafka is still creating topics {', '.join(topics)}")
        time.sleep(0.05)
