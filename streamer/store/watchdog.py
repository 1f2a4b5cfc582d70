"""End the PostgreSQL transaction of a frozen process that holds up this one.

PostgreSQL's own time limits do not run while it waits for the rest of a COPY or for its answer to
be read. They would also end a slow transaction that is in nobody's way.
"""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from sqlalchemy import exc, text

from streamer.errors import Unavailable
from streamer.store.database import Database
from streamer.store.locks import Lock

log = logging.getLogger("streamer.store")

FROZEN_SECONDS, _CHECK_SECONDS = 1.0, 0.2
# Only transactions that hold `Lock.INTERRUPTIBLE`: a command may rightly think for longer.
_END_FROZEN = text(
    f"""WITH frozen AS MATERIALIZED (
        SELECT pid FROM pg_stat_activity JOIN pg_locks USING (pid)
        WHERE datname = current_database() AND locktype = 'advisory'
            AND (CAST(classid AS bigint) << 32) + CAST(objid AS bigint) = {Lock.INTERRUPTIBLE}
            AND wait_event_type = 'Client'
            AND state_change < now() - make_interval(secs => :seconds)
            AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted)
    ) SELECT count(*) FROM frozen WHERE pg_terminate_backend(pid)"""
)


@contextmanager
def watching_for_frozen_peers(db: Database) -> Iterator[None]:
    """Meanwhile, peers may end this process's transactions too. Those then raise `Unavailable`."""
    if db.is_sqlite:
        yield
        return
    done, db.is_interruptible = threading.Event(), True
    with ThreadPoolExecutor(1, "watchdog") as thread:
        watching = thread.submit(_watch, db, done)
        try:
            yield
        finally:
            done.set()
    watching.result()


def _watch(db: Database, done: threading.Event) -> None:
    while not done.wait(_CHECK_SECONDS):
        if any(time.monotonic() - since > _CHECK_SECONDS for since in [*db.writing_since]):
            # The second error is for a peer with a role that this one may not signal.
            with suppress(Unavailable, exc.ProgrammingError), db.connect() as connection:
                if connection.scalar(_END_FROZEN, {"seconds": FROZEN_SECONDS}):
                    log.warning("ended the transaction of a frozen process that held others up")
