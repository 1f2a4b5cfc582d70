"""Recognise a stored text when today's reader makes another text of the same mail or event.

An *alias* leads from another hash, such as that of the raw mail, to the stored subject. Streamer
0.1 kept neither what it received nor a digest of it, so for its texts only the words can tell.
"""

import re
from collections.abc import Iterable

from sqlalchemy import Connection, select

from streamer.store.bulk import among, insert_rows
from streamer.store.schema import aliases
from streamer.text.document import Document

# A better mail reader may change many words and traits, as when it mends a charset. A preset that
# reads more fields only adds words, and what it converts or drops is still in the verbatim text.
# So an event that has lost a word was edited.
_LEAST_KEPT_OF_MAIL, _LEAST_KEPT_OF_EVENT = 0.5, 1.0


def read_aliases(connection: Connection, hashes: Iterable[int]) -> dict[int, int]:
    """The subject of each of these hashes that has one."""
    rows = connection.execute(select(aliases).where(among(aliases.c.alias, hashes)))
    return {row.alias: row.subject for row in rows}


def write_aliases(connection: Connection, subjects: dict[int, int]) -> None:
    if subjects:
        connection.execute(aliases.delete().where(among(aliases.c.alias, subjects)))
        insert_rows(connection, aliases, list(subjects.items()))


def closest(document: Document, stored: dict[int, Document]) -> int | None:
    """The subject of the stored text that is most like this one, if any is alike enough."""
    from streamer.intake.reader import Converted

    words, is_mail = _words(document), bool(document.traits)
    verbatim = document.verbatim if isinstance(document, Converted) else ""
    words |= _words(Document(verbatim))
    least_kept = _LEAST_KEPT_OF_MAIL if is_mail else _LEAST_KEPT_OF_EVENT
    differences = {}
    for subject, old in stored.items():
        old_words = _words(old)
        if bool(old.traits) == is_mail and len(old_words & words) >= least_kept * len(old_words):
            differences[subject] = old.text != verbatim, len(old_words ^ words)
    return min(differences, key=differences.__getitem__, default=None)


def _words(document: Document) -> set[str]:
    return {*re.findall(r"\w+", document.text), *document.traits.split()}
