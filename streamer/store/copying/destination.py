"""Where a copy goes, and whether that place is free. No error repeats a URL: it has a password."""

import os
import re
from pathlib import Path

from sqlalchemy import Connection, inspect, make_url
from sqlalchemy.exc import ArgumentError

from streamer.errors import UsageError
from streamer.settings.loading import URL_LIKE
from streamer.store.database import Database
from streamer.store.store import make_private, sqlite_url

_SCHEME_OR_HOST = re.compile(r"\s*[\w+]{2,}:")
# A new volume has `lost+found`, and the command itself makes `cache` on a read-only root.
_NOT_DATA = {"lost+found", "cache"}
_SQLITE_HEADER = b"SQLite format 3\0"


class Destination:
    def __init__(self, given: str) -> None:
        """`given` is a database URL or a state folder."""
        if not given.strip():
            raise UsageError("say where to copy to: a database URL or a state folder")
        self.folder = None
        if not (URL_LIKE.match(given) or _SCHEME_OR_HOST.match(given)):
            self.folder = Path(os.path.expanduser(given))  # noqa: PTH111
        self.db = Database(sqlite_url(self.folder) if self.folder else _checked(given))

    def prepare(self, source: Database) -> None:
        """Refuses a place that is in use, before anything there is changed."""
        if self._is(source):
            raise UsageError(f"{self.db.name} is the store that is being copied")
        file = self.db.file
        if file:
            self._refuse_other_files(file)
        if file is None or file.exists():
            with self.db.read() as connection:
                self.refuse_any_table(connection)
        if self.folder:
            make_private(self.folder)
        if file:
            file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            file.touch(mode=0o600)
            file.chmod(0o600)
            self.db.prepare_file()

    def refuse_any_table(self, connection: Connection) -> None:
        if tables := inspect(connection).get_table_names():
            raise _in_use(self.db.name, "a store" if "counters" in tables else min(tables))

    def _is(self, source: Database) -> bool:
        if self.db.file and source.file:
            return self.db.file.exists() and self.db.file.samefile(source.file)
        urls = self.db.engine.url, source.engine.url
        return len({(url.host, url.port, url.database, url.query.get("host")) for url in urls}) == 1

    def _refuse_other_files(self, file: Path) -> None:
        """A copy that failed leaves a database with no tables, which may be used again."""
        if self.folder and self.folder.exists():
            own = {file.name + ending for ending in ("", "-wal", "-shm", "-journal")}
            if others := {path.name for path in self.folder.iterdir()} - own - _NOT_DATA:
                raise _in_use(self.folder, min(others))
        if file.exists():
            with file.open("rb") as opened:
                if opened.read(len(_SQLITE_HEADER)) not in (b"", _SQLITE_HEADER):
                    raise _in_use(file, "something that is no database")


def _checked(url: str) -> str:
    try:
        make_url(url)
    except (ArgumentError, ValueError):
        raise UsageError(
            "the destination is not a database URL such as postgresql://user:password@host/name. "
            "In a password write @ as %40, and start a folder's name with ./ if it has a colon"
        ) from None
    return url


def _in_use(place: object, holding: str) -> UsageError:
    return UsageError(
        f"{place} is not empty: it holds {holding}. Copy to a new folder or an empty database"
    )
