"""The table of claims, which page views write, and which so has a lock of its own.

SQLite has one lock for a file, so there the table is in a second file. That needs no backup: a
claim lasts minutes. No query can join it to the store's tables.
"""

import threading
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from sqlalchemy import URL, Connection, event, inspect, select

from streamer.store.bulk import among, insert_rows
from streamer.store.database import Database
from streamer.store.schema import claims

CLAIM_SECONDS, _KEPT_SECONDS = 600.0, 3600.0

_second_files: WeakKeyDictionary[Database, Database] = WeakKeyDictionary()
_opening = threading.Lock()


def held_by(db: Database, moderator: str) -> list[int]:
    """With those whose time has run out, unless another has claimed them since."""
    return _home(db).values(select(claims.c.seq).where(claims.c.moderator == moderator))


def held_by_others(db: Database, moderator: str, now: float) -> set[int]:
    with _home(db).read() as connection:
        return _others(connection, moderator, now)


def assign(
    db: Database, moderator: str, seqs: Sequence[int], now: float, others: Set[int] | None = None
) -> bool:
    """In place of the moderator's earlier claims, if `seqs` has any.

    `others` is what `held_by_others` gave before the messages were chosen. If someone has claimed
    more since, this does nothing and returns False, and they must be chosen again.
    """
    with _writing(db) as connection:
        if seqs and others is not None and _others(connection, moderator, now) - others:
            return False
        gone = claims.c.since < now - _KEPT_SECONDS
        if seqs:
            gone |= (claims.c.moderator == moderator) | among(claims.c.seq, seqs)
        connection.execute(claims.delete().where(gone))
        insert_rows(connection, claims, [(seq, moderator, now) for seq in seqs])
    return True


def give_up(db: Database, moderator: str, seqs: Sequence[int]) -> None:
    theirs = claims.c.moderator == moderator, among(claims.c.seq, seqs)
    with _writing(db) as connection:
        connection.execute(claims.delete().where(*theirs))


def _others(connection: Connection, moderator: str, now: float) -> set[int]:
    holds = claims.c.moderator != moderator, claims.c.since > now - CLAIM_SECONDS
    return set(connection.scalars(select(claims.c.seq).where(*holds)))


@contextmanager
def _writing(db: Database) -> Iterator[Connection]:
    with _home(db).write(lock=None) as connection:
        if not db.is_sqlite:
            connection.exec_driver_sql("LOCK TABLE claims IN EXCLUSIVE MODE")
        yield connection


def _home(db: Database) -> Database:
    if not db.is_sqlite:
        return db
    with _opening:
        if db not in _second_files:
            _second_files[db] = _open_beside(db)
        return _second_files[db]


def _open_beside(db: Database) -> Database:
    home = Database(URL.create("sqlite", database=f"{db.file}-claims").render_as_string())
    home.prepare_file()
    event.listen(db.engine, "engine_disposed", lambda _: home.close())
    with home.write() as connection:
        if not inspect(connection).has_table(claims.name):
            claims.create(connection)
            # An upgrade, or a copy from PostgreSQL, leaves its claims in the first file.
            insert_rows(connection, claims, list(map(tuple, db.rows(select(claims)))))
    return home
