"""The server's copy of the model, kept current on a thread of its own."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from streamer.decisions.explain import telling_words
from streamer.decisions.policy import Blocking
from streamer.errors import Unavailable, UsageError
from streamer.intake.reader import Incoming
from streamer.service.model_manager import ModelManager
from streamer.service.replayer import LogReplayer
from streamer.service.retry import Retry, Stopped
from streamer.service.scoring import ScoringService
from streamer.settings import Settings
from streamer.store.store import Store
from streamer.task import Label
from streamer.text.document import Document
from streamer.verdict import Verdict

log = logging.getLogger("streamer.web")

LOADING_SECONDS, _MARKING_SECONDS = 30.0, 1.0
_LEARNING_SECONDS, _IDLE_SECONDS, _TURN_SECONDS = 0.02, 0.2, 0.002
# A word tells if it weighs at least this share of the one that tells most.
_TELLING_WORDS, _TELLING_SHARE = 5, 0.2


class Standing(NamedTuple):
    version: str
    ready: bool
    blocking: Blocking
    drifts: list[float]


class Scorer:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._manager = ModelManager(store, settings.state, role="review")
        self._scoring = ScoringService(store, settings.policy)
        self._lock = threading.Lock()
        self._loaded, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep, name="model", daemon=True)
        self.broken = False
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        if not self.broken:
            with self._lock, suppress(Unavailable):
                self._manager.close()

    def serve(self, batch: Sequence[Incoming]) -> list[bytes]:
        """Verdicts, remembered as a worker's are."""
        with self._model() as replayer:
            now = time.time()
            return self._scoring.serve(replayer, batch, [now] * len(batch), now)[1].verdicts

    def preview(self, document: Document, author: str | None = None) -> Verdict:
        with self._model() as replayer:
            return self._scoring.preview(replayer, [Incoming("", document, author)]).verdicts[0]

    def is_approved(self, document: Document) -> bool:
        with self._model() as replayer:
            return replayer.model.is_approved(document)

    def telling_words(self, text: str, label: Label) -> list[tuple[str, float]]:
        """Empty for a label from before the task changed, and while there is no model: people
        can label without it."""
        if not self._loaded.wait(_MARKING_SECONDS) or self.broken:
            return []
        with self._model() as replayer:
            model = replayer.model
            if not (model.ready and model.task.has_label(label)):
                return []
            words = telling_words(model, text, label, _TELLING_WORDS)
        return [(word, weight) for word, weight in words if weight >= _TELLING_SHARE * words[0][1]]

    @property
    def lacks_labels(self) -> bool:
        with self._lock:
            return self._manager.serving is not None and not self._manager.serving.model.ready

    def standing(self) -> Standing:
        with self._model() as replayer:
            model = replayer.model
            blocking = self._scoring.blocking(replayer, time.time())
            return Standing(replayer.version, model.ready, blocking, list(model.drifts))

    @contextmanager
    def _model(self) -> Iterator[LogReplayer]:
        if not self._loaded.wait(LOADING_SECONDS):
            raise Unavailable("the model is still loading")
        with self._lock:
            if self.broken or self._manager.serving is None:
                raise Unavailable("the model has stopped: see the server's log")
            yield self._manager.serving

    def _keep(self) -> None:
        retry, pause = Retry(self._stop), 0.0
        try:
            while not self._stop.wait(pause):
                # Locks are not fair: without a pause, a long build would shut requests out.
                pause = _TURN_SECONDS if retry.call(self._step) else _IDLE_SECONDS
        except Stopped:
            pass
        except Exception as error:
            self.broken = True
            log.error(
                "the model has stopped: %s", error, exc_info=not isinstance(error, UsageError)
            )
        finally:
            self._loaded.set()

    def _step(self) -> bool:
        with self._lock:
            more = self._manager.work(_LEARNING_SECONDS)
            if self._manager.serving and not self._manager.behind and not self._loaded.is_set():
                self._manager.serving.model.warm_up()
                self._loaded.set()
            return more
