"""Erase an author or a message from the database."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, case, select, union

from streamer.events import canonical
from streamer.store import generations, schema
from streamer.store.bulk import among, insert_rows
from streamer.store.keys import subject_of
from streamer.store.labels import log, vectors, waiting_labels
from streamer.store.messages import message_index, raids
from streamer.store.messages.revisions import ERASED, Revisions
from streamer.store.messages.stored import Revision
from streamer.store.review import reports
from streamer.store.rules.table import erase_author
from streamer.store.schema import (
    authors,
    former_labels,
    labels,
    messages,
    revisions,
    tombstones,
    waiting,
)
from streamer.store.store import Store

_WITH_AUTHORS = messages, labels, former_labels


class Erased(NamedTuple):
    messages: int
    labels: int
    waiting: int
    generation: int
    reports: int
    rules_kept: int  # those that name the author


def erase(store: Store, id: str | None, author: str | None, now: float) -> Erased:
    """Delete the rows and leave tombstones. Their bytes stay in the files until `scrub`."""
    with store.db.write() as connection:
        keys = {store.keys.of_id(id)} if id is not None else set()
        barred = set(keys)  # the keys of ids and authors that get a tombstone
        their_labels = among(labels.c.message_key, keys)
        if author is not None:
            names = _spellings(connection, author)
            keys |= _keys_of_author(connection, names)
            barred |= {*keys, *store.keys.of_authors([canonical(author)]).tolist()}
            # Row 7 of a seed file need not be message 7 on the topic, so its text must match too.
            theirs = among(labels.c.message_key, keys) & (~labels.c.seed | _has_text_of(names))
            their_labels |= theirs | labels.c.author.in_(names)
        # Other seed files may have rows with the same texts.
        twins = connection.scalars(
            select(labels.c.subject).where(their_labels, labels.c.seed)
        ).all()
        their_labels |= among(labels.c.subject, twins)
        unrecognisable = _bar_texts(connection, keys, their_labels)
        total = connection.execute(labels.delete().where(their_labels)).rowcount
        their_messages = message_index.has_key(connection, keys)
        complaints = reports.erase(connection, store.keys, their_messages, author)
        gone = connection.execute(messages.delete().where(their_messages))
        early = waiting_labels.drop(connection, among(waiting.c.message_key, keys))
        connection.execute(schema.audits.delete().where(among(schema.audits.c.message_key, keys)))
        earlier = tombstones.delete().where(among(tombstones.c.key, barred)).returning(tombstones)
        unrecognisable |= {row.key for row in connection.execute(earlier) if row.texts_unknown}
        rows = [(key, now, key in unrecognisable) for key in barred]
        insert_rows(connection, tombstones, rows)
        if total:
            generations.begin(connection, "erasure", now)
            connection.execute(former_labels.delete())  # Only older generations read them.
        vectors.drop_unlabelled(connection)
        raids.expire(connection, math.inf)  # A row mixes many people's sketches, so all go.
        kept = 0
        if author is not None:
            hashes = store.keys.of_authors(names).tolist()
            connection.execute(authors.delete().where(among(authors.c.key, hashes)))
            kept = erase_author(connection, author)
        floor = generations.newest(connection).floor
        return Erased(gone.rowcount, total, early, floor, complaints, kept)


def _bar_texts(
    connection: Connection, keys: set[int], their_labels: ColumnElement[bool]
) -> set[int | None]:
    """Leave an erased revision for each text, by which it is known if it is sent again.

    Returns the keys with a text whose origin is not known, which another reader could let back in.
    """
    known = Revisions(connection, keys)
    seeds = log.rows_where(
        connection, among(labels.c.message_key, keys), their_labels, labels.c.seed
    )
    # By subject, the keys of texts that may have no revision: seeds, and texts that a label left.
    others = {subject_of(row.message_id or "", row.document): row.message_key for row in seeds}
    moved_from = select(*former_labels.c["subject", "message_key"])
    for row in connection.execute(moved_from.where(among(former_labels.c.message_key, keys))):
        others[row.subject] = row.message_key
    known.load(others)
    for message in known.untracked(keys).values():
        known.track(message)
    for subject in others.keys() - known.by_subject.keys():
        known.add(Revision(subject, others[subject] or 0, 0, ERASED, 0.0, None))
    known.save()
    number = case((revisions.c.seq.is_(None), 0), else_=revisions.c.number)
    bar = revisions.update().where(among(revisions.c.key, keys))
    bar = bar.values(state=ERASED, sent_at=0.0, number=number)
    erased = connection.execute(bar.returning(*revisions.c["key", "origin_unknown"]))
    seeded_mail = {row.message_key for row in seeds if row.traits}
    return seeded_mail | {row.key for row in erased if row.origin_unknown}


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
    for row in connection.execute(select(waiting.c.message_key, waiting.c.feedback)):
        if canonical(orjson.loads(row.feedback).get("author") or "") == canonical(names[0]):
            keys.add(row.message_key)
    return keys


def scrub(store: Store) -> None:
    of_rules = schema.rules, schema.rule_changes
    derived = schema.vectors, schema.reports, schema.sightings, authors
    store.db.scrub([*_WITH_AUTHORS, waiting, *of_rules, *derived])
