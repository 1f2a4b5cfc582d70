"""Keep the review queue in step with the label log."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, exists, select

from streamer.store.bulk import among
from streamer.store.labels import log
from streamer.store.labels.chain import LogRow
from streamer.store.labels.precedence import ANSWERS_AUDIT
from streamer.store.schema import AUDITED, labels, messages, outbox, revisions
from streamer.verdict import decode_served


def dequeues(row: LogRow) -> bool:
    """Whether the label takes its message out of the queue. An audit stays until it is answered."""
    if row.truth is None or row.automatic or row.undone:
        return False
    served = decode_served(row.served)
    return row.audit or not (served and served.audit_chance)


def after_logging(connection: Connection, rows: Sequence[LogRow]) -> None:
    _set_queued(connection, {row.subject for row in rows if dequeues(row)}, False)
    # Answers are checked as well as retractions, since the two may have come out of order.
    if audited := [row for row in rows if row.truth is None or row.audit]:
        earliest = min(row.labelled_at for row in audited)
        update_audits(connection, {row.subject for row in audited}, earliest)


def after_moving(connection: Connection, moves: Sequence[tuple[LogRow, LogRow]]) -> None:
    """Each of `moves` is a row as it was, and as it is now."""
    left = {old.subject for old, _ in moves if dequeues(old) and _was_queued(old)}
    remaining = log.of_subjects(connection, left)
    _set_queued(connection, left - {row.subject for row in remaining if dequeues(row)}, True)
    _set_queued(connection, {new.subject for _, new in moves if dequeues(new)}, False)


def update_audits(connection: Connection, subjects: Collection[int], taken_back_at: float) -> None:
    """Queue exactly those of these audits that have no answer. If one whose answer was taken back
    were not asked again, it would count against blocking for good."""
    answered = exists().where(labels.c.subject == revisions.c.subject, ANSWERS_AUDIT)
    query = select(messages.c.seq, answered.label("is_answered"))
    query = query.join_from(revisions, messages, messages.c.seq == revisions.c.seq)
    found = connection.execute(query.where(among(revisions.c.subject, subjects), AUDITED)).all()
    if not found:
        return
    reopened = [row.seq for row in found if not row.is_answered]
    theirs = messages.update().where(among(messages.c.seq, (row.seq for row in found)))
    connection.execute(theirs.values(queued=among(messages.c.seq, reopened)))
    # If the review page gave the answer, it must stop hiding the message and offering an undo.
    is_answer = ~outbox.c.is_undo, outbox.c.arrived, outbox.c.dequeues
    earlier = among(outbox.c.seq, reopened), outbox.c.decided_at < taken_back_at
    connection.execute(outbox.delete().where(*is_answer, *earlier))


def _was_queued(row: LogRow) -> bool:
    served = decode_served(row.served)
    if served is None:
        return False
    return (served.final_action or served.action) != "allow" or served.audit_chance is not None


def _set_queued(connection: Connection, subjects: set[int], queued: bool) -> None:
    if subjects:
        seqs = select(revisions.c.seq).where(among(revisions.c.subject, subjects))
        connection.execute(messages.update().where(messages.c.seq.in_(seqs)).values(queued=queued))
