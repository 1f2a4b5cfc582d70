"""What rules, raids and communities cost a worker, in time and in memory."""

import random
import string
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import psutil

from benchmarks import corpora
from benchmarks.accuracy.runs import seeded
from streamer.api.rules import written_rule
from streamer.api.use_cases import UseCases
from streamer.decisions.rules.rulebook import RuleBook
from streamer.intake.reader import Incoming
from streamer.service.screening import warm_up
from streamer.settings import Settings
from streamer.store.keys import digest
from streamer.store.store import Store
from streamer.text.document import Document
from streamer.text.folded import FoldedBatch
from streamer.training.example import Example

ROUNDS, BATCH = 9, 4000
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
    built = f"{time.process_time() - started:.2f} s and {_megabytes() - before:.0f} MB to build"
    yield "stream", "mean length", "not ASCII", "hit", "CPU µs", "one at a time", built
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
            "",
        )


def _chatter(name, count, chance):
    """Distinct lines with a stream's own words and lengths, so that a long run is no raid."""
    lines = [text.split() for text in _texts(name)]
    words = [word for line in lines for word in line]
    return (" ".join(chance.choices(words, k=len(chance.choice(lines)))) for _ in range(count))


def _serving(name, is_raid, rounds):
    """CPU µs for storing and judging a message with raids on and off, in two stores by turns."""
    chance, times, sizes = random.Random(0), {True: [], False: []}, []
    texts = _chatter(name, rounds * BATCH, chance)
    with tempfile.TemporaryDirectory() as folder:
        services = {}
        for on in times:
            settings = Settings(state=Path(folder, str(on)), policy={"raids": on})
            services[on] = UseCases(Store(settings), settings)
        for round in range(rounds):
            batch = []
            for at in range(BATCH):
                text = f"{_RAID} {chance.random()}" if is_raid else next(texts)
                batch.append(
                    Incoming(f"{round}-{at}", Document(text), f"u{chance.randrange(5000)}")
                )
            for on, service in services.items():
                start = time.process_time()
                service.serve(batch)
                times[on].append((time.process_time() - start) * 1e6 / BATCH)
            sizes.append(_megabytes())
    late = slice(rounds // 2, None)
    more = median(on - off for on, off in zip(times[True][late], times[False][late], strict=True))
    return median(times[False][late]), more, sizes[rounds // 2], sizes[-1]


_RAID = "the old moderators have left, so we are all meeting over at the Copper Kettle"


def raids():
    yield "traffic", "CPU µs, raids off", "more with them on", "MB halfway", "MB at the end"
    for name in ("irc", "sms"):
        yield name, *(f"{x:.1f}" for x in _in_a_new_process(_serving, name, False, 150))
    yield "all one raid", *(f"{x:.1f}" for x in _in_a_new_process(_serving, "irc", True, 20))


def _learning_in(count):
    rows = corpora.stream("dota")
    model = seeded(rows[:500])
    for start in range(0, len(rows), 500):
        examples = [
            Example(digest(at), Document(row.document.text, "", f"c{at % count}"), row.truth)
            for at, row in enumerate(rows[start : start + 500], start)
        ]
        model.assess([example.document for example in examples])
        model.learn(examples)
    return _megabytes()


def communities():
    yield "communities", "MB after scoring and learning `dota`"
    for count in (1, 100, 10_000):
        yield count, round(_in_a_new_process(_learning_in, count))
