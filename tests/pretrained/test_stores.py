"""A store with a second opinion, through the commands and the library."""

import json
import pickle
import shutil
import threading
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import streamer as library
from bootstrap.sample import MESSAGES
from streamer.errors import UsageError
from streamer.service.model_manager import ModelManager
from streamer.settings import Settings
from streamer.store.labels import vectors
from streamer.store.store import Store
from tests.cli.conftest import lines, streamer  # noqa: F401
from tests.learning.made import EXAMPLES
from tests.pretrained.checkpoints import write_checkpoint
from tests.store.rig import HAM, SAMPLE, SPAM
from tests.support.kafka_helpers import wait_until

PROBES = lines(*({"id": row["id"], "text": row["text"] + " too"} for row in SAMPLE[:20]))


@pytest.fixture(params=["sqlite", "postgresql"])
def run(request, streamer, tiny_model, monkeypatch):  # noqa: F811
    """Runs a command that must succeed, on a store that is seeded with a second opinion."""
    if request.param == "postgresql":
        monkeypatch.setenv("STREAMER_STORE", request.getfixturevalue("postgres_url"))

    def run(*arguments, stdin=""):
        ran = streamer(*arguments, stdin=stdin)
        assert ran.code == 0, ran.err
        return ran.out

    run("bootstrap", MESSAGES, "--pretrained", tiny_model, "--tune-seconds", 0)
    return run


def scores(run):
    verdicts = map(json.loads, run("score", stdin=PROBES).splitlines())
    return [(verdict["score"], verdict["models"]) for verdict in verdicts]


def teach(run, moderator, count, label="spam"):
    new = ({"id": f"{moderator}{n}", "text": f"{moderator} says {n * 'x'}"} for n in range(count))
    given = {"label": label, "moderator": moderator, "author": moderator}
    run("feedback", stdin=lines(*(fields | given for fields in new)))


def test_undo_is_exact_and_a_rebuild_encodes_nothing(run, encoded_texts):
    before = scores(run)
    assert all("pretrained" in models for _, models in before)
    teach(run, "vandal", 100)
    assert scores(run) != before
    encoded_texts.clear()
    shutil.rmtree("streamer-state/snapshots")
    run("labels", "undo", "--moderator", "vandal", "--yes")
    assert encoded_texts == []
    assert scores(run) == before


def test_erasure_removes_vectors(run):
    teach(run, "leaver", 3)
    with Store(Settings()) as store:
        stored = "SELECT vector FROM vectors JOIN labels USING (subject)"
        with store.db.read() as connection:
            theirs = connection.exec_driver_sql(f"{stored} WHERE author = 'leaver'").scalars().all()
        run("forget", "--author", "leaver")
        with store.db.read() as connection:
            left = connection.exec_driver_sql("SELECT vector FROM vectors").scalars().all()
        assert len(theirs) == 3 and len(left) == len(SAMPLE) and not {*theirs} & {*left}
        # A worker that was still encoding an erased label does not put its vector back.
        vectors.add(store.db, "late", {123: np.zeros(3, "f2")})
        assert vectors.read(store.db, "late", [123]) == {}
    files = b"".join(f.read_bytes() for f in Path("streamer-state").rglob("*") if f.is_file())
    assert not any(vector in files for vector in theirs)


def test_without_it_the_verdicts_are_those_of_the_hashed_models(run):
    with_it = scores(run)
    run("bootstrap", "--pretrained", "none")
    without = scores(run)
    for (_, models), (_, hashed) in zip(with_it, without, strict=True):
        assert models == hashed | {"pretrained": models["pretrained"]} != hashed


def test_the_library_uses_the_stores_model(run):
    with library.open() as spam_filter:
        verdicts = spam_filter.score([json.loads(line) for line in PROBES.splitlines()])
    assert [(v["score"], v["models"]) for v in verdicts] == scores(run)


