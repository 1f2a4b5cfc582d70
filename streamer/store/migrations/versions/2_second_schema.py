"""From the schema of Streamer 0.1.

The new tables, columns and indexes are taken from `schema`. If a later schema changes one that this
fills, give its old definition here: a test upgrades a real store of 0.1.
"""

import re

import orjson
import sqlalchemy as sa
from alembic import op

from streamer.store import schema
from streamer.store.bulk import insert_new
from streamer.store.keys import Keys, digest
from streamer.store.messages import numbering
from streamer.store.tables import metadata

revision = "2"
down_revision = "1"


def upgrade() -> None:
    for index in ("ix_labels_message_key", "labels_by_origin", "labels_by_answer"):
        op.drop_index(index, "labels")
    for table in metadata.tables.values():
        _create_or_extend(table)
    op.execute("UPDATE tombstones SET texts_unknown = true")
    # Schema 1 added this mark to a waiting label's JSON, as its last field.
    is_undone = schema.waiting.c.feedback.endswith('"undone":true}')
    op.execute(schema.waiting.update().where(is_undone).values(undone=True))
    # A label from the future could never be corrected.
    op.execute("UPDATE labels SET labelled_at = recorded_at WHERE labelled_at > recorded_at + 60")
    _fill_revisions()
    op.execute(
        """UPDATE labels SET channel = messages.channel
        FROM revisions JOIN messages ON messages.seq = revisions.seq
        WHERE revisions.subject = labels.subject AND messages.channel IS NOT NULL"""
    )
    _fill_seed_authors()
    _fill_authors()
    _split_leases()
    connection = op.get_bind()
    numbering.start_after(connection, connection.scalar(sa.select(schema.counters.c.last_message)))


def _create_or_extend(table: sa.Table) -> None:
    """In old rows a new column is null, or else zero. So existing labels stay on their texts."""
    connection = op.get_bind()
    table.create(connection, checkfirst=True)
    present = {column["name"] for column in sa.inspect(connection).get_columns(table.name)}
    for new in table.c:
        if new.name not in present:
            zero = None if new.nullable else "0"
            column = sa.Column(new.name, new.type, nullable=new.nullable, server_default=zero)
            op.add_column(table.name, column)
    for index in table.indexes:
        index.create(connection, checkfirst=True)


def _fill_revisions() -> None:
    """For each id that was edited or labelled. State 1 is only labelled, 2 stored, 3 flagged."""
    op.execute(
        """INSERT INTO tracked_ids SELECT key, max(number) FROM (
            SELECT key, revision AS number FROM messages WHERE revision > 1
            UNION ALL SELECT key, revision FROM messages
                WHERE key IN (SELECT message_key FROM labels WHERE NOT seed)
            UNION ALL SELECT message_key, CASE WHEN served_at IS NULL THEN 0 ELSE revision END
                FROM labels WHERE NOT seed
        ) AS known GROUP BY key"""
    )
    connection = op.get_bind()
    stored = sa.text(
        """SELECT id, text, traits, key, revision, CASE WHEN flagged THEN 3 ELSE 2 END AS state,
            received_at, seq FROM messages WHERE key IN (SELECT key FROM tracked_ids)"""
    )
    insert = sa.text(
        "INSERT INTO revisions VALUES (:subject, :key, :revision, :state, :received_at, :seq, true)"
    )
    for rows in (
        connection.execute(stored.execution_options(yield_per=500)).mappings().partitions(500)
    ):
        connection.execute(
            insert,
            [{**r, "subject": digest(r["id"], r["text"], r["traits"] or "")} for r in rows],
        )
    op.execute(
        """INSERT INTO revisions SELECT subject, min(message_key), coalesce(max(revision), 1), 1,
            min(coalesce(served_at, labelled_at)), CASE WHEN count(served_at) > 0 THEN 0 END, true
        FROM labels WHERE NOT seed
            AND NOT EXISTS (SELECT 1 FROM revisions WHERE revisions.subject = labels.subject)
        GROUP BY subject"""
    )


def _fill_seed_authors() -> None:
    """Schema 1 kept a seed mail's sender only among its traits, where erasure does not look."""
    connection = op.get_bind()
    mails = "SELECT position, traits FROM labels WHERE seed AND author IS NULL AND traits > ''"
    senders = [
        {"position": row.position, "author": found[1]}
        for row in connection.execute(sa.text(mails).execution_options(yield_per=500))
        if (found := re.search(r"(?<!\S)from:(\S+@\S+)", row.traits))
    ]
    if senders:
        update = sa.text("UPDATE labels SET author = :author WHERE position = :position")
        connection.execute(update, senders)


def _fill_authors() -> None:
    """So that those who have posted before do not all count as new."""
    connection = op.get_bind()
    keys = Keys(connection.execute(sa.text("SELECT secret FROM counters")).scalar_one())
    earliest = sa.text(
        """SELECT author, min(at) FROM (
            SELECT author, received_at AS at FROM messages
            UNION ALL SELECT author, served_at FROM labels
        ) AS seen WHERE author IS NOT NULL AND at IS NOT NULL GROUP BY author"""
    )
    first: dict[str, float] = dict(connection.execute(earliest).all())
    rows = zip(keys.of_authors(first).tolist(), first.values(), strict=True)
    insert_new(connection, schema.authors, list(rows))


def _split_leases() -> None:
    """Schema 1 kept claims, skips, labels and undos in one table, told apart by `state`."""
    for name, state in (("claims", "held"), ("skips", "skipped")):
        op.execute(
            f"INSERT INTO {name} SELECT seq, moderator, since FROM leases WHERE state = '{state}'"
        )
    sent = sa.text("SELECT * FROM leases WHERE state IN ('labelled', 'undone')")
    for row in op.get_bind().execute(sent).all():
        values = {"seq": row.seq, "moderator": row.moderator, "decided_at": row.since}
        values |= {"label": _with_names(row.said), "previous": _with_names(row.earlier)}
        values |= {"dequeues": bool(row.settles), "arrived": True, "confirmed": True}
        op.execute(schema.outbox.insert().values(**values, is_undo=row.state == "undone"))
    op.drop_table("leases")


def _with_names(label: bytes) -> bytes:
    """Schema 1 kept a label's fields as a JSON list."""
    names = "truth", "learn", "moderator", "at", "logged"
    return orjson.dumps(dict(zip(names, orjson.loads(label), strict=True)))
