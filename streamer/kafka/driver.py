"""What each client library must provide. A driver raises only the errors of `streamer.errors`."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from streamer.kafka import config
from streamer.settings import KafkaSettings

log = logging.getLogger("streamer.kafka")

Partition = tuple[str, int]  # the topic and the partition's number
KeyValue = tuple[bytes | None, bytes]
T = TypeVar("T")


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: float  # seconds; the time of reading if the record has none
    key: bytes | None
    value: bytes | None


class Status(NamedTuple):
    """A result as the Kafka protocol's error code (see `problems`) and the client's own words."""

    code: int
    text: str


class Member(NamedTuple):
    client_id: str
    host: str


class Assignment:
    """The partitions that a consumer owns. The client may change them from its own thread.

    Every rebalance makes a new set, even an equal one, so `is` tells whether there has been one.
    """

    partitions: frozenset[Partition] = frozenset()

    def add(self, assigned: Iterable[Any]) -> None:
        self.partitions |= {(each.topic, each.partition) for each in assigned}

    def remove(self, revoked: Iterable[Any]) -> None:
        self.partitions -= {(each.topic, each.partition) for each in revoked}


class Admin(Protocol):
    def describe(self, topics: Sequence[str]) -> dict[str, int]:
        """The error code in each topic's metadata."""

    def cluster_id(self) -> str: ...
    def create(self, topic: str, partitions: int, replicas: int, max_bytes: int) -> Status: ...
    def members(self, group: str) -> list[Member]: ...
    def offset(self, partition: Partition, end: Literal["earliest", "latest"]) -> int: ...
    def close(self) -> None: ...


class Consumer(Protocol):
    records_per_call: int  # few enough to bound memory, and enough to repay the call's cost

    def poll(self, limit: int, timeout: float) -> list[Record]: ...

    def take_buffered(self, limit: int) -> list[Record]:
        """Straight after a poll, more of the records that the client already holds."""

    def committed(self, partitions: frozenset[Partition]) -> dict[Partition, int | None]: ...
    def commit(self, offsets: Mapping[Partition, int]) -> None: ...
    def lag(self, partition: Partition, committed: int | None) -> int: ...
    def close(self) -> None: ...


class Producer(Protocol):
    def send(self, topic: str, records: Sequence[KeyValue], timeout: float) -> dict[int, Status]:
        """The records that failed, by index. One bad record fails all of its batch."""

    def close(self) -> None:
        """Drop whatever is still queued."""


def load_driver(kafka: KafkaSettings) -> ModuleType:
    """The module with the chosen client's `Admin`, `Consumer` and `Producer`, and its
    `check_options`. The other client is not imported, since each takes a while to load."""
    return import_module(f"streamer.kafka.{kafka.client.replace('-', '_')}")


def check_options(kafka: KafkaSettings) -> None:
    config.refuse_reserved_options(kafka)
    load_driver(kafka).check_options(kafka)


def size_of(records: Iterable[Record]) -> int:
    return sum([len(record.key or b"") + len(record.value or b"") for record in records])


def record_time(milliseconds: int | None) -> float:
    """A record's timestamp in seconds, or the present if it has none."""
    return milliseconds / 1000 if milliseconds and milliseconds > 0 else time.time()


def in_background(call: Callable[[], T]) -> Future[T]:
    """Run a call that may block during an outage. Unlike an executor, this never delays exit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="kafka-call", daemon=True).start()
    return future
