"""Checks the broker on a separate connection: to a consumer, an outage looks like idle topics."""

import threading
from collections.abc import Sequence
from concurrent.futures import wait
from typing import NamedTuple

from streamer.errors import Unavailable, UsageError
from streamer.kafka import problems
from streamer.kafka.driver import Admin, Partition, in_background, load_driver, log
from streamer.settings import KafkaSettings

INTERVAL_SECONDS = 1


class OffsetGap(NamedTuple):
    """Where reading should have gone on in a partition, and where it did."""

    expected: int | None  # None if no offset is committed
    found: int | None  # None if no record has arrived yet

    @property
    def skips_records(self) -> bool:
        return self.found is not None and self.found != (self.expected or 0)


class BrokerMonitor:
    def __init__(self, kafka: KafkaSettings, topics: Sequence[str]) -> None:
        self._kafka, self._topics = kafka, topics
        self.connected = False
        self.missing: list[str] = []  # the topics that the broker lacked at the last check
        self._refusal: UsageError | None = None
        self.checked = threading.Event()  # set after the first check
        self._admin: Admin | None = None
        self._gaps: dict[Partition, OffsetGap] = {}
        self._reported: dict[Partition, int | None] = {}  # so that each loss is logged once
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._running = in_background(self._run)

    def raise_if_refused(self) -> None:
        if self._running.done():
            self._running.result()
        if self._refusal:
            raise self._refusal

    def check_later(self, partition: Partition, gap: OffsetGap) -> None:
        """Compaction and transactions skip offsets too, so only the broker can confirm a loss."""
        with self._lock:
            earlier = self._gaps.get(partition)
            if earlier is None or not earlier.skips_records:
                self._gaps[partition] = gap

    def close(self) -> None:
        self._stopping.set()
        wait([self._running], 1)

    def _run(self) -> None:
        self._check()
        while not self._stopping.wait(INTERVAL_SECONDS):
            self._check()
        if self.connected:
            self._check()  # to report the last gaps
        self._disconnect()

    def _check(self) -> None:
        try:
            self._admin = self._admin or load_driver(self._kafka).Admin(self._kafka)
            codes = self._admin.describe(self._topics)
            self.missing = [topic for topic in codes if codes[topic] == problems.UNKNOWN_TOPIC]
        except (Unavailable, UsageError) as problem:
            self._refusal = problem if isinstance(problem, UsageError) else None
            if not self._refusal and (self.connected or not self.checked.is_set()):
                log.warning("%s; still trying", problem)
            self.connected, self.missing = False, []
            self._disconnect()
        else:
            if not self.connected and self.checked.is_set():
                log.info("Kafka at %s answers again", self._kafka.servers)
            self.connected, self._refusal = True, None
            self._report_losses(self._admin)
        self.checked.set()

    def _disconnect(self) -> None:
        admin, self._admin = self._admin, None
        if admin:
            admin.close()

    def _report_losses(self, admin: Admin) -> None:
        with self._lock:
            gaps, self._gaps = self._gaps, {}
        for partition, gap in gaps.items():
            is_reported = partition in self._reported and self._reported[partition] == gap.expected
            if is_reported or gap.found == (gap.expected or 0):
                continue
            try:
                ends = admin.offset(partition, "earliest"), admin.offset(partition, "latest")
            except (Unavailable, UsageError):
                self.check_later(partition, gap)
                continue
            if loss := describe_loss(gap, *ends):
                self._reported[partition] = gap.expected
                log.error(
                    "topic %s partition %d, group %s: %s", *partition, self._kafka.group, loss
                )


def describe_loss(gap: OffsetGap, earliest: int, end: int) -> str | None:
    if gap.expected is not None and gap.expected > end:
        return (
            f"offset {gap.expected} is past the end, {end}, so the topic was recreated or "
            "truncated; resuming at the earliest, and records may have been MISSED"
        )
    start = earliest if gap.found is None else min(earliest, gap.found)
    if start <= (gap.expected or 0):
        return None
    if gap.expected is None:
        return (
            f"no offset is committed (the group is new, or its offsets expired) and the first "
            f"{start} records are deleted, so may have been MISSED; resuming at the earliest"
        )
    return (
        f"MISSED {start - gap.expected} records, deleted before they were read (offsets "
        f"{gap.expected} to {start - 1}); resuming at the earliest"
    )
