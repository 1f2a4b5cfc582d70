"""While a write of this process waits, end the PostgreSQL transaction of any frozen process that
holds others up.

PostgreSQL's own time limits do not run while it waits for the rest of a COPY or for its answer to
be read. They would also end a slow transaction that is in nobody's way.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import exc, text

from streamer.errors import Unavailable
from streamer.store import postgres
from streamer.store.database import Database
from streamer.store.locks import Lock

log = logging.getLogger("streamer.store")

FROZEN_SECONDS, _CHECK_SECONDS, _SECONDS_AFTER_AN_ERROR = 1.0, 0.2, 10.0
# A worker repeats its transaction. A command or a request would fail, and may rightly think longer.
_END_FROZEN = text(
    f"""WITH frozen AS MATERIALIZED (
        SELECT pid FROM pg_stat_activity JOIN pg_locks USING (pid)
        WHERE datname = current_database() AND locktype = 'advisory' AND wait_event_type = 'Client'
            AND state_change < now() - make_interval(
                secs => CASE (CAST(classid AS bigint) << 32) + CAST(objid AS bigint)
                WHEN {Lock.WORKER} THEN :worker WHEN {Lock.OTHER_WRITER} THEN :other END)
            AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted)
    ) SELECT count(*) FROM frozen WHERE pg_terminate_backend(pid)"""
)


@contextmanager
def watching_for_frozen_peers(db: Database, as_worker: bool = True) -> Iterator[None]:
    """Peers may end this process's transactions too. Those then raise `Unavailable`."""
    if db.is_sqlite:
        yield
        return
    db.writer_kind = Lock.WORKER if as_worker else Lock.OTHER_WRITER
    done = threading.Event()
    watching = threading.Thread(target=_watch, args=(db, done), name="watchdog")
    watching.start()
    try:
        yield
    finally:
        done.set()
        watching.join()


def _watch(db: Database, done: threading.Event) -> None:
    while not done.wait(_CHECK_SECONDS):
        if not any(time.monotonic() - since > _CHECK_SECONDS for since in [*db.writing_since]):
            continue
        limits = {"worker": FROZEN_SECONDS, "other": postgres.IDLE_SECONDS}
        try:
            with db.connect() as connection:
                if connection.scalar(_END_FROZEN, limits):
                    log.warning("ended the transaction of a frozen process that held others up")
        except Unavailable:
            pass  # The write will say so.
        except exc.DBAPIError as error:  # such as for a peer whose role this one may not signal
            log.warning("cannot end the transaction of a frozen process: %s", error.orig)
            done.wait(_SECONDS_AFTER_AN_ERROR)
