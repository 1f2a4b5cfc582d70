"""The audits that someone has looked up, as for an appeal.

A person's next label answers such an audit, by whichever way it comes. Appeals are mostly mistakes,
so to leave them out of the sample would flatter the precision.
"""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, exists, select

from streamer.store.bulk import among, insert_new
from streamer.store.database import Database
from streamer.store.messages.stored import StoredMessage
from streamer.store.schema import audits, lookups, messages


def note(db: Database, batch: Sequence[StoredMessage]) -> None:
    noted = seqs_among(db, batch)
    if rows := [(m.key, m.subject, m.seq) for m in batch if m.is_open_audit and m.seq not in noted]:
        with db.write(lock=None) as connection:
            insert_new(connection, lookups, rows)


def subjects(connection: Connection, keys: Iterable[int]) -> set[int]:
    """Those of these ids' texts that have been looked up."""
    query = select(lookups.c.subject).where(among(lookups.c.message_key, keys))
    return set(connection.scalars(query))


def seqs_among(db: Database, batch: Sequence[StoredMessage]) -> set[int]:
    if not (audited := [message for message in batch if message.audit_chance is not None]):
        return set()
    with db.read() as connection:
        found = subjects(connection, {message.key for message in audited})
    return {message.seq for message in audited if message.subject in found}


def expire(connection: Connection) -> None:
    """The evidence for blocking outlives its messages, and reads these."""
    has_message = exists().where(messages.c.seq == lookups.c.seq)
    is_evidence = lookups.c.subject.in_(select(audits.c.subject))
    connection.execute(lookups.delete().where(~has_message, ~is_evidence))
