"""Join feedback to the message that it labels, whichever came first."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

import orjson
from sqlalchemy import Connection, select

from streamer.errors import Unreadable
from streamer.events import Feedback
from streamer.learning.example import NO_SIGNALS, Served, Signals
from streamer.learning.judge import as_served
from streamer.store import generations, log
from streamer.store.chain import LogRow, pack_truth
from streamer.store.database import Database
from streamer.store.keys import Keys, digest, subject_of
from streamer.store.messages import StoredMessage, pack_signals, revisions_of
from streamer.store.schema import counters, labels, messages, waiting
from streamer.store.tombstones import erased_rows
from streamer.task import Task
from streamer.text.document import Document

Fate = Literal["learnt", "waiting", "repeated", "erased", "refused"]
# Starts the `topic` of a command's line, and the rest tells which input. No topic has a space.
COMMAND = "streamer feedback"


class Source(NamedTuple):
    """The record that feedback came in, kept in case it becomes a dead letter."""

    topic: str
    partition: int
    offset: int
    timestamp: float
    key: bytes | None
    value: bytes | None


class Submission(NamedTuple):
    feedback: Feedback
    source: Source
    # For feedback that brings its own text: that text, and how the model judges it now.
    document: Document | None = None
    served: Served | None = None
    signals: Signals = NO_SIGNALS

    @property
    def at(self) -> float:
        stamp = self.feedback.timestamp
        return stamp.timestamp() if stamp else self.source.timestamp

    @property
    def fingerprint(self) -> int:
        """Equal for a record that is delivered again, or sent again with its own timestamp."""
        f, where = self.feedback, None if self.feedback.timestamp else self.source[:3]
        stated = f.id, f.revision, f.given, f.moderator, f.audit, f.learn
        # A line's time is when it was read, which differs each time.
        at = None if where and self.source.topic.startswith(COMMAND) else self.at
        fingerprint = digest(*stated, at, where, self.document and tuple(self.document))
        return digest(fingerprint, "automatic") if f.automatic else fingerprint


class Receipt(NamedTuple):
    fate: Fate
    reason: str = ""
    delay: float | None = None  # seconds from the verdict to the label


class _Subject(NamedTuple):
    """A text that a label can be about, from a stored message or from an earlier label."""

    document: Document
    revision: int | None
    flagged: bool
    author: str | None
    signals: bytes | None
    served: Served | None
    served_at: float | None
    seq: int | None = None


class Joiner:
    """One transaction's worth of feedback."""

    def __init__(self, db: Database, connection: Connection, keys: Keys, now: float) -> None:
        self._db, self._connection, self._keys, self._now = db, connection, keys, now
        self._task = generations.newest(connection).task
        self._subjects: dict[str, list[_Subject]] = defaultdict(list)
        self._seen: set[int] = set()
        self._settled: list[int] = []

    def submit(self, batch: Sequence[Submission], max_waiting: int) -> list[Receipt]:
        db, connection = self._db, self._connection
        keys = self._keys.of_ids(item.feedback.id for item in batch).tolist()
        authors, sent = [item.feedback.author for item in batch], [item.at for item in batch]
        erased = erased_rows(db, connection, self._keys, keys, authors, sent)
        self._load(keys)
        held = select(waiting.c.fingerprint).where(db.among(waiting.c.message_key, keys))
        self._seen.update(waited := connection.scalars(held).all())
        room = max_waiting - connection.execute(select(counters.c.waiting)).scalar_one()
        receipts: list[Receipt] = []
        rows: dict[int, LogRow] = {}
        early: dict[int, int] = {}  # places in the batch, by fingerprint
        for at, (item, key) in enumerate(zip(batch, keys, strict=True)):
            receipt = Receipt("repeated")
            if at in erased:
                receipt = Receipt("erased")
            elif (fingerprint := item.fingerprint) not in self._seen:
                try:
                    if row := self._row(item, key, fingerprint):
                        rows[at] = row
                    elif len(early) < room:
                        early[fingerprint], receipt = at, Receipt("waiting")
                    else:
                        raise Unreadable(
                            f"no message has this id, and {max_waiting:,} labels wait already "
                            "(retention.max_waiting)"
                        )
                    self._seen.add(fingerprint)
                except Unreadable as problem:
                    receipt = Receipt("refused", str(problem))
            receipts.append(receipt)
        self._append(list(rows.values()))
        parked = [self._waiting_row(batch[at], keys[at], mark) for mark, at in early.items()]
        db.insert_rows(connection, waiting, parked)
        count_waiting(connection, len(early))
        # A label that brings its text is as good as the message to those that wait for it.
        if (waited or early) and (told := [keys[at] for at in rows if batch[at].document]):
            joined = Joiner(db, connection, self._keys, self._now)._release(told)
            rows |= {early[row.fingerprint]: row for row in joined if row.fingerprint in early}
        for at, row in rows.items():
            delay = None if row.served_at is None else max(0.0, self._now - row.served_at)
            receipts[at] = Receipt("learnt", delay=delay) if row.effective else Receipt("repeated")
        return receipts

    def release(self, keys: Sequence[int]) -> int:
        """Log the waiting labels whose messages have come. Returns how many took effect."""
        return sum(row.effective for row in self._release(keys))

    def _release(self, keys: Sequence[int]) -> list[LogRow]:
        db, connection = self._db, self._connection
        order = waiting.c["received_at", "source_partition", "source_offset"]
        query = select(waiting).where(db.among(waiting.c.message_key, keys)).order_by(*order)
        early = connection.execute(query).all()
        if not early:
            return []
        self._load([row.message_key for row in early])
        rows = []
        for held in early:
            item = Submission(Feedback.model_validate_json(held.feedback), Source._make(held[4:]))
            undone = orjson.loads(held.feedback).get("undone", False)  # see `undoing`
            try:
                if row := self._row(item, held.message_key, held.fingerprint, undone):
                    rows.append(row)
            except Unreadable:
                continue  # The task has changed under it: it waits on, to become a dead letter.
        self._append(rows)
        drop_waiting(db, connection, [row.fingerprint for row in rows])
        return rows

    def _load(self, keys: Sequence[int]) -> None:
        """A message outlives its retention in the labels on it."""
        db, connection, task = self._db, self._connection, self._task
        for id, revisions in revisions_of(db, connection, keys).items():
            self._subjects[id] += (_of_message(message, task) for message in revisions)
        earlier = db.among(labels.c.message_key, keys)
        for row in log.rows_where(connection, earlier):
            if row.seed:
                continue
            self._seen.add(row.fingerprint)
            known = self._subjects[row.message_id or ""]
            if all(subject.document != row.document for subject in known):
                served = log.unpack_served(row.served)
                flagged = served is not None and task.is_flagged(served.label)
                kept = row.author, row.signals, served, row.served_at
                known.append(_Subject(row.document, row.revision, flagged, *kept))

    def _row(
        self, item: Submission, key: int, fingerprint: int, undone: bool = False
    ) -> LogRow | None:
        feedback = item.feedback
        truth = None if feedback.given is None else self._task.resolve(feedback.given)
        subject = self._subject(item)
        if subject is None:
            return None
        served = subject.served if _fits(subject.served, self._task) else None
        by_person = not feedback.automatic
        audit = by_person and feedback.audit and bool(served and served.audit_chance)
        # An audited message stays in the queue until its audit is answered.
        settles = truth is not None and (audit or not (served and served.audit_chance))
        if subject.seq and settles and by_person and not undone:
            self._settled.append(subject.seq)
        return LogRow(
            position=0,
            fingerprint=fingerprint,
            subject=subject_of(feedback.id, subject.document),
            message_key=key,
            message_id=feedback.id,
            revision=subject.revision,
            truth=pack_truth(truth),
            moderator=feedback.moderator,
            labelled_at=item.at,
            source_partition=item.source.partition,
            source_offset=item.source.offset,
            recorded_at=self._now,
            audit=audit,
            learn=feedback.learn,
            undone=undone,
            served=log.pack_served(served),
            served_at=subject.served_at,
            signals=subject.signals,
            author=subject.author,
            text=subject.document.text,
            traits=subject.document.traits or None,
            automatic=feedback.automatic,
        )

    def _subject(self, item: Submission) -> _Subject | None:
        feedback, known = item.feedback, self._subjects[item.feedback.id]
        if item.document is not None:
            for subject in known:
                if subject.document == item.document:
                    return subject
            own = feedback.author, pack_signals(item.signals), item.served, None
            known.append(_Subject(item.document, feedback.revision, False, *own))
            return known[-1]
        if feedback.revision is not None:
            known = [subject for subject in known if (subject.revision or 1) == feedback.revision]
        return max(reversed(known), key=lambda s: (s.flagged, s.revision or 0), default=None)

    def _waiting_row(self, item: Submission, key: int, fingerprint: int) -> tuple[object, ...]:
        stated = item.feedback.model_dump_json(exclude_unset=True)
        return fingerprint, key, self._now, stated, *item.source

    def _append(self, rows: list[LogRow]) -> None:
        log.append(self._db, self._connection, rows, self._now)
        if self._settled:
            labelled = self._db.among(messages.c.seq, self._settled)
            self._connection.execute(messages.update().where(labelled).values(queued=False))


def count_waiting(connection: Connection, change: int) -> None:
    if change:
        connection.execute(counters.update().values(waiting=counters.c.waiting + change))


def drop_waiting(db: Database, connection: Connection, fingerprints: Sequence[int]) -> None:
    gone = connection.execute(waiting.delete().where(db.among(waiting.c.fingerprint, fingerprints)))
    count_waiting(connection, -gone.rowcount)


def _of_message(message: StoredMessage, task: Task) -> _Subject:
    votes = orjson.loads(message.votes) if message.votes else None
    served = as_served(orjson.loads(message.verdict), votes, message.audit_chance, task)
    kept = message.author, message.signals, served, message.received_at, message.seq
    return _Subject(message.document, message.revision, message.flagged, *kept)


def _fits(served: Served | None, task: Task) -> bool:
    """False for a verdict from before the first seed, when the task was another."""
    if served is None or isinstance(served.label, list) != (task.kind == "multilabel"):
        return False
    said = [served.label, *served.votes.values()]
    names = {name for label in said for name in ([label] if isinstance(label, str) else label)}
    return names <= set(task.classes)
