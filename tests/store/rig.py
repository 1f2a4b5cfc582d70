"""A store, used as a worker uses it, with the time in the test's hands."""

import hashlib
import json
from functools import cache
from itertools import count
from pathlib import Path
from types import SimpleNamespace

from sqlalchemy import event, func, select

from bootstrap.examples import seeded_model
from bootstrap.sample import MESSAGES
from streamer.intake.reader import Reader
from streamer.service.model_manager import current_model
from streamer.service.scoring import ScoringService
from streamer.settings import ModelSettings, PolicySettings
from streamer.store.keys import digest
from streamer.store.labels import undoing
from streamer.store.labels.chain import unpack_truth
from streamer.store.labels.seeds import add_seeds
from streamer.store.labels.submission import Source
from streamer.store.labels.undoing import Choice
from streamer.store.store import Store
from streamer.task import DEFAULT_TASK
from streamer.text.document import Document
from streamer.training.example import Example
from tests.support.label_log import logged

VERSION_1 = Path(__file__).with_name("version_1")
SAMPLE = [json.loads(line) for line in MESSAGES.read_text(encoding="utf-8").splitlines()]
SPAM, OTHER_SPAM = (
    "WINNER! Claim your FREE prize now at http://prize.example",
    "Cheap pills, no prescription, 90% off today only! Order at http://pills.example",
)
HAM, OTHER_HAM = "I mixed up the pedals again, thanks for the help", "We read the first pages."
SMALL = ModelSettings(hash_bits=14)
START, DAY = 1_767_225_600.0, 86400.0


def seeds(rows):
    def example(row):
        text, author = row["text"], row.get("author")
        return Example(digest(text), Document(text), row["label"], author=author, seed=True)

    return [(row["id"], example(row)) for row in rows]


@cache
def fixed_judge():
    """A model that stays as it is, so that what is served does not depend on the log."""
    model = seeded_model(DEFAULT_TASK, SMALL, [example for _, example in seeds(SAMPLE)])
    return SimpleNamespace(
        model=model, encoder=None, version="1.0", generation=SimpleNamespace(number=1)
    )


class Rig:
    def __init__(self, settings):
        self.settings, self.store, self.now = settings, Store(settings), START
        self.reader, self._offsets = Reader(settings.input), count()
        self.store.configure(None, SMALL, self.now)

    def seed(self, rows):
        return add_seeds(self.store, seeds(rows), DEFAULT_TASK, SMALL, self.now)

    def serve(self, messages, audit=False, sent=None):
        self.now += 1
        policy = PolicySettings(audit_flagged=audit, audit_other=audit, review_budget=0)
        batch = [self.reader.message(json.dumps(message).encode()) for message in messages]
        times = sent if isinstance(sent, list) else [sent or self.now] * len(batch)
        return ScoringService(self.store, policy).serve(fixed_judge(), batch, times, self.now)[1]

    def send(self, id, text, audit=False, sent=None, **fields):
        stored = self.serve([{"id": id, "text": text, **fields}], audit, sent)
        return json.loads(stored.verdicts[0])

    def record(self, id, label, **fields):
        self.now += 1
        value = json.dumps({"id": id, "label": label, **fields}).encode()
        return Source("feedback", 0, next(self._offsets), self.now, None, value)

    def deliver(self, *records):
        batch = [(*self.reader.feedback(record.value), record) for record in records]
        scoring = ScoringService(self.store, self.settings.policy)
        return scoring.take_labels(fixed_judge(), batch, self.now)

    def fates(self, *records):
        return [receipt.fate for receipt in self.deliver(*records)]

    def label(self, id, label, **fields):
        return self.fates(self.record(id, label, **fields))[0]

    def undo(self, undone=True, **choice):
        choice = Choice(**choice, undone=not undone)
        early = undoing.still_waiting(self.store, choice)
        return undoing.set_undone(self.store, choice, undone, self.now, early)

    def log(self):
        return list(logged(self.store))

    def standing(self):
        """The id, text and label of each piece of feedback that the model is to know."""
        rows = (row for row in self.log() if row.status == "stands" and not row.seed)
        return [(row.message_id, row.text, unpack_truth(row.truth)) for row in rows]

    def count(self, table):
        with self.store.db.read() as connection:
            return connection.scalar(select(func.count()).select_from(table))

    def model(self, save=False):
        return current_model(self.store, self.settings.state, save).model

    def learnt(self):
        return digests(self.model())


def digests(model):
    """A digest of each part of the model. The trees' own bytes differ from run to run, and are
    left out: their flattened form is there."""

    def plain(value):
        return None if isinstance(value, bytes) else hashlib.sha256(value.tobytes()).hexdigest()

    state = model.dump()
    return {name: json.dumps(part, default=plain) for name, part in state.items()}


def vm_steps(store):
    """A list that grows by one for each step of SQLite's virtual machine: work, without a clock."""
    steps = []

    @event.listens_for(store.db.engine, "checkout")
    def watch(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 1)

    return steps
