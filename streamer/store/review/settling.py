"""Keep the review queue in step with the label log."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, exists, select

from streamer.store.database import Database
from streamer.store.labels import log
from streamer.store.labels.chain import LogRow
from streamer.store.schema import labels, leases, messages, revisions


def after_logging(db: Database, connection: Connection, rows: Sequence[LogRow]) -> None:
    _set_queued(db, connection, {row.subject for row in rows if _settles(row)}, False)
    audited = [row for row in rows if row.truth is None or row.audit]
    if audited:
        # An answer too may have been retracted already, if the two came out of order.
        earliest = min(row.labelled_at for row in audited)
        update_audits(db, connection, {row.subject for row in audited}, earliest)


def after_moving(
    db: Database, connection: Connection, moves: Sequence[tuple[LogRow, LogRow]]
) -> None:
    """Each of `moves` is a row as it was, and as it is now."""
    left = {old.subject for old, _ in moves if _settles(old) and _was_queued(old)}
    remaining = log.rows_where(connection, db.among(labels.c.subject, left))
    _set_queued(db, connection, left - {row.subject for row in remaining if _settles(row)}, True)
    _set_queued(db, connection, {new.subject for _, new in moves if _settles(new)}, False)


def update_audits(
    db: Database, connection: Connection, subjects: Collection[int], taken_back_at: float
) -> None:
    """Queue those that have no answer. One that was taken back would else stay a mistake."""
    audited = messages.c.audit_chance.is_not(None)
    answered = exists().where(labels.c.subject == revisions.c.subject, log.STANDS, labels.c.answer)
    query = select(messages.c.seq, answered).where(db.among(revisions.c.subject, subjects), audited)
    found = connection.execute(
        query.join_from(revisions, messages, messages.c.seq == revisions.c.seq)
    ).all()
    if not found:
        return
    reopened = [seq for seq, is_answered in found if not is_answered]
    theirs = messages.update().where(db.among(messages.c.seq, (seq for seq, _ in found)))
    connection.execute(theirs.values(queued=db.among(messages.c.seq, reopened)))
    # The page's own note of the answer would go on hiding the message.
    noted = leases.c.state == "labelled", leases.c.settles, leases.c.since < taken_back_at
    connection.execute(leases.delete().where(db.among(leases.c.seq, reopened), *noted))


def _settles(row: LogRow) -> bool:
    """Whether it takes its message out of the queue. An audit stays until it is answered."""
    if row.truth is None or row.automatic or row.undone:
        return False
    served = log.unpack_served(row.served)
    return row.audit or not (served and served.audit_chance)


def _was_queued(row: LogRow) -> bool:
    served = log.unpack_served(row.served)
    return served is not None and (served.action != "allow" or served.audit_chance is not None)


def _set_queued(db: Database, connection: Connection, subjects: set[int], queued: bool) -> None:
    if subjects:
        seqs = select(revisions.c.seq).where(db.among(revisions.c.subject, subjects))
        connection.execute(messages.update().where(messages.c.seq.in_(seqs)).values(queued=queued))
