"""A database that restarts, is locked, or is full. The worker waits, and commits nothing."""

import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from sqlalchemy import Pool, event

from streamer.errors import Unavailable
from streamer.kafka.driver import Record
from streamer.service import worker as worker_module
from streamer.service.worker import Worker
from streamer.settings import Settings
from streamer.store import database as database_module
from streamer.store.bulk import insert_rows
from streamer.store.schema import tombstones
from streamer.store.store import Store
from tests.service.rig import both_databases, one_client

on_postgres = pytest.mark.parametrize("database", ["postgresql"])


def assert_survives(rig, fault, said, messages_meanwhile=40):
    worker = rig.start(kafka={"batch_size": 20})
    rig.send_traffic(100)
    rig.wait(lambda: worker.metric("messages_total"))
    with fault:
        rig.send_traffic(messages_meanwhile)
        rig.wait(lambda: said in worker.get("/readyz")[1])
        assert worker.get("/healthz")[0] == worker.get("/metrics")[0] == 200
        assert rig.uncommitted()
    rig.assert_consistent()
    worker.await_ready()


@on_postgres
def test_postgres_restarts(real_broker, postgres, seeded):
    @contextmanager
    def stopped():
        postgres.stop()
        try:
            yield
        finally:
            postgres.start()

    assert_survives(seeded, stopped(), "cannot serve")


@both_databases
def test_the_database_is_locked(real_broker, seeded, monkeypatch):
    monkeypatch.setattr(database_module, "LOCK_SECONDS", 1)
    assert_survives(seeded, seeded.store.db.write(), "lock")


def test_sqlite_is_full(real_broker, seeded):
    @contextmanager
    def full():
        # SQLite raises the error of a full disk when the file would pass this many pages.
        pages[0] = 1
        yield
        pages[0] = 10**9

    def limit(connection, *_):
        connection.execute(f"PRAGMA max_page_count = {pages[0]}")

    pages = [10**9]
    event.listen(Pool, "checkout", limit)
    try:
        # Enough messages to use up the pages that the file already has.
        assert_survives(seeded, full(), "disk is full", messages_meanwhile=400)
    finally:
        seeded.stop()
        event.remove(Pool, "checkout", limit)


@contextmanager
def refusing_writes(store, condition):
    with store.db.write() as connection:
        connection.exec_driver_sql(
            f"""CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN RAISE {condition}; END';
            CREATE TRIGGER refuse BEFORE INSERT ON traffic EXECUTE FUNCTION refuse()"""
        )
    yield
    with store.db.write() as connection:
        connection.exec_driver_sql("DROP FUNCTION refuse CASCADE")


@on_postgres
def test_postgres_is_full(real_broker, seeded):
    assert_survives(seeded, refusing_writes(seeded.store, "disk_full"), "disk_full")


@one_client
@on_postgres
def test_postgres_turns_read_only(seeded):
    assert_survives(seeded, refusing_writes(seeded.store, "read_only_sql_transaction"), "read_only")


def test_a_connection_lost_while_rows_are_copied_is_an_outage(postgres_url, tmp_path):
    with (
        Store(Settings(state=tmp_path, store=postgres_url)) as store,
        store.db.read() as other,
    ):
        with pytest.raises(Unavailable), store.db.write() as connection:
            backend = connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()
            other.exec_driver_sql(f"SELECT pg_terminate_backend({backend}, 60000)")
            insert_rows(connection, tombstones, [(1, 0.0, True)])
        assert store.head().position == 0


@one_client
@on_postgres
def test_labels_are_left_for_later_while_the_log_is_in_use(seeded, monkeypatch):
    monkeypatch.setattr(worker_module, "LABELS_LEFT_SECONDS", 600)
    worker, handled = Worker(seeded.settings, threading.Event()), []
    worker._store, topics = seeded.store, seeded.topics
    pipeline = SimpleNamespace(
        handle_messages=lambda *_: handled.append("message"),
        handle_feedback=lambda *_: handled.append("label"),
    )
    label, message = (Record(t, 0, 0, 0.0, None, b"{}") for t in (topics.feedback, topics.messages))
    with seeded.store.db.write():
        worker._handle([label, message], None, pipeline)
        assert handled == ["message"]
    worker._handle([message], None, pipeline)
    assert handled == ["message", "message", "label"]
    monkeypatch.setattr(worker_module, "LABELS_LEFT_SECONDS", 0)
    with seeded.store.db.write():
        worker._handle([label, message], None, pipeline)
    assert handled[3:] == ["message", "label"]
