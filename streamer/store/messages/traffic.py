"""How many verdicts were served and audited: by the minute, and for each community by the hour.

Raids are left out, as they are from the audits.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from streamer.decisions.judgement import Judgement
from streamer.events import Scope
from streamer.quality.outcomes import Traffic
from streamer.store.bulk import add_counts
from streamer.store.schema import community_traffic, traffic, within

COMMUNITY_SECONDS = 90 * 86400.0  # how long a community's counts are kept


class Counts(NamedTuple):
    total: Traffic
    by_community: dict[str, Traffic]


def counted(judged: Judgement, rows: Sequence[int]) -> Counts:
    if judged.campaigns:
        rows = [row for row in rows if row not in judged.campaigns]
    by_community, verdicts = defaultdict(list), judged.verdicts
    for row in rows:
        if "community" in verdicts[row]:
            by_community[verdicts[row]["community"]].append(row)
    each = {name: _traffic(judged, own) for name, own in by_community.items()}
    return Counts(_traffic(judged, rows), each)


def add(connection: Connection, counts: Counts, now: float) -> None:
    add_counts(connection, traffic, [(int(now // 60), *counts.total)])
    rows = [(name, int(now // 3600), *own) for name, own in counts.by_community.items()]
    add_counts(connection, community_traffic, rows)


def _traffic(judged: Judgement, rows: Sequence[int]) -> Traffic:
    flagged = sum(map(judged.flagged.__getitem__, rows))
    audited = [judged.flagged[row] for row in rows if judged.audit_chances[row]]
    return Traffic(flagged, len(rows) - flagged, len(audited), audited.count(False))


def since(connection: Connection, start: float, scope: Scope = None) -> Traffic:
    table, recent = traffic, traffic.c.minute >= start // 60
    if scope is not None:
        table = community_traffic
        recent = within(table, scope) & (table.c.hour >= start // 3600)
    sums = (func.coalesce(func.sum(table.c[name]), 0) for name in Traffic._fields)
    return Traffic(*map(int, connection.execute(select(*sums).where(recent)).one()))


def expire(connection: Connection, now: float) -> None:
    too_old = community_traffic.c.hour < (now - COMMUNITY_SECONDS) // 3600
    connection.execute(community_traffic.delete().where(too_old))
