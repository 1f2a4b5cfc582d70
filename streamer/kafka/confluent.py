"""The confluent-kafka driver."""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from streamer.errors import Unavailable, UsageError
from streamer.kafka import config, driver, problems
from streamer.kafka.driver import Assignment, KeyValue, Member, Partition, Record, Status
from streamer.kafka.tokens import tokens_for
from streamer.settings import KafkaSettings

CORRUPT = {KafkaError._BAD_COMPRESSION, KafkaError._BAD_MSG}
UNSUPPORTED = {KafkaError._NOT_IMPLEMENTED, KafkaError.UNSUPPORTED_COMPRESSION_TYPE}
OWN_LIMITS = {
    "request.timeout.ms": 30_000,
    "socket.timeout.ms": 60_000,
    "socket.connection.setup.timeout.ms": 30_000,
    "api.version.request.timeout.ms": 10_000,
}
# librdkafka keeps a token for most of the life that it is told. A short one makes it ask often,
# which leaves the time of renewal to `Tokens`.
TOKEN_LEASE_SECONDS = 2
LONGEST_REQUEST = 3600  # seconds, the most that librdkafka allows


def check_options(kafka: KafkaSettings) -> None:
    """A client with no brokers checks its options and certificates, and connects to nothing."""
    _open(kafka, confluent_kafka.Producer, config.PRODUCER | {"bootstrap.servers": ""})


def _open(kafka: KafkaSettings, kind: Any, defaults: dict[str, Any]) -> Any:
    shared = config.connection(kafka) | {
        "sasl.username": kafka.username,
        "sasl.password": kafka.password and kafka.password.get_secret_value(),
        "ssl.ca.location": kafka.ca_file,
        "ssl.certificate.location": kafka.cert_file,
        "ssl.key.location": kafka.key_file or kafka.cert_file,
        "enable.metrics.push": False,
        "socket.nagle.disable": True,
        "socket.keepalive.enable": True,
        "log_level": 0,
        **config.raised_limits(kafka, OWN_LIMITS),
    }
    shared = {name: value for name, value in shared.items() if value is not None}
    try:
        return kind(shared | defaults | kafka.options)
    except (KafkaException, TypeError, ValueError) as error:
        reason = error.args[0].str() if isinstance(error, KafkaException) else error
        if "OAuth token not set" in str(reason):
            raise Unavailable("the token expired as the client started") from None
        raise UsageError(f"bad Kafka setting: {problems.scrubbed(kafka, reason)}") from None


class _Client:
    def __init__(self, kafka: KafkaSettings, kind: Any, defaults: dict[str, Any]) -> None:
        self._kafka, self._timeout = kafka, kafka.request_timeout
        self._errors: list[KafkaError] = []  # filled whenever the client is polled
        callbacks: dict[str, Any] = {"error_cb": self._errors.append}
        self._tokens = tokens = tokens_for(kafka)
        if tokens:
            self._first_token = tokens.current()
            # The empty string is the principal, which only librdkafka's own log would use.
            callbacks["oauth_cb"] = lambda _: (
                tokens.current(),
                time.time() + TOKEN_LEASE_SECONDS,
                "",
                kafka.oauth.extensions,
            )
        self._client = _open(kafka, kind, defaults | callbacks)

    def _explain(
        self, error: KafkaError, topics: Sequence[str] = (), permission: str = "Read"
    ) -> UsageError | Unavailable:
        if self._tokens and problems.connection_advice(error.str()):
            # While it can get no new token, librdkafka goes on logging in with the expired one.
            # So a refusal is believed only of the token that the client began with. The monitor
            # and the outbox answer an outage with a new client, which settles the matter.
            try:
                if self._tokens.current() != self._first_token:
                    return Unavailable(f"Kafka at {self._kafka.servers} refused an earlier token")
            except (Unavailable, UsageError) as problem:
                return problem
        return problems.explain(self._kafka, _status(error), topics, permission)

    def _raise_if_refused(
        self, errors: Sequence[KafkaError], topics: Sequence[str] = (), permission: str = "Read"
    ) -> None:
        for error in errors:
            if isinstance(problem := self._explain(error, topics, permission), UsageError):
                raise problem from None


