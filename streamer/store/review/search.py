"""Finding stored messages, and paging through the labels, from the newest back."""

import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, func, or_, select, true

from streamer.events import Scope
from streamer.store.bulk import among
from streamer.store.labels import log
from streamer.store.labels.chain import LogRow
from streamer.store.labels.undoing import Choice
from streamer.store.messages.message_index import has_key, messages_where
from streamer.store.messages.stored import StoredMessage
from streamer.store.schema import community_traffic, labels, messages, within
from streamer.store.store import Store

PAGE = 25
# Authors and texts have no index, which every stored message would pay for. So a search reads
# a slice at a time, and when its time is up, says where to go on.
SLICE, SCAN_SECONDS = 20_000, 2.0

# A search treats the marks in each set as equal, since keyboards and editors swap them.
_APOSTROPHES, _QUOTES = "'\u2018\u2019\u02bc", '"\u201c\u201d\u201e'
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_LOOSE = re.compile(f"[{_APOSTROPHES}{_QUOTES}{_SPACES}]")


class Found(NamedTuple):
    messages: list[StoredMessage]
    older: int | None = None  # the `before` of the next page


def by_seqs(store: Store, seqs: Sequence[int], scope: Scope) -> list[StoredMessage]:
    with store.db.read() as connection:
        return messages_where(connection, among(messages.c.seq, seqs), within(messages, scope))


def by_id(
    store: Store, id: str, before: int | None = None, scope: Scope = None, limit: int = PAGE
) -> Found:
    older = true() if before is None else messages.c.seq < before
    with store.db.read() as connection:
        theirs = has_key(connection, [store.keys.of_id(id)])
        return _page(
            messages_where(connection, theirs, older, within(messages, scope), limit=limit + 1),
            None,
            limit,
        )


def by_author(
    store: Store, author: str, before: int | None = None, scope: Scope = None, limit: int = PAGE
) -> Found:
    """Messages whose author's whole name matches."""
    name = messages.c.author
    matches = name.regexp_match(f"^{pattern(author)}$")
    return _scan(
        store, and_(_may_hold(store, name, author), matches, within(messages, scope)), before, limit
    )


def by_text(
    store: Store, words: str, before: int | None = None, scope: Scope = None, limit: int = PAGE
) -> Found:
    text, words = messages.c.text, words.strip()
    matches = text.regexp_match(pattern(words))
    return _scan(
        store, and_(_may_hold(store, text, words), matches, within(messages, scope)), before, limit
    )


def pattern(words: str) -> str:
    """Matches the words in any case, spacing and style of quotation marks. Python and PostgreSQL
    read it alike."""
    return "".join(map(_alike, re.findall(r"\s+|\S", words)))


def history(
    store: Store,
    before: int | None = None,
    moderator: str | None = None,
    id: str | None = None,
    scope: Scope = None,
) -> tuple[list[LogRow], int | None]:
    """A page of feedback, and the `before` of the next. Bulk labels show only by their id, or one
    raid would fill page after page."""
    choice = Choice(id, moderator, up_to=None if before is None else before - 1, scope=scope)
    shown = log.IS_FEEDBACK & ~labels.c.bulk if id is None else log.IS_FEEDBACK
    with store.db.read() as connection:
        rows = log.latest(connection, shown, choice.condition(store), limit=PAGE + 1)
    return rows[:PAGE], rows[PAGE - 1].position if len(rows) > PAGE else None


def communities(store: Store, limit: int) -> list[str]:
    """Some of those that have had messages."""
    name = community_traffic.c.community
    return store.db.values(select(name).distinct().order_by(name).limit(limit))


def any_outside(store: Store, ids: Sequence[str], scope: tuple[str, ...]) -> bool:
    """Whether any of these ids has a stored message in none of these communities."""
    with store.db.read() as connection:
        theirs = has_key(connection, store.keys.of_ids(ids).tolist())
        return not set(connection.scalars(select(messages.c.community).where(theirs))) <= set(scope)


def _scan(store: Store, condition: ColumnElement[bool], before: int | None, limit: int) -> Found:
    seq, deadline = messages.c.seq, time.monotonic() + SCAN_SECONDS
    found: list[StoredMessage] = []
    with store.db.read() as connection:
        oldest, newest = (connection.scalar(select(f(seq))) or 0 for f in (func.min, func.max))
        end = min(before or newest + 1, newest + 1)
        while end > oldest and len(found) <= limit:
            in_slice = seq < end, seq >= end - SLICE
            found += messages_where(connection, *in_slice, condition, limit=limit + 1)
            end -= SLICE
            if time.monotonic() >= deadline:
                break
    return _page(found, end if end > oldest else None, limit)


def _page(found: list[StoredMessage], unread: int | None, limit: int) -> Found:
    return Found(found[:limit], found[limit - 1].seq if len(found) > limit else unread)


def _may_hold(store: Store, column: ColumnElement[str], words: str) -> ColumnElement[bool]:
    """A quick first filter, which every match passes. Regular expressions are slow in SQLite."""
    piece = max(_LOOSE.split(words), key=len)
    if all(letter.isascii() or len(_cases(letter)) == 1 for letter in piece):
        like = column.contains if store.db.is_sqlite else column.icontains
        return like(piece, autoescape=True)
    # LIKE folds only ASCII in SQLite, and in PostgreSQL under some locales.
    if not store.db.is_sqlite:
        return true()
    first, *rest = (c if c in "]^" else f"[{_cases(c)}]" for c in piece)
    # SQLite skips ahead to a plain character, but tries a class at every position.
    starts = _cases(piece[0]) if piece[0] not in "*?[" else [first]
    return or_(*(column.bool_op("GLOB")(f"*{start}{''.join(rest)}*") for start in starts))


def _alike(typed: str) -> str:
    """The pattern for one character, or for a run of white space."""
    if typed.isspace():
        return f"[{_SPACES}]+"
    forms = next((marks for marks in (_APOSTROPHES, _QUOTES) if typed in marks), _cases(typed))
    return f"[{forms}]" if len(forms) > 1 else re.escape(typed)


def _cases(letter: str) -> str:
    forms = {letter, letter.lower(), letter.upper(), letter.upper().lower()}
    return "".join(sorted(form for form in forms if len(form) == 1))
