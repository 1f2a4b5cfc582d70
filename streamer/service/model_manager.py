"""Keeps a model current: follows the log, and builds each new generation beside the one in use.

A generation is one version of the label log and the settings. An undo, for example, starts the
next. All the work is done in short steps on the caller's thread, since a second thread would take
the GIL from the worker at every row that it stores.
"""

import logging
import time
from collections.abc import Callable
from pathlib import Path

from streamer.errors import UsageError
from streamer.pretrained.encoder import Encoder
from streamer.service import model_summary
from streamer.service.encoder_loader import EncoderLoader
from streamer.service.replayer import LogReplayer
from streamer.service.roster_entry import RosterEntry
from streamer.store import roster
from streamer.store.generations import Generation
from streamer.store.labels.log import Head
from streamer.store.snapshots import Snapshots
from streamer.store.store import Store

log = logging.getLogger("streamer.model")

SNAPSHOT_SECONDS = 300.0
# A corrected label is unlearnt only roughly until the next rebuild. That starts after this long,
# or after ten times as long as the last rebuild took.
TIDY_SECONDS = 60.0
# Labels are encoded a few at a time, between batches. If many await that at a start, a *stand-in*
# with no second opinion serves until they are done. So does one while a new network is fetched.
_ENCODED_A_STEP, _MANY_TO_ENCODE = 2, 100


class ModelManager:
    def __init__(
        self, store: Store, state: Path, role: str = "worker", kafka_group: str | None = None
    ) -> None:
        self._store, self._state, self._snapshots = store, state, Snapshots(state)
        self.roster_entry = RosterEntry(store, self._snapshots, role, kafka_group)
        # A library call waits for the whole model, as a command does.
        self._must_not_wait, self._loader = role != "library", EncoderLoader()
        self.serving: LogReplayer | None = None
        self.building: LogReplayer | None = None
        self.behind = 0  # labels logged and not yet learnt
        self._build_seconds = 0.0
        self._saved_at = self._reported_at = 0.0

    def work(self, seconds: float) -> bool:
        """Spend about this long on new labels, and as long again on any rebuild, so that neither
        can hold up the other. Returns whether work remains."""
        head = self._store.head()
        self._check_not_restored(head)
        self._begin_building(head.generation)
        self._housekeep(head, time.time())
        serving, more = self.serving, False
        if serving and serving.position < head.position:
            drifts = len(serving.model.drifts)
            more = _advance(serving, seconds)
            if len(serving.model.drifts) > drifts:
                log.warning("drift: the error on fair labels has risen (%s)", serving.version)
        if self.building:
            started = time.monotonic()
            if not _advance(self.building, seconds):
                self._switch(self.building)
            self._build_seconds += time.monotonic() - started
        self.behind = max(0, head.position - (self.serving.position if self.serving else 0))
        return more or self.building is not None or self._is_due(head.generation)

    def close(self) -> None:
        self._save()
        self._report(0.0)

    def _check_not_restored(self, head: Head) -> None:
        for held in filter(None, (self.serving, self.building)):
            own = held.generation
            stored = head.generation
            if stored.number != own.number:
                stored = self._store.generation(own.number) or stored
            if stored.token != own.token or held.position > head.position:
                raise UsageError(
                    "the store has gone back in time under this worker, or another store has "
                    "taken its place, as after a restore: stop all workers, rewind the consumer "
                    "group, and start them again"
                )

    def _begin_building(self, newest: Generation) -> None:
        if self.serving is None and self.building is None:
            self._snapshots.keep_only(newest.floor, newest.number)
            self._resume(newest)
        if not self._is_due(newest):
            return
        self._snapshots.keep_only(newest.floor, newest.number)
        self.building = None
        self.building, self._build_seconds = self._replayer(newest), 0.0
        if not self.building.restore(self._snapshots):
            log.info("building generation %d (%s)", newest.number, newest.reason)
        if self._needs_stand_in(self.building):
            log.info("its second opinion will follow")
            self.building = LogReplayer(self._store, newest, is_stand_in=True)

    def _is_due(self, newest: Generation) -> bool:
        """Whether to start a build."""
        if self.building:
            # Only a new floor (as after an undo) restarts one. If every correction did, a long
            # build might never end.
            return self.building.generation.number < newest.floor
        if self.serving is None or self.serving.generation.number < newest.number:
            return True
        return self.serving.is_stand_in and self._loader.has_loaded(Encoder(newest.settings))

    def _needs_stand_in(self, replayer: LogReplayer) -> bool:
        if replayer.encoder is None:
            return False
        if self.serving and self._must_not_wait:
            return not self._loader.has_loaded(replayer.encoder)
        self._loader.load(replayer.encoder)
        is_far_behind = replayer.labels_to_encode(_MANY_TO_ENCODE) == _MANY_TO_ENCODE
        return self._must_not_wait and is_far_behind

    def _resume(self, newest: Generation) -> None:
        """Serve from an older snapshot that is still valid, while the newest model is built."""
        number = max(self._snapshots.generations(), default=0)
        if newest.floor <= number < newest.number:
            generation = self._store.generation(number)
            if generation and (older := self._replayer(generation)).restore(self._snapshots):
                if older.encoder:
                    self._loader.load(older.encoder)
                self.serving = older

    def _replayer(self, generation: Generation) -> LogReplayer:
        return LogReplayer(
            self._store, generation, _ENCODED_A_STEP if self._must_not_wait else None
        )

    def _switch(self, built: LogReplayer) -> None:
        if self._store.head().generation.floor > built.generation.number:
            return
        self.serving, self.building = built, None
        readiness = "" if built.model.ready else ": not ready, so every message is allowed"
        log.info("serving model %s%s", built.version, readiness)
        self._save()
        self._report(time.time())

    def _housekeep(self, head: Head, now: float) -> None:
        if now - self._reported_at > roster.BEAT_SECONDS:
            self._report(now)
        if self.building:
            return
        delay = max(TIDY_SECONDS, 10 * self._build_seconds)
        if head.stale_since is not None and now - head.stale_since > delay:
            self._store.tidy(now)
        if now - self._saved_at > SNAPSHOT_SECONDS:
            self._save()

    def _save(self) -> None:
        if self.serving:
            self.serving.save(self._snapshots)
        self._saved_at = time.time()

    def _report(self, now: float) -> None:
        if oldest := self.serving or self.building:
            self.roster_entry.report(oldest.generation.number, now)
            self._reported_at = now
        if self.serving and not self.behind:
            next_by = now + 2 * roster.BEAT_SECONDS if self._must_not_wait else 0.0
            model_summary.save(self._store, self._state, self.serving, next_by)


def _advance(replayer: LogReplayer, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while replayer.advance():
        # Encoding is so slow that it would use all the time given, for as long as labels come.
        if replayer.is_encoding or time.monotonic() >= deadline:
            return True
    return False


def current_model(
    store: Store,
    state: Path,
    save: bool = False,
    progress: Callable[[int], None] = lambda _: None,
) -> LogReplayer:
    """The newest generation's model with every label learnt, for a command that runs once."""
    snapshots = Snapshots(state)
    while True:
        replayer = LogReplayer(store, store.head().generation)
        replayer.restore(snapshots)
        while replayer.advance() and not replayer.is_outdated:
            progress(replayer.model.planner.all_rows)
        if store.head().generation.floor <= replayer.generation.number:
            if save:
                replayer.save(snapshots)
                model_summary.save(store, state, replayer)
            return replayer
