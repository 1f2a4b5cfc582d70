"""Opens the client that the settings name. Neither an inbox nor an outbox needs the broker yet."""

import time
from collections.abc import Sequence
from contextlib import closing

from streamer.errors import Unavailable, UsageError
from streamer.kafka.driver import REQUEST_SECONDS, Admin, Creation, Driver
from streamer.kafka.embedded import CLUSTER_ID_PREFIX, create_embedded_topics
from streamer.kafka.inbox import GroupInbox
from streamer.kafka.interface import Inbox, Outbox
from streamer.kafka.outbox import ConfirmingOutbox
from streamer.settings import InputSettings, KafkaSettings

DEFAULT_RECORD_BYTES = InputSettings().max_record_bytes
KAFKA_DEFAULT_MAX_BYTES = 1_048_588


def open_inbox(
    kafka: KafkaSettings,
    topics: Sequence[str],
    resuming: bool = False,
    store_id: str | None = None,
    outputs: Sequence[str] = (),
) -> Inbox:
    """`resuming` says that the topics have been read before, so the group should have offsets.

    With a `store_id`, it shares its group with no other store. The `outputs` are not read, only
    reported if they go missing.
    """
    return GroupInbox(kafka, _driver(kafka), topics, resuming, store_id, outputs)


def open_outbox(kafka: KafkaSettings) -> Outbox:
    return ConfirmingOutbox(_driver(kafka))


def ensure_topics(
    kafka: KafkaSettings, topics: Sequence[str], record_bytes: int = DEFAULT_RECORD_BYTES
) -> list[str]:
    """Create the topics that are missing, and return those that this call created."""
    with closing(_driver(kafka).admin()) as admin:
        states = admin.describe(topics)
        if hidden := [topic for topic in topics if states[topic] == "forbidden"]:
            raise UsageError(f"Kafka denies the Describe permission on topics {', '.join(hidden)}")
        missing = [topic for topic in topics if states[topic] == "missing"]
        if not missing:
            return []
        if admin.cluster_id().startswith(CLUSTER_ID_PREFIX):
            create_embedded_topics(kafka.servers, missing)
            return missing
        outcomes = {topic: _create(admin, kafka, topic, record_bytes) for topic in missing}
        if denied := [topic for topic in missing if outcomes[topic] == "forbidden"]:
            raise UsageError(
                f"topics {', '.join(denied)} do not exist, and Kafka denies the Create "
                "permission on them: create them, or grant it"
            )
        _await_topics(admin, missing)
        return [topic for topic in missing if outcomes[topic] == "created"]


def _create(admin: Admin, kafka: KafkaSettings, topic: str, record_bytes: int) -> Creation:
    # Room for a dead letter's base64, and for a key, headers and the rest of a producer's batch.
    max_bytes = min(record_bytes * 4 // 3 + KAFKA_DEFAULT_MAX_BYTES, 2**31 - 1)
    # Asking beats counting the brokers: only the controller knows of those that are down just now.
    for replicas in [kafka.replication] if kafka.replication else [3, 2, 1]:
        outcome = admin.create(topic, kafka.partitions, replicas, max_bytes)
        if outcome != "too_few_brokers":
            return outcome
    raise UsageError(
        f"Kafka will not create {topic} with {replicas} replicas: set kafka.replication to a "
        "number that the cluster allows"
    )


def _await_topics(admin: Admin, topics: Sequence[str]) -> None:
    """Brokers hear of a new topic a moment after the controller has confirmed it."""
    deadline = time.monotonic() + REQUEST_SECONDS
    while "missing" in admin.describe(topics).values():
        if time.monotonic() > deadline:
            raise Unavailable(f"Kafka is still creating topics {', '.join(topics)}")
        time.sleep(0.05)


def _driver(kafka: KafkaSettings) -> Driver:
    if kafka.client == "confluent":
        from streamer.kafka import confluent

        return confluent.Driver(kafka)
    from streamer.kafka import kafka_python

    return kafka_python.Driver(kafka)
