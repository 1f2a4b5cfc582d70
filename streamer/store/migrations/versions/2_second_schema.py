"""From the schema of Streamer 0.1."""

from typing import Any

import orjson
import sqlalchemy as sa
from alembic import op

from streamer.store.keys import digest

revision = "2"
down_revision = "1"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_columns()
    _add_tables()
    _reindex()
    # A label from the future could never be corrected.
    op.execute("UPDATE labels SET labelled_at = recorded_at WHERE labelled_at > recorded_at + 60")
    _fill_revisions()
    op.execute(
        """UPDATE labels SET channel = messages.channel
        FROM revisions JOIN messages ON messages.seq = revisions.seq
        WHERE revisions.subject = labels.subject AND messages.channel IS NOT NULL"""
    )
    _split_leases()


def _key(name: str, kind: Any = sa.BigInteger) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any, default: Any = None, index: bool = False) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default=default, index=index)


def _add_columns() -> None:
    """Existing labels stay on their texts, since the revisions that they named were not kept."""
    for table, column in (
        ("counters", sa.Column("policy", sa.Text)),
        ("workers", sa.Column("kafka_group", sa.Text)),
        ("tombstones", _required("texts_unknown", sa.Boolean, sa.true())),
        ("traffic", _required("other_audits", sa.BigInteger, "0")),
        ("messages", sa.Column("sent_at", sa.Double)),
        ("messages", sa.Column("origin", sa.BigInteger)),
        ("messages", sa.Column("first_subject", sa.BigInteger)),
        ("labels", sa.Column("source", sa.Text)),
        ("labels", _required("automatic", sa.Boolean, sa.false())),
        ("labels", _required("outranked", sa.Boolean, sa.false())),
        ("labels", sa.Column("rebinds_until", sa.Double)),
        ("labels", sa.Column("named_revision", sa.Integer)),
        ("labels", _required("says_audit", sa.Boolean, sa.false())),
        ("labels", _required("rewritten_at", sa.BigInteger, "0")),
        ("labels", sa.Column("channel", sa.Text)),
    ):
        op.add_column(table, column)


def _add_tables() -> None:
    of_labels = sa.inspect(op.get_bind()).get_columns("labels")
    op.create_table(
        "former_labels",
        _required("until", sa.BigInteger),
        *(sa.Column(c["name"], c["type"], nullable=c["nullable"]) for c in of_labels),
        sa.PrimaryKeyConstraint("until", "position"),
    )
    op.create_table("tracked_ids", _key("key", KEY), _required("last_number", sa.Integer))
    op.create_table("aliases", _key("alias", KEY), _required("subject", sa.BigInteger, index=True))
    op.create_table(
        "revisions",
        _key("subject", KEY),
        _required("key", sa.BigInteger),
        _required("number", sa.Integer),
        _required("state", sa.Integer),
        _required("sent_at", sa.Double),
        sa.Column("seq", sa.BigInteger),
        _required("origin_unknown", sa.Boolean),
        sa.Index("revisions_by_number", "key", "number"),
        sa.Index("revisions_by_time", "key", "state", "sent_at", "number", "subject"),
        sa.Index("revisions_by_age", "state", "seq"),
    )
    op.create_table(
        "audits",
        _key("since_generation"),
        _key("number"),
        _required("message_key", sa.BigInteger),
        _required("subject", sa.BigInteger),
        _required("asked_at", sa.Double),
        _required("flagged_odds", sa.Double),
        _required("skipped", sa.Boolean),
        _required("text_hash", sa.BigInteger),
        _required("label", sa.Text),
        _required("score", sa.Double),
        _required("chance", sa.Double),
        sa.Column("earned", sa.Double),
    )


def _reindex() -> None:
    for name in ("ix_labels_message_key", "labels_by_origin", "labels_by_answer"):
        op.drop_index(name, "labels")
    op.create_index(op.f("ix_labels_fingerprint"), "labels", ["fingerprint"])
    op.create_index("labels_by_message", "labels", ["message_key", "rebinds_until"])
    for name, table, column, sqlite, postgresql in (
        ("labels_seeds", "labels", "position", "seed = 1", "seed"),
        ("labels_feedback", "labels", "position", "seed = 0", "NOT seed"),
        ("labels_answers", "labels", "position", "answer = 1", "answer"),
        (
            "messages_audited",
            "messages",
            "seq",
            "queued = 1 AND flagged = 1 AND audit_chance IS NOT NULL",
            "queued AND flagged AND audit_chance IS NOT NULL",
        ),
        ("revisions_of_unknown_origin", "revisions", "key", "origin_unknown = 1", "origin_unknown"),
    ):
        op.create_index(
            name,
            table,
            [column],
            sqlite_where=sa.text(sqlite),
            postgresql_where=sa.text(postgresql),
        )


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


def _split_leases() -> None:
    """Schema 1 kept claims, skips, labels and undos in one table, told apart by `state`."""
    for name, state, seq in (
        ("claims", "held", _key("seq", KEY)),
        ("skips", "skipped", _required("seq", sa.BigInteger, index=True)),
    ):
        op.create_table(name, seq, _required("moderator", sa.Text), _required("since", sa.Double))
        op.execute(
            f"INSERT INTO {name} SELECT seq, moderator, since FROM leases WHERE state = '{state}'"
        )
    op.create_table("ungrouped", _required("seq", sa.BigInteger), _required("since", sa.Double))
    outbox = _create_decision_table("outbox", _key("is_undo", sa.Boolean))
    undo_stack = _create_decision_table("undo_stack")
    sent = sa.text("SELECT * FROM leases WHERE state IN ('labelled', 'undone')")
    for row in op.get_bind().execute(sent).all():
        values = {"seq": row.seq, "moderator": row.moderator, "decided_at": row.since}
        values |= {"label": _with_names(row.said), "previous": _with_names(row.earlier)}
        values |= {"dequeues": bool(row.settles), "confirmed": True}
        op.execute(outbox.insert().values(**values, is_undo=row.state == "undone"))
        if row.state == "labelled":
            op.execute(undo_stack.insert().values(values))
    op.drop_table("leases")


def _create_decision_table(name: str, *more: sa.Column[Any]) -> sa.Table:
    return op.create_table(
        name,
        _key("seq"),
        _key("moderator", sa.Text),
        _key("decided_at", sa.Double),
        _required("label", sa.LargeBinary),
        _required("previous", sa.LargeBinary),
        _required("dequeues", sa.Boolean),
        _required("confirmed", sa.Boolean),
        *more,
    )


def _with_names(label: bytes) -> bytes:
    """Schema 1 kept a label's fields as a JSON list."""
    names = "truth", "learn", "moderator", "at", "logged"
    return orjson.dumps(dict(zip(names, orjson.loads(label), strict=True)))
