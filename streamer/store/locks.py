"""What a writing transaction may hold until it ends. SQLite has one writer, and needs none of it.

To avoid deadlocks, take them in this order: EXPIRY, ids, earlier batches, MERGING, AUDITS, LOG.
Change the rows of ids that you do not hold only under LOG, or at the commit.
"""

from collections.abc import Iterable
from enum import IntEnum

import orjson
from sqlalchemy import Connection


class Lock(IntEnum):
    """The values are those of PostgreSQL's advisory locks."""

    LOG = int.from_bytes(b"streamer")  # the label log, the rules, the tokens and the settings
    ROSTER = LOG + 1
    AUDITS = LOG + 2  # to number those that are evidence for blocking
    MERGING = LOG + 3  # of campaigns
    EXPIRY = LOG + 4
    ERASURE = LOG + 5
    COPYING = LOG + 6  # see `streamer.store.rewriting.postgres`
    # Every writer shares one of these, which tells `streamer.store.watchdog` what it is.
    WORKER = LOG + 7
    OTHER_WRITER = LOG + 8


def take(connection: Connection, lock: Lock) -> None:
    if connection.dialect.name != "sqlite":
        connection.exec_driver_sql(lock_sql(lock))


def take_if_free(connection: Connection, lock: Lock) -> bool:
    query = f"SELECT pg_try_advisory_xact_lock({lock})"
    return connection.dialect.name == "sqlite" or bool(connection.exec_driver_sql(query).scalar())


def hold_batch(connection: Connection, number: int) -> None:
    """So that others can wait for this transaction. `number` must be positive, and its own."""
    if connection.dialect.name != "sqlite":
        connection.exec_driver_sql(lock_sql(-number))


def await_batches(connection: Connection, numbers: Iterable[int]) -> None:
    """Wait until the transactions that hold these batch numbers have ended. To wait for their ids
    instead could deadlock: another writer may get those first, and then wait for this one."""
    if connection.dialect.name != "sqlite":
        waits = (
            f"SAVEPOINT own; {lock_sql(-n, shared=True)}; ROLLBACK TO own; RELEASE own"
            for n in numbers
        )
        connection.exec_driver_sql("; ".join(waits))


def hold_ids(connection: Connection, keys: Iterable[int]) -> None:
    """Wait for every transaction that holds one of these message ids, and then hold them."""
    if connection.dialect.name != "sqlite":
        connection.exec_driver_sql(hold_ids_sql(keys))


def lock_sql(lock: int, shared: bool = False) -> str:
    return f"SELECT pg_advisory_xact_lock{'_shared' * shared}({lock})"


def hold_ids_sql(keys: Iterable[int]) -> str:
    """A unique key makes an insert wait for the transaction that inserted the same, even if that
    has deleted the row again. A batch's ids would overflow PostgreSQL's table of advisory locks."""
    array = f"CAST('{{{orjson.dumps(sorted(set(keys))).decode()[1:-1]}}}' AS BIGINT[])"
    return (
        f"INSERT INTO held_ids SELECT unnest({array}); "
        f"DELETE FROM held_ids WHERE key = ANY ({array})"
    )
