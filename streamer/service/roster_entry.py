"""This process's entry in the roster, the store's list of the processes that hold a model."""

import secrets
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from streamer.errors import Unavailable, UsageError
from streamer.store import roster
from streamer.store.snapshots import Snapshots
from streamer.store.store import Store


class RosterEntry:
    def __init__(self, store: Store, snapshots: Snapshots, role: str, group: str | None) -> None:
        self._store, self._snapshots = store, snapshots
        name = f"{role}-{secrets.token_hex(8)}"
        self._holder = roster.Holder(name, socket.gethostname(), snapshots.place(), 0, 0.0, group)
        self._rival_seen_at: float | None = None

    def report(self, generation: int, now: float) -> None:
        # The state folder may have been deleted or replaced since the last report.
        with suppress(OSError):
            self._holder = self._holder._replace(place=self._snapshots.place())
        roster.report(self._store, self._holder._replace(generation=generation, seen_at=now))

    def claim(self) -> None:
        """Take the store for this consumer group. If another group's worker is listed, this raises
        `Unavailable` until that worker reports again (a refusal) or has been silent too long."""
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
        """Renew the claim from a thread, during slow steps such as compiling the kernels."""
        done = threading.Event()

        def beat() -> None:
            while not done.wait(roster.BEAT_SECONDS):
                with suppress(Unavailable):
                    roster.renew(self._store, self._holder._replace(seen_at=time.time()))

        with ThreadPoolExecutor(1, "roster") as thread:
            beating = thread.submit(beat)
            try:
                yield
            finally:
                done.set()
        beating.result()

    def release(self) -> None:
        """If the store is down, the claim expires by itself."""
        with suppress(Unavailable, UsageError):
            roster.renew(self._store, self._holder._replace(seen_at=0.0))
