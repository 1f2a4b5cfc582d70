"""The stored messages that a quote may have been taken from.

Texts have no index, which every message would pay for. Only a quote that would get its message
flagged is sought, and most are of something recent. So this scans from the newest back.
"""

import time
from collections.abc import Iterator

from sqlalchemy import func, or_, select

from streamer.decisions.quoting import Post, Search
from streamer.store.database import Database
from streamer.store.schema import messages
from streamer.text.document import Document

SLICE, MOST_OF_A_SLICE = 2000, 200
SCAN_SECONDS = 0.1  # for one batch. A quote that is not found by then is read like any other.


def candidates(db: Database, searches: list[Search]) -> Iterator[list[Post]]:
    """See `decisions.quoting.StoredPosts`."""
    seq, text, deadline = messages.c.seq, messages.c.text, time.monotonic() + SCAN_SECONDS
    has = text.contains if db.is_sqlite else text.icontains  # SQLite's LIKE ignores case already.
    with db.read() as connection:
        oldest, end = (connection.scalar(select(f(seq))) or 0 for f in (func.min, func.max))
    while end >= max(oldest, 1):
        clues = {(search.quoter.document.community, search.clue) for search in searches}
        wanted = or_(*((messages.c.community == c) & has(w, autoescape=True) for c, w in clues))
        query = select(*messages.c["seq", "id", "author", "text", "traits", "community"])
        query = query.where(seq <= end, seq > end - SLICE, wanted).order_by(seq.desc())
        rows = db.rows(query.limit(MOST_OF_A_SLICE))
        yield [Post(r.id, r.author, Document(r.text, r.traits or "", r.community)) for r in rows]
        end = rows[-1].seq - 1 if len(rows) == MOST_OF_A_SLICE else end - SLICE
        if time.monotonic() > deadline:
            return
