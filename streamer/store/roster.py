"""Who holds a model: an erasure waits for them, and their workers must be of one group."""

from typing import NamedTuple

from sqlalchemy import Connection, select, text

from streamer.errors import UsageError
from streamer.store.schema import workers
from streamer.store.store import Store

BEAT_SECONDS, SILENT_SECONDS = 5.0, 30.0
_POSTGRES_OIDS = text(
    "SELECT oid, CAST(CAST('counters' AS regclass) AS oid) FROM pg_database "
    "WHERE datname = current_database()"
)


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


class OtherGroup(UsageError):
    def __init__(self, rival: Holder, group: str) -> None:
        super().__init__(
            f"a worker on {rival.host} uses this store for group {rival.kafka_group}, so a worker "
            f"of group {group} would change its model, policy and verdicts. Set kafka.group to "
            f"{rival.kafka_group}, or give this one its own store (STREAMER_STATE or "
            "STREAMER_STORE)"
        )
        self.rival = rival


def enrol(store: Store, holder: Holder) -> None:
    """List a worker that has no model yet, and so answers for no other's snapshots."""
    with store.db.write() as connection:
        _refuse_a_second_group(connection, holder)
        connection.execute(workers.delete().where(workers.c.name == holder.name))
        connection.execute(workers.insert().values(holder))


def renew(store: Store, holder: Holder) -> None:
    """Change only when it was last seen."""
    own = workers.update().where(workers.c.name == holder.name)
    with store.db.write() as connection:
        _refuse_a_second_group(connection, holder)
        connection.execute(own.values(seen_at=holder.seen_at))


def report(store: Store, holder: Holder) -> None:
    """A holder also answers for the snapshots of those that stopped in the same folder."""
    silent = workers.c.seen_at < holder.seen_at - SILENT_SECONDS
    replaced = (workers.c.name == holder.name) | ((workers.c.place == holder.place) & silent)
    with store.db.write() as connection:
        _refuse_a_second_group(connection, holder)
        connection.execute(workers.delete().where(replaced))
        connection.execute(workers.insert().values(holder))


def holders(store: Store) -> list[Holder]:
    with store.db.read() as connection:
        return [Holder._make(row) for row in connection.execute(select(workers))]


def dismiss(store: Store, names: list[str]) -> None:
    with store.db.write() as connection:
        connection.execute(workers.delete().where(workers.c.name.in_(names)))


def store_id(store: Store) -> str:
    """The same for all who share this store. A copy has its secret, but lies somewhere else."""
    if store.db.file:
        file = store.db.file.stat()
        location = [file.st_dev, file.st_ino]
    else:
        with store.db.read() as connection:
            location = list(connection.execute(_POSTGRES_OIDS).one())
    return f"{store.keys.of_id(f'the store at {location}'):016x}"


def _refuse_a_second_group(connection: Connection, holder: Holder) -> None:
    """At every report, since another group may have taken over from a worker that fell silent."""
    if holder.kafka_group is None or not holder.seen_at:
        return
    others = select(workers).where(workers.c.kafka_group != holder.kafka_group)
    row = connection.execute(others.order_by(workers.c.seen_at.desc())).first()
    if row and (rival := Holder._make(row)).is_running(holder.seen_at):
        raise OtherGroup(rival, holder.kafka_group)
