"""Watch for raids across workers, since a raid spreads over partitions.

Each process has the latest messages' sketches in memory. It adds each batch's to the table
`sightings` as one row, and reads the others' rows before it judges. Both happen while it holds the
writers' lock, so all agree on which messages make a campaign.
"""

from collections.abc import Mapping, Set
from itertools import chain
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, exists, func, select

from streamer.compiled import Ints
from streamer.decisions.judgement import Judgement
from streamer.decisions.overruling import join_campaign
from streamer.decisions.raids import (
    CAPACITY,
    SEQ,
    Candidates,
    RaidWindow,
    Sightings,
)
from streamer.settings import PolicySettings
from streamer.store.labels.precedence import PERSONS_LABEL
from streamer.store.messages.campaigns import Campaigns
from streamer.store.schema import messages, sightings

# A row's number is how many sightings there have been, up to and with its own.
_NEWER = select(sightings.c.number, sightings.c.entries).order_by(sightings.c.number)
_NEWER = _NEWER.where(sightings.c.number > bindparam("after"))
_INSERT, _PRUNE_EVERY = sightings.insert(), 4096
# An early copy waits with its campaign even if it was allowed, unless a person has labelled it.
_ADOPT = messages.update().where(messages.c.seq == bindparam("its_seq"))
_ADOPT = _ADOPT.values(
    campaign=bindparam("number"), queued=messages.c.queued | ~exists().where(PERSONS_LABEL)
)


class PendingBatch(NamedTuple):
    """A batch between `observe` and `record`."""

    rows: list[int]
    slots: Ints  # of those rows
    adopted: list[int]  # the slots of earlier batches' messages that have now joined a campaign
    started: int  # new campaigns


class RaidWatch:
    def __init__(self) -> None:
        self._window: RaidWindow | None = None
        self._read_to = 0

    def forget(self) -> None:
        """The next batch reads the window from the store again."""
        self._window, self._read_to = None, 0

    def observe(
        self,
        connection: Connection,
        candidates: Candidates,
        policy: PolicySettings,
        ignored: Set[int],
        judgement: Judgement,
        now: float,
    ) -> PendingBatch:
        """Mark the verdicts that are part of a raid. The `ignored` rows count for nothing."""
        rows, new = candidates
        if ignored:
            counted = ~np.isin(rows, list(ignored))
            rows, new = rows[counted], new.chosen(counted)
        window = self._caught_up(connection)
        slots, joined, linked = window.observe(new, policy)
        if not joined.slots:
            return PendingBatch(rows.tolist(), slots, [], 0)
        campaigns = Campaigns(connection, chain(joined.campaigns, *linked), now)
        for one, other in sorted(linked):
            campaigns.merge(one, other)
        row_of, adopted = dict(zip(slots.tolist(), rows.tolist(), strict=True)), {}
        for slot, on_arrival, (number, size) in zip(
            joined.slots, joined.on_arrival, campaigns.join(joined), strict=True
        ):
            if slot in row_of:
                join_campaign(judgement, row_of[slot], number, size if on_arrival else None)
            else:
                adopted[slot] = {"its_seq": int(window.facts[slot, SEQ]), "number": number}
        if adopted:
            connection.execute(_ADOPT, list(adopted.values()))
        return PendingBatch(rows.tolist(), slots, list(adopted), campaigns.started)

    def record(
        self, connection: Connection, observed: PendingBatch, seqs: Mapping[int, int], now: float
    ) -> None:
        """Once the batch is stored. `seqs` is by row."""
        rows, slots, adopted, _ = observed
        assert self._window is not None
        self._window.facts[slots, SEQ] = [seqs.get(row, 0) for row in rows]
        # Early copies are shared again, now with their campaign.
        shared = np.concatenate([adopted, slots]) if adopted else slots
        self._share(connection, self._window.sightings(shared), now)

    def _caught_up(self, connection: Connection) -> RaidWindow:
        self._window = self._window or RaidWindow()
        if rows := connection.execute(_NEWER, {"after": self._read_to}).all():
            self._window.add(Sightings.from_bytes(b"".join(row.entries for row in rows)))
            self._read_to = rows[-1].number
        return self._window

    def _share(self, connection: Connection, new: Sightings, now: float) -> None:
        if not len(new.facts):
            return
        before, self._read_to = self._read_to, self._read_to + len(new.facts)
        row = {"number": self._read_to, "written_at": now, "entries": new.to_bytes()}
        connection.execute(_INSERT, row)
        if before // _PRUNE_EVERY != self._read_to // _PRUNE_EVERY:
            too_old = sightings.c.number < self._read_to - CAPACITY
            connection.execute(sightings.delete().where(too_old))


def expire(connection: Connection, before: float) -> None:
    """The newest row stays, emptied, since the next takes its number from it."""
    old, newest = sightings.c.written_at < before, select(func.max(sightings.c.number))
    connection.execute(sightings.delete().where(old, sightings.c.number < newest.scalar_subquery()))
    connection.execute(sightings.update().where(old).values(entries=b""))
