"""Who holds a model, so that an erasure can tell when every copy has been replaced."""

from typing import NamedTuple

from sqlalchemy import select

from streamer.store.schema import workers
from streamer.store.store import Store

BEAT_SECONDS, SILENT_SECONDS = 5.0, 30.0


class Holder(NamedTuple):
    name: str
    host: str
    place: str  # identifies its state folder
    generation: int  # the oldest that it holds, in memory or in a snapshot
    seen_at: float  # 0 once it has stopped
    kafka_group: str | None = None

    @property
    def is_review_server(self) -> bool:
        return self.name.startswith("review-")

    def is_running(self, now: float) -> bool:
        return now - self.seen_at < SILENT_SECONDS


def report(store: Store, holder: Holder) -> None:
    """A holder also answers for the snapshots of those that stopped in the same folder."""
    silent = workers.c.seen_at < holder.seen_at - SILENT_SECONDS
    replaced = (workers.c.name == holder.name) | ((workers.c.place == holder.place) & silent)
    with store.db.write() as connection:
        connection.execute(workers.delete().where(replaced))
        connection.execute(workers.insert().values(holder))


def holders(store: Store) -> list[Holder]:
    with store.db.read() as connection:
        return [Holder._make(row) for row in connection.execute(select(workers))]


def dismiss(store: Store, names: list[str]) -> None:
    with store.db.write() as connection:
        connection.execute(workers.delete().where(workers.c.name.in_(names)))
