"""From the schema of Streamer 0.1."""

import sqlalchemy as sa
from alembic import op

from streamer.store.keys import digest

revision = "2"
down_revision = "1"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_audits()
    op.add_column("counters", sa.Column("policy", sa.Text()))
    op.add_column("workers", sa.Column("kafka_group", sa.Text()))
    op.add_column("labels", sa.Column("source", sa.Text()))
    for name in ("automatic", "outranked"):
        op.add_column(
            "labels", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())
        )
    op.add_column(
        "tombstones",
        sa.Column("texts_unknown", sa.Boolean(), nullable=False, server_default=sa.true()),
    )
    # A label from the future could never be corrected.
    op.execute("UPDATE labels SET labelled_at = recorded_at WHERE labelled_at > recorded_at + 60")
    _add_rebinding()
    _reindex_labels()
    _add_revisions()
    _fill_revisions()


def _add_rebinding() -> None:
    """The labels that are there stay on their texts: what they stated was not kept."""
    op.add_column("messages", sa.Column("sent_at", sa.Double()))
    for column in (
        sa.Column("rebinds_until", sa.Double()),
        sa.Column("named_revision", sa.Integer()),
        sa.Column("says_audit", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("rewritten_at", sa.BigInteger(), nullable=False, server_default="0"),
    ):
        op.add_column("labels", column)
    op.create_table(
        "former_labels",
        sa.Column("until", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("position", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("rewritten_at", sa.BigInteger(), nullable=False),
        sa.Column("message_key", sa.BigInteger()),
        sa.Column("subject", sa.BigInteger(), nullable=False),
        sa.Column("truth", sa.LargeBinary()),
        sa.Column("replaces", sa.LargeBinary()),
        sa.Column("superseded_at", sa.BigInteger()),
        sa.Column("labelled_at", sa.Double(), nullable=False),
        sa.Column("learn", sa.Boolean(), nullable=False),
        sa.Column("answer", sa.Boolean(), nullable=False),
        sa.Column("automatic", sa.Boolean(), nullable=False),
        sa.Column("served", sa.LargeBinary()),
        sa.Column("signals", sa.LargeBinary()),
        sa.Column("author", sa.Text()),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("traits", sa.Text()),
        sa.PrimaryKeyConstraint("until", "position"),
    )
    if op.get_bind().dialect.name == "postgresql":
        # The planner would copy sample values into its own tables, out of an erasure's reach.
        for name in ("author", "text", "traits"):
            op.execute(f"ALTER TABLE former_labels ALTER {name} SET STATISTICS 0")


def _reindex_labels() -> None:
    for name in ("ix_labels_message_key", "labels_by_origin", "labels_by_answer"):
        op.drop_index(name, "labels")
    op.create_index(op.f("ix_labels_fingerprint"), "labels", ["fingerprint"])
    op.create_index("labels_by_message", "labels", ["message_key", "rebinds_until"])
    for name, sqlite, postgresql in (
        ("labels_seeds", "seed = 1", "seed"),
        ("labels_feedback", "seed = 0", "NOT seed"),
        ("labels_answers", "answer = 1", "answer"),
    ):
        op.create_index(
            name,
            "labels",
            ["position"],
            sqlite_where=sa.text(sqlite),
            postgresql_where=sa.text(postgresql),
        )


def _add_revisions() -> None:
    op.create_table(
        "tracked_ids",
        sa.Column("key", KEY, autoincrement=False, nullable=False),
        sa.Column("last_number", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "revisions",
        sa.Column("subject", KEY, autoincrement=False, nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("state", sa.Integer(), nullable=False),
        sa.Column("sent_at", sa.Double(), nullable=False),
        sa.Column("seq", sa.BigInteger()),
        sa.PrimaryKeyConstraint("subject"),
    )
    op.create_index("revisions_by_number", "revisions", ["key", "number"])
    op.create_index(
        "revisions_by_time", "revisions", ["key", "state", "sent_at", "number", "subject"]
    )
    op.create_index("revisions_by_age", "revisions", ["state", "seq"])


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
        "INSERT INTO revisions VALUES (:subject, :key, :revision, :state, :received_at, :seq)"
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
            min(coalesce(served_at, labelled_at)), CASE WHEN count(served_at) > 0 THEN 0 END
        FROM labels WHERE NOT seed
            AND NOT EXISTS (SELECT 1 FROM revisions WHERE revisions.subject = labels.subject)
        GROUP BY subject"""
    )


def _add_audits() -> None:
    op.create_table(
        "audits",
        sa.Column("since_generation", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("message_key", sa.BigInteger(), nullable=False),
        sa.Column("subject", sa.BigInteger(), nullable=False),
        sa.Column("asked_at", sa.Double(), nullable=False),
        sa.Column("flagged_odds", sa.Double(), nullable=False),
        sa.Column("skipped", sa.Boolean(), nullable=False),
        sa.Column("text_hash", sa.BigInteger(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("chance", sa.Double(), nullable=False),
        sa.Column("earned", sa.Double()),
        sa.PrimaryKeyConstraint("since_generation", "number"),
    )
    op.add_column(
        "traffic", sa.Column("other_audits", sa.BigInteger(), nullable=False, server_default="0")
    )
    op.create_index(
        "messages_audited",
        "messages",
        ["seq"],
        sqlite_where=sa.text("queued = 1 AND flagged = 1 AND audit_chance IS NOT NULL"),
        postgresql_where=sa.text("queued AND flagged AND audit_chance IS NOT NULL"),
    )
