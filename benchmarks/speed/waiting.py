"""Whether workers wait: for each other, for a frozen one, or for an erasure."""

import itertools
import random
import subprocess
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial

from confluent_kafka import KafkaException
from sqlalchemy import select, text

from benchmarks.speed.bench import STREAMER, Workers, open_bench
from benchmarks.speed.distant import delayed
from benchmarks.speed.latency import Steady, milliseconds
from benchmarks.speed.throughput import race
from streamer.settings import Settings
from streamer.store.messages import numbering
from streamer.store.schema import messages
from streamer.store.store import Store
from tests.support.kafka_helpers import wait_until
from tests.support.postgres import Postgres, fresh_database

ROUND_TRIP, SMALL_BATCH = 0.005, 20
FREEZES, STORED = 20, 5_000_000
SECRET = "zebra-crossing-7731"


def _database(bench, server):
    return bench.stack.enter_context(fresh_database(server.url))


def _all_have_partitions(workers):
    workers.check()
    with suppress(KafkaException):  # The group may not be there yet.
        owners = workers.owners()
        return len(owners) == workers.partitions and set(owners.values()) == set(workers.processes)
    return False


def distant():
    yield "workers", "messages a second", "÷ one worker's"
    with open_bench() as bench:
        server, services = bench.stack.enter_context(Postgres()), {}
        for count in (1, 2, 4):
            url = bench.stack.enter_context(delayed(_database(bench, server), ROUND_TRIP))
            settings = {"store": url, "kafka__batch_size": SMALL_BATCH, "kafka__partitions": 12}
            services[count] = Workers(bench, f"distant-{count}", "confluent", count, **settings)
        for workers in services.values():
            wait_until(partial(_all_have_partitions, workers))
        times = race(bench, services, rounds=3, messages=3600)
    for count, (_, wall) in times.items():
        yield count, f"{1e6 / wall:.0f}", f"{times[1][1] / wall:.2f}"


def frozen():
    """One of three workers is stopped at a random moment. Every tenth freeze outlasts its session,
    so that the others also go through a rebalance."""
    yield "client", "freezes", "others' verdicts: median ms", "p99", "worst", "transactions ended"
    with open_bench() as bench:
        server = bench.stack.enter_context(Postgres())
        for client in ("kafka-python", "confluent"):
            url = bench.stack.enter_context(delayed(_database(bench, server), ROUND_TRIP))
            workers = Workers(bench, client, client, 3, store=url)
            wait_until(partial(_all_have_partitions, workers))
            delays = _while_freezing(workers)
            ended = (bench.folder / f"{client}.log").read_text().count("ended the transaction")
            for kind, own in delays.items():
                yield client, kind, *milliseconds(own), ended
            workers.stop()


def _while_freezing(workers):
    steady, chance, delays = (
        Steady(workers, rate=300, probe_every=0),
        random.Random(0),
        defaultdict(list),
    )
    traffic = iter(steady)

    def run(seconds):
        """Labels one verdict in ten, so that workers often hold the log's lock."""
        start, deadline = len(steady.delays), time.monotonic() + seconds
        for verdict in itertools.takewhile(lambda _: time.monotonic() < deadline, traffic):
            if chance.random() < 0.1:
                workers.send("feedback", [{"id": verdict["id"], "label": verdict["label"]}])
        return start

    run(5)
    delays["none"] = steady.delays[run(10) :]
    for number in range(FREEZES):
        while not _all_have_partitions(workers):
            run(1)
        owners = workers.owners()
        victim, is_long = chance.choice(workers.processes), number % 10 == 9
        victim.suspend()
        start = run(seconds := 14 if is_long else 3)
        victim.resume()
        run((8 if is_long else 1.5) + chance.random())
        theirs = zip(steady.delays[start:], steady.partitions[start:], strict=True)
        delays[f"of {seconds} s"] += [delay for delay, at in theirs if owners[at] != victim]
    return delays


def forget():
    yield "store", "forget, s", "verdicts: median ms", "p99", "worst", "files with the text"
    with open_bench() as bench:
        server = bench.stack.enter_context(Postgres())
        for name, url in (("SQLite", None), ("PostgreSQL", _database(bench, server))):
            workers = Workers(bench, name, "confluent", **({"store": url} if url else {}))
            leaver = [{"id": f"s{n}", "text": f"{SECRET} {n}", "author": "x"} for n in range(50)]
            for message in leaver:
                workers.send("messages", [message, *(m for m, _ in bench.traffic(2000))])
            workers.send("feedback", [workers.label(message, "spam") for message in leaver[::5]])
            workers.drain()
            with Store(Settings(state=workers.state, store=url)) as store:
                workers.stop()
                _multiply(store)
                workers.start()
                workers.send("messages", [bench.traffic(1)[0][0]])
                folders = [workers.state, *([server.data / "base"] if url else [])]
                assert _files_with_the_text(store, folders)
                seconds, delays = _while_forgetting(workers)
                found = _files_with_the_text(store, folders)
            yield name, f"{seconds:.0f}", *milliseconds(delays), found
            workers.stop()


def _multiply(store):
    """Copies of the others' messages, under other ids, until the store is large."""
    with store.db.read() as connection:
        step = numbering.last(connection)
    changed = {"seq": "seq + :shift", "key": "(key + :salt) % 4611686018427387904"}
    changed |= {"id": "id || '-' || :shift", "audit_chance": "NULL"}
    values = ", ".join(changed.get(name, f'"{name}"') for name in messages.c.keys())  # noqa: SIM118
    copy = (
        f"INSERT INTO messages SELECT {values} FROM messages WHERE seq <= :step AND author <> 'x'"
    )
    for shift in itertools.count(step, step):
        with store.db.write() as connection:
            numbers = {"shift": shift, "salt": random.getrandbits(61), "step": step}
            connection.execute(text(copy), numbers)
            numbering.start_after(connection, shift + step)
        if shift >= STORED:
            break
    keys = "SELECT key, seq FROM messages WHERE seq > :step ORDER BY key"
    store.db.execute(text(f"INSERT INTO settled_keys {keys}").bindparams(step=step))
    store.db.execute(text("ANALYZE messages" if not store.db.is_sqlite else "SELECT 1"))
    assert store.db.count(select(messages.c.seq)) >= STORED


def _while_forgetting(workers):
    steady, forgetting = Steady(workers, probe_every=0), None
    for number, _ in enumerate(steady):
        if number == 4000:
            command, started = [*STREAMER, "forget", "--author", "x"], time.monotonic()
            forgetting = subprocess.Popen(command, env=workers.env, stdout=subprocess.DEVNULL)
        if forgetting and number % 200 == 0 and forgetting.poll() is not None:
            break
    assert forgetting.returncode == 0
    return time.monotonic() - started, steady.delays[4000:]


def _files_with_the_text(store, folders):
    if not store.db.is_sqlite:
        with store.db.connect() as connection:
            connection.execute(text("CHECKPOINT"))
    found = subprocess.run(["grep", "-rlsF", SECRET, *folders], capture_output=True, check=False)
    return len(found.stdout.splitlines())
