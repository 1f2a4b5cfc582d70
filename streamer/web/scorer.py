"""The server's copy of the model, kept current on a thread of its own."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from streamer.errors import Unavailable, UsageError
from streamer.intake.reader import Incoming
from streamer.learning.example import Label
from streamer.learning.explain import telling_words
from streamer.learning.judge import VerdictFields
from streamer.learning.policy import Blocking
from streamer.service.classifier import Classifier
from streamer.service.follower import Follower
from streamer.service.keeper import Keeper
from streamer.service.patience import Patience, Stopped
from streamer.settings import Settings
from streamer.store.store import Store
from streamer.text.document import Document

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
        self._keeper = Keeper(store, settings.state, role="review")
        self._classifier = Classifier(store, settings.policy)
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
                self._keeper.close()

    def serve(self, batch: Sequence[Incoming]) -> list[bytes]:
        """Verdicts, remembered as a worker's are."""
        with self._model() as follower:
            now = time.time()
            return self._classifier.serve(follower, batch, [now] * len(batch), now)[1].verdicts

    def preview(self, document: Document, author: str | None = None) -> VerdictFields:
        with self._model() as follower:
            return self._classifier.preview(follower, [Incoming("", document, author)]).verdicts[0]

    def is_approved(self, document: Document) -> bool:
        with self._model() as follower:
            return follower.model.is_approved(document)

    def telling_words(self, text: str, label: Label) -> list[tuple[str, float]]:
        """Empty for a label from before the task changed, and while there is no model: people
        can label without it."""
        if not self._loaded.wait(_MARKING_SECONDS) or self.broken:
            return []
        with self._model() as follower:
            model = follower.model
            if not (model.ready and model.task.has_label(label)):
                return []
            words = telling_words(model, text, label, _TELLING_WORDS)
        return [(word, weight) for word, weight in words if weight >= _TELLING_SHARE * words[0][1]]

    @property
    def lacks_labels(self) -> bool:
        with self._lock:
            return self._keeper.serving is not None and not self._keeper.serving.model.ready

    def standing(self) -> Standing:
        with self._model() as follower:
            model = follower.model
            blocking = self._classifier.blocking(follower, time.time())
            return Standing(follower.version, model.ready, blocking, list(model.drifts))

    @contextmanager
    def _model(self) -> Iterator[Follower]:
        if not self._loaded.wait(LOADING_SECONDS):
            raise Unavailable("the model is still loading")
        with self._lock:
            if self.broken or self._keeper.serving is None:
                raise Unavailable("the model has stopped: see the server's log")
            yield self._keeper.serving

    def _keep(self) -> None:
        patience, pause = Patience(self._stop), 0.0
        try:
            while not self._stop.wait(pause):
                # Locks are not fair: without a pause, a long build would shut requests out.
                pause = _TURN_SECONDS if patience.persist(self._step) else _IDLE_SECONDS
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
            more = self._keeper.work(_LEARNING_SECONDS)
            if self._keeper.serving and not self._keeper.behind and not self._loaded.is_set():
                self._keeper.serving.model.warm_up()
                self._loaded.set()
            return more
