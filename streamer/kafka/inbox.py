"""Reads batches as a member of the consumer group, and commits them, with either client."""

import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import wait
from contextlib import closing, suppress
from itertools import accumulate, groupby
from operator import attrgetter

from streamer.errors import Unavailable, UsageError
from streamer.kafka import driver
from streamer.kafka.config import session_seconds
from streamer.kafka.driver import Consumer, Partition, Record, in_background, log, size_of
from streamer.kafka.membership import conflict_in_group, with_client_id
from streamer.kafka.monitor import BrokerMonitor, OffsetGap
from streamer.settings import KafkaSettings

RETRY_SECONDS = 0.5
POLL_BYTES = 16_000_000
partition_of = attrgetter("topic", "partition")


class GroupInbox:
    def __init__(
        self,
        kafka: KafkaSettings,
        topics: Sequence[str],
        resuming: bool = False,
        store_id: str | None = None,
        outputs: Sequence[str] = (),
    ) -> None:
        """`resuming` says that the topics have been read before, so the group should have offsets.
        With a `store_id`, the inbox refuses to share its group with another store's workers.
        The `outputs` topics are not read: the monitor only notes if they go missing."""
        driver.check_options(kafka)
        self._kafka, self._topics, self._store_id = kafka, list(topics), store_id
        self._resumed_at = time.time() if resuming else None
        self.monitor = BrokerMonitor(kafka, [*topics, *outputs])
        self._refuse_at: float | None = None
        self._consumer: Consumer | None = None
        self._assignment = driver.Assignment()
        # The last assignments whose offsets were loaded, and whose group was checked.
        self._loaded = self._checked = self._assignment.partitions
        self._fetched: list[Record] = []  # taken from the client, and not yet polled
        self._fetched_bytes = 0
        self._expected: dict[Partition, int | None] = {}  # the next offsets
        self._uncommitted: dict[Partition, int] = {}
        self._retry_at: float | None = None

    @property
    def connected(self) -> bool:
        return self.monitor.connected

    def check_group(self, has_joined: bool = False) -> None:
        """Raises `UsageError` if another store's workers have the group. Before joining, it first
        raises `Unavailable` for a session timeout: a killed worker stays a member for that long."""
        if not (conflict := self._store_id and conflict_in_group(self._kafka, self._store_id)):
            return
        now = time.monotonic()
        patience = session_seconds(self._kafka) + self._kafka.request_timeout
        self._refuse_at = self._refuse_at or now + patience
        if now < self._refuse_at and not has_joined:
            raise Unavailable(f"{conflict}, unless it has just been killed")
        raise UsageError(
            f"{conflict}, so each store would get only part of the labels. Give both "
            "the same store (STREAMER_STATE or STREAMER_STORE), or this one another kafka.group"
        )

    def poll(self, limit: int, timeout: float) -> list[Record]:
        """Return as soon as there are records, and at most 16 MB of them unless one is larger.
        Returns no records during an outage. Raises `UsageError` if Kafka refuses the worker."""
        self.monitor.raise_if_refused()
        deadline = time.monotonic() + timeout
        try:
            if self._consumer is None:
                if not (self.monitor.checked.wait(timeout) and self.connected):
                    raise Unavailable
                own = with_client_id(self._kafka, self._store_id) if self._store_id else self._kafka
                self._consumer = driver.load_driver(own).Consumer(
                    own, self._topics, self._assignment
                )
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
        """Commit just past these records. A commit that fails is retried at later polls."""
        for partition, run in groupby(records, partition_of):
            past = max(record.offset for record in run) + 1
            self._uncommitted[partition] = max(past, self._uncommitted.get(partition, 0))
        if self._consumer and records:
            self._send_commits(self._consumer)

    def lag(self) -> dict[str, int]:
        """Records not yet polled in each topic, over the partitions that this member owns."""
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
        consumer, self._consumer = self._consumer, None
        if consumer:
            leaving = in_background(lambda: self._leave(consumer))
            wait([leaving], self._kafka.request_timeout if self.connected else 1)
        self.monitor.close()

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
        """Two workers that start at once both find the group empty, so check after joining too."""
        owned = self._assignment.partitions
        if self._store_id and owned is not self._checked and (owned or self._fetched):
            if not self.connected:
                raise Unavailable
            self.check_group(has_joined=True)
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
            self.monitor.check_later(partition, OffsetGap(offset, None))

    def _report_expired_offsets(self, records: list[Record]) -> None:
        """On the first batch: old records and no committed offsets mean a second reading."""
        if not (records and self._resumed_at):
            return
        resumed_at, self._resumed_at = self._resumed_at, None
        if set(self._expected.values()) == {None} and records[0].timestamp < resumed_at:
            log.error(
                "group %s has no committed offsets here, though the store has been in use: they "
                "EXPIRED, or the group is new. Reading from the earliest, so verdicts may repeat",
                self._kafka.group,
            )

    def _check_for_gaps(self, records: list[Record]) -> None:
        for partition, group in groupby(records, partition_of):
            run = list(group)
            if partition in self._expected:
                gap = OffsetGap(self._expected[partition], run[0].offset)
                self.monitor.check_later(partition, gap)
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
