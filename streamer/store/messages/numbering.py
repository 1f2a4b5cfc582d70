"""Each stored message's `seq`. None is used twice, even after an erasure, and some go unused.

PostgreSQL draws them from a sequence, for which no writer waits. So messages may commit out of
order there, though those of one id never do.
"""

from collections.abc import Sequence, Set

from sqlalchemy import Connection, bindparam, select, text

from streamer.store.schema import counters

_LAST = select(counters.c.last_message)
_ADVANCE = counters.update().values(last_message=counters.c.last_message + bindparam("count"))
_ADVANCE = _ADVANCE.returning(counters.c.last_message)
_LAST_DRAWN = text("SELECT last_value FROM message_seq")
_DRAW = text("SELECT array_agg(nextval('message_seq')) FROM generate_series(1, :count)")


def for_batch(connection: Connection, count: int, left_out: Set[int]) -> dict[int, int]:
    """By place in a batch of this many, in rising order."""
    places = [at for at in range(count) if at not in left_out] if left_out else range(count)
    return dict(zip(places, _draw(connection, len(places)), strict=True))


def _draw(connection: Connection, count: int) -> Sequence[int]:
    if not count:
        return ()
    if connection.dialect.name != "sqlite":
        return sorted(connection.execute(_DRAW, {"count": count}).scalar_one())
    end: int = connection.execute(_ADVANCE, {"count": count}).scalar_one() + 1
    return range(end - count, end)


def last(connection: Connection) -> int:
    query = _LAST if connection.dialect.name == "sqlite" else _LAST_DRAWN
    return int(connection.execute(query).scalar_one())


def start_after(connection: Connection, seq: int) -> None:
    """For a store that is new, upgraded or copied."""
    connection.execute(counters.update().values(last_message=seq))
    if connection.dialect.name != "sqlite":
        connection.exec_driver_sql("CREATE SEQUENCE IF NOT EXISTS message_seq MINVALUE 0")
        connection.execute(text("SELECT setval('message_seq', :seq)"), {"seq": seq})
