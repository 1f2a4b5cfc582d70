"""The audits that are evidence for blocking, answered or not. They outlive their messages."""

from collections.abc import Collection, Sequence

import orjson
from sqlalchemy import Connection, and_, func, or_, select

from streamer.quality.evidence import AUDITS_KEPT, Audit, BlockingAudit
from streamer.store import generations
from streamer.store.database import Database
from streamer.store.keys import subject_of
from streamer.store.labels.log import STANDS
from streamer.store.messages import traffic
from streamer.store.messages.recent import StoredMessage
from streamer.store.schema import audits, labels, messages

# The share of flagged traffic is taken over a whole day, since it differs by the hour.
_TRAFFIC_SECONDS = 86400


def record(
    db: Database,
    connection: Connection,
    generation: int,
    asked: Sequence[tuple[int, int, BlockingAudit]],
    now: float,
) -> None:
    """Each audit comes with its message's key and its subject."""
    if not asked:
        return
    since_generation = generations.evidence_generation(connection, generation)
    last = select(func.max(audits.c.number)).where(audits.c.since_generation == since_generation)
    first = connection.execute(select(func.coalesce(last.scalar_subquery() + 1, 0))).scalar_one()
    odds = traffic.since(connection, now - _TRAFFIC_SECONDS).flagged_odds
    rows = [
        (since_generation, number, key, subject, now, odds, False, *candidate)
        for number, (key, subject, candidate) in enumerate(asked, first)
    ]
    db.insert_rows(connection, audits, rows)
    too_old = and_(
        audits.c.since_generation == since_generation,
        audits.c.number < first + len(rows) - AUDITS_KEPT,
    )
    connection.execute(
        audits.delete().where(or_(audits.c.since_generation < since_generation, too_old))
    )


def read(connection: Connection, generation: int) -> list[Audit]:
    """Those that speak for this generation's model, in the order in which they were asked."""
    answer = and_(labels.c.subject == audits.c.subject, STANDS, labels.c.answer)
    columns = audits.c["number", "asked_at", "flagged_odds", "skipped"]
    query = select(*columns, labels.c.recorded_at, labels.c.truth, *audits.c[BlockingAudit._fields])
    query = query.outerjoin_from(audits, labels, answer).order_by(audits.c.number)
    rows = connection.execute(
        query.where(
            audits.c.since_generation == generations.evidence_generation(connection, generation)
        )
    )
    is_flagged = generations.newest(connection).task.is_flagged
    found = []
    for number, asked_at, odds, skipped, answered_at, truth, *candidate in rows.all():
        abusive = truth is not None and is_flagged(orjson.loads(truth))
        asked = BlockingAudit(*candidate), number, asked_at, odds, skipped
        found.append(Audit(*asked, answered_at, abusive))
    return found


def mark_skipped(db: Database, connection: Connection, seqs: Collection[int]) -> None:
    audited = db.among(messages.c.seq, seqs), messages.c.audit_chance.is_not(None)
    found = map(StoredMessage._make, connection.execute(select(messages).where(*audited)))
    if subjects := [subject_of(message.id, message.document) for message in found]:
        theirs = db.among(audits.c.subject, subjects)
        connection.execute(audits.update().where(theirs).values(skipped=True))


def erase(db: Database, connection: Connection, keys: Collection[int]) -> None:
    connection.execute(audits.delete().where(db.among(audits.c.message_key, keys)))
