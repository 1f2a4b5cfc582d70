"""Labels that wait for their messages."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, select

from streamer.store.bulk import insert_rows
from streamer.store.labels.submission import WaitingLabel
from streamer.store.schema import counters, waiting

IS_REPORT = waiting.c.feedback.contains('"report":true')
_COUNT = select(counters.c.waiting)


def count(connection: Connection) -> int:
    return int(connection.execute(_COUNT).scalar_one())


def add(connection: Connection, rows: Sequence[WaitingLabel]) -> None:
    insert_rows(connection, waiting, rows)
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
    query = select(waiting).where(condition).order_by(*order).limit(limit)
    return list(map(WaitingLabel._make, connection.execute(query)))


def _add_to_count(connection: Connection, change: int) -> None:
    if change:
        connection.execute(counters.update().values(waiting=counters.c.waiting + change))
