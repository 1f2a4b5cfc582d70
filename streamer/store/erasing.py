"""Erase an author or a message from the database."""

import math
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, case, select

from streamer.events import canonical
from streamer.store import generations, schema
from streamer.store.bulk import among, insert_rows
from streamer.store.keys import subject_of
from streamer.store.labels import log, vectors, waiting_labels
from streamer.store.messages import message_index, raids
from streamer.store.messages.revisions import ERASED, Revisions
from streamer.store.messages.stored import Revision
from streamer.store.people import WITH_AUTHORS, has_text_of, keys_of_author, spellings
from streamer.store.review import reports
from streamer.store.rules.table import erase_author
from streamer.store.schema import (
    authors,
    former_labels,
    labels,
    messages,
    revisions,
    rule_hits,
    tombstones,
    waiting,
)
from streamer.store.store import Store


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
            names = spellings(connection, author)
            keys |= keys_of_author(connection, names)
            barred |= {*keys, *store.keys.of_authors([canonical(author)]).tolist()}
            # Row 7 of a seed file need not be message 7 on the topic, so its text must match too.
            theirs = among(labels.c.message_key, keys) & (~labels.c.seed | has_text_of(names))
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
        connection.execute(
            rule_hits.delete().where(
                rule_hits.c.seq.in_(select(messages.c.seq).where(their_messages))
            )
        )
        gone = connection.execute(messages.delete().where(their_messages))
        early = waiting_labels.drop(connection, among(waiting.c.message_key, keys))
        for table in (schema.audits, schema.lookups):
            connection.execute(table.delete().where(among(table.c.message_key, keys)))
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


def scrub(store: Store) -> None:
    of_rules = schema.rules, schema.rule_changes
    derived = schema.vectors, schema.reports, schema.sightings, authors
    store.db.scrub([*WITH_AUTHORS, waiting, *of_rules, *derived])
