"""Who is reviewing which messages. A claim ends with a label, a skip, or its time running out."""

from collections.abc import Sequence

from streamer.events import Scope
from streamer.store.bulk import among
from streamer.store.database import Database
from streamer.store.messages import audits
from streamer.store.messages.message_index import messages_where
from streamer.store.messages.stored import StoredMessage
from streamer.store.review import claim_table
from streamer.store.review.queue import free_given
from streamer.store.schema import messages, skips


def claim(
    db: Database, moderator: str, seqs: Sequence[int], now: float, scope: Scope = None
) -> list[StoredMessage]:
    """Claim those that are still free, in place of the moderator's earlier claims."""
    while True:
        others = claim_table.held_by_others(db, moderator, now)
        is_free = free_given(others, moderator, now, scope)
        with db.read() as connection:
            free = messages_where(connection, among(messages.c.seq, seqs), is_free)
        if claim_table.assign(db, moderator, [message.seq for message in free], now, others):
            return free


def claimed_by(db: Database, moderator: str) -> list[int]:
    return claim_table.held_by(db, moderator)


def skip(db: Database, moderator: str, seqs: Sequence[int], now: float) -> None:
    """Give up the claims on these messages, and leave them to other moderators for a while."""
    if skipped := list(set(seqs).intersection(claimed_by(db, moderator))):
        with db.write() as connection:
            insert = skips.insert().values(moderator=moderator, since=now)
            connection.execute(insert, [{"seq": seq} for seq in skipped])
            audits.mark_skipped(
                connection, messages_where(connection, among(messages.c.seq, skipped))
            )
        claim_table.give_up(db, moderator, skipped)


def release(db: Database, moderator: str) -> None:
    """Give up the moderator's claims, and forget their skips."""
    claim_table.give_up(db, moderator, claimed_by(db, moderator))
    db.execute(skips.delete().where(skips.c.moderator == moderator))
