"""Bind each label to the text that it meant, and again when that text arrives after it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, select, union_all

from streamer.store.database import Database
from streamer.store.keys import subject_of
from streamer.store.labels import log
from streamer.store.labels.chain import LogRow, unpack_truth
from streamer.store.labels.submission import Submission
from streamer.store.messages.recent import StoredMessage, pack_signals, untracked_messages
from streamer.store.messages.revisions import ERASED, ONLY_LABELLED, Revision, Revisions
from streamer.store.review import settling
from streamer.store.schema import labels, messages
from streamer.task import Task, Truth
from streamer.text.document import Document
from streamer.verdict import Served, decode_verdict

# A label that brought its text, for which no message has come.
_AWAITS_ITS_MESSAGE = (
    labels.c.rebinds_until.is_(None) & labels.c.served_at.is_(None) & ~labels.c.seed
)


class _Text(NamedTuple):
    """What a label copies from its message, so as to outlive it."""

    document: Document
    author: str | None
    signals: bytes | None
    served: Served | None
    served_at: float | None


class Binder:
    """For some ids, within one transaction."""

    def __init__(self, db: Database, connection: Connection, task: Task, keys: list[int]) -> None:
        self._db, self._connection, self._task = db, connection, task
        self._revisions = Revisions(db, connection, keys)
        self._untracked = untracked_messages(db, connection, self._revisions, keys)
        self._texts: dict[int, _Text | None] = {}
        # By key, the earliest time of a new text in a label.
        self.texts_from_labels: dict[int, float] = {}

    def preload(self, batch: Sequence[Submission]) -> None:
        """Look up at once the texts that these labels bring."""
        brought = (subject_of(item.feedback.id, item.document) for item in batch if item.document)
        self._revisions.load(list(brought))

    def revision_for(
        self, item: Submission, key: int, at: float, truth: Truth | None
    ) -> Revision | None:
        feedback, known = item.feedback, self._revisions
        if only := self._untracked.pop(key, None):
            known.add(revision := only.as_revision())
            self._texts[revision.subject] = self._of_message(only)
            if item.document is None:
                return revision if feedback.revision in (None, revision.number) else None
        if item.document is None:
            return known.revision_for(key, feedback.revision, at, self._is_normal(truth))
        subject = subject_of(feedback.id, item.document)
        if subject not in known.by_subject:
            known.add(Revision(subject, key, feedback.revision or 1, ONLY_LABELLED, at, None))
            self.texts_from_labels[key] = min(at, self.texts_from_labels.get(key, at))
        elif known.by_subject[subject].state == ERASED or self._text(known.by_subject[subject]):
            return known.by_subject[subject]
        signals = pack_signals(item.signals)
        self._texts[subject] = _Text(item.document, feedback.author, signals, item.served, None)
        return known.by_subject[subject]

    def columns(
        self, revision: Revision | None, at: float, is_named: bool, says_audit: bool
    ) -> dict[str, Any] | None:
        """What a label's row takes from this revision. None if there is no text to take."""
        text = revision and revision.state != ERASED and self._text(revision)
        if not (revision and text):
            return None
        served = text.served if text.served and text.served.fits(self._task) else None
        rebinds_until = None if is_named else max(at, revision.sent_at)
        return {
            "subject": revision.subject,
            "revision": revision.number,
            # Known only from a label: bind again when any message with this id arrives.
            "rebinds_until": math.inf if revision.seq is None else rebinds_until,
            "audit": says_audit and bool(served and served.audit_chance),
            "served": log.pack_served(served),
            "served_at": text.served_at,
            "signals": text.signals,
            "author": text.author,
            "text": text.document.text,
            "traits": text.document.traits or None,
        }

    def append(self, rows: list[LogRow], now: float) -> None:
        self._revisions.save()
        log.append(self._db, self._connection, rows, now)
        settling.after_logging(self._db, self._connection, rows)

    def rebind(self, rows: Sequence[LogRow], now: float) -> None:
        """Move those that would be bound otherwise if they came now."""
        self._revisions.load([row.subject for row in rows if row.rebinds_until is None])
        moves = [(row, moved) for row in rows if (moved := self._bound_again(row)) != row]
        if moves:
            log.append(self._db, self._connection, [], now, moves)
            settling.after_moving(self._db, self._connection, moves)

    def _bound_again(self, row: LogRow) -> LogRow:
        at, number = row.labelled_at, row.named_revision
        if row.rebinds_until is not None:
            is_normal = self._is_normal(unpack_truth(row.truth))
            revision = self._revisions.revision_for(row.message_key or 0, number, at, is_normal)
            return replace(
                row, **self.columns(revision, at, number is not None, row.says_audit) or {}
            )
        # It brought its text. If that message has now come, it takes the author and verdict.
        own = self._revisions.by_subject.get(row.subject)
        if own and own.seq is not None and (columns := self.columns(own, at, True, row.says_audit)):
            columns["author"] = columns["author"] or row.author
            return replace(row, **columns)
        return row

    def _is_normal(self, truth: Truth | None) -> bool:
        return truth is not None and self._task.flags and not self._task.is_flagged(truth)

    def _text(self, revision: Revision) -> _Text | None:
        if revision.subject not in self._texts:
            self._texts[revision.subject] = self._read_text(revision)
        return self._texts[revision.subject]

    def _read_text(self, revision: Revision) -> _Text | None:
        query = select(messages).where(messages.c.seq == revision.seq)
        if revision.state != ONLY_LABELLED and (found := self._connection.execute(query).first()):
            return self._of_message(StoredMessage._make(found))
        query = select(labels).where(labels.c.subject == revision.subject)
        row = self._connection.execute(query.order_by(labels.c.position.desc()).limit(1)).first()
        if row is None:
            return None
        document, served = Document(row.text, row.traits or ""), log.unpack_served(row.served)
        return _Text(document, row.author, row.signals, served, row.served_at)

    def _of_message(self, message: StoredMessage) -> _Text:
        votes = orjson.loads(message.votes) if message.votes else None
        served = Served.of(decode_verdict(message.verdict), votes, message.audit_chance, self._task)
        return _Text(message.document, message.author, message.signals, served, message.received_at)


def labels_to_rebind(
    db: Database, connection: Connection, arrived: dict[int, float]
) -> list[LogRow]:
    """The labels that may have meant a text that has just come. `arrived` gives, by key, when the
    earliest of those texts was sent."""
    if not arrived:
        return []
    theirs = select(*labels.c["position", "message_key", "rebinds_until"]).where(
        db.among(labels.c.message_key, arrived)
    )
    late = theirs.where(labels.c.rebinds_until >= min(arrived.values()))
    found = connection.execute(union_all(late, theirs.where(_AWAITS_ITS_MESSAGE)))
    positions = [
        position for position, key, until in found if until is None or until >= arrived[key]
    ]
    return log.rows_where(connection, db.among(labels.c.position, positions)) if positions else []
