"""Topic to topic. A round is a backlog of messages, with labels for 1% of the round before."""

import time

import numpy as np

from benchmarks.speed.bench import Loop, Workers, open_bench
from tests.support.postgres import Postgres, fresh_database

ROUNDS, MESSAGES, RULES = 7, 50_000, 1000
HEADER = "service", "CPU µs", "wall µs", "messages a second"
# For the labels to be learnt, whose cost belongs to the round.
SETTLE_SECONDS = 0.5


def race(bench, services, rounds=ROUNDS, messages=MESSAGES):
    """Each service's median CPU and wall microseconds for a message. They take turns."""
    times, earlier = {name: [] for name in services}, []
    for _ in range(rounds + 1):
        traffic = bench.traffic(messages)
        for name, service in services.items():
            times[name].append(_round(service, traffic, earlier[::100]))
        earlier = traffic
    # The first round includes starting up.
    return {name: np.median(each[1:], axis=0) for name, each in times.items()}


def _round(service, traffic, labelled):
    for process in service.processes:
        process.suspend()
    service.send("messages", [message for message, _ in traffic])
    service.send("feedback", [service.label(*pair) for pair in labelled])
    service.bench.producer.flush()
    cpu, started = service.cpu(), time.monotonic()
    for process in service.processes:
        process.resume()
    service.drain()
    wall = time.monotonic() - started
    time.sleep(SETTLE_SECONDS)
    return np.array([service.cpu() - cpu, wall]) * 1e6 / len(traffic)


def row(name, cpu, wall):
    return name, f"{cpu:.1f}", f"{wall:.1f}", f"{round(1e6 / wall, -2):,.0f}"


def throughput(all_at_once=False):
    yield *HEADER, "rate ÷ textbook's, by CPU"
    with open_bench() as bench:
        bench.all_at_once = all_at_once
        services = {"textbook": Loop(bench, "textbook", "textbook")}
        for client in ("kafka-python", "confluent"):
            services[f"Streamer, {client}"] = workers = Workers(bench, client, client)
            workers.add_rules(RULES)
            services[f"copy only, {client}"] = Loop(bench, f"copy-{client}", "copy", client)
        medians = race(bench, services)
    for name, (cpu, wall) in medians.items():
        yield *row(name, cpu, wall), f"{medians['textbook'][0] / cpu:.2f}"


def scaling():
    yield HEADER
    with open_bench() as bench:
        enter = bench.stack.enter_context
        postgres = enter(Postgres())
        services = {
            f"{count} on {store}, keeping {keep}": Workers(
                bench, f"{store}-{count}-{keep}", "confluent", count, retention__keep=keep,
                **({"store": enter(fresh_database(postgres.url))} if store == "PostgreSQL" else {}),
            )
            for store in ("SQLite", "PostgreSQL")
            for count, keep in ((1, "all"), (2, "all"), (1, "reviewed"), (2, "reviewed"))
        }  # fmt: skip
        for name, times in race(bench, services).items():
            yield row(name, *times)
