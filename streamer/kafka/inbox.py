"""Group membership and commits, for either client."""

import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import closing, suppress
from functools import partial
from itertools import accumulate, groupby
from operator import itemgetter

from streamer.errors import Unavailable
from streamer.kafka.driver import REQUEST_SECONDS, Consumer, Driver, Partition, in_background, log
from streamer.kafka.interface import Record, size_of
from streamer.kafka.membership import Membership
from streamer.kafka.watch import Jump, Watch
from streamer.settings import KafkaSettings

RETRY_SECONDS = 0.5
POLL_BYTES = 16_000_000
partition_of = itemgetter(0, 1)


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
        self._group, self._read_until = kafka.group, time.time() if resuming else 0.0
        self._driver, self._topics = driver, list(topics)
        self._watch = Watch(kafka, driver, [*topics, *outputs])
        self._membership = Membership(kafka, driver, store_id) if store_id else None
        self._consumer: Consumer | None = None
        self._owned: frozenset[Partition] = frozenset()
        self._announced = self._checked = self._owned
        self._fetched: list[Record] = []  # taken from the client, and not yet polled
        self._fetched_bytes = 0
        self._expected: dict[Partition, int | None] = {}
        self._uncommitted: dict[Partition, int] = {}
        self._retry_at: float | None = None
        self._closed = False

    @property
    def connected(self) -> bool:
        return self._watch.connected

    @property
    def missing_topics(self) -> Sequence[str]:
        return self._watch.missing

    def check_group(self) -> None:
        if self._membership:
            self._membership.check_before_joining()

    def poll(self, limit: int, timeout: float) -> list[Record]:
        self._watch.raise_if_refused()
        deadline = time.monotonic() + timeout
        try:
            if self._consumer is None:
                if not (self._watch.checked.wait(timeout) and self.connected):
                    raise Unavailable
                suffix = self._membership.client_id_suffix() if self._membership else ""
                self._consumer = self._driver.consumer(self._topics, self._on_assign, suffix)
            if self._uncommitted and time.monotonic() >= (self._retry_at or 0):
                self._flush(self._consumer)
            self._fetch(self._consumer, limit, max(0, deadline - time.monotonic()))
            self._check_new_assignment()
        except Unavailable:
            time.sleep(max(0, min(deadline - time.monotonic(), RETRY_SECONDS)))
            return []
        self._take_up_assignment(self._consumer)
        records = self._next_batch(limit)
        self._notice_a_fresh_start(records)
        self._watch_for_jumps(records)
        return records

    def commit(self, records: Sequence[Record]) -> None:
        for partition, run in groupby(records, partition_of):
            past = max(map(itemgetter(2), run)) + 1
            self._uncommitted[partition] = max(past, self._uncommitted.get(partition, 0))
        if self._consumer and records:
            self._flush(self._consumer)

    def lag(self) -> dict[str, int]:
        lags = dict.fromkeys(self._topics, 0)
        if self._consumer:
            for partition in self._owned & self._expected.keys():
                with suppress(Unavailable):
                    lags[partition[0]] += self._consumer.lag(partition, self._expected[partition])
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
        self._watch.close()

    def _fetch(self, consumer: Consumer, limit: int, timeout: float) -> None:
        """The clients count records, not bytes, so they are asked for a few at a time."""
        take: Callable[[int], list[Record]]
        take = partial(consumer.poll, timeout=0 if self._fetched else timeout)
        while len(self._fetched) < limit and self._fetched_bytes < POLL_BYTES:
            wanted = min(consumer.step, limit - len(self._fetched))
            records, take = take(wanted), consumer.take_buffered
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
        owned = self._owned
        if self._membership and owned is not self._checked and (owned or self._fetched):
            if not self.connected:
                raise Unavailable
            self._membership.check_after_joining()
            self._checked = owned

    def _on_assign(self, owned: frozenset[Partition]) -> None:
        """kafka-python calls this on its own thread, so it only takes a note."""
        self._owned = owned

    def _take_up_assignment(self, consumer: Consumer) -> None:
        owned = self._owned
        # A rebalance passes through an empty assignment, and often ends with the same one.
        if owned is self._announced or not owned or not self.connected:
            return
        try:
            self._expected = consumer.committed(owned)
        except Unavailable:
            return
        if owned != self._announced:
            counts = sorted(Counter(topic for topic, _ in owned).items())
            log.info("assigned partitions: %s", ", ".join(f"{n} of {t}" for t, n in counts))
        self._announced = owned
        for partition, offset in self._expected.items():
            self._watch.suspect(partition, Jump(offset, None))

    def _notice_a_fresh_start(self, records: list[Record]) -> None:
        if not (records and self._read_until):
            return
        read_until, self._read_until = self._read_until, 0.0
        if set(self._expected.values()) == {None} and records[0].timestamp < read_until:
            log.error(
                "group %s has no committed offsets here, though the store has been in use: they "
                "EXPIRED, or the group is new. Reading from the earliest, so verdicts may repeat",
                self._group,
            )

    def _watch_for_jumps(self, records: list[Record]) -> None:
        for partition, group in groupby(records, partition_of):
            run = list(group)
            if partition in self._expected:
                self._watch.suspect(partition, Jump(self._expected[partition], run[0].offset))
                self._expected[partition] = run[-1].offset + 1

    def _flush(self, consumer: Consumer) -> None:
        if not (owned := self._owned):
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
            self._flush(consumer)
