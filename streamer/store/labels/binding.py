"""Bind each label to the text that it meant, and again when that text arrives after it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, select, union_all

from streamer.errors import Unreadable
from streamer.events import in_scope
from streamer.store.bulk import among
from streamer.store.keys import subject_of
from streamer.store.labels import log
from streamer.store.labels.chain import LogRow, pack_truth, unpack_truth
from streamer.store.labels.submission import Submission
from streamer.store.messages.message_index import messages_where
from streamer.store.messages.revisions import ERASED, ONLY_LABELLED, Revisions
from streamer.store.messages.stored import Revision, StoredMessage, pack_signals
from streamer.store.review import dequeuing, lookups
from streamer.store.schema import labels, messages
from streamer.task import Task, Truth
from streamer.text.document import Document
from streamer.verdict import Served, decode_served, decode_verdict, decode_votes, encode_served

# A label that brought its text, for which no message has come.
_AWAITS_ITS_MESSAGE = (
    labels.c.rebinds_until.is_(None) & labels.c.served_at.is_(None) & ~labels.c.seed
)


class TextErased(Exception):
    """The label names, or brings, a text that has been erased."""


class _Copy(NamedTuple):
    """What a label copies from its message, so as to outlive it."""

    document: Document
    author: str | None
    channel: str | None
    signals: bytes | None
    served: Served | None
    served_at: float | None


class Binder:
    """Binds the labels of some ids, within one transaction."""

    def __init__(self, connection: Connection, task: Task, keys: list[int], now: float) -> None:
        self._connection, self._task, self._now = connection, task, now
        self.revisions = Revisions(connection, keys)
        self._untracked = self.revisions.untracked(keys)
        self._looked_up = lookups.subjects(connection, keys)
        self._copies: dict[int, _Copy | None] = {}  # by subject
        # By key, the time of the earliest label that brought a new text.
        self.texts_from_labels: dict[int, float] = {}

    def bind(self, item: Submission, key: int, fingerprint: int, at: float) -> LogRow | None:
        """The label's row for the log, or None if it must wait for its message."""
        feedback = item.feedback
        truth = None if feedback.given is None else self._task.resolve(feedback.given)
        revision = self._revision_for(item, key, at, truth)
        is_named = item.document is not None or feedback.revision is not None
        # A label that names no text waits instead, since it may mean one that is on its way.
        if is_named and revision and revision.state == ERASED:
            raise TextErased
        is_appeal = (
            revision is not None and revision.subject in self._looked_up and not feedback.bulk
        )
        says_audit = (feedback.audit or is_appeal) and not feedback.automatic
        if not (columns := self._columns(revision, at, is_named, says_audit, feedback.channel)):
            return None
        if not in_scope(columns["community"], feedback.within):
            raise Unreadable("its message is in none of the communities that `within` names")
        columns["community"] = columns["community"] or feedback.community
        if item.document is not None:
            columns["rebinds_until"] = None
        return LogRow(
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
            bulk=feedback.bulk,
            limited=feedback.within is not None,
            **columns,
        )

    def append(self, rows: list[LogRow]) -> None:
        self.revisions.save()
        log.append(self._connection, rows, self._now)
        dequeuing.after_logging(self._connection, rows)

    def rebind(self, rows: Sequence[LogRow]) -> None:
        """Move those of these labels that would be bound otherwise if they came now."""
        self.revisions.load([row.subject for row in rows if row.rebinds_until is None])
        moves = [(row, moved) for row in rows if (moved := self._bound_again(row)) != row]
        if moves:
            log.append(self._connection, [], self._now, moves)
            dequeuing.after_moving(self._connection, moves)

    def _revision_for(
        self, item: Submission, key: int, at: float, truth: Truth | None
    ) -> Revision | None:
        feedback, document, revisions = item.feedback, item.document, self.revisions
        if only := self._untracked.pop(key, None):
            tracked = revisions.track(only)
            self._copies[tracked.subject] = self._of_message(only)
            if document is None:
                return tracked if feedback.revision in (None, tracked.number) else None
        if document is None:
            return self._meant(key, feedback.revision, at, truth)
        # The label does not say when its mail was sent, so no revision is too old for it.
        found = revisions.find(key, feedback.id, document, sent_at=-math.inf)
        if found is None:
            subject = subject_of(feedback.id, document)
            found = Revision(subject, key, feedback.revision or 1, ONLY_LABELLED, at, None)
            revisions.add(found, feedback.id, document.origin)
            self.texts_from_labels[key] = min(at, self.texts_from_labels.get(key, at))
        elif found.state == ERASED or self._copy_of(found):
            return found
        self._copies[found.subject] = _Copy(
            document,
            feedback.author,
            feedback.channel,
            pack_signals(item.signals),
            item.served,
            None,
        )
        return found

    def _meant(
        self, key: int, number: int | None, at: float, truth: Truth | None
    ) -> Revision | None:
        """A post is often approved once its abuse has been edited out. So a label that finds no
        fault, even one that leaves some classes unknown, is not drawn to a flagged revision."""
        prefer_flagged = truth is None or self._task.is_flagged(truth)
        return self.revisions.meant_by_label(key, number, at, prefer_flagged)

    def _bound_again(self, row: LogRow) -> LogRow:
        """A label never moves to another community, where its moderator may have no say."""
        moved = self._as_if_given_now(row)
        if row.community is None or moved.community == row.community:
            return moved
        return row if moved.community or row.limited else replace(moved, community=row.community)

    def _as_if_given_now(self, row: LogRow) -> LogRow:
        at, number = row.labelled_at, row.named_revision
        if row.rebinds_until is not None:
            revision = self._meant(row.message_key or 0, number, at, unpack_truth(row.truth))
            taken = self._columns(revision, at, number is not None, row.says_audit, row.channel)
            return replace(row, **taken)
        # It brought its text, and keeps it. If the message has now come, it takes the rest.
        own = self.revisions.by_subject.get(row.subject)
        if own is None or own.seq is None:
            return row
        moved = replace(row, **self._columns(own, at, True, row.says_audit, row.channel))
        return replace(moved, text=row.text, traits=row.traits, author=moved.author or row.author)

    def _columns(
        self,
        revision: Revision | None,
        at: float,
        is_named: bool,
        says_audit: bool,
        own_channel: str | None,
    ) -> dict[str, Any]:
        """The columns that a label takes from this revision. Empty if its text is not there."""
        if revision is None or revision.state == ERASED or not (copy := self._copy_of(revision)):
            return {}
        served = copy.served and copy.served.with_names(self._task.names)
        served = served if served and served.fits(self._task) else None
        rebinds_until = None if is_named else max(at, revision.sent_at)
        return {
            "subject": revision.subject,
            "revision": revision.number,
            # If only a label brought this text, bind again when any message with the id arrives.
            "rebinds_until": math.inf if revision.seq is None else rebinds_until,
            "audit": says_audit and bool(served and served.audit_chance),
            "served": encode_served(served),
            "served_at": copy.served_at,
            "signals": copy.signals,
            "author": copy.author,
            "channel": copy.channel or own_channel,
            "community": copy.document.community,
            "text": copy.document.text,
            "traits": copy.document.traits or None,
        }

    def _copy_of(self, revision: Revision) -> _Copy | None:
        if revision.subject not in self._copies:
            self._copies[revision.subject] = self._read_copy(revision)
        return self._copies[revision.subject]

    def _read_copy(self, revision: Revision) -> _Copy | None:
        """From its message or, once that has expired, from its latest label."""
        if revision.state != ONLY_LABELLED:
            for message in messages_where(self._connection, messages.c.seq == revision.seq):
                return self._of_message(message)
        for row in log.latest(self._connection, labels.c.subject == revision.subject, limit=1):
            served = decode_served(row.served)
            return _Copy(row.document, row.author, row.channel, row.signals, served, row.served_at)
        return None

    def _of_message(self, row: StoredMessage) -> _Copy:
        votes = decode_votes(row.votes)
        served = Served.of(decode_verdict(row.verdict), votes, row.audit_chance, self._task)
        served = served.with_model_action(row.model_action)
        return _Copy(row.document, row.author, row.channel, row.signals, served, row.received_at)


def labels_to_rebind(connection: Connection, arrived: dict[int, float]) -> list[LogRow]:
    """The labels that may have meant a text that has just come. `arrived` gives, by key, when the
    earliest of those texts was sent."""
    if not arrived:
        return []
    theirs = select(*labels.c["position", "message_key", "rebinds_until"])
    theirs = theirs.where(among(labels.c.message_key, arrived))
    late = theirs.where(labels.c.rebinds_until >= min(arrived.values()))
    positions = [
        row.position
        for row in connection.execute(union_all(late, theirs.where(_AWAITS_ITS_MESSAGE)))
        if row.rebinds_until is None or row.rebinds_until >= arrived[row.message_key]
    ]
    return log.rows_where(connection, among(labels.c.position, positions)) if positions else []
