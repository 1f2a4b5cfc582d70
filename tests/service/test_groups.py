"""One store has one consumer group, and one group one store."""

import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamer.errors import UsageError
from streamer.store import roster
from streamer.store.store import Store
from streamer.training.model import Model
from tests.service.processes import WorkerProcess
from tests.service.rig import PROBES, Rig, both_databases, one_client
from tests.support.kafka_helpers import unique
from tests.support.postgres import fresh_database

OTHER_CLIENT = {"kafka-python": "confluent", "confluent": "kafka-python"}
SHORT_SESSION = {"session_timeout": 1}


@pytest.fixture
def quick_heartbeats(monkeypatch):
    monkeypatch.setattr(roster, "BEAT_SECONDS", 0.2)


def assert_refused(worker, *causes):
    error = worker.await_crash()
    assert isinstance(error, UsageError)
    for cause in causes:
        assert cause in str(error)


def test_a_worker_with_another_store_is_refused_while_the_first_is_live(
    real_broker, seeded, client
):
    seeded.start()
    seeded.ask(["the first worker has joined"])
    kafka = {"client": OTHER_CLIENT[client], **SHORT_SESSION}
    with Rig(seeded.changed(state=unique("state"), kafka=kafka)) as other:
        newcomer = other.start()
        seeded.send_traffic()
        seeded.wait(lambda: "another store" in newcomer.get("/readyz")[1])
        assert_refused(newcomer, f"group {seeded.kafka.group}", "another store", "kafka.group")
        assert not any(other.store.traffic_since(0))
    seeded.assert_consistent()


@one_client
def test_a_copy_of_the_state_folder_is_another_store(real_broker, seeded):
    seeded.store.db.close()
    copy = shutil.copytree(seeded.settings.state, unique("copy"))
    seeded.start()
    seeded.ask(["the first worker has joined"])
    assert_refused(seeded.start(state=copy, kafka=SHORT_SESSION), "another store")


@one_client
def test_a_copy_of_a_database_is_another_store(rig, postgres_url):
    with fresh_database(postgres_url) as copy_url:
        stores = [Store(rig.changed(store=url)) for url in (postgres_url, postgres_url, copy_url)]
        with stores[0] as first, stores[1] as again, stores[2] as copy:
            copy.keys = first.keys
            assert roster.store_id(first) == roster.store_id(again) != roster.store_id(copy)


@one_client
def test_a_killed_worker_does_not_keep_its_group_from_another_store(real_broker, seeded):
    killed = seeded.start(WorkerProcess, kafka={"session_timeout": 6})
    seeded.ask(["the first worker has joined"])
    killed.kill()
    seeded.start(state=unique("state"), kafka={"session_timeout": 60})
    assert not seeded.ask(["hello"])[0]["ready"]


@one_client
@both_databases
def test_a_second_group_is_refused_before_it_changes_the_store(seeded, quick_heartbeats):
    production = seeded.start().await_ready()
    before = seeded.store.head().generation
    trial = {
        "kafka": {"group": unique("trial")},
        "model": {"hash_bits": 14},
        "policy": {"block_threshold": 0.0},
    }
    assert_refused(seeded.start(**trial), f"group {seeded.kafka.group}", "STREAMER_STATE")
    assert seeded.store.head().generation == before
    assert [holder.kafka_group for holder in roster.holders(seeded.store)] == [seeded.kafka.group]
    assert "block" not in {verdict["action"] for verdict in seeded.ask(PROBES)}
    production.stop()
    seeded.start(**trial).await_ready()


@one_client
@both_databases
def test_of_groups_that_claim_a_store_at_once_one_gets_it(seeded):
    store, together = seeded.store, threading.Barrier(4)

    def enrol(name):
        together.wait()
        roster.enrol(store, roster.Holder(name, "host", name, 1, time.time(), name))

    with ThreadPoolExecutor(4) as pool:
        attempts = [pool.submit(enrol, name) for name in "abcd"]
    assert sum(isinstance(each.exception(), UsageError) for each in attempts) == 3
    assert len(roster.holders(store)) == 1


@one_client
def test_a_worker_keeps_its_store_through_a_slow_start(seeded, quick_heartbeats, monkeypatch):
    compiling, done = threading.Event(), threading.Event()
    monkeypatch.setattr(Model, "warm_up", lambda _: compiling.set() or done.wait(180))
    first = seeded.start()
    try:
        seeded.wait(compiling.is_set)
        assert_refused(seeded.start(kafka={"group": unique("trial")}), seeded.kafka.group)
    finally:
        done.set()
    first.await_ready()


@pytest.mark.parametrize("client", ["confluent"])
def test_a_worker_keeps_its_store_while_it_waits_for_the_broker(seeded, quick_heartbeats):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        first = seeded.start(kafka={"servers": f"127.0.0.1:{silent.getsockname()[1]}"})
        seeded.wait(lambda: "does not answer" in first.get("/readyz")[1])
        assert_refused(seeded.start(kafka={"group": unique("trial")}), seeded.kafka.group)
        first.stop()


@one_client
def test_a_killed_group_gives_way_and_cannot_come_back(seeded):
    killed = roster.Holder("worker-killed", "host", "elsewhere", 1, time.time(), "old")
    roster.report(seeded.store, killed)
    worker = seeded.start()
    seeded.wait(lambda: "group old" in worker.get("/readyz")[1])
    roster.report(seeded.store, killed._replace(seen_at=time.time() - roster.SILENT_SECONDS))
    worker.await_ready()
    with pytest.raises(UsageError, match=seeded.kafka.group):
        roster.report(seeded.store, killed._replace(seen_at=time.time()))


@one_client
def test_a_worker_that_fails_frees_its_store(seeded):
    assert_refused(seeded.start(task={"classes": ["a", "b"], "normal": "a"}), "labels are")
    assert not any(holder.is_running(time.time()) for holder in roster.holders(seeded.store))
