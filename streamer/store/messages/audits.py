"""The audits that are evidence for blocking, answered or not. They outlive their messages."""

from collections.abc import Sequence
from operator import add

from sqlalchemy import Connection, func, select

from streamer.decisions.policy import evidence_class
from streamer.quality.evidence import AUDITS_KEPT, Audit, BlockingAudit
from streamer.quality.outcomes import Traffic
from streamer.store import generations, locks
from streamer.store.bulk import among, execute_at_commit
from streamer.store.labels.chain import unpack_truth
from streamer.store.labels.precedence import ANSWERS_AUDIT
from streamer.store.messages import traffic
from streamer.store.messages.stored import StoredMessage
from streamer.store.schema import audits, labels, lookups
from streamer.task_changes import earlier_names

# The share of flagged traffic is taken over a whole day, since it differs by the hour.
_TRAFFIC_SECONDS = 86400


def record(
    connection: Connection,
    generation: int,
    asked: Sequence[tuple[StoredMessage, BlockingAudit]],
    with_them: Traffic,
    now: float,
) -> None:
    """`with_them` is their own batch's traffic, which must not have been stored yet."""
    if not asked:
        return
    locks.take(connection, locks.Lock.AUDITS)
    since = generations.evidence_generation(connection, generation)
    is_current = audits.c.since_generation == since
    next_number = func.coalesce(func.max(audits.c.number) + 1, 0)
    first = connection.execute(select(next_number).where(is_current)).scalar_one()
    before = traffic.since(connection, now - _TRAFFIC_SECONDS)
    odds = Traffic(*map(add, before, with_them)).flagged_odds
    rows = [
        {"number": number, "message_key": message.key, "subject": message.subject} | audit._asdict()
        for number, (message, audit) in enumerate(asked, first)
    ]
    shared = {"since_generation": since, "asked_at": now, "flagged_odds": odds, "skipped": False}
    connection.execute(audits.insert().values(shared), rows)
    too_old = is_current & (audits.c.number < first + len(rows) - AUDITS_KEPT)
    execute_at_commit(
        connection, audits.delete().where((audits.c.since_generation < since) | too_old)
    )


def read(connection: Connection, generation: int) -> list[Audit]:
    """The audits of this generation's model, in the order in which they were asked, and under its
    names for the classes."""
    since = generations.evidence_generation(connection, generation)
    answer = (labels.c.subject == audits.c.subject) & ANSWERS_AUDIT
    looked_up = audits.c.subject.in_(select(lookups.c.subject)).label("looked_up")
    query = select(audits, *labels.c["recorded_at", "truth"], looked_up)
    query = query.outerjoin_from(audits, labels, answer)
    query = query.where(audits.c.since_generation == since).order_by(audits.c.number)
    newest = generations.newest(connection)
    is_flagged, own = newest.task.is_flagged, generations.numbered(connection, generation) or newest
    names = {
        evidence_class(name, was_read): evidence_class(then, was_read)
        for name, then in earlier_names(newest.task, own.task).items()
        for was_read in (False, True)
    }
    return [
        Audit(
            BlockingAudit(
                row.text_hash, names.get(row.label, row.label), row.score, row.chance, row.earned
            ),
            row.number,
            row.asked_at,
            row.flagged_odds,
            row.skipped,
            answered_at=row.recorded_at,
            abusive=(truth := unpack_truth(row.truth)) is not None and is_flagged(truth),
            looked_up=row.looked_up,
        )
        for row in connection.execute(query)
    ]


def mark_skipped(connection: Connection, skipped: Sequence[StoredMessage]) -> None:
    if subjects := [message.subject for message in skipped if message.audit_chance is not None]:
        theirs = among(audits.c.subject, subjects)
        connection.execute(audits.update().where(theirs).values(skipped=True))
