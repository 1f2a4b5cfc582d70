"""The review queue: which messages wait, and who has them in hand.

Audits of flagged messages come first, from the oldest, since one that is passed over counts against
blocking. The rest run from the newest back. Other audits are among them: most are harmless, and a
small team would never get past them to the abuse.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, exists, func, or_, select, true

from streamer.store.messages import audits
from streamer.store.messages.recent import StoredMessage
from streamer.store.schema import leases, messages
from streamer.store.store import Store

HOLD_SECONDS, SKIP_SECONDS = 600.0, 3600.0

HELD, SKIPPED = leases.c.state == "held", leases.c.state == "skipped"
APART = leases.c.state == "apart"  # unticked from a group
# A label or an undo: first while it is not known to have arrived, and then once it is.
LABELLING, LABELLED = leases.c.state == "labelling", leases.c.state == "labelled"
UNDOING, UNDONE = leases.c.state == "undoing", leases.c.state == "undone"
LATE = leases.c.state == "late"  # a label that is in the log, though Kafka never confirmed it
# Spelt so that SQLite sees the partial index's own condition.
QUEUED = messages.c.queued == true()
AUDITED = messages.c.audit_chance.is_not(None)
_SETTLED = and_(LABELLED, leases.c.settles)


class Candidate(NamedTuple):
    seq: int
    audit: bool
    verdict: bytes
    start: str  # of the text


def oldest_flagged_audit(store: Store, moderator: str, now: float) -> int | None:
    """The first that this moderator could be handed."""
    flagged = messages.c.flagged == true()
    query = select(messages.c.seq).where(AUDITED, flagged, free_for(moderator, now))
    with store.db.read() as connection:
        seq: int | None = connection.scalar(query.order_by(messages.c.seq).limit(1))
    return seq


def candidates(
    store: Store, moderator: str, now: float, limit: int, characters: int
) -> list[Candidate]:
    """The newest messages that this moderator could be handed."""
    start = func.substr(messages.c.text, 1, characters)
    query = select(messages.c.seq, AUDITED, messages.c.verdict, start)
    query = query.where(free_for(moderator, now)).order_by(messages.c.seq.desc()).limit(limit)
    with store.db.read() as connection:
        return list(map(Candidate._make, connection.execute(query)))


def same_text(store: Store, seq: int, others: Sequence[int]) -> set[int]:
    """Those of the others whose whole text is this message's."""
    first = messages.alias()
    text = select(first.c.text).where(first.c.seq == seq).scalar_subquery()
    query = select(messages.c.seq).where(store.db.among(messages.c.seq, others))
    with store.db.read() as connection:
        return set(connection.scalars(query.where(messages.c.text == text)))


def set_apart(store: Store, moderator: str, seqs: Collection[int], now: float) -> None:
    """Keep these messages' texts out of every group of other texts."""
    if seqs:
        rows = [(seq, moderator, "apart", now, False, None, None) for seq in set(seqs)]
        with store.db.write() as connection:
            store.db.insert_rows(connection, leases, rows)


def texts_apart(store: Store) -> set[str]:
    apart = messages.c.seq.in_(select(leases.c.seq).where(APART))
    with store.db.read() as connection:
        return set(connection.scalars(select(messages.c.text).where(apart).distinct()))


def hold(store: Store, moderator: str, seqs: Sequence[int], now: float) -> list[StoredMessage]:
    """Put those that are still free in the moderator's hand, in place of what it held."""
    query = select(messages).where(store.db.among(messages.c.seq, seqs), free_for(moderator, now))
    with store.db.write() as connection:
        found = connection.execute(query.order_by(messages.c.seq.desc()))
        free = list(map(StoredMessage._make, found))
        if free:
            hand_over(store, connection, moderator, [message.seq for message in free], now)
    return free


def hand_over(
    store: Store, connection: Connection, moderator: str, seqs: Sequence[int], now: float
) -> None:
    stale = or_(leases.c.moderator == moderator, store.db.among(leases.c.seq, seqs))
    connection.execute(leases.delete().where(HELD, stale))
    rows = [(seq, moderator, "held", now, False, None, None) for seq in seqs]
    store.db.insert_rows(connection, leases, rows)


def in_hand(store: Store, moderator: str) -> list[int]:
    with store.db.read() as connection:
        mine = select(leases.c.seq).where(HELD, leases.c.moderator == moderator)
        return list(connection.scalars(mine))


def skip(store: Store, moderator: str, seqs: Sequence[int], now: float) -> None:
    """Leave these to the other moderators for a while."""
    mine = leases.c.moderator == moderator, store.db.among(leases.c.seq, seqs)
    with store.db.write() as connection:
        skipping = leases.update().where(HELD, *mine).values(state="skipped", since=now)
        skipped = connection.scalars(skipping.returning(leases.c.seq)).all()
        audits.mark_skipped(store.db, connection, skipped)


def release(store: Store, moderator: str) -> None:
    """Give back what the moderator holds, and forget their skips."""
    with store.db.write() as connection:
        connection.execute(leases.delete().where(HELD | SKIPPED, leases.c.moderator == moderator))


def length(store: Store, most: int) -> int:
    """How many messages wait for anyone, counting no further than `most`."""
    waiting = select(messages.c.seq).where(QUEUED, ~_leased(_SETTLED)).limit(most).subquery()
    with store.db.read() as connection:
        return connection.execute(select(func.count()).select_from(waiting)).scalar_one()


def free_for(moderator: str, now: float) -> ColumnElement[bool]:
    mine = leases.c.moderator == moderator
    taken = and_(HELD, ~mine, leases.c.since > now - HOLD_SECONDS)
    skipped = and_(SKIPPED, mine, leases.c.since > now - SKIP_SECONDS)
    return and_(QUEUED, ~_leased(or_(_SETTLED, taken, skipped)))


def _leased(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(leases.c.seq == messages.c.seq, condition)
