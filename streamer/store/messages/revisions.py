"""Which texts an id has had, so that an edit or a label need not read them all.

Most ids have one message and no label, and cost nothing here. An id is *tracked* from its first
edit, label or erasure: then each of its texts has a row in `revisions`, which holds no text.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import CompoundSelect, Connection, bindparam, exists, func, select, union_all

from streamer.store.database import Database
from streamer.store.schema import labels, messages, revisions, tracked_ids

# A revision's state, in rising priority for a label that names no revision.
ERASED, ONLY_LABELLED, STORED, FLAGGED = range(4)


class Revision(NamedTuple):
    """The columns of `revisions`, in order."""

    subject: int
    key: int
    number: int
    state: int
    sent_at: float
    seq: int | None  # of its message, even once that is gone; None if only a label brought it


def _one_of_each(states: Iterable[int], *terms: Any, newest: bool) -> CompoundSelect[Any]:
    """The first or last revision in each state. Each is one step into the index."""
    order = [c.desc() if newest else c for c in revisions.c["sent_at", "number", "subject"]]
    query = select(revisions).where(revisions.c.key == bindparam("key"), *terms)
    each = (query.where(revisions.c.state == state).order_by(*order).limit(1) for state in states)
    return union_all(*(select(one.subquery()) for one in each))


_NEWEST = _one_of_each(
    (ONLY_LABELLED, STORED, FLAGGED), revisions.c.sent_at <= bindparam("at"), newest=True
)
_OLDEST = _one_of_each((ERASED, ONLY_LABELLED, STORED, FLAGGED), newest=False)
_NUMBERED = select(revisions).where(
    revisions.c.key == bindparam("key"), revisions.c.number == bindparam("number")
)


class Revisions:
    """Those of some ids, within one transaction. What is added is written by `save`."""

    def __init__(self, db: Database, connection: Connection, keys: Iterable[int]) -> None:
        self._db, self._connection = db, connection
        tracked = connection.execute(select(tracked_ids).where(db.among(tracked_ids.c.key, keys)))
        self.last_number: dict[int, int] = {row.key: row.last_number for row in tracked}
        self.by_subject: dict[int, Revision] = {}  # those that were loaded or added
        self._unsaved: dict[int, Revision] = {}

    def load(self, subjects: list[int]) -> None:
        if subjects:
            query = select(revisions).where(self._db.among(revisions.c.subject, subjects))
            found = map(Revision._make, self._connection.execute(query))
            self.by_subject |= {revision.subject: revision for revision in found}

    def add(self, revision: Revision) -> None:
        self.by_subject[revision.subject] = self._unsaved[revision.subject] = revision
        # A label may state any number, and must not shift those of the messages to come.
        number = 0 if revision.seq is None else revision.number
        self.last_number[revision.key] = max(number, self.last_number.get(revision.key, 0))

    def save(self) -> None:
        if not self._unsaved:
            return
        db, connection = self._db, self._connection
        keys = {revision.key for revision in self._unsaved.values()}
        connection.execute(revisions.delete().where(db.among(revisions.c.subject, self._unsaved)))
        connection.execute(tracked_ids.delete().where(db.among(tracked_ids.c.key, keys)))
        db.insert_rows(connection, revisions, list(map(tuple, self._unsaved.values())))
        db.insert_rows(connection, tracked_ids, [(key, self.last_number[key]) for key in keys])
        self._unsaved = {}

    def revision_for(
        self, key: int, number: int | None, at: float, is_normal: bool
    ) -> Revision | None:
        """The revision that a label means, if it names this number and was given at this time.

        With no number, that is the newest flagged one that had been sent by then, else the newest.
        A normal label takes the newest, flagged or not: a post is often approved once its abuse
        has been edited out. Expired ones come last. A label from before them all means the first.
        """
        if key not in self.last_number:
            return None
        self.save()
        if number is not None:
            found = self._find(_NUMBERED, key=key, number=number)
            return max(found, key=lambda r: (r.seq is not None, r.state, _age(r)), default=None)
        if found := self._find(_NEWEST, key=key, at=at):
            best_state = STORED if is_normal else FLAGGED
            return max(found, key=lambda r: (min(r.state, best_state), _age(r)))
        return min(self._find(_OLDEST, key=key), key=_age)

    def _find(self, query: Any, **values: object) -> list[Revision]:
        return list(map(Revision._make, self._connection.execute(query, values)))


def _age(revision: Revision) -> tuple[float, int, int]:
    return revision.sent_at, revision.number, revision.subject


def expire(db: Database) -> None:
    """After messages have expired. A revision outlives its message only in the labels on it."""
    with db.write() as connection:
        due = [revisions.c.state.in_((STORED, FLAGGED))]
        if oldest := connection.scalar(select(func.min(messages.c.seq))):
            due.append(revisions.c.seq < oldest)
        # Their labels stay where they are, even if the topic is read again from its start.
        theirs = labels.c.subject.in_(select(revisions.c.subject).where(*due))
        connection.execute(labels.update().where(theirs).values(rebinds_until=None))
        unlabelled = ~exists().where(labels.c.subject == revisions.c.subject)
        dropped = revisions.delete().where(*due, unlabelled).returning(revisions.c.key)
        keys = set(connection.scalars(dropped))
        connection.execute(revisions.update().where(*due).values(state=ONLY_LABELLED))
        is_spent = ~exists().where(revisions.c.key == tracked_ids.c.key)
        connection.execute(tracked_ids.delete().where(db.among(tracked_ids.c.key, keys), is_spent))
