"""Labels that wait for their messages."""

from collections.abc import Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, bindparam, select

from streamer.events import Feedback
from streamer.store.bulk import among, insert_rows
from streamer.store.labels.submission import Source, Submission
from streamer.store.schema import counters, waiting

_COUNT = select(counters.c.waiting)


class WaitingLabel(NamedTuple):
    fingerprint: int
    message_key: int
    received_at: float
    feedback: str  # JSON: the fields that the label stated, and `undone` once `set_undone` adds it
    topic: str
    source_partition: int
    source_offset: int
    source_time: float
    source_key: bytes | None
    source_value: bytes | None

    @property
    def source(self) -> Source:
        place = self.topic, self.source_partition, self.source_offset
        return Source(*place, self.source_time, self.source_key, self.source_value)

    @property
    def submission(self) -> Submission:
        return Submission(Feedback.model_validate_json(self.feedback), self.source)

    @property
    def undone(self) -> bool:
        return bool(orjson.loads(self.feedback).get("undone"))


def count(connection: Connection) -> int:
    return int(connection.execute(_COUNT).scalar_one())


def add(connection: Connection, rows: Sequence[WaitingLabel]) -> None:
    insert_rows(connection, waiting, WaitingLabel._fields, rows)
    _add_to_count(connection, len(rows))


def drop(connection: Connection, condition: ColumnElement[bool]) -> int:
    dropped = connection.execute(waiting.delete().where(condition)).rowcount
    _add_to_count(connection, -dropped)
    return dropped


def read(
    connection: Connection, condition: ColumnElement[bool], limit: int | None = None
) -> list[WaitingLabel]:
    """In the order in which they came."""
    order = waiting.c["received_at", "source_partition", "source_offset"]
    query = select(*waiting.c[WaitingLabel._fields]).where(condition).order_by(*order).limit(limit)
    return list(map(WaitingLabel._make, connection.execute(query)))


def set_undone(connection: Connection, fingerprints: Sequence[int], undone: bool) -> int:
    """The mark goes with each label into the log, when its message comes."""
    marked = []
    for row in read(connection, among(waiting.c.fingerprint, fingerprints)):
        stated = orjson.loads(row.feedback) | {"undone": undone}
        marked.append({"of": row.fingerprint, "feedback": orjson.dumps(stated).decode()})
    if marked:
        connection.execute(waiting.update().where(waiting.c.fingerprint == bindparam("of")), marked)
    return len(marked)


def _add_to_count(connection: Connection, change: int) -> None:
    if change:
        connection.execute(counters.update().values(waiting=counters.c.waiting + change))
