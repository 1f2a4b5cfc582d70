"""What rules, raids and communities cost a worker, in time and in memory."""

import gc
import random
import string
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from benchmarks import corpora
from benchmarks.accuracy.runs import seeded
from streamer.api.rules import written_rule
from streamer.api.use_cases import UseCases
from streamer.decisions.raids import RaidWindow, raid_candidates
from streamer.decisions.rules.rulebook import RuleBook
from streamer.intake.reader import Incoming
from streamer.service.screening import warm_up
from streamer.settings import PolicySettings, Settings
from streamer.store.keys import digest
from streamer.store.store import Store
from streamer.text.document import Document
from streamer.text.folded import FoldedBatch
from streamer.training.example import Example

ROUNDS, BATCH = 9, 4000
_RAID = "the old moderators have left, so we are all meeting over at the Copper Kettle"
STREAMS = "irc", "sms", "dota", "youtube", "cold"


def _texts(name):
    return [line["text"] for line in corpora.lines(name)]


def _megabytes():
    return psutil.Process().memory_info().rss / 1e6


def _in_a_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def large_lists():
    """Made-up domains, and phrases of words from `insults`. Of these, 500 are one of its rarer
    words, and the rest two or three of any."""
    chance, counts = random.Random(0), {}
    for text in _texts("insults"):
        for word in filter(str.isalpha, text.lower().split()):
            counts[word] = counts.get(word, 0) + 1
    words, domains = sorted(counts), set()
    phrases = set(
        chance.sample([word for word in words if counts[word] == 1 and len(word) > 4], 500)
    )
    while len(phrases) < 10_000:
        phrases.add(" ".join(chance.sample(words, chance.randint(2, 3))))
    while len(domains) < 100_000:
        name = "".join(chance.choices(string.ascii_lowercase, k=chance.randint(6, 14)))
        domains.add(f"{name}.{chance.choice(['com', 'net', 'org', 'co.uk'])}")
    return [
        written_rule("phrase", sorted(phrases), "review", "phrases"),
        written_rule("domain", sorted(domains), "block", "domains"),
    ]


def rules():
    warm_up()
    lists, before, started = large_lists(), _megabytes(), time.process_time()
    book = RuleBook(lists)
    built = f"{time.process_time() - started:.2f} s and {_megabytes() - before:.0f} MB"
    yield "stream", "mean length", "not ASCII", "hit", "CPU µs", "one at a time", "to build"
    for name in STREAMS:
        documents = list(map(Document, texts := _texts(name)))

        def run(size, documents=documents):
            start, hits = time.process_time(), 0
            for at in range(0, len(documents), size):
                batch = documents[at : at + size]
                hits += len(book.match(FoldedBatch(batch), [None] * len(batch), 24))
            return (time.process_time() - start) * 1e6 / len(documents), hits / len(documents)

        batched, hit = median(run(BATCH)[0] for _ in range(ROUNDS)), run(BATCH)[1]
        length, wide = sum(map(len, texts)) // len(texts), sum(not t.isascii() for t in texts)
        yield (
            name,
            length,
            f"{wide / len(texts):.0%}",
            f"{hit:.1%}",
            f"{batched:.2f}",
            f"{run(1)[0]:.0f}",
            built,
        )


def _chatter(name, size, chance):
    """Distinct lines with a stream's own words and lengths, so that a long run is no raid."""
    lines = [text.split() for text in _texts(name)]
    words = [word for line in lines for word in line]
    return (" ".join(chance.choices(words, k=len(chance.choice(lines)))) for _ in range(size))


def _batches(name, rounds):
    """Of chatter from 5,000 authors or, with no stream named, of one raid."""
    chance = random.Random(0)
    texts = _chatter(name, rounds * BATCH, chance) if name else (f"{_RAID} {n}" for n in count())
    for _ in range(rounds):
        yield [
            Incoming(f"{chance.getrandbits(64):x}", Document(text), f"u{chance.randrange(5000)}")
            for text in islice(texts, BATCH)
        ]


def _serving(name):
    """CPU µs to judge and store a message with raids off, and how many more with them on. Two
    stores take turns. The figures are from after the window has filled."""
    gc.set_threshold(100_000, 20, 100)  # as a worker does
    times = {True: [], False: []}
    with tempfile.TemporaryDirectory() as folder:
        settings = {on: Settings(state=Path(folder, str(on)), policy={"raids": on}) for on in times}
        services = {on: UseCases(Store(each), each) for on, each in settings.items()}
        for batch in _batches(name, 120):
            for on, service in services.items():
                start = time.process_time()
                service.serve(batch)
                times[on].append((time.process_time() - start) * 1e6 / BATCH)
    on, off = (np.array(each[60:]) for each in times.values())
    return np.median(off), np.median(on - off)


def _detecting(name):
    """With no store: CPU µs a message, and the memory gained by 300,000 messages and 1,200,000."""
    warm_up()
    window, policy, times, sizes = RaidWindow(), PolicySettings(), [], []
    for batch in _batches(name, 300):
        sizes.append(_megabytes())
        documents, authors = [m.document for m in batch], [m.author for m in batch]
        keys, start = np.array([hash(m.id) for m in batch]), time.process_time()
        seen = raid_candidates(FoldedBatch(documents), authors, keys, [0] * BATCH, {}, 24)
        window.observe(seen.sightings, policy)
        times.append((time.process_time() - start) * 1e6 / BATCH)
    return median(times[60:]), sizes[75] - sizes[0], sizes[-1] - sizes[0]


def raids():
    yield "traffic", "raids off, CPU µs", "more when on", "detection alone", "MB, early", "MB, late"
    for name in ("dota", "irc", "sms", None):
        figures = *_in_a_new_process(_serving, name), *_in_a_new_process(_detecting, name)
        yield name or "all one raid", *(f"{figure:.1f}" for figure in figures)


def _learning_in(number):
    rows = corpora.stream("dota")
    model = seeded(rows[:500])
    for start in range(0, len(rows), 500):
        examples = [
            Example(digest(at), Document(row.document.text, "", f"c{at % number}"), row.truth)
            for at, row in enumerate(rows[start : start + 500], start)
        ]
        model.assess([example.document for example in examples])
        model.learn(examples)
    return _megabytes()


def communities():
    yield "communities", "MB after scoring and learning `dota`"
    for number in (1, 100, 10_000):
        yield number, round(_in_a_new_process(_learning_in, number))
