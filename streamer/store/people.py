"""Which rows are about one author, for an erasure or an export."""

from collections.abc import Iterator, Sequence

import orjson
from sqlalchemy import ColumnElement, Connection, and_, func, select, union

from streamer.decisions.rules.rule import Rule
from streamer.events import Feedback, canonical
from streamer.store.bulk import among
from streamer.store.keys import Keys
from streamer.store.labels import waiting_labels
from streamer.store.labels.chain import LogRow, from_tuple
from streamer.store.messages.message_index import has_key
from streamer.store.messages.stored import StoredMessage
from streamer.store.review.reports import reporter_key
from streamer.store.rules import table
from streamer.store.schema import authors, former_labels, labels, messages, reports, waiting

WITH_AUTHORS = messages, labels, former_labels
_ROWS_AT_ONCE = 500


def spellings(connection: Connection, author: str) -> list[str]:
    """The stored names that are this author's. SQLite's own `lower` knows only ASCII."""
    if "@" not in author:
        return [author]
    stored = union(*(select(t.c.author).where(t.c.author.contains("@")) for t in WITH_AUTHORS))
    same = (name for name in connection.scalars(stored) if canonical(name) == canonical(author))
    return [author, *same]


def keys_of_author(connection: Connection, names: Sequence[str]) -> set[int]:
    """Of every id under which they have written."""
    theirs = union(
        select(messages.c.key).where(messages.c.author.in_(names)),
        select(labels.c.message_key).where(labels.c.author.in_(names), ~labels.c.seed),
        select(former_labels.c.message_key).where(former_labels.c.author.in_(names)),
    )
    keys = set(connection.scalars(theirs))
    for row in connection.execute(select(waiting.c.message_key, waiting.c.feedback)):
        if canonical(orjson.loads(row.feedback).get("author") or "") == canonical(names[0]):
            keys.add(row.message_key)
    return keys


def has_text_of(names: Sequence[str]) -> ColumnElement[bool]:
    texts = (select(t.c.text).where(t.c.author.in_(names)) for t in (messages, labels.alias()))
    return labels.c.text.in_(union(*texts))


class Person:
    """What one transaction sees of an author. An id can be shared, as a mail's can be forged, so a
    row that names another author is never theirs."""

    def __init__(self, connection: Connection, keys: Keys, author: str) -> None:
        self._connection, self._author = connection, author
        self._names = spellings(connection, author)
        self._ids = keys_of_author(connection, self._names)
        self._hashes = keys.of_authors(self._names).tolist()
        self._as_reporter = reporter_key(keys, author)

    def first_seen(self) -> float | None:
        query = select(func.min(authors.c.first_at)).where(among(authors.c.key, self._hashes))
        first: float | None = self._connection.scalar(query)
        return first

    def messages(self) -> Iterator[tuple[StoredMessage, int]]:
        """Each with the number of users who reported it."""
        reporters = select(func.count()).where(reports.c.seq == messages.c.seq).scalar_subquery()
        not_anothers = messages.c.author.in_(self._names) | messages.c.author.is_(None)
        query = select(messages, reporters).where(
            has_key(self._connection, self._ids), not_anothers
        )
        query = query.order_by(messages.c.seq).execution_options(yield_per=_ROWS_AT_ONCE)
        for *fields, count in self._connection.execute(query):
            yield StoredMessage._make(fields), count

    def labels(self) -> Iterator[LogRow]:
        # Row 7 of a seed file need not be message 7 on the topic, so its text must match too.
        unsigned = and_(
            labels.c.author.is_(None),
            among(labels.c.message_key, self._ids),
            ~labels.c.seed | has_text_of(self._names),
        )
        query = select(labels).where(labels.c.author.in_(self._names) | unsigned)
        query = query.order_by(labels.c.position).execution_options(yield_per=_ROWS_AT_ONCE)
        return map(from_tuple, self._connection.execute(query))

    def waiting(self) -> Iterator[Feedback]:
        """Feedback on their ids, and their own reports, whose message has not come."""
        maybe = among(waiting.c.message_key, self._ids) | waiting_labels.IS_REPORT
        for row in waiting_labels.read(self._connection, maybe):
            feedback = row.submission.feedback
            if feedback.report:
                is_theirs = canonical(feedback.reported_by) == canonical(self._author)
            else:
                is_theirs = canonical(feedback.author or self._author) == canonical(self._author)
            if is_theirs:
                yield feedback

    def reported_ids(self) -> list[str]:
        query = select(messages.c.id).where(
            messages.c.seq == reports.c.seq, reports.c.reporter == self._as_reporter
        )
        return list(self._connection.scalars(query.order_by(messages.c.seq)))

    def rules(self) -> list[Rule]:
        return table.naming(self._connection, self._author)

    def rule_changes(self) -> list[table.RuleChange]:
        return table.changes_naming(self._connection, self._author)
