"""From the schema of Streamer 0.1."""

import sqlalchemy as sa
from alembic import op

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


def _add_audits() -> None:
    op.create_table(
        "audits",
        sa.Column("seq", KEY, autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index(
        "messages_audited",
        "messages",
        ["seq"],
        sqlite_where=sa.text("queued = 1 AND audit_chance IS NOT NULL"),
        postgresql_where=sa.text("queued AND audit_chance IS NOT NULL"),
    )
