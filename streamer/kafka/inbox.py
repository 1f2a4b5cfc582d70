"""Reads batches as a member of the consumer group, and commits them, with either client."""

import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import wait
from contextlib import closing, suppress
from functools import partial
from itertools import accumulate, groupby
from operator import attrgetter

from streamer.errors import Unavailable
from streamer.kafka.config import REQUEST_SECONDS
from streamer.kafka.driver import Assignment, Consumer, Driver, Partition, in_background, log
from streamer.kafka.interface import Record, size_of
from streamer.kafka.membership import Membership
from streamer.kafka.monitor import BrokerMonitor, OffsetGap
from streamer.settings import KafkaSettings

RETRY_SECONDS = 0.5
POLL_BYTES = 16_000_000
partition_of = attrgetter("topic", "partition")


class GroupInbox:
    def __init__(
        self,
        kafka: KafkaSettings,
        driver: Driver,
        topics: Sequence[str],
        resuming: bool,
        store_id: str | None,
        outputs: Sequence[str],
    ) -> None:
        self._group, self._driver, self._topics = kafka.group, driver, list(topics)
        self._resumed_at = time.time() if resuming else None
        self._monitor = BrokerMonitor(kafka, driver, [*topics, *outputs])
        self._membership = Membership(kafka, driver, store_id) if store_id else None
        self._consumer: Consumer | None = None
        self._assignment = Assignment()
        # The last assignments whose offsets were loaded, and whose group was checked.
        self._loaded = self._checked = self._assignment.partitions
        self._fetched: list[Record] = []  # taken from the client, and not yet polled
        self._fetched_bytes = 0
        self._expected: dict[Partition, int | None] = {}  # the next offsets
        self._uncommitted: dict[Partition, int] = {}
        self._retry_at: float | None = None
        self._closed = False

    @property
    def connected(self) -> bool:
        return self._monitor.connected

    @property
    def missing_topics(self) -> Sequence[str]:
        return self._monitor.missing

    def check_group(self) -> None:
        if self._membership:
            self._membership.check_before_joining()

    def poll(self, limit: int, timeout: float) -> list[Record]:
        self._monitor.raise_if_refused()
        deadline = time.monotonic() + timeout
        try:
            if self._consumer is None:
                if not (self._monitor.checked.wait(timeout) and self.connected):
                    raise Unavailable
                suffix = self._membership.client_id_suffix() if self._membership else ""
                self._consumer = self._driver.consumer(self._topics, self._assignment, suffix)
            if self._uncommitted and time.monotonic() >= (self._retry_at or 0):
                self._send_commits(self._consumer)
            self._fetch(self._consumer, limit, max(0, deadline - time.monotonic()))
            self._check_new_assignment()
        except Unavailable:
            time.sleep(max(0, min(deadline - time.monotonic(), RETRY_SECONDS)))
            return []
        self._load_offsets(self._consumer)
        records = self._next_batch(limit)
        self._report_expired_offsets(records)
        self._check_for_gaps(records)
        return records

    def commit(self, records: Sequence[Record]) -> None:
        for partition, run in groupby(records, partition_of):
            past = max(record.offset for record in run) + 1
            self._uncommitted[partition] = max(past, self._uncommitted.get(partition, 0))
        if self._consumer and records:
            self._send_commits(self._consumer)

    def lag(self) -> dict[str, int]:
        lags = dict.fromkeys(self._topics, 0)
        if self._consumer:
            for partition in self._assignment.partitions & self._expected.keys():
                topic, _ = partition
                with suppress(Unavailable):
                    lags[topic] += self._consumer.lag(partition, self._expected[partition])
        for record in self._fetched:
            lags[record.topic] += 1
        return lags

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        if self._consumer:
            leaving = in_background(partial(self._leave, self._consumer))
            wait([leaving], REQUEST_SECONDS if self.connected else 1)
        self._monitor.close()

    def _fetch(self, consumer: Consumer, limit: int, timeout: float) -> None:
        """The clients limit records, not bytes, so take a few at a time until the batch is full."""
        is_first = True
        while len(self._fetched) < limit and self._fetched_bytes < POLL_BYTES:
            wanted = min(consumer.records_per_call, limit - len(self._fetched))
            if is_first:
                records, is_first = consumer.poll(wanted, 0 if self._fetched else timeout), False
            else:
                records = consumer.take_buffered(wanted)
            self._fetched += records
            self._fetched_bytes += size_of(records)
            if len(records) < wanted:
                return

    def _next_batch(self, limit: int) -> list[Record]:
        if self._fetched_bytes > POLL_BYTES:
            totals = list(accumulate(size_of([record]) for record in self._fetched))
            limit = min(limit, max(1, bisect_right(totals, POLL_BYTES)))
        batch, self._fetched = self._fetched[:limit], self._fetched[limit:]
        self._fetched_bytes = size_of(self._fetched)
        return batch

    def _check_new_assignment(self) -> None:
        """No record is given out until the group is known to be this store's."""
        owned = self._assignment.partitions
        if self._membership and owned is not self._checked and (owned or self._fetched):
            if not self.connected:
                raise Unavailable
            self._membership.check_after_joining()
            self._checked = owned

    def _load_offsets(self, consumer: Consumer) -> None:
        owned = self._assignment.partitions
        # A rebalance passes through an empty assignment, and often ends with the same one.
        if owned is self._loaded or not owned or not self.connected:
            return
        try:
            self._expected = consumer.committed(owned)
        except Unavailable:
            return
        if owned != self._loaded:
            counts = sorted(Counter(topic for topic, _ in owned).items())
            log.info("assigned partitions: %s", ", ".join(f"{n} of {t}" for t, n in counts))
        self._loaded = owned
        for partition, offset in self._expected.items():
            self._monitor.check_later(partition, OffsetGap(offset, None))

    def _report_expired_offsets(self, records: list[Record]) -> None:
        """On the first batch: old records and no committed offsets mean a second reading."""
        if not (records and self._resumed_at):
            return
        resumed_at, self._resumed_at = self._resumed_at, None
        if set(self._expected.values()) == {None} and records[0].timestamp < resumed_at:
            log.error(
                "group %s has no committed offsets here, though the store has been in use: they "
                "EXPIRED, or the group is new. Reading from the earliest, so verdicts may repeat",
                self._group,
            )

    def _check_for_gaps(self, records: list[Record]) -> None:
        for partition, group in groupby(records, partition_of):
            run = list(group)
            if partition in self._expected:
                gap = OffsetGap(self._expected[partition], run[0].offset)
                self._monitor.check_later(partition, gap)
                self._expected[partition] = run[-1].offset + 1

    def _send_commits(self, consumer: Consumer) -> None:
        if not (owned := self._assignment.partitions):
            return  # the rebalance may give the same partitions back
        self._uncommitted = {p: at for p, at in self._uncommitted.items() if p in owned}
        if not self._uncommitted:
            return
        try:
            if not self.connected:
                raise Unavailable("Kafka does not answer")
            consumer.commit(self._uncommitted)
        except Unavailable as problem:
            if self._retry_at is None:
                log.warning("a commit failed and will be retried: %s", problem)
            self._retry_at = time.monotonic() + RETRY_SECONDS
        else:
            self._uncommitted, self._retry_at = {}, None

    def _leave(self, consumer: Consumer) -> None:
        with closing(consumer):
            self._send_commits(consumer)
