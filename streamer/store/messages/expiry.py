"""Delete messages that are older than the retention.

Those that may be appealed can have a longer one. The others are then deleted from among them, and
`counters.thinned_seq` is the last message that has been considered for that.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from sqlalchemy import Connection, Row, Select, exists, func, select

from streamer.store import locks
from streamer.store.bulk import among
from streamer.store.database import Database
from streamer.store.messages import campaigns, message_index, numbering, raids, revisions, traffic
from streamer.store.review import lookups
from streamer.store.schema import counters, former_labels, generations, messages, reports, rule_hits
from streamer.verdict import decode_verdict

EXPIRY_STEP = 2000
_SWITCH_SECONDS = 3600  # ample time for every worker to build a new generation

_Rows = Sequence[Row[*tuple[Any, ...]]]
_OLDEST = select(*messages.c["seq", "key", "received_at"]).order_by(messages.c.seq)
_THINNED_TO = select(func.coalesce(counters.c.thinned_seq, 0)).scalar_subquery()
_NOT_THINNED = _OLDEST.where(messages.c.seq > _THINNED_TO).add_columns(
    *messages.c["verdict", "campaign"],
    exists().where(reports.c.seq == messages.c.seq).label("is_reported"),
    revisions.has_text_up_to(_THINNED_TO).label("follows_a_kept_text"),
)


def last_seq(db: Database) -> int:
    with db.read() as connection:
        return numbering.last(connection)


def expire(db: Database, before: float) -> int:
    """Delete a bounded number of the oldest messages, so that no call holds a lock for long."""
    if not _any_due(db, _OLDEST, before):
        return 0
    with db.write(lock=None) as connection:
        due = _held_due(connection, _OLDEST, before)
        _delete(connection, due, [row.seq for row in due])
    db.shrink()
    return len(due)


def thin(db: Database, before: float) -> int:
    """Like `expire`, but it leaves those that may be appealed. Returns how many it considered."""
    if not _any_due(db, _NOT_THINNED, before):
        return 0
    with db.write(lock=None) as connection:
        if due := _held_due(connection, _NOT_THINNED, before):
            # Again, since one may have been reported before its id was held.
            again = _NOT_THINNED.where(among(messages.c.seq, (row.seq for row in due)))
            _delete(connection, due, _not_to_keep(connection.execute(again).all()))
            connection.execute(counters.update().values(thinned_seq=due[-1].seq))
    db.shrink()
    return len(due)


def _not_to_keep(due: _Rows) -> list[int]:
    """Those to delete: all but what may be appealed, and its later edits. Without the edits, a late
    approval of the edited message would be taken for an approval of the abuse."""
    kept_keys, seqs = set(), []
    for row in due:
        if row.key in kept_keys or row.follows_a_kept_text or _may_be_appealed(row):
            kept_keys.add(row.key)
        else:
            seqs.append(row.seq)
    return seqs


def _may_be_appealed(row: Row[*tuple[Any, ...]]) -> bool:
    """A reported message and a raid's early copy were allowed, and then went to review."""
    was_stopped = decode_verdict(row.verdict)["action"] != "allow"
    return was_stopped or bool(row.is_reported) or row.campaign is not None


def _any_due(db: Database, in_order: Select[*tuple[Any, ...]], before: float) -> bool:
    return any(row.received_at < before for row in db.rows(in_order.limit(1)))


def _held_due(connection: Connection, in_order: Select[*tuple[Any, ...]], before: float) -> _Rows:
    """The next that are due, with their ids held. Empty while another worker expires some."""
    if not locks.take_if_free(connection, locks.Lock.EXPIRY):
        return []
    rows = connection.execute(in_order.limit(EXPIRY_STEP)).all()
    due = list(takewhile(lambda row: row.received_at < before, rows))
    locks.hold_ids(connection, (row.key for row in due))
    return due


def _delete(connection: Connection, considered: _Rows, seqs: list[int]) -> None:
    if not considered:
        return
    for table in (messages, reports, rule_hits):
        connection.execute(table.delete().where(among(table.c.seq, seqs)))
    first, end = considered[0].seq, considered[-1].seq + 1
    last = numbering.last(connection)
    message_index.prune(connection, first, end, kept=last + 1 - end)
    revisions.expire(connection, seqs)


def expire_summaries(db: Database, before: float, appealable_before: float, now: float) -> None:
    """What was counted and sketched of old messages. It reads whole tables, so call it seldom."""
    with db.write() as connection:
        campaigns.expire(connection, appealable_before)
        raids.expire(connection, before)
        traffic.expire(connection, now)
        lookups.expire(connection)


def drop_former_labels(db: Database, now: float) -> None:
    """Delete the copies that were kept for generations which have since been replaced."""
    replaced = generations.c.created_at < now - _SWITCH_SECONDS
    cutoff = select(func.max(generations.c.cutoff)).where(replaced).scalar_subquery()
    unread = former_labels.c.until <= cutoff
    if db.values(select(former_labels.c.until).where(unread).limit(1)):
        db.execute(former_labels.delete().where(unread))
