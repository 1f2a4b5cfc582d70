"""Bring the review page's tables up to date, before a page reads them."""

from sqlalchemy import ColumnElement, Delete, Double, Table, bindparam, exists

from streamer.store.database import Database
from streamer.store.review.outbox import catch_up
from streamer.store.review.queue import QUEUED, SKIP_SECONDS
from streamer.store.review.undo_stack import UNDO_SECONDS
from streamer.store.schema import claims, messages, outbox, skips, undo_stack, ungrouped


def _deletions() -> list[Delete]:
    """Statements that delete the rows that are spent by `now`, or whose message is gone."""

    def has_message(table: Table, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
        return exists().where(messages.c.seq == table.c.seq, *conditions)

    now = bindparam("now", type_=Double)
    old_label = ~outbox.c.is_undo & (outbox.c.decided_at < now - UNDO_SECONDS)
    spent = {
        claims: claims.c.since < now - SKIP_SECONDS,
        skips: skips.c.since < now - SKIP_SECONDS,
        ungrouped: (ungrouped.c.since < now - UNDO_SECONDS) & ~has_message(ungrouped, QUEUED),
        undo_stack: undo_stack.c.decided_at < now - UNDO_SECONDS,
        # However late the worker is, a confirmed label goes on hiding its message.
        outbox: old_label & ~(outbox.c.confirmed & has_message(outbox, QUEUED)),
    }
    return [table.delete().where(due | ~has_message(table)) for table, due in spent.items()]


_DELETIONS = _deletions()


def reconcile(db: Database, now: float) -> None:
    with db.write() as connection:
        catch_up(connection, now)
        for deletion in _DELETIONS:
            connection.execute(deletion, {"now": now})