@pytest.mark.parametrize("command", [["bootstrap", MESSAGES], ["run"], ["feedback"]])
def test_a_missing_model_is_refused_before_the_store_changes(streamer, extra, monkeypatch, command):  # noqa: F811
    monkeypatch.setenv("STREAMER_MODEL__PRETRAINED", "./absent")
    monkeypatch.setenv("STREAMER_METRICS__PORT", "0")
    monkeypatch.setattr("streamer.cli.run.log_to_stderr", lambda: None)
    monkeypatch.setattr("streamer.cli.run.stop_on_signals", threading.Event)
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)
    ran = streamer(*command)
    assert ran.code == 2 and "absent, does not exist" in ran.err
    assert not Path("streamer-state").exists()


def test_hashed_verdicts_are_served_while_old_labels_are_encoded(run):
    with Store(Settings()) as store:
        with store.db.write() as connection:
            connection.exec_driver_sql("DELETE FROM vectors")
        manager = ModelManager(store, Path("another-state"))
        while manager.serving is None:
            manager.work(0)
        assert manager.serving.model.ready and manager.serving.encoder is None
        while manager.work(1):
            pass
        assert manager.serving.encoder and manager.serving.labels_to_encode(1) == 0


def test_a_running_worker_goes_on_while_a_new_model_cannot_be_fetched(run, monkeypatch, caplog):
    def work_until(condition):
        wait_until(lambda: not manager.work(0.1) and condition())

    write_checkpoint(Path("other"), seed=5)
    with Store(Settings()) as store:
        manager = ModelManager(store, Path("another-state"))
        work_until(lambda: manager.serving)
        run("bootstrap", "--pretrained", "other")
        monkeypatch.setattr("streamer.service.encoder_loader.RETRY_SECONDS", 0.1)
        with monkeypatch.context() as outage:
            outage.setattr("streamer.pretrained.network.load", Mock(side_effect=UsageError("away")))
            work_until(lambda: manager.serving.is_stand_in and "for now: away" in caplog.text)
            assert manager.serving.generation == store.head().generation
        work_until(lambda: manager.serving.encoder)


def test_evaluate_and_compare_read_every_row(streamer, tiny_model):  # noqa: F811
    flags = MESSAGES, "--pretrained", tiny_model, "--json"
    ran = streamer("evaluate", *flags, "--predictions", "verdicts.jsonl")
    verdicts = list(map(json.loads, Path("verdicts.jsonl").read_text().splitlines()))
    assert sum("pretrained" in verdict["models"] for verdict in verdicts) == len(SAMPLE)
    assert json.loads(ran.out)["models"]["pretrained"]["auc"] > 0.7
    compared = {m["name"]: m["auc"] for m in json.loads(streamer("compare", *flags).out)["models"]}
    assert compared["the mix"] > compared["pretrained"] > 0.7
    assert compared["the mix, no second opinion"] > 0.9


def test_both_classifiers_take_it_and_know_words_that_no_label_has(hub_model):
    texts, labels = zip(*((e.document.text, e.truth) for e in EXAMPLES), strict=True)
    online = library.Classifier(["ham", "spam"], pretrained=hub_model)
    for text, label in zip(texts, labels, strict=True):
        online.learn_one(text, label)
    fitted, hashed = (library.Estimator(pretrained=n).fit(texts, labels) for n in (hub_model, None))
    unseen = ["Jackpot! Lucrative dividends, riches assured"]
    assert fitted.predict_proba(unseen)[0, 1] > hashed.predict_proba(unseen)[0, 1] + 0.05
    assert [online.predict_one(text) for text in (SPAM, HAM)] == ["spam", "ham"]


def test_a_pickled_classifier_needs_the_very_network_that_it_learnt_from(extra):
    write_checkpoint(Path("model"))
    online = library.Classifier(["ham", "spam"], pretrained="model")
    for each in EXAMPLES[:45]:
        online.learn_one(each.document.text, each.truth)
    saved = pickle.dumps(online)
    assert pickle.loads(saved).predict_proba_one(SPAM) == online.predict_proba_one(SPAM)
    write_checkpoint(Path("model"), seed=9)
    with pytest.raises(ValueError, match="files have changed"):
        pickle.loads(saved)
