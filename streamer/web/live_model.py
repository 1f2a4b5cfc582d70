"""The use cases with a model that a background thread keeps current."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from streamer.api.use_cases import UseCases
from streamer.errors import Unavailable, UsageError
from streamer.service import screening
from streamer.service.model_manager import ModelManager
from streamer.service.reading_time import ReadingTime
from streamer.service.replayer import LogReplayer
from streamer.service.retry import Retry, Stopped
from streamer.settings import Settings
from streamer.store.labels.log import Head
from streamer.store.store import Store
from streamer.task import Task

log = logging.getLogger("streamer.web")

# How long a request waits for the model to load, and for how long after the start pages do.
LOADING_SECONDS, _PAGE_SECONDS = 30.0, 3.0
_LEARNING_SECONDS, _IDLE_SECONDS, _TURN_SECONDS = 0.02, 0.2, 0.002
_STALLED_SECONDS = 1.0


class _SharingManager(ModelManager):
    """It works under the model's lock, but lets requests use the model while it saves a snapshot or
    writes to the store. Those steps may take long, and change nothing that scoring reads: a
    snapshot trains the trees on the rows that wait, but scores come from a copy of them."""

    def __init__(self, store: Store, state: Path, lock: threading.Lock) -> None:
        super().__init__(store, state, role="review")
        self._lock = lock

    def _housekeep(self, head: Head, now: float) -> None:
        with self._unlocked():
            super()._housekeep(head, now)

    def _switch(self, built: LogReplayer) -> None:
        with self._unlocked():
            super()._switch(built)

    @contextmanager
    def _unlocked(self) -> Iterator[None]:
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()


class LiveUseCases(UseCases):
    def __init__(self, store: Store, settings: Settings) -> None:
        self._reading_time = ReadingTime()
        super().__init__(store, settings, self._reading_time)
        # To use the model takes `_lock`. To change it or save it takes `_learning` before that.
        self._learning, self._lock = threading.Lock(), threading.Lock()
        self._writing_since = math.inf
        self._manager = _SharingManager(store, settings.state, self._lock)
        self._started, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._follow_the_log, name="model", daemon=True)
        self.broken, self._patient_until = False, time.monotonic() + _PAGE_SECONDS
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        if not self.broken:
            with self._learning, self._lock, suppress(Unavailable):
                self._manager.close()

    @contextmanager
    def replayer(self) -> Iterator[LogReplayer]:
        self._serving()
        with self._lock:
            yield self._serving()

    @contextmanager
    def _replayer_for_a_write(self, teaches: bool = False) -> Iterator[LogReplayer]:
        self._serving()
        with self._learning if teaches else nullcontext(), self.replayer() as replayer:
            self._writing_since = time.monotonic()
            try:
                yield replayer
            finally:
                self._writing_since = math.inf

    @contextmanager
    def _replayer_for_a_page(self) -> Iterator[LogReplayer | None]:
        """None while the model is missing, or is held by a request that waits for the store."""
        has_model = self._has_model()
        while has_model and time.monotonic() - self._writing_since < _STALLED_SECONDS:
            if self._lock.acquire(timeout=_STALLED_SECONDS / 10):
                try:
                    yield self._serving()
                finally:
                    self._lock.release()
                return
        yield None

    def _serving(self) -> LogReplayer:
        """Without the lock, only its plain attributes may be read."""
        if not self._started.wait(LOADING_SECONDS):
            raise Unavailable("the model is still loading")
        if self.broken or self._manager.serving is None:
            raise Unavailable("the model has stopped: see the server's log")
        return self._manager.serving

    @property
    def serving_task(self) -> Task | None:
        serving = self._manager.serving
        return serving.model.task if serving else None

    def deletes_messages(self) -> bool:
        """With Kafka, a worker may yet start."""
        return not self.settings.web.kafka and super().deletes_messages()

    def why_unready(self) -> str | None:
        if self.broken:
            return "the model has stopped"
        return None if self._started.is_set() else "the model is loading"

    def _note_if_idle(self) -> None:
        if not self._lock.locked():  # No other request waits.
            self._reading_time.add_spare()

    def _has_model(self) -> bool:
        """It is waited for only just after the start, when it is likely to come soon."""
        return (
            self._started.wait(max(0.0, self._patient_until - time.monotonic())) and not self.broken
        )

    def _follow_the_log(self) -> None:
        retry, pause = Retry(self._stop), 0.0
        try:
            while not self._stop.wait(pause):
                # Without a pause this thread would keep the lock from requests for a whole build.
                pause = _TURN_SECONDS if retry.call(self._step) else _IDLE_SECONDS
        except Stopped:
            pass
        except Exception as error:
            self.broken, is_bug = True, not isinstance(error, UsageError)
            log.error("the model has stopped: %s", error, exc_info=is_bug)
        finally:
            self._started.set()

    def _step(self) -> bool:
        with self._learning, self._lock:
            more = self._manager.work(_LEARNING_SECONDS)
            if self._manager.serving and not self._manager.behind and not self._started.is_set():
                self._manager.serving.model.warm_up()
                screening.warm_up()
                self._started.set()
        return self.expire_messages(time.time()) or more
