"""Which texts an id has had, so that an edit or a label need not read them all.

Most ids have one message and no label, and have no rows here. An id is *tracked* from its first
edit, label or erasure: each of its texts then has a row in `revisions`, which holds only hashes.

A revision's *subject* hashes the id and the text as it was first read. A later mail reader or
preset may get another text from the same bytes, so `aliases` leads from those bytes' digest (the
document's *origin*), and from the other text, back to that subject.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, bindparam, exists, select, true, union_all

from streamer.events import believable
from streamer.store.bulk import among, among_given, insert_rows, listed
from streamer.store.keys import digest, subject_of
from streamer.store.messages.message_index import has_key, messages_where
from streamer.store.messages.stored import Revision, StoredMessage
from streamer.store.origins import closest, read_aliases, write_aliases
from streamer.store.schema import aliases, labels, messages, revisions, tracked_ids
from streamer.text.document import Document

# A revision's state. A label that names no revision prefers the higher.
ERASED, ONLY_LABELLED, STORED, FLAGGED = range(4)


_ALL = select(revisions)
_TRACKED = select(tracked_ids).where(among_given(tracked_ids.c.key, "keys"))


def _one_in_each_state(*states: int, newest: bool) -> sa.Executable:
    """One query for each state, since each is then a single step into the index."""
    query = _ALL.where(revisions.c.key == bindparam("key"))
    order = revisions.c["sent_at", "number", "subject"]
    if newest:
        query = query.where(revisions.c.sent_at <= bindparam("at"))
    query = query.order_by(*(column.desc() if newest else column for column in order)).limit(1)
    return union_all(*(select(query.where(revisions.c.state == s).subquery()) for s in states))


_NEWEST = _one_in_each_state(ONLY_LABELLED, STORED, FLAGGED, newest=True)
_OLDEST = _one_in_each_state(ERASED, ONLY_LABELLED, STORED, FLAGGED, newest=False)
_NUMBERED = _ALL.where(revisions.c.key == bindparam("key"), revisions.c.number == bindparam("n"))


class Revisions:
    """The revisions of some ids, within one transaction. `save` writes what was added."""

    def __init__(self, connection: Connection, keys: Iterable[int]) -> None:
        self._connection = connection
        tracked = connection.execute(_TRACKED, {"keys": listed(keys)})
        self.last_number: dict[int, int] = {row.key: row.last_number for row in tracked}
        self.by_subject: dict[int, Revision] = {}  # those that were loaded or added
        self._aliases: dict[int, int] = {}
        self._of_unknown_origin: dict[int, list[int]] = defaultdict(list)  # subjects, by key
        self._unsaved: dict[int, Revision] = {}
        self._unsaved_aliases: dict[int, int] = {}

    def untracked(self, keys: Iterable[int]) -> dict[int, StoredMessage]:
        """By key, the only message of each of these ids that is stored and not tracked."""
        if not (keys := set(keys).difference(self.last_number)):
            return {}
        found = messages_where(self._connection, has_key(self._connection, keys))
        return {message.key: message for message in found}

    def preload(self, texts: Iterable[tuple[int, str, Document]]) -> None:
        """Read all that `find` will need for these keys, ids and documents."""
        subjects, origins, keys = [], [], set()
        for key, id, document in texts:
            if key in self.last_number:
                subjects.append(subject_of(id, document))
                if document.origin is not None:
                    origins.append(digest(id, document.origin))
                    keys.add(key)
        if keys:
            self._aliases |= read_aliases(self._connection, [*origins, *subjects])
            self._load(revisions.c.origin_unknown == true(), among(revisions.c.key, keys))
        self.load([*subjects, *self._aliases.values()])

    def load(self, subjects: Collection[int]) -> None:
        if subjects:
            self._load(among(revisions.c.subject, subjects))

    def find(self, key: int, id: str, document: Document, sent_at: float) -> Revision | None:
        """The revision that has this document's origin, or else its text."""
        subject = subject_of(id, document)
        if document.origin is None:
            return self.by_subject.get(subject)
        origin = digest(id, document.origin)
        found = (
            self._aliases.get(origin)
            or (subject if subject in self.by_subject else self._aliases.get(subject))
            or self._guess(key, document, sent_at)
        )
        if found is None:
            return None
        self._alias(origin, found)
        self._alias(subject, found)
        if self.by_subject[found].origin_unknown:
            self.add(self.by_subject[found]._replace(origin_unknown=False))
        return self.by_subject[found]

    def add(self, revision: Revision, id: str = "", origin: int | None = None) -> None:
        self._keep(revision)
        self._unsaved[revision.subject] = revision
        if origin is not None:
            self._alias(digest(id, origin), revision.subject)
        # A label may state any number, which must not shift the numbers of later messages.
        number = 0 if revision.seq is None else revision.number
        self.last_number[revision.key] = max(number, self.last_number.get(revision.key, 0))

    def track(self, message: StoredMessage) -> Revision:
        revision = Revision(
            subject=message.subject,
            key=message.key,
            number=message.revision,
            state=FLAGGED if message.flagged else STORED,
            sent_at=believable(message.sent_at or message.received_at, message.received_at),
            seq=message.seq,
            origin_unknown=message.sent_at is None,
        )
        self.add(revision, message.id, message.origin)
        return revision

    def save(self) -> None:
        connection, unsaved = self._connection, self._unsaved
        write_aliases(connection, self._unsaved_aliases)
        if unsaved:
            numbers = {new.key: self.last_number[new.key] for new in unsaved.values()}
            connection.execute(revisions.delete().where(among(revisions.c.subject, unsaved)))
            connection.execute(tracked_ids.delete().where(among(tracked_ids.c.key, numbers)))
            insert_rows(connection, revisions, list(unsaved.values()))
            insert_rows(connection, tracked_ids, list(numbers.items()))
        self._unsaved, self._unsaved_aliases = {}, {}

    def meant_by_label(
        self, key: int, number: int | None, at: float, prefer_flagged: bool
    ) -> Revision | None:
        """The revision that a label means, if it names this number and was given at this time.

        With no number, that is the newest that had been sent by then. Expired revisions come last,
        and a label from before them all means the first.
        """
        if key not in self.last_number:
            return None
        self.save()
        if number is not None:
            found = self._read(_NUMBERED, key=key, n=number)
            return max(found, key=lambda r: (r.seq is not None, r.state, _order(r)), default=None)
        if found := self._read(_NEWEST, key=key, at=at):
            best_state = FLAGGED if prefer_flagged else STORED
            return max(found, key=lambda r: (min(r.state, best_state), _order(r)))
        return min(self._read(_OLDEST, key=key), key=_order)

    def _guess(self, key: int, document: Document, sent_at: float) -> int | None:
        """The subject that schema 1 most likely stored for this record. It cannot have stored a
        record before that was sent, so every later one is an edit."""
        stored = {}
        for subject in self._of_unknown_origin[key]:
            old = self.by_subject[subject]
            if old.origin_unknown and sent_at <= old.sent_at:
                of_message = select(*messages.c["text", "traits"]).where(messages.c.seq == old.seq)
                of_label = select(*labels.c["text", "traits"]).where(labels.c.subject == subject)
                if row := self._connection.execute(union_all(of_message, of_label)).first():
                    stored[subject] = Document(row.text, row.traits or "")
        return closest(document, stored) if stored else None

    def _alias(self, alias: int, subject: int) -> None:
        if alias != subject and alias not in self._aliases:
            self._aliases[alias] = self._unsaved_aliases[alias] = subject

    def _keep(self, revision: Revision) -> None:
        if revision.origin_unknown and revision.subject not in self.by_subject:
            self._of_unknown_origin[revision.key].append(revision.subject)
        self.by_subject[revision.subject] = revision

    def _load(self, *conditions: sa.ColumnElement[bool]) -> None:
        for revision in self._read(_ALL.where(*conditions)):
            self._keep(revision)

    def _read(self, query: sa.Executable, **values: Any) -> list[Revision]:
        return list(map(Revision._make, self._connection.execute(query, values)))


