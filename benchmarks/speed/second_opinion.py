"""What a pretrained model costs a worker, on forum comments of which no two are the same."""

import time

import numpy as np

from benchmarks import corpora
from benchmarks.speed.bench import Workers, open_bench
from benchmarks.speed.latency import Steady, milliseconds
from benchmarks.speed.throughput import race
from benchmarks.vectors import MULTILINGUAL, TOXIC_BERT, settings_with
from streamer.pretrained.encoder import Encoder

SECONDS = 30


def second_opinion():
    yield "client", "traffic", "share read", "median ms", "p99 ms", "worst ms", "memory MB"
    with open_bench("insults", distinct=True) as bench:
        for client in ("kafka-python", "confluent"):
            workers = Workers(bench, client, client, model__pretrained=TOXIC_BERT)
            workers.send("messages", [message for message, _ in bench.traffic(10)])
            for rate in (10, 2000):
                steady, read = Steady(workers, rate, probe_every=None), []
                for verdict in steady:
                    read.append("pretrained" in verdict["models"])
                    if len(read) == rate * SECONDS:
                        break
                memory = f"{workers.processes[0].memory_info().rss / 1e6:.0f}"
                share, delays = f"{np.mean(read):.1%}", milliseconds(steady.delays)
                yield client, f"{rate:,} a second", share, *delays, memory
            workers.stop()


def backlog():
    """As in `throughput`, where 1% of the messages get a label."""
    yield "client", "messages a second, plain", "with toxic-bert", "ratio", "memory MB, plain"
    with open_bench("insults", distinct=True) as bench:
        for client in ("kafka-python", "confluent"):
            plain = Workers(bench, f"plain-{client}", client)
            reading = Workers(bench, client, client, model__pretrained=TOXIC_BERT)
            medians = race(bench, {"plain": plain, "reading": reading})
            before, after = (1e6 / wall for _, wall in medians.values())
            memory = f"{plain.processes[0].memory_info().rss / 1e6:.0f}"
            yield client, f"{before:,.0f}", f"{after:,.0f}", f"{after / before:.2f}", memory
            plain.stop()
            reading.stop()


def encoding():
    yield "model", "text", "ms a text, one at a time", "texts a second, in bulk"
    for name in (MULTILINGUAL, TOXIC_BERT):
        network = Encoder(settings_with(name)).load()
        for corpus in ("dota", "insults", "enron1"):
            texts = list(dict.fromkeys(row.document.text for row in corpora.stream(corpus)))
            started = time.monotonic()
            for text in texts[:100]:
                network.vectors([text])
            between = time.monotonic()
            Encoder(settings_with(name)).encode(texts[:1000])
            rate = 1000 / (time.monotonic() - between)
            yield name, corpus, f"{10 * (between - started):.1f}", f"{rate:,.0f}"
