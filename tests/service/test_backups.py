"""Backup and restore, by the steps of docs/operations.md."""

import json
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition
from sqlalchemy import text

from streamer.errors import UsageError
from streamer.service.model_manager import current_model
from tests.service.rig import (
    PROBES,
    both_databases,
    each_database_with_a_client,
    one_client,
    replayed,
    scores,
)
from tests.support.kafka_fixtures import missing
from tests.support.postgres import binaries


def postgres_tool(rig, name, *arguments):
    if not binaries():
        missing("PostgreSQL's tools are not installed")
    url = rig.settings.store.get_secret_value().replace("+psycopg", "")
    subprocess.run([binaries() / name, "--dbname", url, *arguments], check=True)


def back_up(rig, file):
    if rig.settings.store:
        postgres_tool(rig, "pg_dump", "--format=custom", "--file", file)
    else:
        with closing(sqlite3.connect(rig.store.db.file)) as connection:
            connection.execute("VACUUM INTO ?", [str(file)])


def restore(rig, file):
    rig.store.db.close()
    if rig.settings.store:
        postgres_tool(rig, "pg_restore", "--clean", "--single-transaction", file)
    else:
        for old in rig.settings.state.glob("streamer.db*"):
            old.unlink()
        shutil.copyfile(file, rig.settings.state / "streamer.db")


def rewind_to(rig, moment):
    """As `kafka-consumer-groups.sh --reset-offsets --to-datetime` does."""
    asked = [TopicPartition(p.topic, p.partition, int(moment * 1000)) for p in rig.partitions()]
    found = rig.offsets_client.offsets_for_times(asked, 60)
    rig.rewind([partition for partition in found if partition.offset >= 0])


@each_database_with_a_client
@pytest.mark.parametrize("snapshot", ["a later position", "a later generation"])
def test_a_restored_store_gets_back_the_labels_since(real_broker, seeded, tmp_path, snapshot):
    seeded.start()
    seeded.send_traffic()
    seeded.settle()
    moment = time.time()
    seeded.send_traffic()
    before = len(seeded.labelled)
    back_up(seeded, tmp_path / "backup")
    seeded.send_traffic()
    if snapshot == "a later generation":
        seeded.command("labels", "undo", "--id", "m0", "--yes")
    seeded.settle()
    seeded.stop()

    restore(seeded, tmp_path / "backup")
    worker = seeded.start()
    served = seeded.ask(PROBES)
    assert len({row.message_id for row in seeded.feedback_rows()}) <= before
    assert {verdict["model_version"] for verdict in served} == {seeded.version()}
    assert scores(served) == replayed(seeded.store, seeded.settings)
    generation = seeded.store.head().generation.number
    assert [p.name for p in seeded.settings.state.glob("snapshots/*.npz")] == [f"{generation}.npz"]
    if not seeded.settings.store:
        assert seeded.store.db.file.stat().st_mode & 0o777 == 0o600
        assert (seeded.settings.state / "streamer.db-wal").exists()
    worker.stop()

    rewind_to(seeded, moment)
    seeded.start()
    seeded.settle()
    learnt = [row.message_id for row in seeded.feedback_rows() if row.effective]
    assert sorted(learnt) == sorted(seeded.labelled)
    assert scores(seeded.ask(PROBES)) == replayed(seeded.store, seeded.settings)


@one_client
def test_a_snapshot_is_not_used_for_the_same_labels_in_another_order(seeded, tmp_path):
    def learn(rows):
        (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
        seeded.command("feedback", str(tmp_path / "labels.jsonl"))

    rows = [m | label | {"timestamp": 1} for m, label in zip(*seeded.new_messages(20), strict=True)]
    back_up(seeded, tmp_path / "backup")
    learn(rows)
    current_model(seeded.store, seeded.settings.state, save=True)
    (snapshot,) = seeded.settings.state.glob("snapshots/*.npz")
    stale = snapshot.read_bytes()
    restore(seeded, tmp_path / "backup")
    learn(rows[-2::-1] + rows[-1:])
    snapshot.write_bytes(stale)
    seeded.start()
    assert scores(seeded.ask(PROBES)) == replayed(seeded.store, seeded.settings)


@one_client
def test_a_worker_stops_if_the_store_is_restored_under_it(seeded, tmp_path):
    worker = seeded.start().await_ready()
    back_up(seeded, tmp_path / "backup")
    seeded.send_traffic()
    seeded.settle()
    with (
        closing(sqlite3.connect(tmp_path / "backup")) as backup,
        closing(sqlite3.connect(seeded.store.db.file, timeout=60)) as live,
    ):
        backup.backup(live)
    error = worker.await_crash()
    assert isinstance(error, UsageError)
    assert "gone back in time" in str(error)


@one_client
@both_databases
def test_a_worker_refuses_a_newer_schema(seeded):
    with seeded.store.db.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '999'"))
    error = seeded.start().await_crash()
    assert isinstance(error, UsageError)
    assert "upgrade Streamer" in str(error)
