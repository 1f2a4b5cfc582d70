"""Delete messages that are older than the retention."""

from sqlalchemy import func, select

from streamer.store.database import Database
from streamer.store.messages import campaigns, message_index, raids, revisions, traffic
from streamer.store.schema import counters, former_labels, generations, messages, reports, rule_hits

EXPIRY_STEP = 2000
_SWITCH_SECONDS = 3600  # ample time for every worker to build a new generation


def messages_ever_stored(db: Database) -> int:
    return int(db.values(select(counters.c.last_message))[0])


def expire(db: Database, before: float) -> int:
    """Delete a bounded number of the oldest messages, so that no call holds the lock for long."""
    oldest = select(messages.c.seq, messages.c.received_at).order_by(messages.c.seq)
    if not any(row.received_at < before for row in db.rows(oldest.limit(1))):
        return 0
    with db.write() as connection:
        rows = connection.execute(oldest.limit(EXPIRY_STEP)).all()
        due = next((at for at, row in enumerate(rows) if row.received_at >= before), len(rows))
        if due:
            first, end = rows[0].seq, rows[due - 1].seq + 1
            connection.execute(messages.delete().where(messages.c.seq < end))
            for table in (reports, rule_hits):
                connection.execute(table.delete().where(table.c.seq < end))
            last = connection.execute(select(counters.c.last_message)).scalar_one()
            message_index.prune(connection, first, end, kept=last + 1 - end)
            revisions.expire(connection)
    db.shrink()
    return due


def expire_summaries(db: Database, before: float, now: float) -> None:
    """What was counted and sketched of old messages. It reads whole tables, so call it seldom."""
    with db.write() as connection:
        campaigns.expire(connection, before)
        raids.expire(connection, before)
        traffic.expire(connection, now)


def drop_former_labels(db: Database, now: float) -> None:
    """Delete the copies that were kept for generations which have since been replaced."""
    replaced = generations.c.created_at < now - _SWITCH_SECONDS
    cutoff = select(func.max(generations.c.cutoff)).where(replaced).scalar_subquery()
    unread = former_labels.c.until <= cutoff
    if db.values(select(former_labels.c.until).where(unread).limit(1)):
        db.execute(former_labels.delete().where(unread))
