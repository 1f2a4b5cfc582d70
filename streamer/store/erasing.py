"""Erase an author or a message from the database."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, case, select, union

from streamer.store import generations
from streamer.store.database import Database
from streamer.store.keys import subject_of
from streamer.store.labels import log
from streamer.store.labels.joining import drop_waiting
from streamer.store.messages import audits, message_index
from streamer.store.messages.recent import untracked_messages
from streamer.store.messages.revisions import ERASED, Revision, Revisions
from streamer.store.schema import former_labels, labels, messages, revisions, tombstones, waiting
from streamer.store.store import Store
from streamer.store.tombstones import canonical

_WITH_AUTHORS = messages, labels, former_labels


class Erased(NamedTuple):
    messages: int
    labels: int
    waiting: int
    generation: int


def erase(store: Store, id: str | None, author: str | None, now: float) -> Erased:
    """Delete the rows and leave tombstones. Their bytes stay in the files until `scrub`."""
    db = store.db
    with db.write() as connection:
        keys = {store.keys.of_id(id)} if id is not None else set()
        stones = set(keys)
        doomed = db.among(labels.c.message_key, keys)
        if author is not None:
            names = _spellings(connection, author)
            keys |= _keys_of_author(connection, names)
            stones |= {*keys, *store.keys.of_authors([canonical(author)]).tolist()}
            # A seed file's ids are its own: row 7 of a file need not be message 7 on the topic.
            theirs = db.among(labels.c.message_key, keys) & (~labels.c.seed | _has_text_of(names))
            doomed |= theirs | labels.c.author.in_(names)
        # Each seed file has its own row for a text.
        twins = connection.scalars(select(labels.c.subject).where(doomed, labels.c.seed)).all()
        doomed |= db.among(labels.c.subject, twins)
        _bar_texts(db, connection, list(keys), doomed)
        total = connection.execute(labels.delete().where(doomed)).rowcount
        of_keys: ColumnElement[bool] = messages.c.seq.in_(message_index.seqs_of(db, keys))
        gone = connection.execute(messages.delete().where(of_keys)).rowcount
        early = select(waiting.c.fingerprint).where(db.among(waiting.c.message_key, keys))
        held = connection.scalars(early).all()
        drop_waiting(db, connection, held)
        audits.erase(db, connection, keys)
        again = tombstones.update().where(db.among(tombstones.c.key, stones)).values(erased_at=now)
        stones -= set(connection.scalars(again.returning(tombstones.c.key)))
        db.insert_rows(connection, tombstones, [(key, now, False) for key in stones])
        if total:
            generations.begin(connection, "erasure", now)
            connection.execute(former_labels.delete())  # Only older generations read them.
        return Erased(gone, total, len(held), generations.newest(connection).floor)


def _bar_texts(
    db: Database, connection: Connection, keys: list[int], doomed: ColumnElement[bool]
) -> None:
    """Leave an erased revision for each text, by which it is known if it is sent again."""
    known = Revisions(db, connection, keys)
    seeds = log.rows_where(
        connection, db.among(labels.c.message_key, keys) & doomed & labels.c.seed
    )
    moved_from = select(*former_labels.c["subject", "message_key"])
    others: dict[int, Any] = {
        subject_of(row.message_id or "", row.document): row.message_key for row in seeds
    }
    for row in connection.execute(moved_from.where(db.among(former_labels.c.message_key, keys))):
        others[row.subject] = row.message_key
    known.load(list(others))
    for message in untracked_messages(db, connection, known, keys).values():
        known.add(message.as_revision())
    for subject in others.keys() - known.by_subject.keys():
        known.add(Revision(subject, others[subject], 0, ERASED, 0.0, None))
    known.save()
    number = case((revisions.c.seq.is_(None), 0), else_=revisions.c.number)
    barred = revisions.update().where(db.among(revisions.c.key, keys))
    connection.execute(barred.values(state=ERASED, sent_at=0.0, number=number))


def _spellings(connection: Connection, author: str) -> list[str]:
    """The stored names that are this author's. SQLite's own `lower` knows only ASCII."""
    if "@" not in author:
        return [author]
    stored = union(*(select(t.c.author).where(t.c.author.contains("@")) for t in _WITH_AUTHORS))
    same = (name for name in connection.scalars(stored) if canonical(name) == canonical(author))
    return [author, *same]


def _has_text_of(names: Sequence[str]) -> ColumnElement[bool]:
    texts = (select(t.c.text).where(t.c.author.in_(names)) for t in (messages, labels.alias()))
    return labels.c.text.in_(union(*texts))


def _keys_of_author(connection: Connection, names: Sequence[str]) -> set[int]:
    theirs = union(
        select(messages.c.key).where(messages.c.author.in_(names)),
        select(labels.c.message_key).where(labels.c.author.in_(names), ~labels.c.seed),
        select(former_labels.c.message_key).where(former_labels.c.author.in_(names)),
    )
    keys = set(connection.scalars(theirs))
    for key, feedback in connection.execute(select(waiting.c.message_key, waiting.c.feedback)):
        if canonical(orjson.loads(feedback).get("author") or "") == canonical(names[0]):
            keys.add(key)
    return keys


def scrub(store: Store) -> None:
    store.db.scrub([*_WITH_AUTHORS, waiting])
