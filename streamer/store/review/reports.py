"""Users' complaints. One puts its message in the review queue, and teaches the model nothing."""

from collections.abc import Iterable
from typing import Literal

from sqlalchemy import ColumnElement, Connection, exists, func, select

from streamer.events import Feedback, Scope, canonical, in_scope
from streamer.store.bulk import among
from streamer.store.database import Database
from streamer.store.keys import Keys
from streamer.store.labels import waiting_labels
from streamer.store.labels.precedence import STANDS
from streamer.store.messages.message_index import has_key
from streamer.store.messages.stored import StoredMessage
from streamer.store.review.queue import free_for
from streamer.store.schema import AUDITED, SENT_AT, labels, messages, reports, waiting


def reporter_key(keys: Keys, name: str) -> int:
    """Only this hash of a reporter's name is kept."""
    return int(keys.of_authors([canonical(name)])[0])


def add(
    connection: Connection, keys: Keys, key: int, report: Feedback
) -> Literal["reported", "repeated"] | None:
    """Count it against the id's newest text, which is what the queue shows of an edited message.
    Returns None if no message with that id is stored."""
    theirs = has_key(connection, [key])
    newest = select(messages).where(theirs).order_by(SENT_AT.desc(), messages.c.seq.desc())
    if (row := connection.execute(newest.limit(1)).first()) is None:
        return None
    if not in_scope(row.community, report.within):
        return None
    message, reporter = StoredMessage._make(row), reporter_key(keys, report.reported_by)
    is_same = (reports.c.seq == message.seq) & (reports.c.reporter == reporter)
    if connection.scalar(select(exists().where(is_same))):
        return "repeated"
    connection.execute(reports.insert().values(seq=message.seq, reporter=reporter))
    older = select(messages.c.seq).where(theirs, messages.c.seq != message.seq)
    move(connection, connection.scalars(older), message.seq)
    # Once a person has ruled on this text, no number of reports asks them again.
    is_ruled_on = exists().where(labels.c.subject == message.subject, STANDS, ~labels.c.automatic)
    requeue = messages.update().where(messages.c.seq == message.seq, ~is_ruled_on)
    connection.execute(requeue.values(queued=True))
    return "reported"


def move(connection: Connection, older: Iterable[int], newest: int) -> None:
    """Carry the reports on a message's older texts over to its newest."""
    taken = reports.delete().where(among(reports.c.seq, older)).returning(reports.c.reporter)
    if not (carried := set(connection.scalars(taken))):
        return
    counted = select(reports.c.reporter).where(reports.c.seq == newest)
    if new := carried.difference(connection.scalars(counted)):
        connection.execute(reports.insert().values(seq=newest), [{"reporter": r} for r in new])


def most_reported(db: Database, moderator: str, now: float, scope: Scope) -> int | None:
    """The `seq` of the one that this moderator could claim. Of equals, the oldest.

    A flagged audit keeps its own turn. Answered early, it would make all before it passed over.
    """
    query = select(reports.c.seq).join_from(reports, messages, messages.c.seq == reports.c.seq)
    query = query.where(
        free_for(db, moderator, now, scope), ~(AUDITED & messages.c.flagged)
    ).group_by(reports.c.seq)
    return next(iter(db.values(query.order_by(func.count().desc(), reports.c.seq).limit(1))), None)


def reporters(db: Database, seq: int) -> int:
    return db.count(select(reports).where(reports.c.seq == seq))


def any_on(db: Database, seqs: Iterable[int]) -> bool:
    return bool(db.count(select(reports).where(among(reports.c.seq, seqs))))


def erase(connection: Connection, keys: Keys, of: ColumnElement[bool], by: str | None) -> int:
    """Delete the reports of these messages, and those by this person. Returns how many."""
    theirs: ColumnElement[bool] = reports.c.seq.in_(select(messages.c.seq).where(of))
    if by is None:
        return connection.execute(reports.delete().where(theirs)).rowcount
    theirs |= reports.c.reporter == reporter_key(keys, by)
    early = waiting_labels.read(connection, waiting_labels.IS_REPORT)
    names = {row.fingerprint: canonical(row.submission.feedback.reported_by) for row in early}
    waits = among(waiting.c.fingerprint, (each for each in names if names[each] == canonical(by)))
    filed = connection.execute(reports.delete().where(theirs)).rowcount
    return filed + waiting_labels.drop(connection, waits)
