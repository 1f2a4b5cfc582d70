"""One soak: start everything, strike it under traffic, let it settle, and gather the outcome."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, chdir

from benchmarks.soak import models
from benchmarks.soak.checks import Outcome
from benchmarks.soak.faults import SESSION_SECONDS, inflict, plan
from benchmarks.soak.targets import PATIENCE_SECONDS, Brokers, SupervisedWorker, eventually
from benchmarks.soak.traffic import Label, Message, Traffic
from streamer.settings import Settings
from streamer.store.store import sqlite_url
from tests.service.rig import Rig
from tests.support.kafka_server import replicated_cluster
from tests.support.postgres import Postgres

# The third worker changes its client at every start.
CLIENTS = ["kafka-python"], ["confluent"], ["kafka-python", "confluent"]
BROKER_PROPERTIES = {
    "broker.session.timeout.ms": SESSION_SECONDS * 1000,
    "initial.broker.registration.timeout.ms": PATIENCE_SECONDS * 1000,
    "auto.leader.rebalance.enable": "false",
}


def soak(folder, faults, seed=0, sqlite=False):
    started = time.monotonic()
    with ExitStack() as stack:
        stack.enter_context(chdir(folder))  # where the workers' logs go
        url = sqlite_url(folder) if sqlite else stack.enter_context(Postgres(durable=False)).url
        nodes = stack.enter_context(replicated_cluster(folder / "kafka", BROKER_PROPERTIES))
        rig = stack.enter_context(Rig(_settings(folder, url, nodes)))
        rig.seed()
        eventually("the topics to be created", lambda: rig.create_topics() or True)
        workers = [stack.enter_context(worker) for worker in _workers(rig, folder)]
        eventually("the workers to start", lambda: all(worker.is_ready() for worker in workers))
        traffic = Traffic(rig.kafka.servers, rig.topics, seed)
        targets = [Brokers(nodes, seed), *workers]
        done = _strike(targets, plan(faults, len(targets), seed), traffic)
        eventually("the workers to catch up", lambda: _has_settled(rig, workers))
        for worker in workers:
            worker.stop()
        return _outcome(rig, workers, traffic, done, started)


def _settings(folder, url, nodes):
    kafka = {
        "servers": ",".join(node.servers for node in nodes),
        "replication": 3,
        "session_timeout": SESSION_SECONDS,
        # A delivery gets twice this, and so times out during a broker's long freeze.
        "request_timeout": 2,
    }
    return Settings(state=folder / "state", store=url, kafka=kafka, metrics={"port": 0})


def _workers(rig, folder):
    for number, clients in enumerate(CLIENTS, 1):
        state = folder / f"worker-{number}"
        yield SupervisedWorker([rig.changed(state=state, kafka={"client": c}) for c in clients])


def _strike(targets, planned, traffic):
    """Returns the faults that each target suffered."""
    stop = threading.Event()
    with ThreadPoolExecutor(len(targets) + 1) as pool:
        try:
            sending = pool.submit(traffic.run, stop)
            series = [
                pool.submit(inflict, *each, stop) for each in zip(planned, targets, strict=True)
            ]
            for finished in as_completed([sending, *series]):
                finished.result()
                if all(each.done() for each in series):
                    stop.set()
        finally:
            stop.set()
    return [each.result() for each in series]


def _has_settled(rig, workers):
    """Every record is handled, and every worker has learnt the whole log."""
    versions = {worker.version() for worker in workers}
    return not rig.uncommitted() and versions == {rig.version()}


def _outcome(rig, workers, traffic, done, started):
    records = sorted(traffic.acknowledged, key=lambda record: record.at)
    messages = [record for record in records if isinstance(record, Message)]
    verdicts, dead_letters = eventually("the topics", lambda: (rig.verdicts(), rig.dead_letters()))
    on_brokers, *on_workers = done
    return Outcome(
        messages=messages,
        labels=[record for record in records if isinstance(record, Label)],
        verdicts=verdicts,
        dead_letters=dead_letters,
        log=rig.feedback_rows(),
        rescored=models.rescored(rig.store, rig.settings.policy, messages, verdicts),
        models=[models.saved_and_rebuilt(rig.store, worker.state) for worker in workers],
        exits=[log for worker in workers for log in worker.exits],
        broker_faults=Counter(fault.kind for fault, _ in on_brokers),
        worker_faults=Counter(fault.kind for series in on_workers for fault, _ in series),
        longest_recovery=max((seconds for series in done for _, seconds in series), default=0),
        seconds=time.monotonic() - started,
    )
