"""Other hashes by which a subject is known, such as that of the raw mail behind its text."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from streamer.store.bulk import among, insert_rows
from streamer.store.schema import aliases


def read_aliases(connection: Connection, hashes: Iterable[int]) -> dict[int, int]:
    """The subject of each of these hashes that has one."""
    rows = connection.execute(select(aliases).where(among(aliases.c.alias, hashes)))
    return {row.alias: row.subject for row in rows}


def write_aliases(connection: Connection, subjects: dict[int, int]) -> None:
    if subjects:
        connection.execute(aliases.delete().where(among(aliases.c.alias, subjects)))
        insert_rows(connection, aliases, ("alias", "subject"), list(subjects.items()))
