"""Watches the broker on a connection of its own, since a consumer's outage looks like silence."""

import threading
from collections.abc import Sequence
from concurrent.futures import wait
from typing import NamedTuple

from streamer.errors import Unavailable, UsageError
from streamer.kafka.driver import Admin, Driver, Partition, in_background, log
from streamer.settings import KafkaSettings

INTERVAL_SECONDS = 1


class Jump(NamedTuple):
    """Reading should go on from `expected` (None: no offset is committed), and did at `found`."""

    expected: int | None
    found: int | None


class Watch:
    def __init__(self, kafka: KafkaSettings, driver: Driver, topics: Sequence[str]) -> None:
        self._kafka, self._driver, self._topics = kafka, driver, topics
        self.connected = False
        self.missing: list[str] = []
        self._refusal: UsageError | None = None
        self.checked = threading.Event()
        self._admin: Admin | None = None
        self._jumps: dict[Partition, Jump] = {}
        self._told: dict[Partition, int | None] = {}
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._running = in_background(self._run)

    def raise_if_refused(self) -> None:
        if self._running.done():
            self._running.result()
        if self._refusal:
            raise self._refusal

    def suspect(self, partition: Partition, jump: Jump) -> None:
        """Compaction and transactions make jumps too: only the broker knows of a loss."""
        with self._lock:
            earlier = self._jumps.get(partition)
            if earlier is None or earlier.found is None:
                self._jumps[partition] = jump

    def close(self) -> None:
        self._stopping.set()
        wait([self._running], 1)

    def _run(self) -> None:
        self._check()
        while not self._stopping.wait(INTERVAL_SECONDS):
            self._check()
        if self.connected:
            self._check()
        self._disconnect()

    def _check(self) -> None:
        try:
            self._admin = self._admin or self._driver.admin()
            states = self._admin.describe(self._topics)
            self.missing = [topic for topic in self._topics if states[topic] == "missing"]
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
            self._explain_jumps(self._admin)
        self.checked.set()

    def _disconnect(self) -> None:
        admin, self._admin = self._admin, None
        if admin:
            admin.close()

    def _explain_jumps(self, admin: Admin) -> None:
        with self._lock:
            jumps, self._jumps = self._jumps, {}
        for partition, jump in jumps.items():
            if jump.found == (jump.expected or 0) or self._told.get(partition, -1) == jump.expected:
                continue
            try:
                loss = describe_loss(jump, *admin.offset_range(partition))
            except (Unavailable, UsageError):
                self.suspect(partition, jump)
                continue
            if loss:
                self._told[partition] = jump.expected
                log.error(
                    "topic %s partition %d, group %s: %s", *partition, self._kafka.group, loss
                )


def describe_loss(jump: Jump, earliest: int, end: int) -> str | None:
    if jump.expected is not None and jump.expected > end:
        return (
            f"offset {jump.expected} is past the end, {end}, so the topic was recreated or "
            "truncated; resuming at the earliest, and records may have been MISSED"
        )
    start = earliest if jump.found is None else min(earliest, jump.found)
    if start <= (jump.expected or 0):
        return None
    if jump.expected is None:
        return (
            f"no offset is committed (the group is new, or its offsets expired) and the first "
            f"{start} records are deleted, so may have been MISSED; resuming at the earliest"
        )
    return (
        f"MISSED {start - jump.expected} records, deleted before they were read (offsets "
        f"{jump.expected} to {start - 1}); resuming at the earliest"
    )
