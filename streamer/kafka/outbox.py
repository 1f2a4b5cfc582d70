"""An idempotent producer that threads may share, and that stays usable after any failure."""

import threading
from collections.abc import Sequence
from contextlib import closing

from streamer.errors import Unavailable, UsageError
from streamer.kafka import config, problems
from streamer.kafka.driver import KeyValue, Producer, check_options, load_driver
from streamer.settings import KafkaSettings


class ConfirmingOutbox:
    def __init__(self, kafka: KafkaSettings) -> None:
        check_options(kafka)
        self._kafka, self._driver = kafka, load_driver(kafka)
        self._producer: Producer | None = None
        self._lock = threading.Lock()

    def deliver(
        self, topic: str, records: Sequence[KeyValue], timeout: float | None = None
    ) -> dict[int, str]:
        """Send (key, value) pairs. Each is acknowledged, or its index is returned with a reason.

        Raises `Unavailable` if the broker is silent for `timeout` seconds, by default twice
        `kafka.request_timeout`, and then leaves nothing queued. Raises `UsageError` for bad
        credentials or a missing permission.
        """
        if not records:
            return {}
        timeout = config.delivery_seconds(self._kafka) if timeout is None else timeout
        if not self._lock.acquire(timeout=timeout):
            raise Unavailable("Kafka has not confirmed the deliveries ahead of this one")
        try:
            return self._send(topic, records, timeout)
        except BaseException:
            self._discard_producer()  # with all that it has queued
            raise
        finally:
            self._lock.release()

    def close(self) -> None:
        with self._lock:
            self._discard_producer()

    def _send(self, topic: str, records: Sequence[KeyValue], timeout: float) -> dict[int, str]:
        """One bad record fails its whole batch, so send failures again in halves to find it."""
        self._producer = self._producer or self._driver.Producer(self._kafka, timeout)
        try:
            failures = self._producer.send(topic, records, timeout)
        except Unavailable:
            raise self._diagnose(topic, "it timed out") from None
        reasons = [problems.why_refused(status.code, topic) for status in failures.values()]
        if failures and not any(reasons):
            status = next(iter(failures.values()))
            problem = problems.explain(self._kafka, status, [topic], "Write")
            if isinstance(problem, UsageError):
                raise problem
            raise self._diagnose(topic, problems.scrubbed(self._kafka, status.text))
        if len(records) == 1:
            return {index: reason for index, reason in enumerate(reasons) if reason}
        failed, refused = sorted(failures), {}
        middle = len(failed) // 2
        for half in filter(None, (failed[:middle], failed[middle:])):
            again = self._send(topic, [records[index] for index in half], timeout)
            refused.update({half[index]: reason for index, reason in again.items()})
        return refused

    def _diagnose(self, topic: str, reason: str) -> Unavailable:
        """To a producer a deleted topic looks like an outage. In a true outage this raises."""
        self._discard_producer()
        with closing(self._driver.Admin(self._kafka)) as admin:
            if admin.describe([topic])[topic] == problems.UNKNOWN_TOPIC:
                return Unavailable(f"topic {topic} does not exist: create it, or start a worker")
        return Unavailable(f"Kafka did not confirm a delivery to topic {topic} ({reason})")

    def _discard_producer(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close()
