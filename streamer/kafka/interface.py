"""What the rest of Streamer sees of Kafka. `Unavailable` is the only error worth a retry."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: float  # seconds; the time of reading if the record has none
    key: bytes | None
    value: bytes | None


def size_of(records: Iterable[Record]) -> int:
    return sum([len(record.key or b"") + len(record.value or b"") for record in records])


class Inbox(Protocol):
    """One member of the consumer group. Only `connected` may be read from other threads."""

    @property
    def connected(self) -> bool: ...

    @property
    def missing_topics(self) -> Sequence[str]:
        """The topics that the broker did not have when it was last asked."""

    def check_group(self) -> None:
        """Before the first poll: raises `UsageError` if another store's workers have the group."""

    def poll(self, limit: int, timeout: float) -> list[Record]:
        """Return as soon as there are records, and at most 16 MB of them unless one is larger.

        Returns no records during an outage. Raises `UsageError` if Kafka refuses the worker.
        """

    def commit(self, records: Sequence[Record]) -> None:
        """Commit just past these records. A commit that fails is retried at later polls."""

    def lag(self) -> dict[str, int]:
        """Records not yet polled in each topic, over the partitions that this member owns."""

    def close(self) -> None: ...


class Outbox(Protocol):
    """An idempotent producer that threads may share, and that stays usable after any failure."""

    def deliver(
        self, topic: str, records: Sequence[tuple[bytes | None, bytes]], timeout: float = 10
    ) -> dict[int, str]:
        """Send (key, value) pairs. Each is acknowledged, or its index is returned with a reason.

        Raises `Unavailable` if the broker is silent for `timeout` seconds, and then leaves
        nothing queued. Raises `UsageError` for bad credentials or a missing permission.
        """

    def close(self) -> None: ...
