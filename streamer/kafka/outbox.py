"""Confirmed delivery, for either client."""

import threading
from collections.abc import Sequence
from contextlib import closing, suppress

from streamer.errors import Unavailable
from streamer.kafka.driver import Driver, Pair, Producer


class ConfirmingOutbox:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._producer: Producer | None = None
        self._lock = threading.Lock()

    def deliver(self, topic: str, records: Sequence[Pair], timeout: float = 10) -> dict[int, str]:
        if not records:
            return {}
        if not self._lock.acquire(timeout=timeout):
            raise Unavailable("Kafka has not confirmed the deliveries ahead of this one")
        try:
            return self._settle(topic, records, timeout)
        except BaseException:
            self._discard_producer()  # with all that it has queued
            raise
        finally:
            self._lock.release()

    def close(self) -> None:
        with self._lock:
            self._discard_producer()

    def _settle(self, topic: str, records: Sequence[Pair], timeout: float) -> dict[int, str]:
        """Halve what failed, until each record is acknowledged or is refused on its own."""
        self._producer = self._producer or self._driver.producer(timeout)
        try:
            failures = self._producer.send(topic, records, timeout)
        except Unavailable as silence:
            raise self._explained(topic, "it timed out") or silence from None
        if failures and not any(failure.refused for failure in failures.values()):
            reason = next(iter(failures.values())).reason
            raise self._explained(topic, reason) or _unconfirmed(topic, reason)
        if len(records) == 1:
            return {index: failure.reason for index, failure in failures.items()}
        suspects, refused = sorted(failures), {}
        middle = len(suspects) // 2
        for half in filter(None, (suspects[:middle], suspects[middle:])):
            again = self._settle(topic, [records[index] for index in half], timeout)
            refused.update({half[index]: reason for index, reason in again.items()})
        return refused

    def _explained(self, topic: str, reason: str) -> Unavailable | None:
        """To a producer, a deleted topic looks just like a broker that is away."""
        self._discard_producer()
        with suppress(Unavailable), closing(self._driver.admin()) as admin:
            if admin.describe([topic])[topic] == "missing":
                return Unavailable(f"topic {topic} does not exist: create it, or start a worker")
            return _unconfirmed(topic, reason)
        return None

    def _discard_producer(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close()


def _unconfirmed(topic: str, reason: str) -> Unavailable:
    return Unavailable(f"Kafka did not confirm a delivery to topic {topic} ({reason})")
