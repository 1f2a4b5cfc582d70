"""The model in use, while its successor is built."""

import shutil

import pytest
from sqlalchemy import update

from streamer.errors import UsageError
from streamer.service.follower import Follower
from streamer.service.keeper import Keeper
from streamer.settings import ModelSettings
from streamer.store import erasing, generations, schema
from streamer.store.seeds import add_seeds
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


def catch_up(keeper):
    while keeper.work(1):
        pass
    return keeper


def label_of(keeper, text):
    model = keeper.serving.model
    return model.decide(model.assess([Document(text)]))[0]


@pytest.fixture
def keeper(rig):
    rig.seed(SAMPLE)
    rig.label("old", "ham", text=HAM)
    return catch_up(Keeper(rig.store, rig.settings.state))


def work_a_little(keeper):
    """With no time to spare each model learns one page, which is not enough for a build."""
    keeper.work(0)
    assert keeper.building


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_new_labels_take_effect_during_a_rebuild(rig, keeper, change):
    assert label_of(keeper, NOVEL) == "ham"
    change(rig)
    rig.label("new", "spam", text=NOVEL)
    work_a_little(keeper)
    assert (label_of(keeper, NOVEL), keeper.behind) == ("spam", 0)
    assert catch_up(keeper).serving.generation == rig.store.head().generation


def test_a_label_of_a_new_class_waits_for_the_new_model(rig, keeper):
    rig.store.add_class("phishing", rig.now)
    rig.label("a", "phishing", text=SPAM)
    rig.label("old", "phishing")
    rig.label("b", "phishing", text=NOVEL)
    rig.label("b", "spam")
    work_a_little(keeper)
    assert label_of(keeper, NOVEL) == "spam"
    assert label_of(catch_up(keeper), SPAM) == "phishing"


def test_of_a_label_with_several_classes_the_known_ones_are_learnt(rig):
    rows = [row | {"label": {"spam": row["label"] == "spam"}} for row in SAMPLE]
    add_seeds(rig.store, seeds(rows), Task(kind="multilabel", classes=("spam",)), SMALL, rig.now)
    keeper = catch_up(Keeper(rig.store, rig.settings.state))
    rig.store.add_class("rude", rig.now)
    rig.label("a", None, labels={"rude": True}, text=OTHER_HAM)
    rig.label("b", None, labels=["spam", "rude"], text=NOVEL)
    work_a_little(keeper)
    assert label_of(keeper, NOVEL) == ["spam"]


def test_a_correction_takes_effect_though_the_label_it_corrects_was_never_learnt(rig, keeper):
    rig.label("m", "ham", text=NOVEL, author="u1")
    rig.undo(id="m")
    catch_up(keeper)
    rig.undo(False, id="m")
    rig.label("m", "spam")
    work_a_little(keeper)
    assert label_of(keeper, NOVEL) == "spam"


def test_a_model_that_holds_erased_text_is_never_saved_again(rig, keeper, monkeypatch):
    written = []
    monkeypatch.setattr(Snapshots, "write", lambda _, generation, __: written.append(generation))
    rig.label("new", "spam", text=NOVEL)
    catch_up(keeper)
    erased = CHANGES["erasure"](rig)
    work_a_little(keeper)
    keeper.close()
    assert written == []
    catch_up(keeper)
    assert written == [erased.generation]


def test_a_flood_of_labels_takes_no_time_from_the_build(rig, keeper, monkeypatch):
    """The clock counts pages learnt."""
    pages, advance = [], Follower.advance

    def endless(follower):
        pages.append(follower)
        return follower is old or advance(follower)

    old = keeper.serving
    CHANGES["erasure"](rig)
    rig.label("new", "spam", text=NOVEL)
    monkeypatch.setattr(Follower, "advance", endless)
    monkeypatch.setattr("streamer.service.keeper.time", Clock(pages))
    keeper.work(50)
    assert keeper.serving is not old


class Clock:
    def __init__(self, ticks):
        self.monotonic = self.time = ticks.__len__


def test_another_store_in_the_same_database_is_noticed(rig, keeper):
    with rig.store.db.write() as connection:
        connection.execute(update(schema.generations).values(token="another"))
        generations.begin(connection, "new seed", rig.now)
    with pytest.raises(UsageError, match="another store"):
        keeper.work(0)


def test_a_deleted_snapshot_is_saved_again(rig, keeper):
    shutil.rmtree(rig.settings.state / "snapshots")
    keeper.close()
    assert Snapshots(rig.settings.state).generations() == [keeper.serving.generation.number]
