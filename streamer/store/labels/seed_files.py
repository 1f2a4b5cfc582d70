"""The files that seeded a store, each of which can be undone as a unit."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, case, func, select

from streamer.store.labels.log import IS_SEED, IS_STARTER
from streamer.store.labels.precedence import LEARNT
from streamer.store.schema import labels
from streamer.store.store import Store

STARTER = "starter"  # It names all the starter sets together, and `starter:spam` names one.


class SeedFile(NamedTuple):
    name: str
    seeded_at: float  # when its newest row was added
    rows: int
    standing: int  # the others are undone, or a later file has labelled their text
    undone: int


def name_of(source: str | None, recorded_at: float) -> str:
    """Seeds with no source, such as those of Streamer 0.1, go by the time of their run."""
    return source or f"{datetime.fromtimestamp(recorded_at, UTC):%Y-%m-%dT%H:%M:%S}"


def list_seed_files(store: Store) -> list[SeedFile]:
    with store.db.read() as connection:
        return seed_files(connection)


def seed_files(connection: Connection) -> list[SeedFile]:
    """In the order in which they were seeded."""
    run = case((labels.c.source.is_(None), labels.c.recorded_at))
    query = select(
        labels.c.source,
        func.max(labels.c.recorded_at).label("at"),
        func.count().label("rows"),
        func.count().filter(LEARNT).label("standing"),
        func.count().filter(labels.c.undone).label("undone"),
    )
    query = query.where(IS_SEED).group_by(labels.c.source, run)
    found = connection.execute(query.order_by(func.min(labels.c.position)))
    return [SeedFile(name_of(r.source, r.at), r.at, r.rows, r.standing, r.undone) for r in found]


def rows_of(name: str, files: Sequence[SeedFile]) -> ColumnElement[bool]:
    if name == STARTER:
        return IS_STARTER
    runs = [file.seeded_at for file in files if file.name == name]
    unnamed = labels.c.source.is_(None) & labels.c.recorded_at.in_(runs)
    return IS_SEED & ((labels.c.source == name) | unnamed)
