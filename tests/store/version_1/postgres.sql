-- The tables that Streamer 0.1 made in PostgreSQL.

CREATE TABLE alembic_version (
    version_num VARCHAR(32) NOT NULL,
    CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);

CREATE TABLE counters (
    secret BYTEA NOT NULL,
    last_message BIGINT NOT NULL,
    last_label BIGINT NOT NULL,
    waiting BIGINT NOT NULL,
    stale_since DOUBLE PRECISION
);

CREATE TABLE generations (
    number BIGINT NOT NULL,
    token TEXT NOT NULL,
    cutoff BIGINT NOT NULL,
    floor BIGINT NOT NULL,
    task TEXT NOT NULL,
    settings TEXT NOT NULL,
    reason TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (number)
);

CREATE TABLE labels (
    position BIGINT NOT NULL,
    fingerprint BIGINT NOT NULL,
    subject BIGINT NOT NULL,
    message_key BIGINT,
    message_id TEXT,
    revision INTEGER,
    seed BOOLEAN NOT NULL,
    truth BYTEA,
    moderator TEXT,
    labelled_at DOUBLE PRECISION NOT NULL,
    source_partition INTEGER NOT NULL,
    source_offset BIGINT NOT NULL,
    recorded_at DOUBLE PRECISION NOT NULL,
    audit BOOLEAN NOT NULL,
    learn BOOLEAN NOT NULL,
    undone BOOLEAN NOT NULL,
    effective BOOLEAN NOT NULL,
    answer BOOLEAN NOT NULL,
    replaces BYTEA,
    superseded_at BIGINT,
    served BYTEA,
    served_at DOUBLE PRECISION,
    signals BYTEA,
    author TEXT,
    text TEXT NOT NULL,
    traits TEXT,
    PRIMARY KEY (position)
);

CREATE INDEX ix_labels_message_key ON labels (message_key);

CREATE INDEX ix_labels_subject ON labels (subject);

CREATE INDEX labels_by_answer ON labels (answer, position);

CREATE INDEX labels_by_origin ON labels (seed, position);

CREATE TABLE leases (
    seq BIGINT NOT NULL,
    moderator TEXT NOT NULL,
    state TEXT NOT NULL,
    since DOUBLE PRECISION NOT NULL,
    settles BOOLEAN NOT NULL,
    said BYTEA,
    earlier BYTEA,
    PRIMARY KEY (seq, moderator, state, since)
);

CREATE TABLE messages (
    seq BIGINT NOT NULL,
    key BIGINT NOT NULL,
    id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    received_at DOUBLE PRECISION NOT NULL,
    flagged BOOLEAN NOT NULL,
    queued BOOLEAN NOT NULL,
    verdict BYTEA NOT NULL,
    text TEXT NOT NULL,
    traits TEXT,
    author TEXT,
    channel TEXT,
    signals BYTEA,
    votes BYTEA,
    audit_chance DOUBLE PRECISION,
    PRIMARY KEY (seq)
);

CREATE INDEX messages_queued ON messages (seq) WHERE queued;

CREATE TABLE new_keys (
    key BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    PRIMARY KEY (key, seq)
);

CREATE TABLE sessions (
    digest TEXT NOT NULL,
    token TEXT NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (digest)
);

CREATE TABLE settled_keys (
    key BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    PRIMARY KEY (key, seq)
);

CREATE TABLE tokens (
    digest TEXT NOT NULL,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    revoked_at DOUBLE PRECISION,
    PRIMARY KEY (digest)
);

CREATE TABLE tombstones (
    key BIGINT NOT NULL,
    erased_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (key)
);

CREATE TABLE traffic (
    minute BIGINT NOT NULL,
    flagged BIGINT NOT NULL,
    other BIGINT NOT NULL,
    audits BIGINT NOT NULL,
    PRIMARY KEY (minute)
);

CREATE TABLE waiting (
    fingerprint BIGINT NOT NULL,
    message_key BIGINT NOT NULL,
    received_at DOUBLE PRECISION NOT NULL,
    feedback TEXT NOT NULL,
    topic TEXT NOT NULL,
    source_partition INTEGER NOT NULL,
    source_offset BIGINT NOT NULL,
    source_time DOUBLE PRECISION NOT NULL,
    source_key BYTEA,
    source_value BYTEA NOT NULL,
    PRIMARY KEY (fingerprint)
);

CREATE INDEX ix_waiting_message_key ON waiting (message_key);

CREATE INDEX ix_waiting_received_at ON waiting (received_at);

CREATE TABLE workers (
    name TEXT NOT NULL,
    host TEXT NOT NULL,
    place TEXT NOT NULL,
    generation BIGINT NOT NULL,
    seen_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (name)
);
