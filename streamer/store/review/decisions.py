"""A moderator's decision on the review page, as rows of `outbox` or `undo_stack`."""

from typing import NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, Table, and_, select

from streamer.store.bulk import among
from streamer.store.messages.stored import MESSAGE_COLUMNS, StoredMessage
from streamer.store.packing import pack
from streamer.store.schema import messages
from streamer.task import Truth


class HumanLabel(NamedTuple):
    """A person's label for a message. A truth of None is no label, or a retraction."""

    truth: Truth | None = None
    learn: bool = True
    moderator: str | None = None
    at: float = 0.0
    logged: bool = True  # False while it is on its way to a worker


class Change(NamedTuple):
    """What a decision does to one message."""

    message: StoredMessage
    label: HumanLabel
    previous: HumanLabel
    dequeues: bool  # it takes the message out of the queue, or, in an undo, puts it back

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

    def rows_in(self, table: Table) -> ColumnElement[bool]:
        own = table.c.moderator == self.moderator, table.c.decided_at == self.at
        return and_(*own, among(table.c.seq, self.seqs))

    def older_rows_in(self, table: Table) -> ColumnElement[bool]:
        """Matches the moderator's earlier decisions on the same messages."""
        older = table.c.moderator == self.moderator, table.c.decided_at < self.at
        return and_(*older, among(table.c.seq, self.seqs))


def insert(connection: Connection, table: Table, decision: Decision, **flags: bool) -> None:
    statement = table.insert().values(moderator=decision.moderator, decided_at=decision.at, **flags)
    rows = [
        {
            "seq": change.message.seq,
            "label": pack(change.label._asdict()),
            "previous": pack(change.previous._asdict()),
            "dequeues": change.dequeues,
        }
        for change in decision.changes
    ]
    if rows:
        connection.execute(statement, rows)


def read(connection: Connection, table: Table, *conditions: ColumnElement[bool]) -> list[Decision]:
    """From the oldest. Changes to messages that are no longer stored are left out."""
    query = select(
        *MESSAGE_COLUMNS, *table.c["moderator", "decided_at", "label", "previous", "dequeues"]
    )
    query = query.join_from(table, messages, messages.c.seq == table.c.seq).where(*conditions)
    changes: dict[tuple[str, float], list[Change]] = {}
    for row in connection.execute(query.order_by(table.c.decided_at, table.c.seq.desc())):
        message = StoredMessage._make(getattr(row, name) for name in StoredMessage._fields)
        change = Change(message, unpack_label(row.label), unpack_label(row.previous), row.dequeues)
        changes.setdefault((row.moderator, row.decided_at), []).append(change)
    return [Decision(moderator, at, each) for (moderator, at), each in changes.items()]


def unpack_label(packed: bytes) -> HumanLabel:
    return HumanLabel(**orjson.loads(packed))
