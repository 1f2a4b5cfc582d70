"""Which quotes do not count against those who quote them, as people do to report a message."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from streamer.text.document import Document
from streamer.text.hosts import hosts_in
from streamer.text.quotes import Quote, comparable, own_words, quotes_in, without, written_words
from streamer.training.model import Model

MAX_QUOTES = 3  # Out of more, any text could be put together from other people's words.
MAX_REPEATS = 2  # earlier quotes of it by the same author
MAX_SEARCHES = 100  # in one batch
_MAX_LINKS, _MAX_CLUE = 100, 40


class Post(NamedTuple):
    id: str
    author: str | None
    document: Document


@dataclass
class Search:
    """For the message that a quote was taken from."""

    row: int
    quoter: Post
    quote: Quote
    words: str  # see `comparable`
    clue: str  # a word that the message must have
    is_found: bool = False
    repeats: int = 0

    def consider(self, post: Post) -> None:
        quoter, document = self.quoter, post.document
        if post.id == quoter.id or document.community != quoter.document.community:
            return
        if self.clue.lower() not in document.text.lower():
            return
        if self.words not in comparable(document.text):
            return
        if self.words not in comparable(own_words(document).text):
            self.repeats += post.author == quoter.author
        # Where nobody has a name, only the limit on repeats stops people quoting themselves.
        elif post.author is None or post.author != quoter.author:
            self.is_found = True


# Yields the stored messages that have any of the searches' clues, a few at a time, from the newest
# back. It reads the list afresh each time, so a search that is taken out is dropped.
StoredPosts = Callable[[list[Search]], Iterator[Iterable[Post]]]


class Quoting(NamedTuple):
    """Where a batch's quotes may have come from: its own earlier rows, and the store."""

    authors: Sequence[str | None]
    stored: StoredPosts


def excused(
    model: Model, ids: Sequence[str], documents: Sequence[Document], rows: list[int], known: Quoting
) -> Mapping[int, Document]:
    """Those of these rows that quote another author's message, each without such quotes."""
    searches: list[Search] = []
    for row in rows:
        if (
            len(searches) < MAX_SEARCHES
            and 0 < len(quotes := quotes_in(documents[row])) <= MAX_QUOTES
        ):
            post = Post(ids[row], known.authors[row], documents[row])
            searches += [
                Search(row, post, quote, words, max(written_words(quote.text), key=len)[:_MAX_CLUE])
                for quote in quotes
                if written_words(quote.text) and (words := comparable(quote.text))
            ]
    if not searches:
        return {}
    _search(searches, list(map(Post, ids, known.authors, documents)), known.stored)
    by_row: dict[int, list[Quote]] = {}
    for search in searches:
        is_reported = search.is_found and search.repeats < MAX_REPEATS
        if is_reported and not _has_flagged_link(model, search):
            by_row.setdefault(search.row, []).append(search.quote)
    return {row: without(documents[row], quotes) for row, quotes in by_row.items()}


def _search(searches: list[Search], batch: list[Post], stored: StoredPosts) -> None:
    lowered = [post.document.text.lower() for post in batch]
    for search in searches:
        clue = search.clue.lower()
        for row in (row for row in range(search.row) if clue in lowered[row]):
            search.consider(batch[row])
    # A redelivered batch is in the store too, and its messages must not count twice.
    pending, in_batch = searches.copy(), {post.id for post in batch}
    for posts in stored(pending):
        for post in posts:
            for search in pending if post.id not in in_batch else ():
                search.consider(post)
        pending[:] = [s for s in pending if not s.is_found and s.repeats < MAX_REPEATS]
        if not pending:
            break


def _has_flagged_link(model: Model, search: Search) -> bool:
    """Whether the model flags one of its links on its own."""
    links = [word for word in dict.fromkeys(search.quote.text.split()) if hosts_in(word)]
    if not 0 < len(links) <= _MAX_LINKS:
        return bool(links)
    alone = [Document(link, "", search.quoter.document.community) for link in links]
    return any(map(model.task.is_flagged, model.decide(model.assess(alone))))
