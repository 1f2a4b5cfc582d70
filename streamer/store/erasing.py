"""Erase an author or a message from the database, in short transactions."""

import math
from collections import Counter
from collections.abc import Sequence, Set
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, case, false, select

from streamer.events import canonical
from streamer.plurals import counted
from streamer.store import generations, schema
from streamer.store.bulk import among, insert_rows
from streamer.store.keys import subject_of
from streamer.store.labels import log, vectors, waiting_labels
from streamer.store.messages import message_index, raids
from streamer.store.messages.revisions import ERASED, Revisions
from streamer.store.messages.stored import Revision
from streamer.store.people import has_text_of, keys_of_author, spellings
from streamer.store.review import reports
from streamer.store.rewriting.postgres import PostgresRewriter, await_all_id_holders
from streamer.store.rewriting.sqlite import SqliteRewriter
from streamer.store.rewriting.steps import Pace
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

    def describe(self) -> str:
        """Empty if nothing matched."""
        labels = self.labels + self.waiting
        if not (self.messages or labels or self.reports):
            return ""
        reports = f", and {counted(self.reports, 'report')}" if self.reports else ""
        return f"{counted(self.messages, 'message')} and {counted(labels, 'label')}{reports}"


class _Found(NamedTuple):
    """What belongs to the author or the id. To find it may take a scan of the whole store."""

    names: list[str]
    keys: list[int]
    # Labels that no key leads to, such as a seed's: their positions, and those of `keys` they have.
    other_labels: list[int]
    their_keys: list[int]


def erase(store: Store, id: str | None, author: str | None, now: float) -> Erased:
    """Delete the rows and leave tombstones. Their bytes stay in the files until `scrub`."""
    db, own_key = store.db, None if id is None else store.keys.of_id(id)
    if author is not None:
        with db.write() as connection:
            _leave_tombstones(connection, store.keys.of_authors([canonical(author)]).tolist(), now)
        await_all_id_holders(db)  # Their batches may not have seen the tombstone.
    with db.read() as connection:
        found, unused = _find(connection, own_key, author), vectors.unlabelled(connection)
    # These were found through the messages. So they go first, or a run that followed an
    # interrupted one would miss them.
    with db.write(ids=found.their_keys) as connection:
        hashes = store.keys.of_authors(found.names).tolist()
        connection.execute(authors.delete().where(among(authors.c.key, hashes)))
        deleted = _erase_ids(store, connection, found.their_keys, found.other_labels, now)
    keys, pace = sorted(set(found.keys).difference(found.their_keys)), Pace()
    while keys:
        step, keys = keys[: pace.size], keys[pace.size :]
        with pace.step(db.write(ids=step)) as connection:
            deleted.update(_erase_ids(store, connection, step, [], now))
    with db.write() as connection:
        raids.expire(connection, math.inf)  # A row mixes many people's sketches, so all go.
        vectors.drop_unlabelled(connection, unused)  # Nothing says whose these are.
        rules_kept = 0
        if author is not None:
            deleted["reports"] += reports.erase(connection, store.keys, false(), author)
            rules_kept = erase_author(connection, author)
        generation = generations.newest(connection).floor
        return Erased(**deleted, generation=generation, rules_kept=rules_kept)


def _find(connection: Connection, own_key: int | None, author: str | None) -> _Found:
    keys, names = set() if own_key is None else {own_key}, []
    theirs = among(labels.c.message_key, keys)
    if author is not None:
        names = spellings(connection, author)
        keys |= keys_of_author(connection, names)
        # Row 7 of a seed file need not be message 7 on the topic, so its text must match too.
        theirs |= among(labels.c.message_key, keys) & labels.c.seed & has_text_of(names)
        theirs |= labels.c.author.in_(names)
    rows = connection.execute(select(*labels.c["position", "message_key", "seed"]).where(theirs))
    others = {position: key for position, key, is_seed in rows if is_seed or key not in keys}
    return _Found(names, sorted(keys), list(others), sorted(keys.intersection(others.values())))


def _erase_ids(
    store: Store, connection: Connection, keys: Sequence[int], positions: list[int], now: float
) -> Counter[str]:
    """Returns how many rows went, by the fields of `Erased`."""
    feedback = select(labels.c.position).where(among(labels.c.message_key, keys), ~labels.c.seed)
    # Other seed files may have rows with the same texts.
    seeds = select(labels.c.subject).where(among(labels.c.position, positions), labels.c.seed)
    twins = select(labels.c.position).where(labels.c.subject.in_(seeds))
    positions = [*positions, *connection.scalars(feedback), *connection.scalars(twins)]
    their_labels = among(labels.c.position, positions)
    _leave_tombstones(connection, keys, now, _bar_texts(connection, set(keys), their_labels))
    gone = connection.scalars(labels.delete().where(their_labels).returning(labels.c.subject)).all()
    if gone:
        generations.begin(connection, "erasure", now)
    outdated = among(former_labels.c.message_key, keys) | among(former_labels.c.subject, gone)
    former = former_labels.delete().where(outdated).returning(former_labels.c.subject)
    vectors.drop_unlabelled(connection, [*gone, *connection.scalars(former)])
    their_messages = message_index.has_key(connection, keys)
    complaints = reports.erase(connection, store.keys, their_messages, None)
    deleting = messages.delete().where(their_messages)
    seqs = connection.scalars(deleting.returning(messages.c.seq)).all()
    connection.execute(rule_hits.delete().where(among(rule_hits.c.seq, seqs)))
    for table in (schema.audits, schema.lookups):
        connection.execute(table.delete().where(among(table.c.message_key, keys)))
    early = waiting_labels.drop(connection, among(waiting.c.message_key, keys))
    return Counter(messages=len(seqs), labels=len(gone), waiting=early, reports=complaints)


def _leave_tombstones(
    connection: Connection,
    keys: Sequence[int],
    now: float,
    unrecognisable: Set[int | None] = frozenset(),
) -> None:
    earlier = tombstones.delete().where(among(tombstones.c.key, keys)).returning(tombstones)
    unrecognisable |= {row.key for row in connection.execute(earlier) if row.texts_unknown}
    insert_rows(connection, tombstones, [(key, now, key in unrecognisable) for key in keys])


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
    rewriter = SqliteRewriter if store.db.is_sqlite else PostgresRewriter
    rewriter(store.db).rewrite(schema.ERASABLE)
