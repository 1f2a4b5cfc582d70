"""One generation's model, following the label log."""

import logging
from collections.abc import Iterator
from importlib.metadata import version

import numpy as np
import orjson
from sqlalchemy import Connection

from streamer.compiled import SOURCE_DIGEST
from streamer.learning import state
from streamer.learning.example import Example
from streamer.learning.model import Model
from streamer.store import log as label_log
from streamer.store.generations import Generation
from streamer.store.schema import labels
from streamer.store.snapshots import Snapshots
from streamer.store.store import Store
from streamer.task import Task, Truth

log = logging.getLogger("streamer.model")

_CODE = f"{SOURCE_DIGEST} {version('river')}"


class Follower:
    def __init__(self, store: Store, generation: Generation) -> None:
        self._store = store
        self.generation = generation
        self.model = Model(generation.task, generation.settings)
        self.position = 0
        # True once labels or settings have changed under this generation. Its model still learns
        # new labels, to serve until the next is built, but no longer equals a replay of the log.
        self.is_outdated = False
        self._saved_position: int | None = None
        self._seeded_to: int | None = 0  # None once every seed is learnt
        self._settling: Iterator[None] | None = None
        self._page_rows = max(10, 200 // self.model.heads.count)

    @property
    def version(self) -> str:
        return f"{self.generation.number}.{self.position}"

    def advance(self) -> bool:
        """Learn a little. False when there is nothing more."""
        if self._settling is not None:
            if next(self._settling, "done") == "done":
                self._settling = None
            return True
        seed, after = self._seeded_to is not None, self._seeded_to or self.position
        with self._store.db.read() as connection:
            head = label_log.head(connection)
            page = label_log.page(connection, self.generation, seed, after, self._page_rows)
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
            self._settling = self.model.settling()
        return True

    def save(self, snapshots: Snapshots) -> None:
        number = self.generation.number
        if self._saved_position == self.position and number in snapshots.generations():
            return
        with self._store.db.read() as connection:
            if label_log.head(connection).generation.floor > number:
                return
            stamp = self._stamp(connection, self.position)
        self._saved_position = self.position
        header = np.frombuffer(orjson.dumps([self.position, stamp]), np.uint8)
        snapshots.write(number, {"header": header, **state.dump(self.model)})
        # Checked after writing, so that an erasure meanwhile cannot leave this one behind.
        newest = self._store.head().generation
        snapshots.keep_only(max(number, newest.floor), newest.number)

    def restore(self, snapshots: Snapshots) -> bool:
        arrays = snapshots.read(self.generation.number)
        if arrays is None or "header" not in arrays:
            return False
        position, stamp = orjson.loads(arrays["header"].tobytes())
        with self._store.db.read() as connection:
            if stamp != self._stamp(connection, position):
                log.info("the snapshot is from other code or another log: rebuilding")
                return False
        state.restore(self.model, arrays)
        self.position, self._saved_position, self._seeded_to = position, position, None
        return True

    def _stamp(self, connection: Connection, position: int) -> str:
        """Differs if the code has changed, or the log has been restored and has grown anew."""
        row = label_log.last_row_by(connection, position)
        if row:
            # The same labels, read again in another order, may end on the same one.
            (last,) = label_log.rows_where(connection, labels.c.position == row[0])
            row += (int(last.recorded_at * 1e6),)
        return f"{_CODE} {self.generation.token} {row}"


def _within(task: Task, examples: list[Example]) -> list[Example]:
    """As much of each label as a model of an earlier task can learn."""
    kept = []
    for example in examples:
        truth, replaces = _known(task, example.truth), _known(task, example.replaces)
        served = example.served
        if served and not served.fits(task):
            served = None
        if truth is not None or replaces is not None:
            kept.append(example._replace(truth=truth, replaces=replaces, served=served))
    return kept


def _known(task: Task, truth: Truth | None) -> Truth | None:
    if isinstance(truth, dict):
        truth = {name: present for name, present in truth.items() if name in task.classes}
        return truth if truth and task.kind == "multilabel" else None
    return truth if truth is not None and task.has_label(truth) else None
