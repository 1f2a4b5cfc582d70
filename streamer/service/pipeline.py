"""The order that keeps data safe: store, publish, and only then commit the offsets. After a crash
the records come again, so each step may safely be repeated."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from streamer.errors import Unreadable
from streamer.intake.reader import Reader
from streamer.kafka.driver import Record
from streamer.kafka.inbox import GroupInbox
from streamer.kafka.outbox import ConfirmingOutbox
from streamer.metrics.instruments import Instruments
from streamer.service.dead_letters import Reject, send_dead_letters
from streamer.service.measuring import count_served
from streamer.service.reading_time import ReadingTime
from streamer.service.replayer import LogReplayer
from streamer.service.retry import Retry
from streamer.service.scoring import ScoringService
from streamer.settings import Settings
from streamer.store.labels.submission import Source
from streamer.store.messages.expiry import EXPIRY_STEP, last_seq
from streamer.store.store import Store

log = logging.getLogger("streamer.worker")

T = TypeVar("T")
_REASONS_LOGGED = 5


class Pipeline:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        inbox: GroupInbox,
        outbox: ConfirmingOutbox,
        metrics: Instruments,
        retry: Retry,
    ) -> None:
        self._topics, self._reader = settings.topics, Reader(settings.input)
        self._store, self._inbox, self._outbox, self._metrics = store, inbox, outbox, metrics
        self._with_retry = retry.call
        self._stored_at_last_expiry: int | None = None
        self.reading_time = ReadingTime()
        self.scoring = ScoringService(store, settings.policy, self.reading_time)

    def handle_messages(self, replayer: LogReplayer, records: Sequence[Record]) -> None:
        batch, sources, rejects = self._read("messages", records, self._reader.message)
        if batch:
            sent = [record.timestamp for record in sources]
            judged, stored = self._with_retry(
                lambda: self.scoring.serve(replayer, batch, sent, time.time())
            )
            # The store may have given a message another id than it was read with.
            ids = [verdict["id"].encode() for verdict in judged.verdicts]
            keyed = list(zip(ids, stored.verdicts, strict=True))
            refused = self._with_retry(lambda: self._outbox.deliver(self._topics.verdicts, keyed))
            rejects += [
                Reject(sources[row], f"Kafka refused its verdict: {why}")
                for row, why in refused.items()
            ]
            count_served(self._metrics, judged, stored)
            self._metrics.confirmed(sent, time.time())
        self._dead_letter(rejects)
        self._inbox.commit(records)

    def handle_feedback(self, replayer: LogReplayer, records: Sequence[Record]) -> None:
        labels, sources, rejects = self._read("feedback", records, self._reader.feedback)
        self._metrics.feedback.labels("refused").inc(len(rejects))
        batch = [(*label, Source(*record)) for label, record in zip(labels, sources, strict=True)]
        receipts = self._with_retry(lambda: self.scoring.take_labels(replayer, batch, time.time()))
        for record, receipt in zip(sources, receipts, strict=True):
            self._metrics.feedback.labels(receipt.fate).inc()
            if receipt.delay is not None:
                self._metrics.label_delay.observe(receipt.delay)
            if receipt.fate == "refused":
                rejects.append(Reject(record, receipt.reason))
        self._dead_letter(rejects)
        self._inbox.commit(records)

    def expire(self, now: float) -> bool:
        """Delete old messages, and give up on labels whose message never came. Returns whether
        more may be due."""
        overdue = self._store.overdue_labels(now)
        if overdue:
            reason = "no message with this id and revision came within the retention"
            self._dead_letter([Reject(Record(*source), reason) for source in overdue.values()])
            self._store.drop_waiting(list(overdue))
        return self._expire_messages(now) or bool(overdue)

    def _expire_messages(self, now: float) -> bool:
        """Delete up to one step more messages than were stored since the last call, so that a
        backlog shrinks at any rate of traffic."""
        before, stored = self._stored_at_last_expiry, last_seq(self._store.db)
        self._stored_at_last_expiry = stored
        added = 0 if before is None else stored - before
        steps = 1 + round(added / EXPIRY_STEP)
        return all(self._store.expire_messages(now) == EXPIRY_STEP for _ in range(steps))

    def _read(
        self,
        stream: str,
        records: Sequence[Record],
        read: Callable[[bytes, bytes | None], T | None],
    ) -> tuple[list[T], list[Record], list[Reject]]:
        """What could be read, the record of each of those, and the unreadable records."""
        batch, sources, rejects = [], [], []
        for record in records:
            try:
                if record.value is None:
                    self._metrics.skipped.labels(stream, "tombstone").inc()
                elif (item := read(record.value, record.key)) is None:
                    self._metrics.skipped.labels(stream, "no_message").inc()
                else:
                    batch.append(item)
                    sources.append(record)
            except Unreadable as problem:
                rejects.append(Reject(record, str(problem)))
        return batch, sources, rejects

    def _dead_letter(self, rejects: Sequence[Reject]) -> None:
        if not rejects:
            return
        self._with_retry(
            lambda: send_dead_letters(self._outbox, self._topics.dead_letters, rejects)
        )
        for record, _ in rejects:
            source = "feedback" if record.topic == self._topics.feedback else "messages"
            self._metrics.dead_letters.labels(source).inc()
        for record, reason in rejects[:_REASONS_LOGGED]:
            # The reason for refusing feedback may quote its label, which could be any text.
            if record.topic == self._topics.feedback:
                reason = f"unusable feedback; topic {self._topics.dead_letters} says why"
            where = record.topic, record.partition, record.offset
            log.warning("dead letter from %s[%d]@%d: %s", *where, reason)
        if len(rejects) > _REASONS_LOGGED:
            log.warning("%d more dead letters", len(rejects) - _REASONS_LOGGED)
