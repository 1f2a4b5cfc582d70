"""Bring a store up to today's schema, or refuse one from the future."""

import re
from pathlib import Path

from sqlalchemy import Connection, LargeBinary, Table, Text, inspect, text

from streamer.errors import UsageError
from streamer.store.schema import ERASABLE, VERSION
from streamer.store.tables import metadata


def version_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    version: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if version is not None and not re.fullmatch("[1-9][0-9]{0,3}", version):
        raise _not_ours("alembic_version")
    if version is not None and int(version) > int(VERSION):
        raise UsageError(
            f"the store has schema version {version}, and this Streamer knows up to {VERSION}: "
            "upgrade Streamer"
        )
    return version


def upgrade(connection: Connection) -> None:
    """Create the tables, or run the migrations that an older store has not had."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    folder = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", folder.replace("%", "%%"))
    if version_of(connection):
        command.upgrade(config, "head")
    elif taken := metadata.tables.keys() & inspect(connection).get_table_names():
        raise _not_ours(min(taken))
    else:
        metadata.create_all(connection)
        command.stamp(config, "head")
    if connection.dialect.name == "postgresql":
        changes = ["ALTER TABLE held_ids SET UNLOGGED"]
        for table in ERASABLE:
            changes += keeping_text_out_of_statistics(table, table.name)
        connection.exec_driver_sql("; ".join(changes))


def _not_ours(table: str) -> UsageError:
    return UsageError(
        f"the database has another program's table, {table}: give Streamer a database of its own"
    )


def keeping_text_out_of_statistics(table: Table, name: str) -> list[str]:
    """The planner copies sample values into its own tables, where no erasure could reach them.
    `name` is that of the table or its twin."""
    columns = [c.name for c in table.columns if isinstance(c.type, Text | LargeBinary)]
    return [f'ALTER TABLE {name} ALTER "{column}" SET STATISTICS 0' for column in columns]
