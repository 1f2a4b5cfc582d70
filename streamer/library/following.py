"""The use cases for a program that keeps a store open. Each call first catches up with the label
log, so no background thread is needed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from streamer.api.use_cases import UseCases
from streamer.errors import Unavailable, UsageError
from streamer.service.model_manager import ModelManager
from streamer.service.replayer import LogReplayer
from streamer.settings import Settings
from streamer.store.store import Store

_STEP_SECONDS = 0.02


class FollowingUseCases(UseCases):
    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store, settings)
        self._manager = ModelManager(store, settings.state, role="library")
        self._lock, self._is_closed = threading.Lock(), False
        while self._manager.work(1.0):
            pass

    def close(self) -> None:
        with self._lock, suppress(Unavailable):
            if not self._is_closed:
                self._is_closed = True
                self._manager.close()

    def check_open(self) -> None:
        if self._is_closed:
            raise UsageError("this filter is closed: call streamer.open again")

    @contextmanager
    def replayer(self) -> Iterator[LogReplayer]:
        with self._lock:
            self.check_open()
            try:
                yield self._catch_up()
            except (Unavailable, UsageError):
                raise
            except BaseException:
                # Ctrl-C or a bug may have left the model half way through a label. It must be
                # neither used nor saved, so the next call loads it again.
                self._manager.serving = self._manager.building = None
                raise

    def _catch_up(self) -> LogReplayer:
        """Waits for a rebuild after an undo or an erasure. The rebuild that follows corrected
        labels is not urgent, and only advances by a step."""
        manager = self._manager
        while True:
            manager.work(_STEP_SECONDS)
            serving, building = manager.serving, manager.building
            if serving is None or manager.behind:
                continue
            if building is None or building.generation.floor <= serving.generation.number:
                return serving
