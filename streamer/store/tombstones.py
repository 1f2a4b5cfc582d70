"""Turn away what was sent before its id or author was erased."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from streamer.events import canonical
from streamer.store.bulk import among
from streamer.store.keys import Keys
from streamer.store.schema import tombstones

_ANY = select(tombstones.c.key).limit(1)


def erased_rows(
    connection: Connection,
    keys: Keys,
    id_keys: Sequence[int | None],
    authors: Sequence[str | None],
    sent: Sequence[float],
) -> set[int]:
    """The places of the rows that were sent before their id or their author was erased."""
    if connection.execute(_ANY).first() is None:
        return set()
    spellings = {author: canonical(author) for author in set(authors) if author is not None}
    names = list({*spellings, *spellings.values()})
    name_keys = dict(zip(names, keys.of_authors(names).tolist(), strict=True))
    asked = among(tombstones.c.key, [*filter(None, id_keys), *name_keys.values()])
    found = connection.execute(select(tombstones).where(asked)).all()
    if not found:
        return set()
    erased_at = {stone.key: stone.erased_at for stone in found}
    barred = {stone.key for stone in found if stone.texts_unknown}
    erased = set()
    for row, (key, author, at) in enumerate(zip(id_keys, authors, sent, strict=True)):
        by_author = () if author is None else (name_keys[author], name_keys[spellings[author]])
        if key in barred or any(at <= erased_at.get(stone, -1.0) for stone in (key, *by_author)):
            erased.add(row)
    return erased
