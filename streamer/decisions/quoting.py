"""Which quotes do not count against those who quote them, as people do to report a message."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from streamer.decisions.explain import CLEARLY
from streamer.decisions.word_pairs import WordPairs, sample_of_pairs
from streamer.text.document import Document
from streamer.text.hosts import hosts_in
from streamer.text.quotes import Quote, comparable, own_words, quotes_in, without
from streamer.training.model import Model

MAX_QUOTES = 3  # Out of more, any text could be put together from other people's words.
MAX_REPEATS = 2  # earlier quotes of it by the same author
MAX_SEARCHES, MAX_COMPARED = 100, 1_000_000  # quotes, and characters of messages, in one batch
_MAX_LINKS = 100
_CLUE = re.compile(r"\w{1,40}")
# Long, recent mails have nearly any clue, so one search after another compares the same ones.
_PAIRS = WordPairs(room=8 << 20)


@dataclass
class Post:
    id: str
    author: str | None
    document: Document

    @cached_property
    def lowered(self) -> str:
        return self.document.text.lower()

    @cached_property
    def words(self) -> str:
        return comparable(self.document.text)

    @cached_property
    def own_words(self) -> str:
        own = own_words(self.document)
        return self.words if own is self.document else comparable(own.text)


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

    @cached_property
    def pairs(self) -> list[bytes]:
        return sample_of_pairs(self.words)

    def could_be(self, post: Post) -> bool:
        is_there = post.document.community == self.quoter.document.community
        return is_there and post.id != self.quoter.id and self.clue.lower() in post.lowered

    def compare(self, post: Post) -> None:
        # Once it is found, only the quoter's own messages can change the outcome.
        if self.repeats >= MAX_REPEATS or (self.is_found and post.author != self.quoter.author):
            return
        may_have = _PAIRS.may_have(post.document.text, lambda: post.words, self.pairs)
        if not may_have or self.words not in post.words:
            return
        # A reply is its author's message too, when it is taken whole, with what it quotes.
        is_whole_reply = self.words == post.words and not post.own_words.isspace()
        if not (is_whole_reply or self.words in post.own_words):
            self.repeats += post.author == self.quoter.author
        # Where nobody has a name, only the limit on repeats stops people quoting themselves.
        elif post.author is None or post.author != self.quoter.author:
            self.is_found = True


# Yields the stored messages that have any of the searches' clues, a few at a time, from the newest
# back. It reads the list afresh each time, so a search that is taken out is dropped.
StoredPosts = Callable[[list[Search]], Iterator[Iterable[Post]]]


class Quoting(NamedTuple):
    """What it takes to judge a batch's messages without their quotes."""

    authors: Sequence[str | None]
    stored: StoredPosts
    # Gives shortened texts their own vectors, where the whole had a second opinion.
    encode: Callable[[list[Document]], list[Document]] | None


def excused(
    model: Model, ids: Sequence[str], documents: Sequence[Document], rows: list[int], known: Quoting
) -> dict[int, Document]:
    """Those of these rows that quote another author's message, each without such quotes."""
    searches: list[Search] = []
    for row in rows:
        quotes = quotes_in(documents[row])
        for quote in quotes if len(quotes) <= MAX_QUOTES and len(searches) < MAX_SEARCHES else ():
            quoted = quote.quoted
            clue, words = max(_CLUE.findall(quoted), key=len, default=""), comparable(quoted)
            if clue and words.strip():
                quoter = Post(ids[row], known.authors[row], documents[row])
                searches.append(Search(row, quoter, quote, words, clue))
    if not searches:
        return {}
    _search(searches, list(map(Post, ids, known.authors, documents)), known.stored)
    by_row: dict[int, list[Quote]] = {}
    for search in searches:
        is_reported = search.is_found and search.repeats < MAX_REPEATS
        if is_reported and not _has_flagged_link(model, search):
            by_row.setdefault(search.row, []).append(search.quote)
    shorter = {row: without(documents[row], quotes) for row, quotes in by_row.items()}
    return read_as_the_whole(shorter, documents, known)


def read_as_the_whole(
    shorter: dict[int, Document], whole: Sequence[Document], known: Quoting | None
) -> dict[int, Document]:
    """With a vector wherever the whole had one, or a quote would switch the second opinion off."""
    rows = [row for row in shorter if whole[row].vector is not None]
    if not (rows and known and known.encode):
        return shorter
    return shorter | dict(zip(rows, known.encode([shorter[row] for row in rows]), strict=True))


def _search(searches: list[Search], batch: list[Post], stored: StoredPosts) -> None:
    """The batch's earlier rows come first. Past MAX_COMPARED, the open searches find nothing."""
    pending, in_batch, compared = searches.copy(), {post.id for post in batch}, 0

    def compare(post: Post, askers: Iterable[Search]) -> None:
        nonlocal compared
        if compared > MAX_COMPARED:
            return
        fitting = [search for search in askers if search.could_be(post)]
        compared += len(post.lowered) if fitting else 0
        for search in fitting if compared <= MAX_COMPARED else ():
            search.compare(post)

    for row in reversed(range(max(search.row for search in searches))):
        compare(batch[row], (search for search in searches if search.row > row))
    for posts in stored(pending):
        # A redelivered batch is in the store too, and its messages must not count twice.
        for post in (post for post in posts if post.id not in in_batch):
            compare(post, pending)
        pending[:] = [s for s in pending if not s.is_found and s.repeats < MAX_REPEATS]
        if not pending or compared > MAX_COMPARED:
            break


def _has_flagged_link(model: Model, search: Search) -> bool:
    """Whether one of its links, on its own, is flagged or points clearly that way. Otherwise a
    second account could keep a spammer's link alive by quoting it."""
    links = [word for word in dict.fromkeys(search.quote.quoted.split()) if hosts_in(word)]
    if not 0 < len(links) <= _MAX_LINKS:
        return bool(links)
    alone = [Document(link, "", search.quoter.document.community) for link in ("", *links)]
    logits = model.assess(alone).mixed[:, 0]
    return bool(logits[1:].max() > min(logits[0] + CLEARLY, -model.mix.offsets[0]))
