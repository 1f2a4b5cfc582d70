"""A moderator's decision on the review page, as rows of the table `outbox`."""

from typing import NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, and_, func, select

from streamer.events import Scope
from streamer.store import generations
from streamer.store.bulk import among
from streamer.store.database import Database
from streamer.store.labels.chain import LogRow, unpack_truth
from streamer.store.messages.stored import StoredMessage
from streamer.store.packing import pack
from streamer.store.schema import messages, outbox, within
from streamer.task import Task, Truth

UNDO_SECONDS = 3600.0
IS_LABEL, IS_UNDO = ~outbox.c.is_undo, outbox.c.is_undo
_HAS_MESSAGE = messages.c.seq == outbox.c.seq


class HumanLabel(NamedTuple):
    """A person's label for a message. A truth of None is no label, or a retraction."""

    truth: Truth | None = None
    learn: bool = True
    moderator: str | None = None
    at: float = 0.0
    logged: bool = True  # False while it is on its way to a worker
    bulk: bool = False


class Change(NamedTuple):
    """What a decision does to one message."""

    message: StoredMessage
    label: HumanLabel
    previous: HumanLabel
    dequeues: bool  # it takes the message out of the queue, or, in an undo, puts it back

    def is_logged_as(self, row: LogRow) -> bool:
        logged = HumanLabel(unpack_truth(row.truth), row.learn, row.moderator)
        return row.labelled_at >= self.label.at and self.stands(logged)

    def stands(self, current: HumanLabel) -> bool:
        return (current.moderator, current.truth) == (self.label.moderator, self.label.truth)


class Decision(NamedTuple):
    """One press of a key, on one message or a group. An undo has the time of what it undoes."""

    moderator: str
    at: float
    changes: list[Change]

    @property
    def seqs(self) -> list[int]:
        return [change.message.seq for change in self.changes]

    @property
    def rows(self) -> ColumnElement[bool]:
        return self._on_its_messages & (outbox.c.decided_at == self.at)

    @property
    def older_rows(self) -> ColumnElement[bool]:
        """Matches the moderator's earlier decisions on the same messages."""
        return self._on_its_messages & (outbox.c.decided_at < self.at)

    @property
    def _on_its_messages(self) -> ColumnElement[bool]:
        return (outbox.c.moderator == self.moderator) & among(outbox.c.seq, self.seqs)


def insert(connection: Connection, decision: Decision, is_undo: bool, arrived: bool) -> None:
    shared = {"moderator": decision.moderator, "decided_at": decision.at, "is_undo": is_undo}
    task = generations.newest(connection).task
    rows = [
        {
            "seq": change.message.seq,
            "label": pack_label(change.label, task),
            "previous": pack_label(change.previous, task),
            "dequeues": change.dequeues,
        }
        for change in decision.changes
    ]
    if rows:
        connection.execute(
            outbox.insert().values(**shared, arrived=arrived, confirmed=arrived), rows
        )


def read(connection: Connection, *conditions: ColumnElement[bool]) -> list[Decision]:
    """From the oldest. Changes to messages that are no longer stored are left out."""
    own = outbox.c["moderator", "decided_at", "label", "previous", "dequeues"]
    query = select(messages, *own).join_from(outbox, messages, _HAS_MESSAGE).where(*conditions)
    changes: dict[tuple[str, float], list[Change]] = {}
    for row in connection.execute(query.order_by(outbox.c.decided_at, outbox.c.seq.desc())):
        message = StoredMessage._make(getattr(row, name) for name in StoredMessage._fields)
        change = Change(message, unpack_label(row.label), unpack_label(row.previous), row.dequeues)
        changes.setdefault((row.moderator, row.decided_at), []).append(change)
    return [Decision(moderator, at, each) for (moderator, at), each in changes.items()]


class Summary(NamedTuple):
    """A decision, without reading each of what may be thousands of messages."""

    at: float
    messages: int
    first: Change


def next_to_undo(db: Database, moderator: str, now: float, scope: Scope = None) -> Decision | None:
    with db.read() as connection:
        return next(iter(read(connection, _newest(connection, moderator, now, scope))), None)


def last_summary(db: Database, moderator: str, now: float, scope: Scope) -> Summary | None:
    """Of `next_to_undo`."""
    seqs = select(func.count(), func.max(outbox.c.seq)).join_from(outbox, messages, _HAS_MESSAGE)
    with db.read() as connection:
        rows = _newest(connection, moderator, now, scope)
        count, first = connection.execute(seqs.where(rows)).one()
        found = read(connection, rows, outbox.c.seq == first)
    return Summary(found[0].at, count, found[0].changes[0]) if found else None


def _newest(
    connection: Connection, moderator: str, now: float, scope: Scope
) -> ColumnElement[bool]:
    """Matches the rows of the moderator's last decision that can be undone."""
    at = outbox.c.decided_at
    mine = IS_LABEL & outbox.c.arrived & (outbox.c.moderator == moderator) & within(messages, scope)
    newest = select(func.max(at)).join_from(outbox, messages, _HAS_MESSAGE)
    return and_(mine, at == connection.scalar(newest.where(mine, at > now - UNDO_SECONDS)))


def pack_label(label: HumanLabel, task: Task) -> bytes:
    """Under today's class names, since it is compared with the log's."""
    return pack(label._replace(truth=task.current(label.truth))._asdict())


def unpack_label(packed: bytes) -> HumanLabel:
    return HumanLabel(**orjson.loads(packed))
