"""One worker: the loop that shares its time among verdicts, labels, learning and expiry."""

import logging
import threading
import time
from collections import deque
from contextlib import ExitStack, closing, suppress

from streamer.errors import Unavailable
from streamer.events import Scope
from streamer.kafka.clients import ensure_topics
from streamer.kafka.driver import Record, size_of
from streamer.kafka.inbox import GroupInbox
from streamer.kafka.outbox import ConfirmingOutbox
from streamer.metrics.instruments import Instruments
from streamer.metrics.server import serve_metrics
from streamer.quality.figures import Quality
from streamer.service import screening
from streamer.service.configuring import wanted_model
from streamer.service.measuring import current_quality
from streamer.service.model_manager import ModelManager
from streamer.service.pipeline import Pipeline
from streamer.service.replayer import LogReplayer
from streamer.service.retry import Retry, Stopped
from streamer.settings import Settings
from streamer.store import policies, roster
from streamer.store.labels.silence import label_the_unremoved
from streamer.store.locks import Lock
from streamer.store.store import Store
from streamer.store.watchdog import watching_for_frozen_peers

log = logging.getLogger("streamer.worker")

IDLE_POLL_SECONDS = 0.25
LEARNING_SECONDS, OUTAGE_LEARNING_SECONDS = 0.02, 5.0
# A burst of labels waits in memory, up to these limits, and is handled a slice between polls, so
# that it does not hold up verdicts.
FEEDBACK_SLICE, FEEDBACK_HELD, FEEDBACK_HELD_BYTES = 200, 50_000, 30_000_000
LABELS_LEFT_SECONDS = 1.0
STALLED_SECONDS = 120.0
STALLED_TIMEOUTS = 8  # One turn of the loop may wait out several of Kafka's request timeouts.


