"""Watch for raids across workers, since a raid spreads over partitions.

The table `sightings` is a log of the batches' sketches. A process appends its batch before it
judges it, and first judges the rows ahead of it, as their writers do. So all come to the same
campaigns. One waits for another's commit only to adopt the early copies in that batch.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, bindparam, exists, func, select, text

from streamer.compiled import Ints
from streamer.decisions.judgement import Judgement
from streamer.decisions.overruling import join_campaign
from streamer.decisions.raids import (
    BATCH,
    CAMPAIGN,
    CAPACITY,
    SEQ,
    Candidates,
    RaidWindow,
    Sightings,
)
from streamer.errors import Unavailable
from streamer.settings import PolicySettings
from streamer.store import locks
from streamer.store.bulk import among, execute_at_commit, update_rows
from streamer.store.database import Database
from streamer.store.labels.precedence import PERSONS_LABEL
from streamer.store.messages.campaigns import Campaigns
from streamer.store.schema import messages, sightings

_Rows = Sequence[Row[*tuple[Any, ...]]]
# Of two writers that choose the same number, one gets no row back and tries again.
_APPEND = text(
    """WITH newest AS (SELECT number, total FROM sightings ORDER BY number DESC LIMIT 1)
    INSERT INTO sightings (number, total, written_at, entries)
    SELECT coalesce(max(number), 0) + 1, coalesce(max(total), 0) + :count, :now, :entries
    FROM newest WHERE true ON CONFLICT DO NOTHING RETURNING number, total"""
)
# PostgreSQL can give the rows that this process has not read in the same round trip.
_APPEND_AND_READ = text(
    f"""WITH own AS ({_APPEND.text}) SELECT own.*, entries, campaigns
    FROM own LEFT JOIN sightings ON sightings.number > :after ORDER BY sightings.number"""
)
_UNREAD = select(*sightings.c["number", "entries", "campaigns"]).order_by(sightings.c.number)
_UNREAD = _UNREAD.where(sightings.c.number > bindparam("after"))
_PRUNE, _PRUNE_EVERY = sightings.delete().where(sightings.c.total < bindparam("oldest")), 4096


class RaidWatch:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._window: RaidWindow | None = None
        self._read_to = 0
        self._appended: int | None = None  # the sightings' number, until their batch commits

    def load(self, policy: PolicySettings) -> None:
        """At the start or after a failure there is a whole window to read. That takes too long to
        do in a batch's transaction."""
        if self._window is None:
            rows = self._db.rows(_UNREAD.params(after=0))
            self._replay(rows, rows[-1].number if rows else 0, policy)

    @contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        """Around a batch's transaction, so that its messages count only when they come again."""
        try:
            yield
        except BaseException:
            self._window, self._read_to = None, 0
            if self._appended and not self._db.is_sqlite:
                emptying = sightings.update().where(sightings.c.number == self._appended)
                with suppress(Unavailable):
                    self._db.execute(emptying.values(entries=b""), lock=None)
            raise
        finally:
            self._appended = None

    def observe(
        self,
        connection: Connection,
        candidates: Candidates,
        policy: PolicySettings,
        seqs: Mapping[int, int],
        judgement: Judgement,
        now: float,
    ) -> int:
        """Mark the verdicts that are part of a raid, and return how many campaigns began. `seqs`
        is by place in the batch, and the messages that it lacks count for nothing."""
        own_seqs = np.array([seqs.get(row, 0) for row in candidates.rows.tolist()])
        if not (counted := own_seqs > 0).any():
            return 0
        rows, new = candidates.rows[counted], candidates.sightings.chosen(counted)
        new.facts[:, SEQ] = own_seqs[counted]
        new.facts[:, BATCH] = first_seq = int(new.facts[0, SEQ])
        locks.hold_batch(connection, first_seq)
        number, earlier = self._append(connection, new, now)
        window = self._replay(earlier, number, policy)
        slots, joined, linked = window.observe(new, policy)
        if not joined.slots:
            return 0
        campaigns = Campaigns(connection, chain(joined.campaigns, *linked), window.sizes, now)
        row_of = dict(zip(slots.tolist(), rows.tolist(), strict=True))
        # A campaign that is counted here and not stored began in a batch that may yet fail.
        unsaved = window.members_of(campaigns.unstored & window.sizes.keys())
        early = window.facts[[slot for slot in {*joined.slots, *unsaved} if slot not in row_of]]
        if len(early):
            locks.await_batches(connection, set(early[:, BATCH].tolist()))
            campaigns.load()
        campaigns.merge(sorted(linked))
        if len(early):
            _adopt(connection, early, campaigns.current)
        for slot, on_arrival, (campaign, size) in zip(
            joined.slots, joined.on_arrival, campaigns.join(joined), strict=True
        ):
            if slot in row_of:
                join_campaign(judgement, row_of[slot], campaign, size if on_arrival else None)
        # For a process that starts when the campaign's first rows are gone.
        arrived = np.isin(slots, np.array(joined.slots)[np.array(joined.on_arrival, bool)])
        found = (window.facts[slots, CAMPAIGN] * arrived).astype("<i8").tobytes()
        update_rows(connection, sightings, ["campaigns"], [(found, number)], at_commit=True)
        return len(campaigns.unstored)

    def _append(self, connection: Connection, new: Sightings, now: float) -> tuple[int, _Rows]:
        """Returns the new row's number, and the unread rows before it. Others see it at once."""
        count, statement = len(new.facts), _APPEND if self._db.is_sqlite else _APPEND_AND_READ
        values = {"count": count, "now": now, "entries": new.to_bytes(), "after": self._read_to}
        with self._db.beside(connection) as appending:
            while not (rows := appending.execute(statement, values).all()):
                pass
            number = self._appended = rows[0].number
            total = rows[0].total
            if number <= self._read_to + 1:
                rows = []
            elif self._db.is_sqlite:
                rows = connection.execute(_UNREAD, values).all()[:-1]  # The last is the new one.
            if total % _PRUNE_EVERY < count:
                appending.execute(_PRUNE, {"oldest": total - CAPACITY})
        return number, rows

    def _replay(self, rows: _Rows, read_to: int, policy: PolicySettings) -> RaidWindow:
        window = self._window or RaidWindow()
        if rows:
            window.replay(_unpacked(rows), policy)
        self._window, self._read_to = window, read_to
        return window


