"""Notice when SQLite's files are deleted or replaced. SQLite itself goes on writing to the ones
that it has open, and reports success."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from streamer.errors import Unavailable, UsageError


class StoreReplaced(UsageError, Unavailable):
    """Requests fail as they do in an outage, but waiting will not mend this."""


class SqliteFiles:
    def __init__(self, database: Path) -> None:
        self._database = database.absolute()
        self._opened: dict[Path, os.stat_result] = {}

    def open(self, timeout: float) -> sqlite3.Connection:
        """Only the first connection may create the database."""
        uri = f"{self._database.as_uri()}?mode={'rw' if self._opened else 'rwc'}"
        return sqlite3.connect(
            uri, timeout, isolation_level=None, check_same_thread=False, uri=True
        )

    def note_opened(self) -> None:
        """Call this once a connection has read the database. While it stays open, SQLite deletes
        none of the files, and no new file can be given the same inode."""
        real = self._database.resolve()
        paths = self._database, Path(f"{real}-wal"), Path(f"{real}-shm")
        self._opened = {path: path.stat() for path in paths if path.exists()} | self._opened

    def check(self) -> None:
        for path, opened in self._opened.items():
            with suppress(FileNotFoundError, NotADirectoryError):
                if os.path.samestat(path.stat(), opened):
                    continue
            raise StoreReplaced(
                f"{path} was deleted or replaced while in use. Stop all workers and review "
                "servers. Then put the store's files back, or delete all of them (-wal and -shm "
                "too) and restore a backup"
            )

    def note_closed(self) -> None:
        self._opened = {}
