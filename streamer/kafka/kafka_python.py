"""The kafka-python driver."""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import Any

from kafka import (
    ConsumerRebalanceListener,
    KafkaAdminClient,
    KafkaConsumer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)
from kafka.admin import OffsetSpec

from streamer.errors import Unavailable, UsageError
from streamer.kafka import driver, problems
from streamer.kafka.driver import REQUEST_SECONDS, Creation, Member, OnAssign, Partition, TopicState
from streamer.kafka.interface import Record
from streamer.kafka.kafka_python_connection import Connector, error_code
from streamer.kafka.kafka_python_producer import PRODUCER_FIXED, Producer
from streamer.settings import KafkaSettings

CONSUMER_FIXED = {
    "enable_auto_commit": False,
    "auto_offset_reset": "earliest",
    "isolation_level": "read_committed",
    "allow_auto_create_topics": False,
}
OTHERS_FIXED = {
    "transactional_id", "partitioner", "group_id", "bootstrap_servers", "kafka_client",
    "key_serializer", "value_serializer", "key_deserializer", "value_deserializer",
}  # fmt: skip
REQUEST_MS = REQUEST_SECONDS * 1000


class Driver:
    def __init__(self, kafka: KafkaSettings) -> None:
        problems.refuse_fixed_options(kafka, {*CONSUMER_FIXED, *PRODUCER_FIXED, *OTHERS_FIXED})
        self._connector = Connector(kafka)

    def admin(self) -> "Admin":
        return Admin(self._connector)

    def consumer(self, topics: Sequence[str], on_assign: OnAssign, id_suffix: str) -> "Consumer":
        kafka = self._connector.kafka
        client_id = f"{kafka.options.get('client_id', 'streamer')}{id_suffix}"
        named = kafka.model_copy(update={"options": kafka.options | {"client_id": client_id}})
        return Consumer(Connector(named), topics, on_assign)

    def producer(self, timeout: float) -> Producer:
        return Producer(self._connector, timeout)


class Admin:
    def __init__(self, connector: Connector) -> None:
        self._connector = connector
        config = {"request_timeout_ms": REQUEST_MS}
        self._client, self._manager = connector.connect(KafkaAdminClient, config, REQUEST_SECONDS)

    def describe(self, topics: Sequence[str]) -> dict[str, TopicState]:
        states: dict[int, TopicState] = {
            problems.UNKNOWN_TOPIC: "missing",
            problems.TOPIC_FORBIDDEN: "forbidden",
        }
        with self._translated():
            found = self._client.describe_topics(list(topics))
        return {topic["name"]: states.get(topic["error_code"], "present") for topic in found}

    def cluster_id(self) -> str:
        return self._manager.cluster.cluster_id or ""

    def create(self, topic: str, partitions: int, replicas: int, max_bytes: int) -> Creation:
        request = {
            "num_partitions": partitions,
            "replication_factor": replicas,
            "configs": {"max.message.bytes": str(max_bytes)},
        }
        with self._translated():
            (answer,) = self._client.create_topics({topic: request}, raise_errors=False)["topics"]
            code = answer["error_code"]
            if outcome := problems.creation_outcome(code, topic, answer["error_message"]):
                return outcome
            raise errors.for_code(code)()

    def members(self, group: str) -> list[Member]:
        with self._translated():
            try:
                found = self._client.describe_groups([group])[group]
            except errors.GroupAuthorizationFailedError as error:
                found = {"error": error}
        if found["error"] and (code := error_code(found["error"])) != problems.UNKNOWN_GROUP:
            kafka = self._connector.kafka
            refusal = problems.reading_refusal(kafka, code, [])
            raise refusal or problems.unavailable(kafka, found["error"])
        return [Member(member["client_id"], member["client_host"]) for member in found["members"]]

    def offset_range(self, partition: Partition) -> tuple[int, int]:
        def ask(spec: Any) -> int:
            request = {TopicPartition(*partition): spec}
            (answer,) = self._client.list_partition_offsets(request, timeout_ms=REQUEST_MS).values()
            return int(answer.offset)

        with self._translated():
            return ask(OffsetSpec.EARLIEST), ask(OffsetSpec.LATEST)

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except errors.IncompatibleBrokerVersion as error:
            raise UsageError(f"the Kafka broker is too old: {error}") from None
        except (errors.KafkaError, OSError, RuntimeError) as error:
            raise self._connector.explained(self._manager.last_error or error) from None


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, on_assign: OnAssign) -> None:
        self._on_assign = on_assign
        self._owned: frozenset[Partition] = frozenset()

    def on_partitions_assigned(self, assigned: Any) -> None:
        self._owned |= set(map(tuple, assigned))
        self._on_assign(self._owned)

    def on_partitions_revoked(self, revoked: Any) -> None:
        self._owned -= set(map(tuple, revoked))
        self._on_assign(self._owned)