def _order(revision: Revision) -> tuple[float, int, int]:
    return revision.sent_at, revision.number, revision.subject


def has_text_up_to(seq: sa.ColumnElement[int]) -> sa.Exists:
    """Matches the messages whose id is tracked, and has a stored text with no higher `seq`."""
    is_stored = revisions.c.state.in_((STORED, FLAGGED))
    return exists().where(revisions.c.key == messages.c.key, is_stored, revisions.c.seq <= seq)


def expire(connection: Connection, seqs: Collection[int]) -> None:
    """Drop the revisions of these expired messages, except those that have labels."""
    due = revisions.c.state.in_((STORED, FLAGGED)), among(revisions.c.seq, seqs)
    # Their labels stay where they are, even if the topic is read again from its start.
    theirs = labels.c.subject.in_(select(revisions.c.subject).where(*due))
    connection.execute(labels.update().where(theirs).values(rebinds_until=None))
    drop = revisions.delete().where(*due, ~exists().where(labels.c.subject == revisions.c.subject))
    dropped = connection.execute(drop.returning(*revisions.c["key", "subject"])).all()
    connection.execute(revisions.update().where(*due).values(state=ONLY_LABELLED))
    keys, subjects = {row.key for row in dropped}, [row.subject for row in dropped]
    connection.execute(aliases.delete().where(among(aliases.c.subject, subjects)))
    has_none_left = ~exists().where(revisions.c.key == tracked_ids.c.key)
    connection.execute(tracked_ids.delete().where(among(tracked_ids.c.key, keys), has_none_left))
