"""The worker when nothing fails. All of it runs on the embedded broker too."""

import stat
import threading
from base64 import b64decode

import pytest

from streamer.errors import UsageError
from streamer.events import DeadLetter
from streamer.service import worker as worker_module
from streamer.store.store import Store
from streamer.task import Task
from tests.service.rig import CAMPAIGN, PROBES, SAMPLE, one_client, scores
from tests.support.kafka_helpers import read_topic
from tests.support.verdicts import checked


def test_verdicts_come_out_and_labels_are_learnt(seeded):
    worker = seeded.start()
    assert {verdict["label"] for verdict in seeded.ask(CAMPAIGN[-5:])} == {"ham"}
    seeded.send_traffic(80)
    seeded.assert_consistent()
    assert {verdict["label"] for verdict in seeded.ask(CAMPAIGN[-5:])} == {"spam"}
    for record in read_topic(seeded.kafka, seeded.topics.verdicts):
        assert checked(record.value)["id"] == record.key.decode()
    assert worker.metric("messages_total") == len(seeded.sent)
    assert worker.metric("feedback_total", outcome="learnt") == len(seeded.labelled)
    assert worker.metric("window_labels", basis="labelled") == len(seeded.labelled)
    assert worker.metric("verdict_latency_seconds_count") > 0
    seeded.wait(lambda: worker.metric("consumer_lag") == 0)


@one_client
def test_a_new_service_makes_its_topics_and_allows_all_until_it_is_ready(rig):
    worker = rig.start().await_ready()
    assert worker.metric("precision") is None
    spam = [row for row in SAMPLE if row["label"] == "spam"]
    rig.label(spam[:30] + [row for row in SAMPLE if row["label"] == "ham"][:9])
    rig.settle()
    texts = [row["text"] for row in spam[:10]]
    assert {(v["ready"], v["action"]) for v in rig.ask(texts)} == {(False, "allow")}
    assert worker.metric("model_ready") == 0

    rig.label([{"id": "tenth", "text": "See you all at the allotment", "label": "ham"}])
    rig.settle()
    assert {(v["ready"], v["action"]) for v in rig.ask(texts)} == {(True, "review")}


def test_bad_records_become_dead_letters_and_tombstones_are_skipped(seeded):
    topics = seeded.topics
    bad = {
        (topics.messages, 0): (b"\xff{not JSON", "JSON"),
        (topics.messages, 2): (b'{"id": "m"}', "needs `text`"),
        (topics.feedback, 0): (b'{"id": "good"}', "needs `label`"),
        (topics.feedback, 2): (b'{"id": "good", "label": "eggs"}', "the labels are: ham, spam"),
    }
    for topic in (topics.messages, topics.feedback):
        seeded.produce(topic, [bad[topic, 0][0], None, bad[topic, 2][0]], key=b"k", partition=1)
    seeded.send([{"id": "good", "text": "hello"}], partition=1)
    seeded.label([{"id": "good", "label": "ham"}], partition=1)
    worker = seeded.start()
    seeded.unreadable = len(bad)
    seeded.assert_nothing_is_lost()
    for letter in map(DeadLetter.model_validate, seeded.dead_letters()):
        value, reason = bad[letter.topic, letter.offset]
        assert (b64decode(letter.key_base64), b64decode(letter.value_base64)) == (b"k", value)
        assert (letter.partition, letter.size, letter.truncated) == (1, len(value), False)
        assert reason in letter.reason
    for source in ("messages", "feedback"):
        assert worker.metric("dead_letters_total", source=source) == 2
        assert worker.metric("skipped_total", source=source, reason="tombstone") == 1


@one_client
def test_an_edit_is_a_revision_and_a_redelivery_gets_its_first_verdict(seeded):
    worker = seeded.start()
    original = {"id": "edited", "text": CAMPAIGN[0]}
    edit = {"id": "edited", "text": "Claim your FREE prize now at http://prize.example"}
    seeded.send([original, edit], partition=0)
    seeded.send_traffic()
    seeded.settle()
    seeded.send([original, edit], partition=0)
    seeded.label([{"id": "edited", "label": "spam"}])
    seeded.settle()
    first, second, *repeats = (v for v in seeded.verdicts() if v["id"] == "edited")
    assert (first["revision"], second["revision"]) == (1, 2)
    assert repeats == [first, second]
    assert scores(seeded.ask([original["text"]])) != scores([first])
    assert [row.text for row in seeded.feedback_rows()][-1] == edit["text"]
    assert worker.metric("redelivered_total") == 2
    assert worker.metric("messages_total") == len(seeded.sent) + 1


