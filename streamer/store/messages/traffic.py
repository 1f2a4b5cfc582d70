"""How many verdicts were served and audited, by the minute."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, func, select

from streamer.decisions.judge import Judgement
from streamer.quality.outcomes import Traffic
from streamer.store.schema import traffic

# Built once: for a batch of one, building a statement costs more than running it.
_ADD = (
    traffic.update()
    .where(traffic.c.minute == bindparam("now"))
    .values({name: traffic.c[name] + bindparam(f"more_{name}") for name in Traffic._fields})
)


def count(connection: Connection, judged: Judgement, rows: Sequence[int], now: float) -> None:
    flagged = sum(map(judged.flagged.__getitem__, rows))
    audited = [judged.flagged[row] for row in rows if judged.audit_chances[row]]
    counts = Traffic(flagged, len(rows) - flagged, len(audited), audited.count(False))._asdict()
    minute, added = int(now // 60), {f"more_{name}": n for name, n in counts.items()}
    if not connection.execute(_ADD, {"now": minute, **added}).rowcount:
        connection.execute(traffic.insert().values(minute=minute, **counts))


def since(connection: Connection, start: float) -> Traffic:
    sums = (func.coalesce(func.sum(traffic.c[name]), 0) for name in Traffic._fields)
    row = connection.execute(select(*sums).where(traffic.c.minute >= start // 60)).one()
    return Traffic(*map(int, row))