def _unpacked(rows: _Rows) -> Sightings:
    found, start = Sightings.from_bytes(b"".join(row.entries for row in rows)), 0
    for row in rows:
        end = start + Sightings.count_in(row.entries)
        if row.entries and row.campaigns:
            found.facts[start:end, CAMPAIGN] = np.frombuffer(row.campaigns, "<i8")
        start = end
    return found


def _adopt(connection: Connection, early: Ints, current: Mapping[int, int]) -> None:
    """An early copy waits with its campaign even if it was allowed, unless a person labelled it.
    The first statement waits for any label that is on its way, so that the second sees it."""
    rows = [(current[own], seq) for seq, own in sorted(early[:, [SEQ, CAMPAIGN]].tolist())]
    update_rows(connection, messages, ["campaign"], rows, at_commit=True)
    unlabelled = among(messages.c.seq, (seq for _, seq in rows)), ~exists().where(PERSONS_LABEL)
    execute_at_commit(connection, messages.update().where(*unlabelled).values(queued=True))


def expire(connection: Connection, before: float) -> None:
    """The newest row stays, emptied, since the next takes its number from it."""
    old, newest = sightings.c.written_at < before, select(func.max(sightings.c.number))
    connection.execute(sightings.delete().where(old, sightings.c.number < newest.scalar_subquery()))
    connection.execute(sightings.update().where(old).values(entries=b""))