@one_client
def test_a_label_whose_message_never_comes_becomes_a_dead_letter(seeded):
    seeded.produce(seeded.topics.feedback, [b'{"id": "lost", "label": "spam"}'], partition=2)
    seeded.start(retention={"days": 0.1 / 86400})
    (letter,) = seeded.wait(seeded.dead_letters)
    assert b64decode(letter["value_base64"]) == b'{"id": "lost", "label": "spam"}'
    assert (letter["topic"], letter["partition"], letter["offset"]) == (
        seeded.topics.feedback,
        2,
        0,
    )
    assert "retention" in letter["reason"]
    seeded.ask(["a batch later"])
    seeded.send([{"id": "lost", "text": "too late"}])
    seeded.drain()
    assert seeded.feedback_rows() == []
    assert len(seeded.dead_letters()) == 1


@one_client
def test_neither_a_restart_nor_the_batch_size_changes_a_score(seeded, caplog):
    seeded.start()
    seeded.send_traffic()
    seeded.settle()
    before = scores(seeded.ask(PROBES))
    seeded.stop()
    caplog.clear()
    seeded.start(kafka={"batch_size": 1})
    assert scores(seeded.ask(PROBES)) == before
    assert "building" not in caplog.text
    seeded.stop()
    for snapshot in seeded.settings.state.glob("snapshots/*.npz"):
        snapshot.unlink()
    seeded.start(kafka={"batch_size": 7})
    assert scores(seeded.ask(PROBES)) == before
    assert "building" in caplog.text


@one_client
def test_the_probes_follow_the_model_and_the_loop(seeded, monkeypatch):
    may_load, may_store = threading.Event(), threading.Event()

    def held(method, gate):
        return lambda *arguments: gate.wait(90) and method(*arguments)

    monkeypatch.setattr(Store, "configure", held(Store.configure, may_load))
    monkeypatch.setattr(Store, "remember", held(Store.remember, may_store))
    worker = seeded.start()
    assert worker.get("/readyz") == (503, "the model is loading\n")
    assert worker.get("/healthz") == (200, "ok\n")
    assert worker.get("/")[0] == 404
    may_load.set()
    worker.await_ready()

    monkeypatch.setattr(worker_module, "STALLED_SECONDS", 1)
    seeded.send([{"id": "stuck", "text": "hello"}])
    seeded.wait(lambda: worker.get("/healthz")[0] == 503)
    may_store.set()
    seeded.wait(lambda: worker.get("/healthz")[0] == 200)


@one_client
def test_a_metrics_port_in_use_is_named(seeded):
    port = int(seeded.start().await_ready().url.rpartition(":")[2])
    error = seeded.start(metrics={"port": port}).await_crash()
    assert isinstance(error, UsageError)
    assert "STREAMER_METRICS__PORT" in str(error)


@one_client
def test_the_state_folder_is_private(rig):
    state = rig.settings.state
    state.mkdir()
    state.chmod(0o755)
    rig.start().await_ready()
    paths = [state, *state.rglob("*")]
    assert {"streamer.db", "streamer.db-wal", "snapshots"} <= {path.name for path in paths}
    assert any(path.suffix == ".npz" for path in paths)
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o700, 0o600}


THEMES = [
    "the tomatoes in my garden need water",
    "cheap watches for sale click here",
    "you are a clumsy hopeless fool",
]
TASKS = {
    "binary": (Task(kind="binary", classes=("ok", "ad"), normal="ok"), ["ok", "ad"]),
    "routing": (Task(kind="multiclass", classes=("a", "b", "c")), ["a", "b", "c"]),
    "ordinal": (
        Task(kind="ordinal", classes=("no", "mild", "bad"), normal="no"),
        ["no", "mild", "bad"],
    ),
    "multilabel": (Task(kind="multilabel", classes=("ad", "rude")), [[], ["ad"], ["ad", "rude"]]),
}


def teach(rig, answers):
    """Label 40 messages on each theme by id, and return the verdicts on new ones."""
    field = "labels" if isinstance(answers[0], list) else "label"
    rows = [(f"{n}-{at}", at) for n in range(40) for at in range(len(answers))]
    rig.send([{"id": id, "text": f"{THEMES[at]} {id}"} for id, at in rows])
    rig.label([{"id": id, field: answers[at]} for id, at in rows])
    rig.settle()
    return [v[field] for v in rig.ask([f"well, {theme}" for theme in THEMES[: len(answers)]])]


@one_client
@pytest.mark.parametrize("kind", TASKS)
def test_each_kind_of_task_learns_from_feedback(rig, kind):
    task, answers = TASKS[kind]
    worker = rig.start(task=task.model_dump()).await_ready()
    assert teach(rig, answers) == answers
    assert worker.metric("window_class_labels", label=task.classes[-1], basis="labelled") == 40


@one_client
def test_a_class_added_later_is_learnt_by_a_running_worker(seeded):
    seeded.start()
    seeded.send_traffic(8)
    seeded.settle()
    assert seeded.command("labels", "add-class", "insult")["classes"] == ["ham", "spam", "insult"]
    seeded.wait(lambda: seeded.ask(["hello"])[0]["scores"].keys() == {"ham", "spam", "insult"})
    assert teach(seeded, ["ham", "spam", "insult"]) == ["ham", "spam", "insult"]
    seeded.assert_consistent()
