"""When each author first appeared. Only a hash of the name is kept, until it is erased."""

from collections.abc import Sequence, Set

from sqlalchemy import Connection, select

from streamer.store.bulk import among, insert_new
from streamer.store.database import Database
from streamer.store.keys import Keys
from streamer.store.schema import authors

_MAX_CACHED = 200_000


class FirstSeen:
    def __init__(self, db: Database, keys: Keys) -> None:
        self._db, self._keys = db, keys
        self._cached: dict[int, float] = {}  # by Python's hash of the name
        self._new: dict[int, tuple[int, float]] = {}  # by the row of each one's first message

    def ages(self, names: Sequence[str | None], sent: Sequence[float]) -> list[float]:
        """For each message that has an author, the seconds since their first."""
        if len(self._cached) > _MAX_CACHED or self._new:  # The last batch was not stored.
            self._cached, self._new = {}, {}
        cached = self._cached
        rows = range(len(names) - 1, -1, -1)
        unknown = {
            n: row for row in rows if (n := names[row]) is not None and hash(n) not in cached
        }
        if unknown:
            keys = self._keys.of_authors(unknown).tolist()
            stored = {
                r.key: r.first_at
                for r in self._db.rows(select(authors).where(among(authors.c.key, keys)))
            }
            for (name, row), key in zip(unknown.items(), keys, strict=True):
                cached[hash(name)] = stored.get(key, sent[row])
                if key not in stored:
                    self._new[row] = key, sent[row]
        pairs = zip(names, sent, strict=True)
        return [at - cached[hash(name)] for name, at in pairs if name is not None]

    def save(self, connection: Connection, erased: Set[int]) -> None:
        """The new authors of the batch that `ages` was last given, but for its erased rows."""
        new, self._new = self._new, {}
        insert_new(connection, authors, sorted(new[row] for row in new.keys() - erased))
