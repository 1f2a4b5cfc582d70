"""Every use of kafka-python's private members, each with the reason why it cannot be avoided.

tests/kafka/test_kafka_python_internals.py has a test for each, which fails if the library changes.
"""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from streamer.kafka import problems
from streamer.kafka.driver import KeyValue, in_background
from streamer.kafka.framing import framed

RECORD_FORMAT = 2  # the version that an idempotent producer needs


class ConnectionFailed(Exception):
    """Its one argument is the cause."""


def open_client(kind: Any, config: dict[str, Any]) -> Any:
    """`kind(**config)`, but a failure raises its true cause and leaves no thread running. Options
    that `kind` lacks, such as the time limit on connecting, still reach its connections.

    The library only logs a refused password or certificate, and raises a timeout. A worker would
    take that for an outage and wait for ever, leaking a thread at each attempt.
    """
    net = NetworkSelector(**config)
    manager = _ConnectionManager(net, **kind.DEFAULT_CONFIG | config)
    network = KafkaNetClient(net, manager)
    known = {name: value for name, value in config.items() if name in kind.DEFAULT_CONFIG}
    try:
        return kind(**known, kafka_client=lambda **_: network)
    except Exception as error:
        cause = manager.cause
        network.close()
        if error is cause or isinstance(error, errors.RetriableError | errors.KafkaTimeoutError):
            raise ConnectionFailed(cause or error) from None
        raise


class _ConnectionManager(KafkaConnectionManager):  # type: ignore[misc]
    cause: Exception | None = None  # why the first connection failed

    def get_connection(self, *args: Any, **kwargs: Any) -> Any:
        if self.bootstrapped:
            return super().get_connection(*args, **kwargs)
        # Retrying is no use if the answer cannot be decoded, or the only broker refuses us.
        alone = len(self.cluster.bootstrap_brokers()) == 1
        garbled = isinstance(self.cause, errors.KafkaProtocolError)
        if self.cause and (garbled or (alone and problems.connection_advice(self.cause))):
            raise self.cause
        connection = super().get_connection(*args, **kwargs)
        connection.close_future.add_errback(self._record_cause)
        return connection

    def _record_cause(self, error: Exception) -> None:
        if not problems.connection_advice(self.cause):
            self.cause = error

    async def _build_transport(self, *args: Any, **kwargs: Any) -> Any:
        """A broker refuses a login and hangs up. If both arrive at once, keep the refusal."""
        transport = await super()._build_transport(*args, **kwargs)
        receive = transport._sock_recv

        def receive_data_before_error() -> tuple[bytes, Exception | None]:
            data, error = receive()
            return data, None if data else error

        transport._sock_recv = receive_data_before_error
        return transport


class BackgroundJoin:
    """Makes a consumer join its group on a thread, so that a join outlasts a short poll.

    The library forgets a join that completes between two polls. It then joins again, which
    rebalances the whole group, and a consumer that polls briefly never gets its partitions.
    """

    def __init__(self, consumer: KafkaConsumer) -> None:
        self._join = consumer._coordinator.ensure_active_group
        self._joining: Future[bool] | None = None
        consumer._coordinator.ensure_active_group = self._start

    def wait(self, timeout: float) -> bool:
        """False while a join is still under way."""
        if self._joining is None:
            return True
        if not wait([self._joining], timeout).done:
            return False
        joined, self._joining = self._joining, None
        return joined.result()

    def _start(self, timeout_ms: float) -> bool:
        self._joining = self._joining or in_background(self._join)
        return self.wait(timeout_ms / 1000)


def buffered_records(consumer: KafkaConsumer, limit: int) -> dict[TopicPartition, list[Any]]:
    """Records that the consumer already holds, with no request to the broker.

    A batch is read a few records at a time to bound its bytes. The public `poll` would also fetch
    ahead, so the next batch would miss whatever arrives while this one is handled. That adds over
    half to the time from message to verdict.
    """
    batches, _ = consumer._fetcher.fetched_records(limit)
    return dict(batches)


class BatchSender:
    """Hands a producer whole batches. The public `send` costs about 12 µs more a record."""

    def __init__(self, producer: KafkaProducer) -> None:
        self._producer = producer
        # The library splits a batch that is too large, and then confirms only records that came
        # through `send`, so ours would wait for ever. The outbox does the splitting instead.
        producer._sender._can_split = lambda *_: False

    def send(
        self, topic: str, records: Sequence[KeyValue], routes: dict[int, list[int]], deadline: float
    ) -> dict[int, Exception]:
        """`routes` has the records' indexes for each partition. Returns the errors by index."""
        accumulator, queued = self._producer._accumulator, []
        failed: dict[int, Exception] = {}
        for partition, indexes in routes.items():
            for builder, packed in self._pack(records, indexes):
                if builder.size_in_bytes() > self._producer.config["max_request_size"]:
                    failed.update(dict.fromkeys(packed, errors.MessageSizeTooLargeError()))
                    continue
                batch = ProducerBatch(TopicPartition(topic, partition), builder)
                queued.append((batch.produce_future, packed))
                with accumulator._tp_lock(batch.topic_partition):
                    accumulator._incomplete.add(batch)
                    accumulator._batches[batch.topic_partition].append(batch)
        self._producer._sender.wakeup()
        for future, packed in queued:
            if not future.wait(max(0, deadline - time.monotonic())):
                raise errors.KafkaTimeoutError("no confirmation")
            _offset, _timestamp, error_at = future.value
            if error_at:
                failed.update({index: error_at(place) for place, index in enumerate(packed)})
        return failed

    def abort(self) -> None:
        """Drop whatever is queued.

        In an outage the public `close` times out and leaves the sender running. Records that were
        reported as not delivered would then be written after all.
        """
        self._producer._sender.force_close()
        self._producer._sender.join(2)

    def _pack(
        self, records: Sequence[KeyValue], indexes: list[int]
    ) -> Iterator[tuple[MemoryRecordsBuilder, list[int]]]:
        """Full batches, each with its records' indexes. An empty batch takes any one record."""
        config, now = self._producer.config, int(time.time() * 1000)
        size = min(config["batch_size"], config["max_request_size"])
        while indexes:
            builder = MemoryRecordsBuilder(RECORD_FORMAT, config["compression_attrs"], size)
            frames = framed(map(records.__getitem__, indexes), size - builder.size_in_bytes())
            batch, count = builder._builder, len(frames)
            batch._buffer += b"".join(frames)
            batch._first_timestamp = batch._max_timestamp = now
            batch._last_offset, batch._num_records, builder._next_offset = count - 1, count, count
            yield builder, indexes[:count]
            indexes = indexes[count:]
