"""One generation's model, following the label log."""

import logging
from collections.abc import Iterator
from importlib.metadata import version

import numpy as np
import orjson

from streamer.compiled import SOURCE_DIGEST
from streamer.pretrained.encoder import Encoder, encoder_of
from streamer.store.generations import Generation
from streamer.store.labels import vectors
from streamer.store.labels.log import PARTS
from streamer.store.snapshots import Snapshots
from streamer.store.store import Store
from streamer.task import Task, with_names
from streamer.task_changes import earlier_names
from streamer.text.document import encoded
from streamer.training.example import Example
from streamer.training.model import Model

log = logging.getLogger("streamer.model")

_CODE = f"{SOURCE_DIGEST} {version('river')}"


class LogReplayer:
    def __init__(
        self,
        store: Store,
        generation: Generation,
        encoded_a_step: int | None = None,
        is_stand_in: bool = False,
    ) -> None:
        """A step encodes a whole page's texts, unless `encoded_a_step` says fewer. A stand-in has
        no second opinion, and so need not wait for any label to be encoded."""
        self._store, self._encoded_a_step = store, encoded_a_step
        self.generation, self.is_stand_in = generation, is_stand_in
        settings = generation.settings.without_pretrained() if is_stand_in else generation.settings
        self.model, self.encoder = Model(generation.task, settings), encoder_of(settings)
        self.position = 0
        # True once an undo, an erasure or new settings call for a rebuild. This model goes on
        # learning new labels, to serve until then, but no longer equals a replay of the log.
        self.is_outdated = False
        self.is_encoding = False  # its last step encoded labels, and learnt none
        self._saved_position: int | None = None
        self._parts = list(PARTS)  # from the one being read; feedback never ends
        self._seeded_to = 0
        self._settling: Iterator[None] | None = None
        self._page_rows = max(10, 200 // self.model.heads.count)

    @property
    def version(self) -> str:
        return f"{self.generation.number}.{self.position}"

    def advance(self) -> bool:
        """Learn one page of the log, or encode some of its texts. False if it was the last page."""
        self.is_encoding = False
        if self._settling is not None:
            if next(self._settling, "done") == "done":
                self._settling = None
            return True
        part = self._parts[0]
        after = self.position if part == "feedback" else self._seeded_to
        head, page = self._store.read_log(self.generation, part, after, self._page_rows)
        self.is_outdated = head.generation.floor > self.generation.number
        examples = page.examples
        if head.generation.task != self.generation.task:
            examples = _within(self.generation.task, head.generation.task, examples)
        if self.encoder and examples:
            known = vectors.read(self._store.db, self.encoder.id, (e.key for e in examples))
            if missing := [example for example in examples if example.key not in known]:
                self._encode(self.encoder, missing[: self._encoded_a_step])
                return True
            examples = [e._replace(document=encoded(e.document, known[e.key])) for e in examples]
        self.model.learn(examples)
        if part == "feedback":
            self.position = head.position if page.is_last else page.position
            return not page.is_last
        self._seeded_to = 0 if page.is_last else page.position
        if page.is_last and self._parts.pop(0) == "seed":
            self._settling = self.model.settle_in_steps()
        return True

    def labels_to_encode(self, most: int) -> int:
        """How many it must encode to catch up, counting no further than `most`."""
        if self.encoder is None:
            return 0
        return vectors.count_missing(self._store.db, self.encoder.id, self.position, most)

    def save(self, snapshots: Snapshots) -> None:
        number = self.generation.number
        is_saved = self._saved_position == self.position and number in snapshots.generations()
        if is_saved or self.is_stand_in:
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
        self.position, self._saved_position, self._parts = position, position, ["feedback"]
        return True

    def _encode(self, encoder: Encoder, examples: list[Example]) -> None:
        """The next step reads the vectors from the store, where another worker's may come first."""
        new = encoder.encode([example.document.text for example in examples])
        by_subject = {example.key: vector for example, vector in zip(examples, new, strict=True)}
        vectors.add(self._store.db, encoder.id, by_subject)
        self.is_encoding = True

    def _stamp(self, position: int) -> str:
        """A snapshot is valid only for the code and the log that made it. This identifies both."""
        return f"{_CODE} {self.generation.token} {self._store.log_stamp(position)}"


def _within(task: Task, newest: Task, examples: list[Example]) -> list[Example]:
    """The labels under this task's names, without any classes that were added after it."""
    kept, names = [], earlier_names(newest, task)
    for example in examples:
        truth = task.known_part(with_names(example.truth, names))
        replaces = task.known_part(with_names(example.replaces, names))
        served = example.served and example.served.with_names(names)
        if served and not served.fits(task):
            served = None
        if truth is not None or replaces is not None:
            kept.append(example._replace(truth=truth, replaces=replaces, served=served))
    return kept
