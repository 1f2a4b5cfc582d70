"""Recent messages, each with the signals it was scored on and its verdict as served."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, func, select

from streamer.intake.reader import Incoming
from streamer.learning.example import NO_SIGNALS, Signals
from streamer.learning.judge import Judgement
from streamer.store import message_index
from streamer.store.database import Database
from streamer.store.packing import pack
from streamer.store.schema import counters, messages, traffic
from streamer.text.document import Document


class StoredMessage(NamedTuple):
    """The columns of `messages`, in order."""

    seq: int
    key: int
    id: str
    revision: int
    received_at: float
    flagged: bool
    queued: bool
    verdict: bytes
    text: str
    traits: str | None
    author: str | None
    channel: str | None
    signals: bytes | None
    votes: bytes | None
    audit_chance: float | None

    @property
    def document(self) -> Document:
        return Document(self.text, self.traits or "")


class Remembered(NamedTuple):
    verdicts: list[bytes]  # for every message; a redelivery gets the first verdict again
    fresh: list[int]  # the rows that were no redelivery
    joined: int = 0  # waiting labels that found their message


def pack_signals(signals: Signals) -> bytes | None:
    return None if signals == NO_SIGNALS else pack(signals)


def unpack_signals(packed: bytes | None) -> Signals:
    return NO_SIGNALS if packed is None else tuple(orjson.loads(packed))


def revisions_of(
    db: Database, connection: Connection, keys: Iterable[int]
) -> dict[str, list[StoredMessage]]:
    """For each id that is stored, its revisions from the oldest."""
    query = select(messages).where(messages.c.seq.in_(message_index.seqs_of(db, keys)))
    found = defaultdict(list)
    for row in connection.execute(query.order_by(messages.c.seq)):
        found[row.id].append(StoredMessage._make(row))
    return dict(found)


def insert(
    db: Database,
    connection: Connection,
    batch: Sequence[Incoming],
    keys: list[int],
    judgement: Judgement,
    unkept: set[int],
    now: float,
) -> Remembered:
    known: dict[str, Any] = revisions_of(db, connection, keys)
    first = seq = connection.execute(select(counters.c.last_message)).scalar_one() + 1
    published, fresh, rows = [], [], []
    columns = zip(batch, keys, *judgement, strict=True)
    for at, (message, key, verdict, signals, flagged, chance, votes) in enumerate(columns):
        id, (text, traits), author, channel, _ = message
        revision, earlier = 1, known.get(id)
        if earlier:
            revisions = list(map(StoredMessage._make, earlier))
            if same := [old for old in revisions if old.document == message.document]:
                published.append(same[0].verdict)
                continue
            revision = verdict["revision"] = revisions[-1].revision + 1
        published.append(encoded := pack(verdict))
        fresh.append(at)
        if at in unkept:
            continue
        queued = chance is not None or verdict["action"] != "allow"
        row = (
            seq, key, id, revision, now, flagged, queued, encoded, text, traits or None, author,
            channel, None if signals is NO_SIGNALS else pack(signals), votes and pack(votes),
            chance,
        )  # fmt: skip
        rows.append(row)
        known[id] = [*earlier, row] if earlier else [row]
        seq += 1
    if rows:
        db.insert_rows(connection, messages, rows)
        message_index.add(db, connection, first, seq)
        connection.execute(counters.update().values(last_message=seq - 1))
    _count_traffic(connection, judgement, fresh, now)
    return Remembered(published, fresh)


def _count_traffic(connection: Connection, judged: Judgement, fresh: list[int], now: float) -> None:
    flagged = sum(map(judged.flagged.__getitem__, fresh))
    audits = sum(map(bool, map(judged.audit_chances.__getitem__, fresh)))
    counts = {"flagged": flagged, "other": len(fresh) - flagged, "audits": audits}
    minute, added = int(now // 60), {name: traffic.c[name] + n for name, n in counts.items()}
    if not connection.execute(
        traffic.update().where(traffic.c.minute == minute).values(added)
    ).rowcount:
        connection.execute(traffic.insert().values(minute=minute, **counts))


def traffic_since(connection: Connection, since: float) -> tuple[int, int, int]:
    """Flagged verdicts, other verdicts, and audits asked."""
    sums = (func.coalesce(func.sum(traffic.c[name]), 0) for name in ("flagged", "other", "audits"))
    row: Sequence[Any] = connection.execute(
        select(*sums).where(traffic.c.minute >= since // 60)
    ).one()
    return int(row[0]), int(row[1]), int(row[2])
