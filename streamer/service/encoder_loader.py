"""Fetch a pretrained model in a thread, for a process that must go on serving meanwhile."""

import logging
import threading
import time

from streamer.errors import UsageError
from streamer.pretrained.encoder import Encoder

log = logging.getLogger("streamer.model")

RETRY_SECONDS = 60.0


class EncoderLoader:
    def __init__(self) -> None:
        self._loaded: Encoder | None = None
        self._thread: threading.Thread | None = None
        self._retry_at = 0.0

    def load(self, encoder: Encoder) -> None:
        """Here and now. Raises if it cannot."""
        encoder.load()
        self._loaded = encoder

    def has_loaded(self, encoder: Encoder) -> bool:
        """If not, it starts to."""
        if self._loaded and self._loaded.id == encoder.id:
            encoder.load()  # It is in memory, and this encoder now holds on to it.
            return True
        is_busy = self._thread is not None and self._thread.is_alive()
        if not is_busy and time.monotonic() >= self._retry_at:
            self._thread = threading.Thread(target=self._try, args=[encoder], daemon=True)
            self._thread.start()
        return False

    def _try(self, encoder: Encoder) -> None:
        self._retry_at = time.monotonic() + RETRY_SECONDS
        try:
            self.load(encoder)
            self._retry_at = 0.0
        except (UsageError, OSError) as problem:
            log.error("there is no second opinion for now: %s", problem)
