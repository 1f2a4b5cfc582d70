"""Texts that a moderator unticked from a group. They are not grouped with other texts again."""

from collections.abc import Collection

from sqlalchemy import literal, select

from streamer.store.bulk import among
from streamer.store.database import Database
from streamer.store.schema import messages, ungrouped


def add(db: Database, seqs: Collection[int], now: float) -> None:
    if seqs:
        rows = select(messages.c.seq, literal(now)).where(among(messages.c.seq, seqs))
        db.execute(ungrouped.insert().from_select(["seq", "since"], rows))


def texts(db: Database) -> set[str]:
    listed = messages.c.seq.in_(select(ungrouped.c.seq))
    return set(db.values(select(messages.c.text).where(listed).distinct()))
