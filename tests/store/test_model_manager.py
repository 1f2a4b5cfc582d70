"""The model in use, while its successor is built."""

import shutil

import pytest
from sqlalchemy import update

from streamer.errors import UsageError
from streamer.service.model_manager import ModelManager
from streamer.service.replayer import LogReplayer
from streamer.settings import ModelSettings
from streamer.store import erasing, generations, schema
from streamer.store.labels.seeds import add_seeds
from streamer.store.snapshots import Snapshots
from streamer.task import Task
from streamer.text.document import Document
from tests.store.rig import HAM, OTHER_HAM, SAMPLE, SMALL, SPAM, seeds

NOVEL = "the allotment committee meets on thursday"
CHANGES = {
    "undo": lambda rig: rig.undo(id="old"),
    "erasure": lambda rig: erasing.erase(rig.store, "old", None, rig.now),
    "new seed": lambda rig: rig.seed([{"id": "extra", "text": "one more row", "label": "ham"}]),
    "new settings": lambda rig: rig.store.configure(None, ModelSettings(hash_bits=15), rig.now),
    "new class": lambda rig: rig.store.add_class("phishing", rig.now),
}


def catch_up(manager):
    while manager.work(1):
        pass
    return manager


def label_of(manager, text):
    model = manager.serving.model
    return model.decide(model.assess([Document(text)]))[0]


@pytest.fixture
def manager(rig):
    rig.seed(SAMPLE)
    rig.label("old", "ham", text=HAM)
    return catch_up(ModelManager(rig.store, rig.settings.state))


def work_a_little(manager):
    """With no time to spare each model learns one page, which is not enough for a build."""
    manager.work(0)
    assert manager.building


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_new_labels_take_effect_during_a_rebuild(rig, manager, change):
    assert label_of(manager, NOVEL) == "ham"
    change(rig)
    rig.label("new", "spam", text=NOVEL)
    work_a_little(manager)
    assert (label_of(manager, NOVEL), manager.behind) == ("spam", 0)
    assert catch_up(manager).serving.generation == rig.store.head().generation


def test_a_label_of_a_new_class_waits_for_the_new_model(rig, manager):
    rig.store.add_class("phishing", rig.now)
    rig.label("a", "phishing", text=SPAM)
    rig.label("old", "phishing")
    rig.label("b", "phishing", text=NOVEL)
    rig.label("b", "spam")
    work_a_little(manager)
    assert label_of(manager, NOVEL) == "spam"
    assert label_of(catch_up(manager), SPAM) == "phishing"


def test_of_a_label_with_several_classes_the_known_ones_are_learnt(rig):
    rows = [row | {"label": {"spam": row["label"] == "spam"}} for row in SAMPLE]
    add_seeds(rig.store, seeds(rows), Task(kind="multilabel", classes=("spam",)), SMALL, rig.now)
    manager = catch_up(ModelManager(rig.store, rig.settings.state))
    rig.store.add_class("rude", rig.now)
    rig.label("a", None, labels={"rude": True}, text=OTHER_HAM)
    rig.label("b", None, labels=["spam", "rude"], text=NOVEL)
    work_a_little(manager)
    assert label_of(manager, NOVEL) == ["spam"]


def test_a_correction_takes_effect_though_the_label_it_corrects_was_never_learnt(rig, manager):
    rig.label("m", "ham", text=NOVEL, author="u1")
    rig.undo(id="m")
    catch_up(manager)
    rig.undo(False, id="m")
    rig.label("m", "spam")
    work_a_little(manager)
    assert label_of(manager, NOVEL) == "spam"


def test_a_model_that_holds_erased_text_is_never_saved_again(rig, manager, monkeypatch):
    written = []
    monkeypatch.setattr(Snapshots, "write", lambda _, generation, __: written.append(generation))
    rig.label("new", "spam", text=NOVEL)
    catch_up(manager)
    erased = CHANGES["erasure"](rig)
    work_a_little(manager)
    manager.close()
    assert written == []
    catch_up(manager)
    assert written == [erased.generation]


def test_a_flood_of_labels_takes_no_time_from_the_build(rig, manager, monkeypatch):
    """The clock counts pages learnt."""
    pages, advance = [], LogReplayer.advance

    def endless(replayer):
        pages.append(replayer)
        return replayer is old or advance(replayer)

    old = manager.serving
    CHANGES["erasure"](rig)
    rig.label("new", "spam", text=NOVEL)
    monkeypatch.setattr(LogReplayer, "advance", endless)
    monkeypatch.setattr("streamer.service.model_manager.time", Clock(pages))
    manager.work(50)
    assert manager.serving is not old


class Clock:
    def __init__(self, ticks):
        self.monotonic = self.time = ticks.__len__


def test_another_store_in_the_same_database_is_noticed(rig, manager):
    with rig.store.db.write() as connection:
        connection.execute(update(schema.generations).values(token="another"))
        generations.begin(connection, "new seed", rig.now)
    with pytest.raises(UsageError, match="another store"):
        manager.work(0)


def test_a_deleted_snapshot_is_saved_again(rig, manager):
    shutil.rmtree(rig.settings.state / "snapshots")
    manager.close()
    assert Snapshots(rig.settings.state).generations() == [manager.serving.generation.number]
