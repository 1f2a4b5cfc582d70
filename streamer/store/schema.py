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
    PrimaryKeyConstraint,
    Table,
    Text,
    false,
    text,
    true,
)

VERSION = "2"

metadata = MetaData()
# SQLite stores rows by their primary key only if its type is spelt INTEGER.
Key = BigInteger().with_variant(Integer(), "sqlite")


def _partial_index(name: str, column: str, sqlite: str, postgresql: str) -> Index:
    return Index(name, column, sqlite_where=text(sqlite), postgresql_where=text(postgresql))


# One row. A message's `seq` and a label's position are never used twice, even after an erasure.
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
    Column("origin", BigInteger),  # see `streamer.text.document.Extracted`
    Column("first_subject", BigInteger),  # set if its revision was known before it was stored
    _partial_index("messages_queued", "seq", "queued = 1", "queued"),
    _partial_index(
        "messages_audited",
        "seq",
        "queued = 1 AND flagged = 1 AND audit_chance IS NOT NULL",
        "queued AND flagged AND audit_chance IS NOT NULL",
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

# See `streamer.store.messages.revisions` for these three.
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
    Column("origin_unknown", Boolean, nullable=False),
    Index("revisions_by_number", "key", "number"),
    Index("revisions_by_time", "key", "state", "sent_at", "number", "subject"),
    Index("revisions_by_age", "state", "seq"),
    _partial_index("revisions_of_unknown_origin", "key", "origin_unknown = 1", "origin_unknown"),
)

aliases = Table(
    "aliases",
    metadata,
    Column("alias", Key, primary_key=True, autoincrement=False),
    Column("subject", BigInteger, nullable=False, index=True),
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
    # These four, and `outranked`, are derived from the subject's rows: see `precedence`.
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
    # The model learns this row, but a later one with `learn: false` counts in the figures.
    Column("outranked", Boolean, nullable=False, server_default=false()),
    # The label may move to a text of its id that was sent by this time and arrives later.
    Column("rebinds_until", Double),
    # The feedback's own `revision` and `audit`, which are needed to bind it again.
    Column("named_revision", Integer),
    Column("says_audit", Boolean, nullable=False, server_default=false()),
    # A generation with an earlier cutoff reads `former_labels` in place of this row.
    Column("rewritten_at", BigInteger, nullable=False, server_default="0"),
    Column("channel", Text),
    Index("labels_by_message", "message_key", "rebinds_until"),
    # Partial, since SQLite would prefer an index that starts with a flag to one on an id.
    _partial_index("labels_seeds", "position", "seed = 1", "seed"),
    _partial_index("labels_feedback", "position", "seed = 0", "NOT seed"),
    _partial_index("labels_answers", "position", "answer = 1", "answer"),
)

# Labels as they were before they moved. A generation reads one if its cutoff is at least
# `rewritten_at` and less than `until`: see `log`.
former_labels = Table(
    "former_labels",
    metadata,
    Column("until", BigInteger, nullable=False),
    *(Column(column.name, column.type, nullable=column.nullable) for column in labels.c),
    PrimaryKeyConstraint("until", "position"),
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
    # The store could not recognise the erased texts if they came again, so it bars the whole id.
    Column("texts_unknown", Boolean, nullable=False, server_default=true()),
)

# The evidence for blocking. The last five columns are a `quality.evidence.BlockingAudit`.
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

# The rest are the review page's: see `streamer.store.review`.
claims = Table(
    "claims",
    metadata,
    Column("seq", Key, primary_key=True, autoincrement=False),
    Column("moderator", Text, nullable=False),
    Column("since", Double, nullable=False),
)

skips = Table(
    "skips",
    metadata,
    Column("seq", BigInteger, nullable=False, index=True),
    Column("moderator", Text, nullable=False),
    Column("since", Double, nullable=False),
)

ungrouped = Table(
    "ungrouped",
    metadata,
    Column("seq", BigInteger, nullable=False),
    Column("since", Double, nullable=False),
)


def _decision_table(name: str, *more: Column[bool]) -> Table:
    return Table(
        name,
        metadata,
        Column("seq", BigInteger, primary_key=True, autoincrement=False),
        Column("moderator", Text, primary_key=True),
        Column("decided_at", Double, primary_key=True),
        Column("label", LargeBinary, nullable=False),
        Column("previous", LargeBinary, nullable=False),
        Column("dequeues", Boolean, nullable=False),
        Column("confirmed", Boolean, nullable=False),  # by Kafka
        *more,
    )


outbox = _decision_table("outbox", Column("is_undo", Boolean, primary_key=True))
undo_stack = _decision_table("undo_stack")