class Admin(_Client, driver.Admin):
    def __init__(self, kafka: KafkaSettings) -> None:
        super().__init__(kafka, AdminClient, {})

    def describe(self, topics: Sequence[str]) -> dict[str, int]:
        codes = {}
        for topic in topics:
            with self._translated():
                error = self._client.list_topics(topic, self._timeout).topics[topic].error
            codes[topic] = error.code() if error else problems.NO_ERROR
        return codes

    def cluster_id(self) -> str:
        with self._translated():
            return self._client.cluster_id(timeout=self._timeout) or ""

    def create(self, topic: str, partitions: int, replicas: int, max_bytes: int) -> Status:
        new = NewTopic(topic, partitions, replicas, config={"max.message.bytes": str(max_bytes)})
        asked = self._client.create_topics([new], request_timeout=2 * self._timeout)
        failure = asked[topic].exception()
        return _status(failure.args[0]) if failure else Status(problems.NO_ERROR, "")

    def members(self, group: str) -> list[Member]:
        # If librdkafka times this request out and then reaches the coordinator, it uses freed
        # memory and aborts the process. So its own limit is out of reach, and the wait is ours.
        with self._translated():
            asked = self._client.describe_consumer_groups([group], request_timeout=LONGEST_REQUEST)
            if not wait([asked[group]], self._timeout).done:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            failure = asked[group].exception()
            if failure and failure.args[0].code() == problems.UNKNOWN_GROUP:
                return []
            return [Member(each.client_id, each.host) for each in asked[group].result().members]

    def offset(self, partition: Partition, end: str) -> int:
        request = {TopicPartition(*partition): getattr(OffsetSpec, end)()}
        with self._translated():
            (answer,) = self._client.list_offsets(request, request_timeout=self._timeout).values()
            return int(answer.result().offset)

    def close(self) -> None:
        self._client = None

    @contextmanager
    def _translated(self) -> Iterator[None]:
        """A refused connection fails the request as a timeout. Its cause is in `_errors`."""
        try:
            yield
        except KafkaException as failure:
            self._client.poll(0)
            self._raise_if_refused(self._errors)
            raise self._explain(failure.args[0]) from None
        self._client.poll(0)
        self._errors.clear()


class Consumer(_Client, driver.Consumer):
    records_per_call = 8

    def __init__(self, kafka: KafkaSettings, topics: Sequence[str], assignment: Assignment) -> None:
        defaults = config.consumer(kafka) | {
            "enable.auto.offset.store": False,
            "fetch.wait.max.ms": config.FETCH_WAIT_MS,
            # Small, because librdkafka decompresses a whole fetch at once, and zstd can shrink a
            # record thousands of times. A broker still sends one batch that is larger than this.
            "fetch.max.bytes": 32_768,
            "fetch.queue.backoff.ms": 10,
            "fetch.error.backoff.ms": 100,
            "queued.max.messages.kbytes": 16_384,
        }
        # Only a producer uses this, but librdkafka refuses a fetch size that is below it.
        kafka = kafka.model_copy(update={"options": kafka.options | {"message.max.bytes": 1000}})
        super().__init__(kafka, confluent_kafka.Consumer, defaults)
        self._topics = topics
        self._client.subscribe(
            list(topics),
            on_assign=lambda _, partitions: assignment.add(partitions),
            on_revoke=lambda _, partitions: assignment.remove(partitions),
        )

    def poll(self, limit: int, timeout: float) -> list[Record]:
        # `consume` alone would wait out the timeout for a full batch.
        with self._translated():
            first = self._client.poll(timeout)
        self._errors.clear()  # the monitor reports outages
        return [] if first is None else self._records([first]) + self.take_buffered(limit - 1)

    def take_buffered(self, limit: int) -> list[Record]:
        with self._translated():
            return self._records(self._client.consume(limit, 0))

    def committed(self, partitions: frozenset[Partition]) -> dict[Partition, int | None]:
        with self._translated():
            asked = [TopicPartition(*partition) for partition in partitions]
            found = self._client.committed(asked, timeout=self._timeout)
            if errors := [each.error for each in found if each.error]:
                raise KafkaException(*errors)
        return {(p.topic, p.partition): p.offset if p.offset >= 0 else None for p in found}

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        # A synchronous commit has no timeout. So commit asynchronously, and then read the offsets
        # back, which follows the commit on the same connection.
        with self._translated():
            wanted = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
            self._client.commit(offsets=wanted, asynchronous=True)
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

    def _records(self, messages: list[Any]) -> list[Record]:
        records = []
        for m in messages:
            if (error := m.error()) is not None:
                self._raise_if_permanent(error, [m.topic()] if m.topic() else self._topics)
                continue
            _, milliseconds = m.timestamp()
            at = driver.record_time(milliseconds)
            fields = m.topic(), m.partition(), m.offset(), at, m.key(), m.value()
            records.append(tuple.__new__(Record, fields))  # `Record(…)` takes twice as long.
        return records

    def _raise_if_permanent(self, error: KafkaError, topics: Sequence[str]) -> None:
        self._raise_if_refused([error], topics)
        if error.fatal() or error.code() in (KafkaError._FATAL, *CORRUPT, *UNSUPPORTED):
            reason = problems.scrubbed(self._kafka, error.str())
            raise UsageError(f"cannot read topic {' or '.join(topics)}: {reason}") from None

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as failure:
            self._raise_if_permanent(failure.args[0], self._topics)
            raise self._explain(failure.args[0]) from None


