"""The kafka-python driver."""

import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

from kafka import (
    ConsumerRebalanceListener,
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)
from kafka.admin import OffsetSpec

from streamer.kafka import config, driver, framing, problems
from streamer.kafka import kafka_python_internals as internals
from streamer.kafka.driver import Assignment, KeyValue, Member, Partition, Record, Status
from streamer.kafka.kafka_python_connection import (
    configuration,
    connect,
    request_ms,
    status_of,
    translated,
)
from streamer.settings import KafkaSettings


def check_options(kafka: KafkaSettings) -> None:
    configuration(kafka, {})


class Admin(driver.Admin):
    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka
        self._client = connect(kafka, KafkaAdminClient, {"request_timeout_ms": request_ms(kafka)})

    def describe(self, topics: Sequence[str]) -> dict[str, int]:
        with self._translated():
            found = self._client.describe_topics(list(topics))
        return {topic["name"]: topic["error_code"] for topic in found}

    def cluster_id(self) -> str:
        with self._translated():
            return self._client.describe_cluster()["cluster_id"] or ""

    def create(self, topic: str, partitions: int, replicas: int, max_bytes: int) -> Status:
        request = {
            "num_partitions": partitions,
            "replication_factor": replicas,
            "configs": {"max.message.bytes": str(max_bytes)},
        }
        with self._translated():
            (answer,) = self._client.create_topics({topic: request}, raise_errors=False)["topics"]
        return Status(answer["error_code"], answer["error_message"])

    def members(self, group: str) -> list[Member]:
        with self._translated():
            found = self._client.describe_groups([group])[group]
        if found["error"] and status_of(found["error"]).code != problems.UNKNOWN_GROUP:
            raise problems.explain(self._kafka, status_of(found["error"]))
        return [Member(member["client_id"], member["client_host"]) for member in found["members"]]

    def offset(self, partition: Partition, end: str) -> int:
        request = {TopicPartition(*partition): OffsetSpec[end.upper()]}
        with self._translated():
            found = self._client.list_partition_offsets(request, timeout_ms=request_ms(self._kafka))
        (answer,) = found.values()
        return int(answer.offset)

    def close(self) -> None:
        self._client.close()

    def _translated(self) -> AbstractContextManager[None]:
        # The admin client raises RuntimeError while the cluster has no controller.
        return translated(self._kafka, passing=RuntimeError)


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment

    def on_partitions_assigned(self, assigned: Any) -> None:
        self._assignment.add(assigned)

    def on_partitions_revoked(self, revoked: Any) -> None:
        self._assignment.remove(revoked)


class Consumer(driver.Consumer):
    records_per_call = 32

    def __init__(self, kafka: KafkaSettings, topics: Sequence[str], assignment: Assignment) -> None:
        self._kafka, self._topics = kafka, topics
        fetching = {"fetch_max_wait_ms": config.FETCH_WAIT_MS, "fetch_max_bytes": 2**24}
        self._client = connect(kafka, KafkaConsumer, config.consumer(kafka) | fetching)
        self._client.subscribe(list(topics), listener=_Listener(assignment))
        self._join = internals.BackgroundJoin(self._client)

    def poll(self, limit: int, timeout: float) -> list[Record]:
        deadline = time.monotonic() + timeout
        with translated(self._kafka, self._topics):
            if not self._join.wait(timeout):
                return []
            return _records(self._client.poll(max(0, deadline - time.monotonic()) * 1000, limit))

    def take_buffered(self, limit: int) -> list[Record]:
        with translated(self._kafka, self._topics):
            return _records(internals.buffered_records(self._client, limit))

    def committed(self, partitions: frozenset[Partition]) -> dict[Partition, int | None]:
        with translated(self._kafka, self._topics):
            ask, limit = self._client.committed, request_ms(self._kafka)
            return {p: ask(TopicPartition(*p), timeout_ms=limit) for p in partitions}

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        wanted = {TopicPartition(*p): OffsetAndMetadata(at, "", -1) for p, at in offsets.items()}
        with translated(self._kafka, self._topics):
            self._client.commit(wanted, timeout_ms=request_ms(self._kafka))

    def lag(self, partition: Partition, committed: int | None) -> int:
        # A rebalance on the client's own thread may take the partition away: hence the KeyError.
        with translated(self._kafka, self._topics), suppress(KeyError):
            if (end := self._client.highwater(TopicPartition(*partition))) is not None:
                position = self._client.position(TopicPartition(*partition), timeout_ms=0)
                return 0 if position is None else int(max(0, end - position))
        return 0

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._client.close(autocommit=False, timeout_ms=request_ms(self._kafka) // 2)


class Producer(driver.Producer):
    def __init__(self, kafka: KafkaSettings, timeout: float) -> None:
        self._kafka, self._has_failed = kafka, False
        self._open(timeout)

    def send(self, topic: str, records: Sequence[KeyValue], timeout: float) -> dict[int, Status]:
        deadline = time.monotonic() + timeout
        if self._has_failed:  # one refused batch stops an idempotent producer for good
            self.close()
            self._open(timeout)
        with translated(self._kafka, [topic], "Write"):
            routes = framing.route(records, len(self._client.partitions_for(topic)))
            failed = self._batches.send(topic, records, routes, deadline)
        self._has_failed = bool(failed)
        return {index: status_of(error) for index, error in failed.items()}

    def close(self) -> None:
        self._batches.abort()
        with suppress(errors.KafkaError):
            self._client.close(timeout=0)

    def _open(self, timeout: float) -> None:
        defaults = config.PRODUCER | {
            "max_request_size": config.MAX_OUTPUT_BYTES,
            # The outbox ends a delivery, so this only has to outlast it. It is librdkafka's value.
            "delivery_timeout_ms": 300_000,
            "max_block_ms": timeout * 1000,
            "bootstrap_timeout_ms": min(timeout * 1000, request_ms(self._kafka)),
        }
        self._client = connect(self._kafka, KafkaProducer, defaults)
        self._batches = internals.BatchSender(self._client)


def _records(batches: Mapping[TopicPartition, list[Any]]) -> list[Record]:
    return [
        Record(r.topic, r.partition, r.offset, driver.record_time(r.timestamp), r.key, r.value)
        for batch in batches.values()
        for r in batch
    ]
