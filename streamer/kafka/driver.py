"""The few calls in which the clients differ. A driver raises only `streamer.errors`."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Literal, NamedTuple, Protocol, TypeVar

from streamer.kafka.interface import Record

log = logging.getLogger("streamer.kafka")

REQUEST_SECONDS = 4
FETCH_WAIT_MS = 250
BATCH_BYTES = 500_000  # under a broker's default limit
MAX_OUTPUT_BYTES = 50_000_000  # high, so that each topic's own limit decides

Partition = tuple[str, int]
Pair = tuple[bytes | None, bytes]
OnAssign = Callable[[frozenset[Partition]], None]
TopicState = Literal["present", "missing", "forbidden"]
Creation = Literal["created", "present", "forbidden", "too_few_brokers"]
T = TypeVar("T")


class Failure(NamedTuple):
    """Why a record was not acknowledged. The broker refuses whole batches, good records and all."""

    reason: str
    refused: bool


class Member(NamedTuple):
    client_id: str
    host: str


class Admin(Protocol):
    def describe(self, topics: Sequence[str]) -> dict[str, TopicState]: ...
    def cluster_id(self) -> str: ...
    def create(self, topic: str, partitions: int, replicas: int, max_bytes: int) -> Creation: ...
    def members(self, group: str) -> list[Member]: ...
    def offset_range(self, partition: Partition) -> tuple[int, int]: ...
    def close(self) -> None: ...


class Consumer(Protocol):
    step: int  # the fewest records that are worth the cost of a call

    def poll(self, limit: int, timeout: float) -> list[Record]: ...

    def take_buffered(self, limit: int) -> list[Record]:
        """Straight after a poll, more of the records that the client already holds."""

    def committed(self, partitions: frozenset[Partition]) -> dict[Partition, int | None]: ...
    def commit(self, offsets: Mapping[Partition, int]) -> None: ...
    def lag(self, partition: Partition, committed: int | None) -> int: ...
    def close(self) -> None: ...


class Producer(Protocol):
    def send(self, topic: str, records: Sequence[Pair], timeout: float) -> dict[int, Failure]: ...

    def close(self) -> None:
        """Drop whatever is still queued."""


class Driver(Protocol):
    def admin(self) -> Admin: ...
    def consumer(self, topics: Sequence[str], on_assign: OnAssign, id_suffix: str) -> Consumer: ...
    def producer(self, timeout: float) -> Producer: ...


def in_background(call: Callable[[], T]) -> Future[T]:
    """For calls that block in an outage. Unlike an executor's, this thread delays no exit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="kafka-call", daemon=True).start()
    return future
