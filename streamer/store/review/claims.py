"""Who is reviewing which messages. A claim ends with a label, a skip, or its time running out."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from streamer.events import Scope
from streamer.store.bulk import among
from streamer.store.database import Database
from streamer.store.messages import audits
from streamer.store.messages.message_index import messages_where
from streamer.store.messages.stored import StoredMessage
from streamer.store.review.queue import free_for
from streamer.store.schema import claims, messages, skips


def claim(
    db: Database, moderator: str, seqs: Sequence[int], now: float, scope: Scope = None
) -> list[StoredMessage]:
    """Claim those that are still free, in place of the moderator's earlier claims."""
    with db.write() as connection:
        free = messages_where(
            connection, among(messages.c.seq, seqs), free_for(moderator, now, scope)
        )
        assign(connection, moderator, [message.seq for message in free], now)
    return free


def assign(connection: Connection, moderator: str, seqs: Sequence[int], now: float) -> None:
    if seqs:
        replaced = (claims.c.moderator == moderator) | among(claims.c.seq, seqs)
        connection.execute(claims.delete().where(replaced))
        insert = claims.insert().values(moderator=moderator, since=now)
        connection.execute(insert, [{"seq": seq} for seq in seqs])


def claimed_by(db: Database, moderator: str) -> list[int]:
    return db.values(select(claims.c.seq).where(claims.c.moderator == moderator))


def skip(db: Database, moderator: str, seqs: Sequence[int], now: float) -> None:
    """Give up the claims on these messages, and leave them to other moderators for a while."""
    give_up = claims.delete().where(claims.c.moderator == moderator, among(claims.c.seq, seqs))
    with db.write() as connection:
        if skipped := connection.scalars(give_up.returning(claims.c.seq)).all():
            insert = skips.insert().values(moderator=moderator, since=now)
            connection.execute(insert, [{"seq": seq} for seq in skipped])
            audits.mark_skipped(
                connection, messages_where(connection, among(messages.c.seq, skipped))
            )


def release(db: Database, moderator: str) -> None:
    """Give up the moderator's claims, and forget their skips."""
    db.execute(*(table.delete().where(table.c.moderator == moderator) for table in (claims, skips)))
