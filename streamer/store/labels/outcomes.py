"""Rolling quality and moderators' records, computed from the shared store."""

import time
from collections import Counter, defaultdict
from itertools import groupby
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, select, true

from streamer.events import Scope
from streamer.quality.figures import Quality, audit_quality, labelled_quality
from streamer.quality.outcomes import Outcome, Traffic
from streamer.store import generations
from streamer.store.labels.chain import unpack_truth
from streamer.store.labels.log import IS_FEEDBACK
from streamer.store.labels.precedence import STANDS, TIME_ORDER
from streamer.store.messages import traffic
from streamer.store.schema import labels, within
from streamer.store.store import Store
from streamer.task import Task, Truth, agrees
from streamer.verdict import decode_served

RECORD_LABELS = 10_000  # how far back the moderators' records go


class Basis(NamedTuple):
    """The latest labels that stand, oldest first, and the traffic over the time that they span."""

    outcomes: list[Outcome]
    traffic: Traffic


class Window(NamedTuple):
    task: Task
    labelled: Basis
    audit: Basis

    def quality(self) -> dict[str, Quality]:
        labelled, audit = self.labelled, self.audit
        return {
            "labelled": labelled_quality(labelled.outcomes, self.task, labelled.traffic),
            "audit": audit_quality(audit.outcomes, self.task, audit.traffic),
        }


class Moderator(NamedTuple):
    name: str | None
    labels: int
    disagrees_with_model: float | None
    shared: int  # messages that another moderator labelled too
    disagrees_with_others: float | None


def window(store: Store, size: int, scope: Scope = None) -> Window:
    """A machine's label is no measure of the truth, and is left out. So are the many labels of one
    decision on a raid, which would push out all the others."""
    judged = select(labels.c.served, labels.c.truth, labels.c.served_at).where(
        STANDS, labels.c.served.is_not(None), ~labels.c.automatic, ~labels.c.bulk
    )
    if scope is not None:
        is_counted = labels.c.recorded_at > time.time() - traffic.COMMUNITY_SECONDS
        judged = judged.where(within(labels, scope), is_counted)
    latest = judged.order_by(labels.c.position.desc()).limit(size)
    with store.db.read() as connection:
        task = generations.newest(connection).task
        bases = latest.where(IS_FEEDBACK), latest.where(labels.c.answer == true())
        return Window(task, *(_basis(connection, query, task, scope) for query in bases))


def _basis(
    connection: Connection, newest_first: Select[Any, Any, Any], task: Task, scope: Scope
) -> Basis:
    rows = connection.execute(newest_first).all()[::-1]
    pairs = ((decode_served(row.served), unpack_truth(row.truth)) for row in rows)
    outcomes = [Outcome(served, truth) for served, truth in pairs if served and truth]
    since = min((row.served_at or 0.0 for row in rows), default=0.0)
    counts = traffic.since(connection, since, scope)
    return Basis([o for o in outcomes if o.served.fits(task)], counts)


def moderators(store: Store) -> list[Moderator]:
    """On the messages of the latest labels. A moderator's last label on each counts once."""
    counted = IS_FEEDBACK, ~labels.c.undone, ~labels.c.bulk
    latest = select(labels.c.subject).where(*counted).order_by(labels.c.position.desc())
    theirs = labels.c.subject.in_(latest.limit(RECORD_LABELS).correlate(None))
    query = select(*labels.c["subject", "moderator", "truth", "served"]).where(*counted, theirs)
    tallies: dict[str | None, Counter[str]] = defaultdict(Counter)
    with store.db.read() as connection:
        rows = connection.execute(query.order_by(labels.c.subject, *TIME_ORDER))
        for _, chain in groupby(rows, key=lambda row: row.subject):
            last = {row.moderator: row for row in chain}
            truths = {name: t for name, row in last.items() if (t := unpack_truth(row.truth))}
            for name, truth in truths.items():
                tally, served = tallies[name], decode_served(last[name].served)
                tally["labels"] += 1
                tally["judged"] += served is not None
                tally["shared"] += len(truths) > 1
                tally["model"] += served is not None and not agrees(served.label, truth)
                tally["others"] += any(_conflict(truth, other) for other in truths.values())
    return [
        Moderator(
            name,
            t["labels"],
            _share(t, "model", "judged"),
            t["shared"],
            _share(t, "others", "shared"),
        )
        for name, t in sorted(tallies.items(), key=lambda item: -item[1]["labels"])
    ]


def _conflict(one: Truth, other: Truth) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return any(other.get(name, present) != present for name, present in one.items())
    return one != other


def _share(tally: Counter[str], part: str, whole: str) -> float | None:
    return tally[part] / tally[whole] if tally[whole] else None
