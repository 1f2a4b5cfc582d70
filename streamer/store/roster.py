"""The workers and review servers that use this store, each with the generation of its model.

An erasure waits until none has an older model, and all workers must be in one Kafka group.
"""

from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select, text

from streamer.errors import UsageError
from streamer.store.locks import Lock
from streamer.store.schema import counters, workers
from streamer.store.store import Store

BEAT_SECONDS, SILENT_SECONDS = 5.0, 30.0
_POSTGRES_OIDS = text(
    "SELECT oid, CAST(CAST('counters' AS regclass) AS oid) FROM pg_database "
    "WHERE datname = current_database()"
)


class Holder(NamedTuple):
    """A process that holds a model."""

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


_HOLDERS = select(*workers.c[Holder._fields])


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
    """List a worker that is starting. It has no model yet, and has replaced no snapshots."""
    _replace(store, workers.c.name == holder.name, holder)


def renew(store: Store, holder: Holder) -> None:
    """Change only when it was last seen."""
    own = workers.update().where(workers.c.name == holder.name)
    with store.db.write(lock=Lock.ROSTER) as connection:
        _refuse_a_second_group(connection, holder)
        connection.execute(own.values(seen_at=holder.seen_at))


def report(store: Store, holder: Holder) -> None:
    """List a process with its model. It takes over the snapshots of any that stopped in the same
    state folder, so those are dropped from the list."""
    silent = workers.c.seen_at < holder.seen_at - SILENT_SECONDS
    stopped_here = (workers.c.place == holder.place) & silent
    _replace(store, (workers.c.name == holder.name) | stopped_here, holder)


def _replace(store: Store, replaced: ColumnElement[bool], holder: Holder) -> None:
    with store.db.write(lock=Lock.ROSTER) as connection:
        _refuse_a_second_group(connection, holder)
        connection.execute(workers.delete().where(replaced))
        connection.execute(workers.insert().values(holder._asdict()))


def holders(store: Store) -> list[Holder]:
    return list(map(Holder._make, store.db.rows(_HOLDERS)))


def dismiss(store: Store, names: list[str]) -> None:
    store.db.execute(workers.delete().where(workers.c.name.in_(names)))


def store_id(store: Store) -> str:
    """Equal for all who share this store. It includes the location, so a copy has another. Two
    machines may give their first databases the same location, so `streamer copy` adds an id."""
    if store.db.file:
        file = store.db.file.stat()
        location = [file.st_dev, file.st_ino]
    else:
        location = list(store.db.rows(_POSTGRES_OIDS)[0])
    location += filter(None, store.db.values(select(counters.c.copy_id)))
    return f"{store.keys.of_id(f'the store at {location}'):016x}"


def _refuse_a_second_group(connection: Connection, holder: Holder) -> None:
    """Checked at every write, since another group may have taken over while a worker was silent."""
    if holder.kafka_group is None or not holder.seen_at:
        return
    others = _HOLDERS.where(workers.c.kafka_group != holder.kafka_group)
    row = connection.execute(others.order_by(workers.c.seen_at.desc())).first()
    if row and (rival := Holder._make(row)).is_running(holder.seen_at):
        raise OtherGroup(rival, holder.kafka_group)