class Worker:
    def __init__(self, settings: Settings, stop: threading.Event) -> None:
        self._settings, self._stop = settings, stop
        self._retry = Retry(stop)
        self._store: Store | None = None
        self._inbox: GroupInbox | None = None
        self._feedback: deque[Record] = deque()
        self._feedback_bytes = 0
        self._labels_due: float | None = None
        self._upkeep_due = 0.0
        self.metrics = Instruments(self._quality, settings.policy.communities)
        self.metrics_url: str | None = None

    def run(self) -> None:
        """Run until `stop` is set. The current batch is finished first."""
        settings, with_retry = self._settings, self._retry.call
        with ExitStack() as stack, suppress(Stopped):
            probes = {"/healthz": self._why_unhealthy, "/readyz": self._why_unready}
            serving = serve_metrics(settings.metrics, self.metrics.registry, probes)
            self.metrics_url = stack.enter_context(serving)
            log.info("metrics at %s/metrics", self.metrics_url)
            model = with_retry(lambda: wanted_model(settings))
            store = self._store = stack.enter_context(with_retry(lambda: Store(settings)))
            stack.enter_context(watching_for_frozen_peers(store.db))
            manager = ModelManager(store, settings.state, kafka_group=settings.kafka.group)
            with_retry(manager.roster_entry.claim)
            stack.callback(manager.roster_entry.release)
            with manager.roster_entry.kept_alive():
                task, topics = settings.task.declared(), settings.topics
                generation = with_retry(lambda: store.configure(task, model, time.time()))
                settings.policy.check_against(generation.task)
                with_retry(lambda: policies.adopt(store.db, settings.policy))
                with_retry(store.announce)
                inbox = GroupInbox(
                    settings.kafka,
                    [topics.messages, topics.feedback],
                    resuming=any(with_retry(lambda: store.traffic_since(0))),
                    store_id=with_retry(lambda: roster.store_id(store)),
                    outputs=[topics.verdicts, topics.dead_letters],
                )
                stack.enter_context(closing(inbox))
                outbox = stack.enter_context(closing(ConfirmingOutbox(settings.kafka)))
                pipeline = Pipeline(settings, store, inbox, outbox, self.metrics, self._retry)
                while manager.serving is None and not self._stop.is_set():
                    with_retry(lambda: manager.work(0.5))
                if manager.serving:
                    manager.serving.model.warm_up()
                    screening.warm_up()
            self._retry.while_waiting = lambda: self._during_outage(manager)
            with suppress(Stopped):
                self._connect(inbox)
                self._inbox = inbox
                self._loop(inbox, manager, pipeline)
            # A bug skips this snapshot, since it may have left the model half way through a label.
            with suppress(Unavailable):
                manager.close()
        log.info("stopped")

    def _connect(self, inbox: GroupInbox) -> None:
        kafka, topics = self._settings.kafka, self._settings.topics
        if created := self._retry.call(self._ensure_topics):
            log.info("created topics %s", ", ".join(created))
        self._retry.call(inbox.check_group)
        source = topics.messages, topics.feedback, kafka.servers, kafka.client
        log.info("reading %s and %s from %s with %s", *source)

    def _ensure_topics(self) -> list[str]:
        names = list(self._settings.topics.model_dump().values())
        return ensure_topics(self._settings.kafka, names, self._settings.input.max_record_bytes)

    def _replace_deleted_topics(self) -> None:
        if self._inbox and self._inbox.monitor.missing:
            for topic in self._ensure_topics():
                log.error("topic %s had been deleted, with its records; created it again", topic)

    def _during_outage(self, manager: ModelManager) -> None:
        # Go on rebuilding the model, so that an erasure does not have to wait for the broker.
        manager.work(OUTAGE_LEARNING_SECONDS)
        self._replace_deleted_topics()

    def _loop(self, inbox: GroupInbox, manager: ModelManager, pipeline: Pipeline) -> None:
        limit, busy = self._settings.kafka.batch_size, False
        while not self._stop.is_set():
            assert manager.serving is not None
            idle = _seconds_idle()
            records = inbox.poll(limit, 0 if busy or self._feedback else IDLE_POLL_SECONDS)
            pipeline.reading_time.add_spare(_seconds_idle() - idle)
            started = time.monotonic()
            self._handle(records, manager.serving, pipeline)
            # Under heavy traffic learning gets as long as the batch took, and so keeps up.
            seconds = max(LEARNING_SECONDS, min(time.monotonic() - started, 0.1))
            busy = self._retry.call(lambda: manager.work(seconds))  # noqa: B023
            if time.monotonic() >= self._upkeep_due:
                self._retry.call(lambda: self._upkeep(inbox, manager, pipeline))

    def _handle(self, records: list[Record], replayer: LogReplayer, pipeline: Pipeline) -> None:
        feedback, held = self._settings.topics.feedback, self._feedback
        messages = [record for record in records if record.topic != feedback]
        if len(messages) < len(records):
            held.extend(new := [record for record in records if record.topic == feedback])
            self._feedback_bytes += size_of(new)
        if messages:
            pipeline.handle_messages(replayer, messages)
        if not held or (messages and self._leaves_labels_for_later()):
            return
        self._labels_due = None
        while due := [held.popleft() for _ in range(min(len(held), FEEDBACK_SLICE))]:
            pipeline.handle_feedback(replayer, due)
            self._feedback_bytes -= size_of(due)
            if not self._holds_too_much():
                break

    def _leaves_labels_for_later(self) -> bool:
        """While another writer has the log, messages are a better use of the time than waiting."""
        assert self._store is not None
        now, db = time.monotonic(), self._store.db
        self._labels_due = self._labels_due or now + LABELS_LEFT_SECONDS
        if now >= self._labels_due or self._holds_too_much():
            return False
        return not self._retry.call(lambda: db.is_free(Lock.LOG))

    def _holds_too_much(self) -> bool:
        return len(self._feedback) > FEEDBACK_HELD or self._feedback_bytes > FEEDBACK_HELD_BYTES

    def _upkeep(self, inbox: GroupInbox, manager: ModelManager, pipeline: Pipeline) -> None:
        self._replace_deleted_topics()
        assert self._store is not None
        more = label_the_unremoved(self._store, pipeline.scoring.policy, time.time())
        more |= pipeline.expire(time.time())
        self._upkeep_due = time.monotonic() + (0 if more else 1)
        lag, topics = inbox.lag(), self._settings.topics
        self.metrics.lag.labels("messages").set(lag.get(topics.messages, 0))
        self.metrics.lag.labels("feedback").set(lag.get(topics.feedback, 0) + len(self._feedback))
        if serving := manager.serving:
            self.metrics.generation.set(serving.generation.number)
            self.metrics.position.set(serving.position)
            self.metrics.behind.set(manager.behind)
            self.metrics.ready.set(serving.model.ready)
            self.metrics.blocking.set(pipeline.scoring.blocks(serving, time.time()))
            self.metrics.drifts.set(len(serving.model.drifts))
            self.metrics.last_drift.set(max(serving.model.drifts, default=0))

    def _quality(self, scope: Scope) -> dict[str, Quality]:
        window = self._settings.metrics.window
        return current_quality(self._store, window, scope) if self._store else {}

    def _why_unhealthy(self) -> str | None:
        silent = time.monotonic() - self._retry.heartbeat
        limit = max(STALLED_SECONDS, STALLED_TIMEOUTS * self._settings.kafka.request_timeout)
        return f"the loop has been silent for {silent:.0f} s" if silent > limit else None

    def _why_unready(self) -> str | None:
        if self._inbox is None:
            return self._retry.outage or "the model is loading"
        return self._retry.outage or (None if self._inbox.connected else "no broker answers")


def _seconds_idle() -> float:
    """A clock that runs only while this process uses no processor."""
    return time.monotonic() - time.process_time()
