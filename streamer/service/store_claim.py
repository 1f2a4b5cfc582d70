"""A starting worker's claim on the store for its consumer group."""

import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from streamer.errors import Unavailable, UsageError
from streamer.store import roster
from streamer.store.store import Store


class StoreClaim:
    """Made under the name with which the worker's model reports to the roster from then on."""

    def __init__(self, store: Store, name: str, place: str, group: str) -> None:
        self._store = store
        self._holder = roster.Holder(name, socket.gethostname(), place, 0, 0.0, group)
        self._rival_seen_at: float | None = None

    def take(self) -> None:
        """Waits until another group's worker either reports again or proves to be dead."""
        generation = self._store.head().generation.number
        holder = self._holder._replace(generation=generation, seen_at=time.time())
        try:
            roster.enrol(self._store, holder)
        except roster.OtherGroup as refusal:
            rival = refusal.rival
            self._rival_seen_at = self._rival_seen_at or rival.seen_at
            if rival.seen_at > self._rival_seen_at:
                raise
            raise Unavailable(
                f"a worker on {rival.host} uses this store for group {rival.kafka_group}, "
                "unless it has just been killed"
            ) from None

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        """For steps, such as compiling the kernels, that outlast `roster.SILENT_SECONDS`."""
        done = threading.Event()

        def beat() -> None:
            while not done.wait(roster.BEAT_SECONDS):
                with suppress(Unavailable):
                    roster.renew(self._store, self._holder._replace(seen_at=time.time()))

        with ThreadPoolExecutor(1, "store-claim") as thread:
            beating = thread.submit(beat)
            try:
                yield
            finally:
                done.set()
        beating.result()

    def release(self) -> None:
        """The store may be why the worker stops. The claim then lapses by itself."""
        with suppress(Unavailable, UsageError):
            roster.renew(self._store, self._holder._replace(seen_at=0.0))
