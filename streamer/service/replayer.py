"""One generation's model, following the label log."""

import logging
from collections.abc import Iterator
from importlib.metadata import version

import numpy as np
import orjson

from streamer.compiled import SOURCE_DIGEST
from streamer.store.generations import Generation
from streamer.store.snapshots import Snapshots
from streamer.store.store import Store
from streamer.task import Task
from streamer.training.example import Example
from streamer.training.model import Model

log = logging.getLogger("streamer.model")

_CODE = f"{SOURCE_DIGEST} {version('river')}"


class LogReplayer:
    def __init__(self, store: Store, generation: Generation) -> None:
        self._store = store
        self.generation = generation
        self.model = Model(generation.task, generation.settings)
        self.position = 0
        # True once an undo, an erasure or new settings call for a rebuild. This model goes on
        # learning new labels, to serve until then, but no longer equals a replay of the log.
        self.is_outdated = False
        self._saved_position: int | None = None
        self._seeded_to: int | None = 0  # None once every seed is learnt
        self._settling: Iterator[None] | None = None
        self._page_rows = max(10, 200 // self.model.heads.count)

    @property
    def version(self) -> str:
        return f"{self.generation.number}.{self.position}"

    def advance(self) -> bool:
        """Learn one page of the log: the seeds first, then feedback. False if that was the last."""
        if self._settling is not None:
            if next(self._settling, "done") == "done":
                self._settling = None
            return True
        seed, after = self._seeded_to is not None, self._seeded_to or self.position
        head, page = self._store.read_log(self.generation, seed, after, self._page_rows)
        self.is_outdated = head.generation.floor > self.generation.number
        examples = page.examples
        if head.generation.task != self.generation.task:
            examples = _within(self.generation.task, examples)
        self.model.learn(examples)
        if not seed:
            self.position = head.position if page.is_last else page.position
            return not page.is_last
        self._seeded_to = None if page.is_last else page.position
        if page.is_last:
            self._settling = self.model.settle_in_steps()
        return True

    def save(self, snapshots: Snapshots) -> None:
        number = self.generation.number
        if self._saved_position == self.position and number in snapshots.generations():
            return
        stamp = self._stamp(self.position)
        if self._store.head().generation.floor > number:
            return
        self._saved_position = self.position
        header = np.frombuffer(orjson.dumps([self.position, stamp]), np.uint8)
        snapshots.write(number, {"header": header, **self.model.snapshot()})
        # Checked after writing, so that an erasure meanwhile cannot leave this one behind.
        newest = self._store.head().generation
        snapshots.keep_only(max(number, newest.floor), newest.number)

    def restore(self, snapshots: Snapshots) -> bool:
        arrays = snapshots.read(self.generation.number)
        if arrays is None or "header" not in arrays:
            return False
        position, stamp = orjson.loads(arrays["header"].tobytes())
        if stamp != self._stamp(position):
            log.info("the snapshot is from other code or another log: rebuilding")
            return False
        self.model.load(arrays)
        self.position, self._saved_position, self._seeded_to = position, position, None
        return True

    def _stamp(self, position: int) -> str:
        """A snapshot is valid only for the code and the log that made it. This identifies both."""
        return f"{_CODE} {self.generation.token} {self._store.log_stamp(position)}"


def _within(task: Task, examples: list[Example]) -> list[Example]:
    """The labels without any classes that were added after this task."""
    kept = []
    for example in examples:
        truth, replaces = task.known_part(example.truth), task.known_part(example.replaces)
        served = example.served
        if served and not served.fits(task):
            served = None
        if truth is not None or replaces is not None:
            kept.append(example._replace(truth=truth, replaces=replaces, served=served))
    return kept
