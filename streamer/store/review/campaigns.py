"""A campaign in the review queue: one item, however many of its messages wait."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, distinct, func, select

from streamer.events import Scope
from streamer.store.bulk import among
from streamer.store.database import Database
from streamer.store.messages.message_index import messages_where
from streamer.store.messages.stored import StoredMessage
from streamer.store.review import claim_table
from streamer.store.review.decisions import IS_LABEL
from streamer.store.review.queue import WAITS, WITH_ITS_CAMPAIGN, skipped_by
from streamer.store.schema import messages, outbox, skips, within


class Waiting(NamedTuple):
    """How much of a campaign waits for a decision."""

    messages: int
    authors: int
    texts: int
    communities: int


def claim_next(db: Database, moderator: str, now: float, scope: Scope) -> StoredMessage | None:
    """The newest message of the campaign that this moderator has, or else of the oldest free one.
    The claim on that message stands for the campaign."""
    waiting = select(messages.c.campaign, func.max(messages.c.seq).label("newest"))
    waiting = waiting.where(_waits(scope)).group_by(messages.c.campaign)
    if not (found := db.rows(waiting.order_by(func.min(messages.c.seq)))):
        return None

    def campaigns_of(which: ColumnElement[bool]) -> set[int]:
        return set(db.values(select(messages.c.campaign).where(which, _waits(scope)).distinct()))

    skipped = campaigns_of(
        messages.c.seq.in_(select(skips.c.seq).where(skipped_by(moderator, now)))
    )
    mine = campaigns_of(among(messages.c.seq, claim_table.held_by(db, moderator)))
    while True:
        others = claim_table.held_by_others(db, moderator, now)
        held = skipped | campaigns_of(among(messages.c.seq, others))
        if not (free := [row for row in found if row.campaign not in held]):
            return None
        newest = min(free, key=lambda row: row.campaign not in mine).newest
        if claim_table.assign(db, moderator, [newest], now, others):
            with db.read() as connection:
                return next(iter(messages_where(connection, messages.c.seq == newest)), None)


def waiting(
    db: Database, campaign: int, scope: Scope, limit: int | None = None
) -> list[StoredMessage]:
    """From the newest back."""
    with db.read() as connection:
        return messages_where(connection, _waits_in(campaign, scope), limit=limit)


def size(db: Database, campaign: int, scope: Scope, up_to: int) -> Waiting:
    counts = (func.count(distinct(column)) for column in messages.c["author", "text", "community"])
    query = select(func.count(), *counts).where(_waits_in(campaign, scope))
    return Waiting(*db.rows(query.where(messages.c.seq <= up_to))[0])


def waiting_campaigns(db: Database, scope: Scope) -> int:
    return db.count(select(messages.c.campaign).where(_waits(scope)).distinct())


def detach(db: Database, seqs: Sequence[int]) -> None:
    """They stay in the queue, each as an ordinary message."""
    if seqs:
        db.execute(messages.update().where(among(messages.c.seq, seqs)).values(campaign=None))


def unconfirmed(db: Database, campaign: int, moderator: str, scope: Scope) -> list[StoredMessage]:
    """Those for which the moderator sent labels that Kafka did not confirm. They may have arrived,
    and so wait no longer."""
    tried = select(outbox.c.seq).where(
        outbox.c.moderator == moderator, IS_LABEL, ~outbox.c.confirmed
    )
    theirs = messages.c.seq.in_(tried), messages.c.campaign == campaign, within(messages, scope)
    with db.read() as connection:
        return messages_where(connection, *theirs)


def _waits_in(campaign: int, scope: Scope) -> ColumnElement[bool]:
    """By a query of its own, which the index of campaigns can answer alone."""
    theirs = select(messages.c.seq).where(_waits(scope), messages.c.campaign == campaign)
    return messages.c.seq.in_(theirs.correlate(None))


def _waits(scope: Scope) -> ColumnElement[bool]:
    return WAITS & WITH_ITS_CAMPAIGN & within(messages, scope)
