"""The decisions that each moderator can still undo, with the labels that an undo restores."""

from sqlalchemy import func, select

from streamer.store.database import Database
from streamer.store.review import decisions
from streamer.store.review.decisions import Decision
from streamer.store.schema import messages, undo_stack

UNDO_SECONDS = 3600.0


def latest(db: Database, moderator: str, now: float) -> Decision | None:
    """The decision that the moderator's next undo takes back."""
    mine, at = undo_stack.c.moderator == moderator, undo_stack.c.decided_at
    newest = select(func.max(at)).join_from(
        undo_stack, messages, messages.c.seq == undo_stack.c.seq
    )
    with db.read() as connection:
        if (last := connection.scalar(newest.where(mine, at > now - UNDO_SECONDS))) is None:
            return None
        return decisions.read(connection, undo_stack, mine, at == last)[0]
