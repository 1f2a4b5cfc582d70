"""The use case behind `streamer copy`. One transaction reads and one writes, so the copy is of one
moment, and is there whole or not at all."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import chain
from typing import NamedTuple

from sqlalchemy import exc, select

from streamer.errors import UsageError
from streamer.settings import Settings
from streamer.store import migrate
from streamer.store.bulk import insert_rows
from streamer.store.copying.destination import Destination
from streamer.store.copying.source import Batch, read_tables
from streamer.store.database import Database
from streamer.store.messages import numbering
from streamer.store.roster import SILENT_SECONDS
from streamer.store.schema import VERSION, counters, new_keys, settled_keys, workers
from streamer.store.store import no_store, store_url
from streamer.store.tables import metadata

# The source's workers do not use the copy, which must neither wait for them nor refuse others.
_TABLES = [table for table in metadata.sorted_tables if table is not workers]


class Copied(NamedTuple):
    source: str
    destination: str
    rows: dict[str, int]  # by table
    source_in_use: bool  # and so may already hold more than the copy


def copy_store(
    settings: Settings, to: str, progress: Callable[[int], None] = lambda _: None
) -> Copied:
    destination = Destination(to)
    with closing(Database(store_url(settings))) as source, closing(destination.db) as target:
        _check_exists(source)
        destination.prepare(source)
        started = time.time()
        with closing(read_tables(source, _TABLES)) as batches:
            # An older store is upgraded before its first batch, which may take longer than
            # PostgreSQL lets the writing transaction wait.
            first = next(batches)
            rows = _write(destination, chain([first], batches), _last_seq(source), progress)
        seen = source.values(select(workers.c.seen_at))
    return Copied(source.name, target.name, rows, max(seen, default=0) > started - SILENT_SECONDS)


def _check_exists(db: Database) -> None:
    if db.file and not db.file.exists():
        raise no_store(db)
    with db.read() as connection:
        if migrate.version_of(connection) is None:
            raise no_store(db)


def _last_seq(db: Database) -> int:
    """An older store has no sequence."""
    with db.read() as connection:
        if migrate.version_of(connection) == VERSION:
            return numbering.last(connection)
        return int(connection.execute(select(counters.c.last_message)).scalar_one())


def _write(
    destination: Destination,
    batches: Iterable[Batch],
    last_seq: int,
    progress: Callable[[int], None],
) -> dict[str, int]:
    db, counts = destination.db, Counter[str]()
    try:
        with db.write() as connection:
            destination.refuse_any_table(connection)  # Another copy may have been quicker.
            migrate.upgrade(connection)
            for table, rows in batches:
                # PostgreSQL looks for a message's key only in `settled_keys`.
                into = settled_keys if table is new_keys and not db.is_sqlite else table
                insert_rows(connection, into, rows)
                counts[into.name] += len(rows)
                progress(counts.total())
            numbering.start_after(connection, last_seq)
            connection.execute(counters.update().values(copy_id=secrets.token_hex(8)))
            if not db.is_sqlite:  # Or the first queries would be planned for empty tables.
                connection.exec_driver_sql(f"ANALYZE {', '.join(counts)}")
    except (exc.DBAPIError, db.engine.dialect.loaded_dbapi.Error) as error:
        # Only the first line, since the others may quote a row.
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise UsageError(f"nothing was copied to {db.name}: {cause}") from None
    return dict(counts)
