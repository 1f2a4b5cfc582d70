"""The review queue: which messages wait, and which of them a moderator may be shown.

Campaigns come first, and then reported messages: see `campaigns` and `reports`. Next are audits of
flagged messages, from the oldest, since one that is passed over counts against blocking. The rest
run from the newest back. Other audits are among them: most are harmless, and a small team would
never get past them to the abuse.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Table, and_, exists, func, literal, select, true

from streamer.events import Scope
from streamer.store.bulk import among
from streamer.store.database import Database
from streamer.store.review import claim_table, upkeep
from streamer.store.review.decisions import IS_LABEL, UNDO_SECONDS
from streamer.store.schema import (
    AUDITED,
    TRACKED,
    WAITS_IN_CAMPAIGN,
    messages,
    outbox,
    skips,
    ungrouped,
    within,
)
from streamer.text.document import Document

SKIP_SECONDS = 3600.0

# With `== true()`, SQLite sees that it can use the partial index.
QUEUED = messages.c.queued == true()
# A label that Kafka has confirmed hides its message until a worker has logged it.
KEEPS_OUT_OF_QUEUE = and_(outbox.c.confirmed, IS_LABEL, outbox.c.dequeues)
WAITS = QUEUED & ~exists().where(outbox.c.seq == messages.c.seq, KEEPS_OUT_OF_QUEUE)
# A copy that was drawn for an audit before its raid was seen is asked on its own.
WITH_ITS_CAMPAIGN = WAITS_IN_CAMPAIGN & ~AUDITED


class Candidate(NamedTuple):
    seq: int
    audit: bool
    verdict: bytes
    start: str  # of the text
    community: str | None


def oldest_flagged_audit(
    db: Database, moderator: str, now: float, scope: Scope = None
) -> int | None:
    """The `seq` of the first that this moderator could claim."""
    flagged = messages.c.flagged == true()
    query = select(messages.c.seq).where(AUDITED, flagged, free_for(db, moderator, now, scope))
    return next(iter(db.values(query.order_by(messages.c.seq).limit(1))), None)


def candidates(
    db: Database, moderator: str, now: float, limit: int, characters: int, scope: Scope = None
) -> list[Candidate]:
    """The newest messages that this moderator could claim."""
    start = func.substr(messages.c.text, 1, characters)
    query = select(
        messages.c.seq,
        AUDITED.label("audit"),
        messages.c.verdict,
        start.label("start"),
        messages.c.community,
    )
    query = (
        query.where(free_for(db, moderator, now, scope))
        .order_by(messages.c.seq.desc())
        .limit(limit)
    )
    return list(map(Candidate._make, db.rows(query)))


def never_queued(db: Database, limit: int, characters: int, scope: Scope) -> dict[int, Document]:
    """By `seq`, the starts of those of the latest messages that nobody was asked about."""
    latest = select(messages.c.seq).order_by(messages.c.seq.desc()).limit(limit)
    start = func.substr(messages.c.text, 1, characters).label("start")
    query = select(messages.c.seq, start, *messages.c["traits", "community"]).where(
        within(messages, scope),
        messages.c.seq.in_(latest.correlate(None)),
        ~messages.c.queued,
        ~TRACKED,
        ~_listed(outbox),
    )
    rows = db.rows(query.order_by(messages.c.seq.desc()))
    return {row.seq: Document(row.start, row.traits or "", row.community) for row in rows}


def try_to_add(db: Database, seq: int) -> bool:
    add = messages.update().where(messages.c.seq == seq).values(queued=True)
    return bool(upkeep.attempt(db, lambda connection: connection.execute(add).rowcount))


def same_text(db: Database, seq: int, others: Sequence[int]) -> set[int]:
    """Those of the others whose whole text is this message's."""
    first = messages.alias()
    text = select(first.c.text).where(first.c.seq == seq).scalar_subquery()
    query = select(messages.c.seq).where(among(messages.c.seq, others), messages.c.text == text)
    return set(db.values(query))


def ungroup(db: Database, seqs: Collection[int], now: float, scope: Scope) -> None:
    """Note messages that a moderator unticked. Their texts are not grouped with others again."""
    if seqs:
        rows = select(messages.c.seq, literal(now)).where(
            among(messages.c.seq, seqs), within(messages, scope)
        )
        db.execute(ungrouped.insert().from_select(["seq", "since"], rows))


def ungrouped_texts(db: Database) -> set[str]:
    listed = messages.c.seq.in_(select(ungrouped.c.seq))
    return set(db.values(select(messages.c.text).where(listed).distinct()))


def length(db: Database, most: int, scope: Scope = None) -> int:
    """How many messages wait for anyone, outside campaigns, counting no further than `most`."""
    waiting = select(messages.c.seq).where(WAITS, ~WITH_ITS_CAMPAIGN, within(messages, scope))
    return db.count(waiting.limit(most))


def free_for(db: Database, moderator: str, now: float, scope: Scope) -> ColumnElement[bool]:
    """Matches waiting messages, unless another has claimed them or this moderator skipped them."""
    return free_given(claim_table.held_by_others(db, moderator, now), moderator, now, scope)


def free_given(
    others: Collection[int], moderator: str, now: float, scope: Scope
) -> ColumnElement[bool]:
    """`others` are the messages that other moderators have claimed."""
    return and_(
        WAITS,
        ~WITH_ITS_CAMPAIGN,
        within(messages, scope),
        ~among(messages.c.seq, others),
        ~_listed(skips, skipped_by(moderator, now)),
    )


def skipped_by(moderator: str, now: float) -> ColumnElement[bool]:
    return (skips.c.moderator == moderator) & (skips.c.since > now - SKIP_SECONDS)


def _listed(table: Table, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(table.c.seq == messages.c.seq, *conditions)


def _spent() -> dict[Table, ColumnElement[bool]]:
    """By table, the rows that are spent by `now`, or whose message is gone."""

    def has_message(table: Table, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
        return exists().where(messages.c.seq == table.c.seq, *conditions)

    now = sa.bindparam("now", type_=sa.Double)
    old_label = IS_LABEL & (outbox.c.decided_at < now - UNDO_SECONDS)
    spent = {
        skips: skips.c.since < now - SKIP_SECONDS,
        ungrouped: (ungrouped.c.since < now - UNDO_SECONDS) & ~has_message(ungrouped, QUEUED),
        # However late the worker is, a confirmed label goes on hiding its message.
        outbox: old_label & ~(outbox.c.confirmed & has_message(outbox, QUEUED)),
    }
    return {table: due | ~has_message(table) for table, due in spent.items()}


DELETE_SPENT = [table.delete().where(spent) for table, spent in _spent().items()]
ANY_SPENT = select(sa.or_(*(exists().select_from(t).where(spent) for t, spent in _spent().items())))
