"""Wait out an outage of the broker or the database, unless asked to stop."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from streamer.errors import Unavailable, UsageError

log = logging.getLogger("streamer.worker")

T = TypeVar("T")
_LONGEST_PAUSE = 2.0


class Stopped(Exception):
    """Asked to stop during an outage. What was not committed will be delivered again."""


class Retry:
    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self.outage: str | None = None
        self.heartbeat = time.monotonic()
        self.while_waiting: Callable[[], object] = lambda: None

    def call(self, attempt: Callable[[], T]) -> T:
        pause = 0.1
        while True:
            self.heartbeat = time.monotonic()
            try:
                result = attempt()
            except UsageError:
                raise  # `StoreReplaced` is `Unavailable` too, but waiting would not mend it.
            except Unavailable as problem:
                if self.outage is None:
                    log.error("%s; nothing is lost, trying again", problem)
                self.outage = str(problem)
                if self._stop.wait(pause):
                    raise Stopped from None
                with suppress(Unavailable):
                    self.while_waiting()
                pause = min(2 * pause, _LONGEST_PAUSE)
                continue
            if self.outage is not None:
                self.outage = None
                log.info("working again")
            return result
