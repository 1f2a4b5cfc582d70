"""What the demo seeds, and what its platform then posts."""

import math
import random
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, cycle
from typing import NamedTuple

from bootstrap.corpus import Corpus, Row, read_corpus
from bootstrap.examples import check_enough
from bootstrap.sample import MESSAGES, campaign, raid
from streamer.store.labels.seed_rows import examples_of
from streamer.task import Task, Truth
from streamer.text.document import Document
from streamer.text.mail import keep_ends

PLAY_SECONDS = 22.0
_SAMPLE_SEEDS, _SAMPLE_POSTS, _MEMBERS, _RAIDERS = 190, 170, 60, 20
_MOST_SEEDS, _MOST_POSTS, _LOWEST_RATE = 2000, 2000, 8.0
# A long text is cut to its two ends, to fit the embedded broker. The model reads less than this.
_cut = partial(keep_ends, room=10_000)
_UNMODERATED_EVERY = 25


class Post(NamedTuple):
    text: str
    truth: Truth
    author: str | None
    campaign: bool = False
    moderated: bool = True
    raid: bool = False


class Scenario(NamedTuple):
    task: Task
    seeds: list[Row]
    posts: list[Post]
    spare: list[Post]  # for after the scenario has played
    seconds: float = math.inf  # when to stop posting, if the worker cannot keep the pace
    raid: Sequence[Post] = ()  # played last, and left for a person to decide

    @property
    def rate(self) -> float:
        return max(_LOWEST_RATE, len(self.posts) / PLAY_SECONDS)

    def trickle(self) -> Iterator[Post]:
        """Endless, unseen posts first, and all left for a person to moderate."""
        return (post._replace(moderated=False) for post in chain(self.spare, cycle(self.posts)))

    def endless(self) -> Iterator[Post]:
        """The posts over and over, with a few left for a person to moderate."""
        for count, post in enumerate(cycle(self.posts + self.spare), 1):
            yield post._replace(moderated=count % _UNMODERATED_EVERY > 0)


def sample_scenario() -> Scenario:
    """From half-way on, every third post belongs to the campaign. Then comes a raid."""
    corpus = read_corpus([str(MESSAGES)])
    seeds, rest = corpus.rows[:_SAMPLE_SEEDS], corpus.rows[_SAMPLE_SEEDS:]
    usual = [
        Post(row.document.text, row.truth, f"member-{at % _MEMBERS + 1}")
        for at, row in enumerate(rest)
    ]
    half = _SAMPLE_POSTS * 3 // 5
    posts, pairs = usual[:half], range(half, _SAMPLE_POSTS, 2)
    for at, text in zip(pairs, campaign(len(pairs)), strict=True):
        posts += [Post(text, "spam", f"guest-{at}", campaign=True), *usual[at : at + 2]]
    raiders = [
        Post(text, "spam", f"newcomer-{at}", moderated=False, raid=True)
        for at, text in enumerate(raid(_RAIDERS), 1)
    ]
    return Scenario(corpus.task, seeds, posts, usual[_SAMPLE_POSTS:], raid=raiders)


def corpus_scenario(corpus: Corpus) -> Scenario:
    """A random draw, since files are often sorted by label."""
    rows = random.Random(0).sample(
        corpus.rows, min(len(corpus.rows), _MOST_SEEDS + 2 * _MOST_POSTS)
    )
    check_enough(examples_of(rows), corpus.task)
    seeded = min(len(rows) // 2, _MOST_SEEDS)
    # A corpus keeps no raw mail to post, so the seeds go without header traits too.
    seeds = [row._replace(document=Document(_cut(row.document.text))) for row in rows[:seeded]]
    posts = [Post(_cut(row.document.text), row.truth, row.author) for row in rows[seeded:]]
    return Scenario(corpus.task, seeds, posts[:_MOST_POSTS], posts[_MOST_POSTS:], PLAY_SECONDS + 4)