class _Joiner:
    """Sees each join through, however short the polls are.

    The client drops a join that ends between two polls. It then joins again, which sets the
    whole group rebalancing, or never takes up its assignment.
    """

    def __init__(self, coordinator: Any) -> None:
        self._join = coordinator.ensure_active_group
        self._joining: Future[bool] | None = None
        coordinator.ensure_active_group = self._start

    def finish(self, timeout: float) -> bool:
        if self._joining is None:
            return True
        if not wait([self._joining], timeout).done:
            return False
        joined, self._joining = self._joining, None
        return joined.result()

    def _start(self, timeout_ms: float) -> bool:
        self._joining = self._joining or driver.in_background(self._join)
        return self.finish(timeout_ms / 1000)


class Consumer:
    step = 32

    def __init__(self, connector: Connector, topics: Sequence[str], on_assign: OnAssign) -> None:
        self._kafka, self._topics = connector.kafka, topics
        config = {
            "group_id": self._kafka.group,
            "session_timeout_ms": int(self._kafka.session_timeout * 1000),
            "heartbeat_interval_ms": int(min(self._kafka.session_timeout / 3, 1) * 1000),
            "fetch_max_wait_ms": driver.FETCH_WAIT_MS,
            "fetch_max_bytes": 2**24,
        }
        self._client, _ = connector.connect(KafkaConsumer, config | CONSUMER_FIXED, REQUEST_SECONDS)
        self._client.subscribe(list(topics), listener=_Listener(on_assign))
        self._joiner = _Joiner(self._client._coordinator)

    def poll(self, limit: int, timeout: float) -> list[Record]:
        deadline = time.monotonic() + timeout
        with self._translated():
            if not self._joiner.finish(timeout):
                return []
            batches = self._client.poll(max(0, deadline - time.monotonic()) * 1000, limit)
        return _records(batches)

    def take_buffered(self, limit: int) -> list[Record]:
        # For so few records, `poll` would cost a tenth of a worker's time. It would also fetch
        # ahead, and the next batch would then miss what came while this one was handled.
        with self._translated():
            batches, _ = self._client._fetcher.fetched_records(limit)
        return _records(batches)

    def committed(self, partitions: frozenset[Partition]) -> dict[Partition, int | None]:
        with self._translated():
            ask = self._client.committed
            return {p: ask(TopicPartition(*p), timeout_ms=REQUEST_MS) for p in partitions}

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        wanted = {TopicPartition(*p): OffsetAndMetadata(at, "", -1) for p, at in offsets.items()}
        with self._translated():
            try:
                self._client.commit(wanted, timeout_ms=REQUEST_MS)
            except (errors.CommitFailedError, errors.RebalanceInProgressError):
                raise Unavailable("the group is rebalancing") from None

    def lag(self, partition: Partition, committed: int | None) -> int:
        # The public `position` asks the broker, and blocks in an outage.
        state = self._client._subscription.assignment.get(TopicPartition(*partition))
        if state is None or state.highwater is None or (position := state.position) is None:
            return 0
        return int(max(0, state.highwater - position.offset))

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._client.close(autocommit=False, timeout_ms=2000)
        self._client._client.close()  # not reached above if leaving the group failed

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (errors.CorruptRecordError, errors.UnsupportedCodecError) as error:
            raise UsageError(f"cannot read topic {' or '.join(self._topics)}: {error}") from None
        except (errors.KafkaError, OSError) as error:
            named = [topic for topic in self._topics if repr(topic) in str(error)]
            refusal = problems.reading_refusal(
                self._kafka, error_code(error), named or self._topics
            )
            raise refusal or problems.unavailable(self._kafka, error) from None


def _records(batches: Mapping[TopicPartition, list[Any]]) -> list[Record]:
    now, new = time.time(), tuple.__new__
    return [
        new(Record, (*partition, r.offset, _seconds(r.timestamp, now), r.key, r.value))
        for partition, batch in batches.items()
        for r in batch
    ]


def _seconds(stamp: int | None, now: float) -> float:
    return stamp / 1000 if stamp and stamp > 0 else now
