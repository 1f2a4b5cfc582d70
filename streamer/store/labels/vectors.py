"""Each labelled text's vector, by encoder. So a rebuild encodes nothing again, and all workers
learn the same numbers, whatever their processors would have made of the text."""

from collections.abc import Iterable, Mapping

import numpy as np
from sqlalchemy import Connection, exists, select, union

from streamer.store.bulk import among, insert_rows
from streamer.store.database import Database
from streamer.store.labels.precedence import LEARNT
from streamer.store.schema import former_labels, labels, vectors
from streamer.text.document import Vector

_HAS_NO_LABEL = ~exists().where(labels.c.subject == vectors.c.subject)


def read(db: Database, encoder: str, subjects: Iterable[int]) -> dict[int, Vector]:
    theirs = vectors.c.encoder == encoder, among(vectors.c.subject, subjects)
    rows = db.rows(select(vectors.c.subject, vectors.c.vector).where(*theirs))
    return {row.subject: np.frombuffer(row.vector, "<f2") for row in rows}


def add(db: Database, encoder: str, new: Mapping[int, Vector]) -> None:
    """Leaves out a text that has been erased meanwhile, or that another worker has encoded."""
    logged = (select(t.c.subject).where(among(t.c.subject, new)) for t in (labels, former_labels))
    done = select(vectors.c.subject).where(vectors.c.encoder == encoder)
    with db.write() as connection:
        wanted = set(connection.scalars(union(*logged)))
        wanted -= set(connection.scalars(done.where(among(vectors.c.subject, new))))
        rows = [(s, encoder, new[s].astype("<f2").tobytes()) for s in sorted(wanted)]
        insert_rows(connection, vectors, rows)


def count_missing(db: Database, encoder: str, after: int, most: int) -> int:
    """How many labels past this position have no vector, counting no further than `most`."""
    has_one = exists().where(vectors.c.subject == labels.c.subject, vectors.c.encoder == encoder)
    missing = select(labels.c.position).where(labels.c.position > after, LEARNT, ~has_one)
    return db.count(missing.limit(most))


def unlabelled(connection: Connection) -> list[int]:
    """The subjects of the vectors whose label has moved to another text."""
    return list(connection.scalars(select(vectors.c.subject).where(_HAS_NO_LABEL)))


def drop_unlabelled(connection: Connection, subjects: Iterable[int]) -> None:
    connection.execute(vectors.delete().where(among(vectors.c.subject, subjects), _HAS_NO_LABEL))
