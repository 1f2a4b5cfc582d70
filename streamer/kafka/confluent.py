"""The confluent-kafka driver."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from streamer.errors import Unavailable, UsageError
from streamer.kafka import driver, problems
from streamer.kafka.driver import (
    REQUEST_SECONDS,
    Creation,
    Failure,
    Member,
    OnAssign,
    Pair,
    Partition,
    TopicState,
)
from streamer.kafka.interface import Record
from streamer.settings import KafkaSettings

CONSUMER_FIXED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "earliest",
    "isolation.level": "read_committed",
}
PRODUCER_FIXED = {
    "acks": "all",
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "delivery.report.only.error": True,
}
OTHERS_FIXED = {
    "auto.commit.enable", "request.required.acks", "transactional.id", "default.topic.config",
    "enable.partition.eof", "allow.auto.create.topics", "group.id", "bootstrap.servers",
    "metadata.broker.list", "test.mock.num.brokers", "error_cb", "on_delivery",
}  # fmt: skip
# librdkafka decompresses all of a fetch at once, and zstd can shrink a record thousands of times.
# A broker still sends one whole batch that is larger than this.
FETCH_BYTES = 32_768
UNREADABLE = {
    KafkaError._BAD_COMPRESSION, KafkaError._BAD_MSG, KafkaError._NOT_IMPLEMENTED,
    KafkaError.UNSUPPORTED_COMPRESSION_TYPE,
}  # fmt: skip


class Driver:
    def __init__(self, kafka: KafkaSettings) -> None:
        problems.refuse_fixed_options(kafka, {*CONSUMER_FIXED, *PRODUCER_FIXED, *OTHERS_FIXED})
        self._kafka = kafka
        # With no brokers named, this checks the options and certificates and connects to nothing.
        _Client(kafka, confluent_kafka.Producer, {**PRODUCER_FIXED, "bootstrap.servers": ""})

    def admin(self) -> "Admin":
        return Admin(self._kafka, AdminClient, {})

    def consumer(self, topics: Sequence[str], on_assign: OnAssign, id_suffix: str) -> "Consumer":
        options = self._kafka.options | {
            "client.id": f"{self._kafka.options.get('client.id', 'streamer')}{id_suffix}",
            # Only a producer has a use for it, but no fetch may be smaller.
            "message.max.bytes": 1000,
        }
        return Consumer(self._kafka.model_copy(update={"options": options}), topics, on_assign)

    def producer(self, timeout: float) -> "Producer":
        return Producer(self._kafka)


def _common(kafka: KafkaSettings) -> dict[str, Any]:
    config = {
        "bootstrap.servers": kafka.servers,
        "client.id": "streamer",
        "security.protocol": kafka.security_protocol,
        "sasl.mechanism": kafka.sasl_mechanism if kafka.password else None,
        "sasl.username": kafka.username,
        "sasl.password": kafka.password and kafka.password.get_secret_value(),
        "ssl.ca.location": kafka.ca_file,
        "ssl.certificate.location": kafka.cert_file,
        "ssl.key.location": kafka.key_file or kafka.cert_file,
        "allow.auto.create.topics": "false",
        "enable.metrics.push": "false",
        "socket.nagle.disable": "true",
        "socket.keepalive.enable": "true",
        "reconnect.backoff.max.ms": 1000,
    }
    return {name: str(value) for name, value in config.items() if value is not None}


class _Client:
    def __init__(self, kafka: KafkaSettings, kind: Any, config: dict[str, Any]) -> None:
        self._kafka = kafka
        # The callback holds only this list, so dropping a client frees it without a collection.
        errors: list[KafkaError] = []
        self._errors = errors
        own = {"log_level": 0, "error_cb": errors.append}
        try:
            self._client = kind(own | _common(kafka) | config | kafka.options)
        except (KafkaException, TypeError, ValueError) as error:
            reason = error.args[0].str() if isinstance(error, KafkaException) else error
            raise UsageError(f"bad Kafka setting: {problems.scrubbed(kafka, reason)}") from None

    def _raise_connection_refusal(self) -> None:
        while self._errors:
            if refusal := problems.connection_refusal(self._kafka, self._errors.pop().str()):
                self._errors.clear()
                raise refusal


class Admin(_Client):
    def describe(self, topics: Sequence[str]) -> dict[str, TopicState]:
        states: dict[int, TopicState] = {
            problems.UNKNOWN_TOPIC: "missing",
            problems.TOPIC_FORBIDDEN: "forbidden",
        }
        errors = {topic: self._metadata(topic).topics[topic].error for topic in topics}
        return {t: states.get(e.code() if e else 0, "present") for t, e in errors.items()}

    def cluster_id(self) -> str:
        return self._client.cluster_id(timeout=REQUEST_SECONDS) or ""

    def create(self, topic: str, partitions: int, replicas: int, max_bytes: int) -> Creation:
        config = {"max.message.bytes": str(max_bytes)}
        with self._translated():
            request = [NewTopic(topic, partitions, replicas, config=config)]
            try:
                self._client.create_topics(request, request_timeout=15)[topic].result()
            except KafkaException as failure:
                error = failure.args[0]
                if outcome := problems.creation_outcome(error.code(), topic, error.str()):
                    return outcome
                raise
        return "created"

    def members(self, group: str) -> list[Member]:
        with self._translated():
            asked = self._client.describe_consumer_groups([group], request_timeout=REQUEST_SECONDS)
            try:
                return [Member(m.client_id, m.host) for m in asked[group].result().members]
            except KafkaException as failure:
                code = failure.args[0].code()
                if code == problems.UNKNOWN_GROUP:
                    return []
                raise problems.reading_refusal(self._kafka, code, []) or failure from None

    def offset_range(self, partition: Partition) -> tuple[int, int]:
        def ask(spec: Any) -> int:
            request = {TopicPartition(*partition): spec}
            (answer,) = self._client.list_offsets(request, request_timeout=REQUEST_SECONDS).values()
            return int(answer.result().offset)

        with self._translated():
            return ask(OffsetSpec.earliest()), ask(OffsetSpec.latest())  # type: ignore[no-untyped-call]

    def close(self) -> None:
        self._client = None

    def _metadata(self, topic: str) -> Any:
        with self._translated():
            return self._client.list_topics(topic, timeout=REQUEST_SECONDS)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        self._client.poll(0)
        try:
            yield
        except KafkaException as failure:
            self._client.poll(0)
            self._raise_connection_refusal()
            raise problems.unavailable(self._kafka, failure.args[0].str()) from None
        self._errors.clear()


class Consumer(_Client):
    step = 8

    def __init__(self, kafka: KafkaSettings, topics: Sequence[str], on_assign: OnAssign) -> None:
        config = {
            "group.id": kafka.group,
            "check.crcs": True,
            "fetch.wait.max.ms": driver.FETCH_WAIT_MS,
            "fetch.max.bytes": FETCH_BYTES,
            "fetch.queue.backoff.ms": 10,
            "fetch.error.backoff.ms": 100,
            "queued.max.messages.kbytes": 16_384,
        }
        # Under the newer group protocol the broker sets these, and the client refuses them.
        if kafka.options.get("group.protocol") != "consumer":
            config["session.timeout.ms"] = int(kafka.session_timeout * 1000)
            config["heartbeat.interval.ms"] = int(min(kafka.session_timeout / 3, 1) * 1000)
        super().__init__(kafka, confluent_kafka.Consumer, config | CONSUMER_FIXED)
        self._topics = topics
        owned: set[Partition] = set()

        def assigned(_: Any, partitions: list[TopicPartition]) -> None:
            owned.update((each.topic, each.partition) for each in partitions)
            on_assign(frozenset(owned))

        def revoked(_: Any, partitions: list[TopicPartition]) -> None:
            owned.difference_update((each.topic, each.partition) for each in partitions)
            on_assign(frozenset(owned))

        self._client.subscribe(list(topics), on_assign=assigned, on_revoke=revoked)

    def poll(self, limit: int, timeout: float) -> list[Record]:
        with self._translated():
            # `consume` alone would wait out the timeout for a full batch.
            first = self._client.poll(timeout)
            self._errors.clear()
            if first is None:
                return []
            messages = [first, *self._client.consume(limit - 1, 0)] if limit > 1 else [first]
        return self._records(messages)

    def take_buffered(self, limit: int) -> list[Record]:
        with self._translated():
            messages = self._client.consume(limit, 0)
        return self._records(messages)

    def _records(self, messages: list[Any]) -> list[Record]:
        now, new, records = time.time(), tuple.__new__, []
        for m in messages:
            if (error := m.error()) is not None:
                self._raise_if_lasting(error, m.topic())
                continue
            stamp = m.timestamp()[1]
            at = stamp / 1000 if stamp > 0 else now
            records.append(
                new(Record, (m.topic(), m.partition(), m.offset(), at, m.key(), m.value()))
            )
        return records

    def committed(self, partitions: frozenset[Partition]) -> dict[Partition, int | None]:
        with self._translated():
            asked = [TopicPartition(*partition) for partition in partitions]
            found = _checked(self._client.committed(asked, timeout=REQUEST_SECONDS))
        return {(p.topic, p.partition): p.offset if p.offset >= 0 else None for p in found}

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        with self._translated():
            wanted = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
            self._client.commit(offsets=wanted, asynchronous=True)
        # A synchronous commit takes no timeout. This request follows it on the same connection.
        if self.committed(frozenset(offsets)) != offsets:
            raise Unavailable("the group's coordinator did not accept it")

    def lag(self, partition: Partition, committed: int | None) -> int:
        with self._translated():
            (position,) = self._client.position([TopicPartition(*partition)])
            low, high = self._client.get_watermark_offsets(position, cached=True)
        read_to = position.offset if position.offset >= 0 else committed or 0
        return int(max(0, high - max(read_to, low, 0)))

    def close(self) -> None:
        with suppress(KafkaException):
            self._client.close()

    def _raise_if_lasting(self, error: KafkaError, topic: str | None = None) -> None:
        topics = [topic] if topic else self._topics
        if refusal := problems.reading_refusal(self._kafka, error.code(), topics):
            raise refusal from None
        if error.fatal() or error.code() in (KafkaError._FATAL, *UNREADABLE):
            reason = problems.scrubbed(self._kafka, error.str())
            raise UsageError(f"cannot read topic {' or '.join(topics)}: {reason}") from None

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as failure:
            self._raise_if_lasting(failure.args[0])
            raise problems.unavailable(self._kafka, failure.args[0].str()) from None


def _checked(partitions: list[TopicPartition]) -> list[TopicPartition]:
    for partition in partitions:
        if partition.error:
            raise KafkaException(partition.error)
    return partitions


class Producer(_Client):
    def __init__(self, kafka: KafkaSettings) -> None:
        failed: dict[tuple[bytes, bytes], KafkaError] = {}
        self._failed = failed

        # Only failures call back into Python, and they are found again by their content.
        def report(error: KafkaError, message: Any) -> None:
            failed[message.key() or b"", message.value() or b""] = error

        config = {
            "on_delivery": report,
            "linger.ms": 100,  # a flush cuts it short
            "batch.size": driver.BATCH_BYTES,
            "message.max.bytes": driver.MAX_OUTPUT_BYTES,
            "queue.buffering.max.messages": 0,
        }
        super().__init__(kafka, confluent_kafka.Producer, config | PRODUCER_FIXED)

    def send(self, topic: str, records: Sequence[Pair], timeout: float) -> dict[int, Failure]:
        deadline = time.monotonic() + timeout
        self._failed.clear()
        self._errors.clear()
        produce = self._client.produce
        try:
            for key, value in records:
                try:
                    produce(topic, value, key)
                except (BufferError, KafkaException):
                    self._produce_after_flush(topic, key, value, deadline)
            self._flush(topic, deadline)
        except KafkaException as failure:
            self._raise_writing_refusal(topic, failure.args[0])
            raise problems.unavailable(self._kafka, failure.args[0].str()) from None
        if not self._failed:
            return {}
        errors = {
            i: self._failed.get((key or b"", value)) for i, (key, value) in enumerate(records)
        }
        return {i: self._failure(topic, error) for i, error in errors.items() if error is not None}

    def close(self) -> None:
        self._client.purge()
        self._client.poll(0)
        self._client = None

    def _produce_after_flush(
        self, topic: str, key: bytes | None, value: bytes, deadline: float
    ) -> None:
        self._flush(topic, deadline)
        try:
            self._client.produce(topic, value, key)
        except BufferError:
            self._failed[key or b"", value] = KafkaError(KafkaError.MSG_SIZE_TOO_LARGE)
        except KafkaException as failure:
            self._failed[key or b"", value] = failure.args[0]

    def _flush(self, topic: str, deadline: float) -> None:
        while self._client.flush(max(0, min(0.2, deadline - time.monotonic()))):
            for error in self._errors:
                self._raise_writing_refusal(topic, error)
            self._raise_connection_refusal()
            if time.monotonic() >= deadline:
                raise problems.unavailable(self._kafka, f"no confirmation for topic {topic}")

    def _failure(self, topic: str, error: KafkaError) -> Failure:
        self._raise_writing_refusal(topic, error)
        reason = problems.record_refusal(error.code(), topic)
        return Failure(reason or problems.scrubbed(self._kafka, error.str()), bool(reason))

    def _raise_writing_refusal(self, topic: str, error: KafkaError) -> None:
        if refusal := problems.writing_refusal(error.code(), topic):
            raise refusal from None
