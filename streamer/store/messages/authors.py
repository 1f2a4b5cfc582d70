"""When each author first appeared. Only a hash of the name is kept, until it is erased."""

from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager

from sqlalchemy import Connection, select

from streamer.store.bulk import among_given, insert_new, listed
from streamer.store.database import Database
from streamer.store.keys import Keys
from streamer.store.schema import authors

_MAX_CACHED = 200_000
_STORED = select(authors).where(among_given(authors.c.key, "keys"))


class FirstSeen:
    def __init__(self, db: Database, keys: Keys) -> None:
        self._db, self._keys = db, keys
        self._cached: dict[int, float] = {}  # by Python's hash of the name
        self._unsaved: dict[int, tuple[int, float]] = {}  # by the row of each one's first message

    def ages(self, names: Sequence[str | None], sent: Sequence[float]) -> list[float]:
        """For each message that has an author, the seconds since their first."""
        if self._unsaved or len(self._cached) > _MAX_CACHED:  # The last batch may have failed.
            self._cached, self._unsaved = {}, {}
        cached = self._cached
        rows = {row: hash(name) for row, name in enumerate(names) if name is not None}
        # From the last back, so that each name is left with its first row.
        unknown = {names[row] or "": row for row in reversed(rows) if rows[row] not in cached}
        if unknown:
            self._look_up(unknown, sent)
        return [sent[row] - cached[name] for row, name in rows.items()]

    def save(self, connection: Connection, erased: Set[int]) -> None:
        """The new authors of the batch that `ages` was last given, but for its erased rows."""
        new, self._unsaved = self._unsaved, {}
        insert_new(connection, authors, [new[row] for row in new.keys() - erased], at_commit=True)

    @contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        """Or memory would hold authors that the store has rolled back."""
        try:
            yield
        except BaseException:
            self._cached, self._unsaved = {}, {}
            raise

    def _look_up(self, first_rows: dict[str, int], sent: Sequence[float]) -> None:
        keys = self._keys.of_authors(first_rows).tolist()
        with self._db.read() as connection:
            stored: dict[int, float] = dict(
                connection.execute(_STORED, {"keys": listed(keys)}).all()
            )
        for (name, row), key in zip(first_rows.items(), keys, strict=True):
            self._cached[hash(name)] = stored.get(key, sent[row])
            if key not in stored:
                self._unsaved[row] = key, sent[row]
