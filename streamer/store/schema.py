"""The tables as they are today. Every change needs a migration beside it."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
    true,
)

VERSION = "2"

metadata = MetaData()
# In SQLite only a column spelt INTEGER becomes the row's own key.
Key = BigInteger().with_variant(Integer(), "sqlite")

# One row. Numbers are never used twice, even after an erasure.
counters = Table(
    "counters",
    metadata,
    Column("secret", LargeBinary, nullable=False),
    Column("last_message", BigInteger, nullable=False),
    Column("last_label", BigInteger, nullable=False),
    Column("waiting", BigInteger, nullable=False),
    Column("stale_since", Double),
    Column("policy", Text),  # that of the worker that started last
)

generations = Table(
    "generations",
    metadata,
    Column("number", Key, primary_key=True, autoincrement=False),
    Column("token", Text, nullable=False),
    Column("cutoff", BigInteger, nullable=False),
    Column("floor", BigInteger, nullable=False),
    Column("task", Text, nullable=False),
    Column("settings", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("created_at", Double, nullable=False),
)

messages = Table(
    "messages",
    metadata,
    Column("seq", Key, primary_key=True, autoincrement=False),
    Column("key", BigInteger, nullable=False),
    Column("id", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("received_at", Double, nullable=False),
    Column("flagged", Boolean, nullable=False),
    Column("queued", Boolean, nullable=False),
    Column("verdict", LargeBinary, nullable=False),
    Column("text", Text, nullable=False),
    Column("traits", Text),
    Column("author", Text),
    Column("channel", Text),
    Column("signals", LargeBinary),
    Column("votes", LargeBinary),
    Column("audit_chance", Double),
    Column("sent_at", Double),  # its record's time, which schema 1 did not keep
    Index(
        "messages_queued", "seq", sqlite_where=text("queued = 1"), postgresql_where=text("queued")
    ),
    Index(
        "messages_audited",
        "seq",
        sqlite_where=text("queued = 1 AND flagged = 1 AND audit_chance IS NOT NULL"),
        postgresql_where=text("queued AND flagged AND audit_chance IS NOT NULL"),
    ),
)


def _key_table(name: str) -> Table:
    return Table(
        name,
        metadata,
        Column("key", BigInteger, primary_key=True, autoincrement=False),
        Column("seq", BigInteger, primary_key=True, autoincrement=False),
        sqlite_with_rowid=False,
    )


new_keys, settled_keys = _key_table("new_keys"), _key_table("settled_keys")

# See `streamer.store.messages.revisions` for these two.
tracked_ids = Table(
    "tracked_ids",
    metadata,
    Column("key", Key, primary_key=True, autoincrement=False),
    Column("last_number", Integer, nullable=False),
)

revisions = Table(
    "revisions",
    metadata,
    Column("subject", Key, primary_key=True, autoincrement=False),
    Column("key", BigInteger, nullable=False),
    Column("number", Integer, nullable=False),
    Column("state", Integer, nullable=False),
    Column("sent_at", Double, nullable=False),
    Column("seq", BigInteger),
    Index("revisions_by_number", "key", "number"),
    Index("revisions_by_time", "key", "state", "sent_at", "number", "subject"),
    Index("revisions_by_age", "state", "seq"),
)

labels = Table(
    "labels",
    metadata,
    Column("position", Key, primary_key=True, autoincrement=False),
    Column("fingerprint", BigInteger, nullable=False, index=True),
    Column("subject", BigInteger, nullable=False, index=True),
    Column("message_key", BigInteger),
    Column("message_id", Text),
    Column("revision", Integer),
    Column("seed", Boolean, nullable=False),
    Column("truth", LargeBinary),
    Column("moderator", Text),
    Column("labelled_at", Double, nullable=False),
    Column("source_partition", Integer, nullable=False),
    Column("source_offset", BigInteger, nullable=False),
    Column("recorded_at", Double, nullable=False),
    Column("audit", Boolean, nullable=False),
    Column("learn", Boolean, nullable=False),
    Column("undone", Boolean, nullable=False),
    # These four follow from the subject's rows that are not undone: see `chain`.
    Column("effective", Boolean, nullable=False),
    Column("answer", Boolean, nullable=False),
    Column("replaces", LargeBinary),
    Column("superseded_at", BigInteger),
    Column("served", LargeBinary),
    Column("served_at", Double),
    Column("signals", LargeBinary),
    Column("author", Text),
    Column("text", Text, nullable=False),
    Column("traits", Text),
    Column("source", Text),  # the name of a seed row's file
    Column("automatic", Boolean, nullable=False, server_default=false()),
    # Derived too: the model learns this row, but a later `learn: false` one counts in the figures.
    Column("outranked", Boolean, nullable=False, server_default=false()),
    # It may have meant a text of its id that was sent by this time, and has yet to come.
    Column("rebinds_until", Double),
    # What the feedback stated, to bind it again by.
    Column("named_revision", Integer),
    Column("says_audit", Boolean, nullable=False, server_default=false()),
    # A generation with an earlier cutoff reads `former_labels` in place of this row.
    Column("rewritten_at", BigInteger, nullable=False, server_default="0"),
    Index("labels_by_message", "message_key", "rebinds_until"),
    # Partial, since SQLite would prefer an index that starts with a flag to one on an id.
    *(
        Index(name, "position", sqlite_where=text(sqlite), postgresql_where=text(postgresql))
        for name, sqlite, postgresql in (
            ("labels_seeds", "seed = 1", "seed"),
            ("labels_feedback", "seed = 0", "NOT seed"),
            ("labels_answers", "answer = 1", "answer"),
        )
    ),
)

# What the generations with a cutoff in [`rewritten_at`, `until`) read: see `log`.
former_labels = Table(
    "former_labels",
    metadata,
    Column("until", BigInteger, primary_key=True, autoincrement=False),
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("rewritten_at", BigInteger, nullable=False),
    Column("message_key", BigInteger),
    Column("subject", BigInteger, nullable=False),
    Column("truth", LargeBinary),
    Column("replaces", LargeBinary),
    Column("superseded_at", BigInteger),
    Column("labelled_at", Double, nullable=False),
    Column("learn", Boolean, nullable=False),
    Column("answer", Boolean, nullable=False),
    Column("automatic", Boolean, nullable=False),
    Column("served", LargeBinary),
    Column("signals", LargeBinary),
    Column("author", Text),
    Column("text", Text, nullable=False),
    Column("traits", Text),
)

waiting = Table(
    "waiting",
    metadata,
    Column("fingerprint", Key, primary_key=True, autoincrement=False),
    Column("message_key", BigInteger, nullable=False, index=True),
    Column("received_at", Double, nullable=False, index=True),
    Column("feedback", Text, nullable=False),
    Column("topic", Text, nullable=False),
    Column("source_partition", Integer, nullable=False),
    Column("source_offset", BigInteger, nullable=False),
    Column("source_time", Double, nullable=False),
    Column("source_key", LargeBinary),
    Column("source_value", LargeBinary, nullable=False),
)

tombstones = Table(
    "tombstones",
    metadata,
    Column("key", Key, primary_key=True, autoincrement=False),
    Column("erased_at", Double, nullable=False),
    # Schema 1 kept no hash of the erased texts, so any text under such an id may be one of them.
    Column("texts_unknown", Boolean, nullable=False, server_default=true()),
)

# The evidence for blocking. The last five columns are a `learning.evidence.BlockingAudit`.
audits = Table(
    "audits",
    metadata,
    Column("since_generation", BigInteger, primary_key=True, autoincrement=False),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("message_key", BigInteger, nullable=False),
    Column("subject", BigInteger, nullable=False),
    Column("asked_at", Double, nullable=False),
    Column("flagged_odds", Double, nullable=False),
    Column("skipped", Boolean, nullable=False),
    Column("text_hash", BigInteger, nullable=False),
    Column("label", Text, nullable=False),
    Column("score", Double, nullable=False),
    Column("chance", Double, nullable=False),
    Column("earned", Double),
)

traffic = Table(
    "traffic",
    metadata,
    Column("minute", Key, primary_key=True, autoincrement=False),
    Column("flagged", BigInteger, nullable=False),
    Column("other", BigInteger, nullable=False),
    Column("audits", BigInteger, nullable=False),
    Column("other_audits", BigInteger, nullable=False, server_default="0"),
)

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("host", Text, nullable=False),
    Column("place", Text, nullable=False),
    Column("generation", BigInteger, nullable=False),
    Column("seen_at", Double, nullable=False),
    Column("kafka_group", Text),  # none for a review server
)

tokens = Table(
    "tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("token", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)

# What moderators have in hand, and what they have just sent: see `queue` and `decisions`.
leases = Table(
    "leases",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("moderator", Text, primary_key=True),
    Column("state", Text, primary_key=True),
    Column("since", Double, primary_key=True),
    Column("settles", Boolean, nullable=False),
    Column("said", LargeBinary),
    Column("earlier", LargeBinary),
)
