"""Undo and erasure, under workers that go on serving."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import TopicPartition
from sqlalchemy import text

from streamer.errors import Unavailable
from streamer.service.replayer import LogReplayer
from streamer.store import database as database_module
from tests.service.rig import (
    PROBES,
    SAMPLE,
    Rig,
    both_databases,
    each_database_with_a_client,
    one_client,
    replayed,
    scores,
)

SECRET = "zanzibar-quokka"


def teach(rig, unwanted=((), ())):
    """Good labels, with the unwanted ones among them."""
    messages, labels = rig.new_messages(40)
    rig.send([{"id": m["id"], "text": m["text"]} for m in messages] + list(unwanted[0]))
    rig.drain()
    rig.label(labels[:20] + list(unwanted[1]) + labels[20:], partition=0)
    rig.settle()


def scores_without_unwanted_labels(rig, tmp_path):
    """The scores of a store that was given the good labels only."""
    with Rig(rig.changed(state=tmp_path / "clean", store=None)) as clean:
        clean.seed()
        messages, labels = clean.new_messages(40)
        lines = (
            json.dumps(label | {"text": m["text"]})
            for m, label in zip(messages, labels, strict=True)
        )
        (tmp_path / "good.jsonl").write_text("\n".join(lines))
        clean.command("feedback", str(tmp_path / "good.jsonl"))
        return replayed(clean.store, clean.settings)


def run_with_rebuild_held(rig, *command):
    """Run a command that starts a generation. While the workers' builds are held back, they must
    go on giving verdicts from the old one."""
    old, advance, released = (
        rig.store.head().generation.number,
        LogReplayer.advance,
        threading.Event(),
    )
    building = set()

    def held(replayer):
        is_worker = threading.current_thread().name == "worker"
        if is_worker and replayer.generation.number > old and not released.is_set():
            building.add(threading.current_thread())
            return not released.wait(0.01) or advance(replayer)
        return advance(replayer)

    with pytest.MonkeyPatch.context() as patches, ThreadPoolExecutor() as pool:
        patches.setattr(LogReplayer, "advance", held)
        # Else a worker might take up the snapshot that the command saves, and build nothing.
        patches.setattr(LogReplayer, "restore", lambda *_: False)
        running = pool.submit(rig.command, *command)
        try:
            rig.wait(
                lambda: (
                    len(building) == len(rig.workers) or (running.done() and running.exception())
                )
            )
            assert {v["model_version"].split(".")[0] for v in rig.ask(PROBES)} == {str(old)}
            assert command[0] != "forget" or not running.done()
        finally:
            released.set()
        report = running.result()
    rig.settle()
    return report


def start_two(rig):
    rig.start()
    rig.start(
        state=rig.settings.state.with_name("other") if rig.settings.store else rig.settings.state
    )
    rig.wait(lambda: sorted(rig.partitions_per_member()) == [2, 4])


def replay_the_topics(rig):
    rig.stop()
    rig.rewind([TopicPartition(p.topic, p.partition, 0) for p in rig.partitions()])
    rig.start()
    rig.settle()


@each_database_with_a_client
def test_undo_and_restore(real_broker, seeded, tmp_path):
    start_two(seeded)
    messages = [{"id": f"r{n}", "text": f"{row['text']}!"} for n, row in enumerate(SAMPLE[:12])]
    teach(
        seeded,
        (messages, [{"id": m["id"], "label": "spam", "moderator": "rogue"} for m in messages]),
    )
    poisoned, clean = (
        scores(seeded.ask(PROBES)),
        scores_without_unwanted_labels(seeded, tmp_path),
    )
    assert poisoned != clean

    assert (
        run_with_rebuild_held(seeded, "labels", "undo", "--moderator", "rogue", "--yes")["undone"]
        == 12
    )
    assert scores(seeded.ask(PROBES)) == clean
    replay_the_topics(seeded)
    assert scores(seeded.ask(PROBES)) == clean
    assert (
        run_with_rebuild_held(seeded, "labels", "restore", "--moderator", "rogue", "--yes")[
            "restored"
        ]
        == 12
    )
    assert scores(seeded.ask(PROBES)) == poisoned


def files_with_the_secret(rig, request):
    folders = [rig.settings.state, rig.settings.state.with_name("other")]
    if rig.settings.store:
        with rig.store.db.connect() as connection:
            connection.execute(text("CHECKPOINT"))
            oid = connection.scalar(
                text("SELECT oid FROM pg_database WHERE datname = current_database()")
            )
        folders.append(request.getfixturevalue("postgres").data / "base" / str(oid))
    files = [str(path) for folder in folders for path in folder.rglob("*")]
    # In another process: closing a file here would drop the locks that SQLite holds on it.
    found = subprocess.run(["grep", "-lsF", SECRET, *files], capture_output=True, text=True)
    return found.stdout.splitlines()


@each_database_with_a_client
def test_forget(real_broker, seeded, tmp_path, request):
    start_two(seeded)
    messages = [{"id": f"s{n}", "text": f"{SECRET} {n}", "author": "leaver"} for n in range(12)]
    labels = [{"id": m["id"], "label": "spam"} for m in messages[:8]]
    labels.append({"id": "own", "text": f"{SECRET} too", "author": "leaver", "label": "spam"})
    teach(seeded, (messages, labels))
    with seeded.store.db.write() as connection:
        connection.execute(text("ANALYZE" if seeded.settings.store else "SELECT 1"))
    clean = scores_without_unwanted_labels(seeded, tmp_path)
    assert scores(seeded.ask(PROBES)) != clean
    assert files_with_the_secret(seeded, request)

    report = run_with_rebuild_held(seeded, "forget", "--author", "leaver")
    assert (report["messages"], report["labels"]) == (12, 9)
    assert files_with_the_secret(seeded, request) == []
    assert {path.name for path in tmp_path.glob("[so]*/snapshots/*.npz")} == {
        f"{report['generation']}.npz"
    }
    assert scores(seeded.ask(PROBES)) == clean

    replay_the_topics(seeded)
    assert seeded.workers[0].metric("feedback_total", outcome="erased") == 9
    assert files_with_the_secret(seeded, request) == []
    assert scores(seeded.ask(PROBES)) == clean


@one_client
@both_databases
def test_forget_claims_nothing_while_a_reader_keeps_the_text(seeded, request, monkeypatch):
    seeded.start()
    seeded.send([{"id": "gone", "text": SECRET}])
    seeded.drain()
    seeded.stop()
    monkeypatch.setattr(database_module, "LOCK_SECONDS", 1)
    with seeded.store.db.read() as reader:
        reader.execute(text("SELECT * FROM counters")).all()
        with pytest.raises(Unavailable, match="not finished"):
            seeded.command("forget", "--id", "gone")
    monkeypatch.setattr(database_module, "LOCK_SECONDS", 60)
    seeded.command("forget", "--id", "gone")
    assert files_with_the_secret(seeded, request) == []


@one_client
def test_forget_names_a_stopped_worker_with_a_folder_of_its_own(seeded, tmp_path):
    store = f"sqlite:///{seeded.store.db.file}"
    seeded.start(state=tmp_path / "other", store=store)
    seeded.label([{"id": "gone", "text": SECRET, "label": "spam"}])
    seeded.settle()
    seeded.stop()
    with pytest.raises(Unavailable, match="may have left snapshots"):
        seeded.command("forget", "--id", "gone")
    seeded.start(state=tmp_path / "other", store=store).await_ready()
    generation = seeded.command("forget", "--id", "gone")["generation"]
    assert {path.name for path in tmp_path.glob("*/snapshots/*.npz")} == {f"{generation}.npz"}