class Producer(_Client, driver.Producer):
    def __init__(self, kafka: KafkaSettings, timeout: float) -> None:
        # A callback for every record would be slow. So only failures are reported, and they are
        # matched to records by key and value.
        failed: dict[KeyValue, KafkaError] = {}
        self._failed = failed

        # It must not refer to `self`: that cycle would keep a discarded client connected.
        def report(error: KafkaError, message: Any) -> None:
            failed[message.key() or b"", message.value() or b""] = error

        defaults = config.PRODUCER | {
            "partitioner": "murmur2_random",
            "on_delivery": report,
            "delivery.report.only.error": True,
            "linger.ms": 100,  # a flush cuts it short
            "message.max.bytes": config.MAX_OUTPUT_BYTES,
            "queue.buffering.max.messages": 0,
        }
        super().__init__(kafka, confluent_kafka.Producer, defaults)

    def send(self, topic: str, records: Sequence[KeyValue], timeout: float) -> dict[int, Status]:
        deadline = time.monotonic() + timeout
        self._failed.clear()
        self._errors.clear()
        try:
            for key, value in records:
                if self._enqueue(topic, key, value) is not None:
                    self._flush(topic, deadline)  # the queue may just be full
                    if (error := self._enqueue(topic, key, value)) is not None:
                        self._failed[key or b"", value] = error
            self._flush(topic, deadline)
        except KafkaException as failure:
            raise self._explain(failure.args[0], [topic], "Write") from None
        if not self._failed:
            return {}
        errors = [self._failed.get((key or b"", value)) for key, value in records]
        return {index: _status(error) for index, error in enumerate(errors) if error is not None}

    def close(self) -> None:
        self._client.purge()
        self._client.poll(0)
        self._client = None

    def _enqueue(self, topic: str, key: bytes | None, value: bytes) -> KafkaError | None:
        try:
            self._client.produce(topic, value, key)
        except BufferError:
            return KafkaError(KafkaError.MSG_SIZE_TOO_LARGE)
        except KafkaException as failure:
            return failure.args[0]  # type: ignore[no-any-return]
        return None

    def _flush(self, topic: str, deadline: float) -> None:
        while self._client.flush(max(0, min(0.2, deadline - time.monotonic()))):
            self._raise_if_refused(self._errors, [topic], "Write")
            if time.monotonic() >= deadline:
                raise KafkaException(KafkaError(KafkaError._MSG_TIMED_OUT))


def _status(error: KafkaError) -> Status:
    return Status(error.code(), error.str())
