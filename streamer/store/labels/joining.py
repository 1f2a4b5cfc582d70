"""Join feedback to the message that it labels, whichever came first."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import orjson
from sqlalchemy import Connection, select, union_all

from streamer.errors import Unreadable
from streamer.events import Feedback
from streamer.store import generations
from streamer.store.database import Database
from streamer.store.keys import Keys
from streamer.store.labels.binding import Binder, labels_to_rebind
from streamer.store.labels.chain import LogRow, pack_truth
from streamer.store.labels.submission import Source, Submission
from streamer.store.messages.revisions import ERASED
from streamer.store.schema import counters, labels, waiting
from streamer.store.tombstones import erased_rows

Fate = Literal["learnt", "waiting", "repeated", "erased", "refused"]


class Receipt(NamedTuple):
    fate: Fate
    reason: str = ""
    delay: float | None = None  # seconds from the verdict to the label


class Joiner:
    """One transaction's worth of feedback."""

    def __init__(self, db: Database, connection: Connection, keys: Keys, now: float) -> None:
        self._db, self._connection, self._keys, self._now = db, connection, keys, now
        self._task = generations.newest(connection).task

    def submit(self, batch: Sequence[Submission], max_waiting: int) -> list[Receipt]:
        db, connection, now = self._db, self._connection, self._now
        keys = self._keys.of_ids(item.feedback.id for item in batch).tolist()
        authors, times = [i.feedback.author for i in batch], [i.given_at(now) for i in batch]
        erased = erased_rows(db, connection, self._keys, keys, authors, times)
        fingerprints = [item.fingerprints for item in batch]
        seen = self._seen([mark for marks in fingerprints for mark in marks])
        binder = Binder(db, connection, self._task, keys)
        binder.preload(batch)
        room = max_waiting - connection.execute(select(counters.c.waiting)).scalar_one()
        receipts: list[Receipt] = []
        rows: dict[int, LogRow] = {}
        early: dict[int, int] = {}  # places in the batch, by fingerprint
        for at, (item, key, marks) in enumerate(zip(batch, keys, fingerprints, strict=True)):
            receipt = Receipt("erased" if at in erased else "repeated")
            if at not in erased and seen.isdisjoint(marks):
                try:
                    row = self._row(binder, item, key, marks[0], times[at])
                    if isinstance(row, LogRow):
                        rows[at] = row
                    elif row == "waiting" and len(early) >= room:
                        raise Unreadable(
                            f"no message has this id, and {max_waiting:,} labels wait already "
                            "(retention.max_waiting)"
                        )
                    else:
                        receipt = Receipt(row)
                    if row == "waiting":
                        early[marks[0]] = at
                    if row != "erased":
                        seen.add(marks[0])
                except Unreadable as problem:
                    receipt = Receipt("refused", str(problem))
            receipts.append(receipt)
        binder.append(list(rows.values()), now)
        parked = [self._waiting_row(batch[at], keys[at], mark) for mark, at in early.items()]
        db.insert_rows(connection, waiting, parked)
        count_waiting(connection, len(early))
        # A label that brings its text is as good as the message to the other labels on its id.
        if binder.texts_from_labels:
            self.rebind(binder.texts_from_labels)
            joined = self._release(list(binder.texts_from_labels))
            rows |= {early[row.fingerprint]: row for row in joined if row.fingerprint in early}
        for at, row in rows.items():
            delay = None if row.served_at is None else max(0.0, now - row.served_at)
            receipts[at] = Receipt("learnt", delay=delay) if row.effective else Receipt("repeated")
        return receipts

    def rebind(self, arrived: dict[int, float]) -> None:
        """Move the labels that meant a text which has only now come: see `labels_to_rebind`."""
        if rows := labels_to_rebind(self._db, self._connection, arrived):
            keys = [row.message_key or 0 for row in rows]
            Binder(self._db, self._connection, self._task, keys).rebind(rows, self._now)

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
        binder = Binder(db, connection, self._task, [held.message_key for held in early])
        rows = []
        for held in early:
            item = Submission(Feedback.model_validate_json(held.feedback), Source._make(held[4:]))
            at = item.given_at(held.received_at)
            try:
                row = self._row(binder, item, held.message_key, held.fingerprint, at)
            except Unreadable:
                continue  # The task has changed under it: it waits on, to become a dead letter.
            if isinstance(row, LogRow):
                row.undone = orjson.loads(held.feedback).get("undone", False)  # see `undoing`
                rows.append(row)
        binder.append(rows, self._now)
        drop_waiting(db, connection, [row.fingerprint for row in rows])
        return rows

    def _seen(self, fingerprints: list[int]) -> set[int]:
        columns = labels.c.fingerprint, waiting.c.fingerprint
        query = union_all(*(select(c).where(self._db.among(c, fingerprints)) for c in columns))
        return set(self._connection.scalars(query))

    def _row(
        self, binder: Binder, item: Submission, key: int, fingerprint: int, at: float
    ) -> LogRow | Fate:
        feedback = item.feedback
        truth = None if feedback.given is None else self._task.resolve(feedback.given)
        revision = binder.revision_for(item, key, at, truth)
        says_audit = feedback.audit and not feedback.automatic
        is_named = item.document is not None or feedback.revision is not None
        columns = binder.columns(revision, at, is_named, says_audit)
        if columns is None:
            # A label that names nothing may mean a new text that is on its way.
            return "erased" if is_named and revision and revision.state == ERASED else "waiting"
        if item.document is not None:
            columns["rebinds_until"] = None
        return LogRow(
            position=0,
            fingerprint=fingerprint,
            message_key=key,
            message_id=feedback.id,
            truth=pack_truth(truth),
            moderator=feedback.moderator,
            labelled_at=at,
            source_partition=item.source.partition,
            source_offset=item.source.offset,
            recorded_at=self._now,
            learn=feedback.learn,
            automatic=feedback.automatic,
            named_revision=feedback.revision,
            says_audit=says_audit,
            **columns,
        )

    def _waiting_row(self, item: Submission, key: int, fingerprint: int) -> tuple[object, ...]:
        stated = item.feedback.model_dump_json(exclude_unset=True)
        return fingerprint, key, self._now, stated, *item.source


def count_waiting(connection: Connection, change: int) -> None:
    if change:
        connection.execute(counters.update().values(waiting=counters.c.waiting + change))


def drop_waiting(db: Database, connection: Connection, fingerprints: Sequence[int]) -> None:
    gone = connection.execute(waiting.delete().where(db.among(waiting.c.fingerprint, fingerprints)))
    count_waiting(connection, -gone.rowcount)
