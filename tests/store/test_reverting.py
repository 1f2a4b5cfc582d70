import shutil

import pytest

from streamer.api.classes import rename_class
from streamer.api.reverting import revert
from streamer.errors import UsageError
from streamer.service.configuring import wanted_model
from streamer.service.model_manager import ModelManager
from streamer.settings import ModelSettings
from streamer.store import generations, settings_history
from streamer.store.settings_history import entries
from streamer.task import Task
from tests.pretrained.checkpoints import write_checkpoint
from tests.store.rig import HAM, OTHER_SPAM, SAMPLE, SMALL, SPAM, digests
from tests.store.test_model_manager import catch_up


def start_with(rig, **model):
    """What a worker does with its settings when it starts. Returns those then in force."""
    settings = rig.settings.model_copy(update={"model": ModelSettings(**model)})
    return rig.store.configure(None, wanted_model(settings), rig.now).settings


def go_back(rig, *arguments):
    return revert(rig.store, ModelSettings(), *arguments)


def test_history_has_only_the_generations_that_changed_a_setting(rig):
    rig.seed(SAMPLE[:40])
    start_with(rig, learning_rate=0.3, stop_words=["a"])
    rig.store.add_class("phishing", rig.now)
    assert [(e.number, e.reason, e.changes) for e in entries(rig.store.db)] == [
        (1, "new store", {}),
        (2, "new settings", {"hash_bits": (22, 14)}),
        (4, "new settings", {"learning_rate": (0.6, 0.3), "stop_words": ((), ("a",))}),
    ]


def test_a_running_worker_gets_the_model_of_a_store_that_never_changed(rig, open_rig):
    unchanged = open_rig(other=True)
    for each in (rig, unchanged):
        each.seed(SAMPLE[:100])
        each.label("before", "spam", text=SPAM)
    start_with(rig, learning_rate=0.1, stemming="english")
    manager = catch_up(ModelManager(rig.store, rig.settings.state))
    for each in (rig, unchanged):
        each.label("since", "ham", text=HAM)
    assert digests(catch_up(manager).serving.model) != unchanged.learnt()
    assert go_back(rig).changes == {"learning_rate": (0.1, 0.6), "stemming": ("english", None)}
    assert digests(catch_up(manager).serving.model) == unchanged.learnt()


def test_evidence_for_blocking_lapses_only_if_something_changes(rig):
    start_with(rig, learning_rate=0.3)
    rig.send("m1", OTHER_SPAM, audit=True)
    for entry, lapses in ((3, False), (2, True)):
        go_back(rig, entry)
        with rig.store.db.read() as connection:
            newest = generations.newest(connection).number
            assert (generations.evidence_generation(connection, newest) != 3) == lapses


def test_a_restart_with_the_old_settings_does_not_undo_a_revert(rig, caplog):
    start_with(rig, learning_rate=0.3)
    start_with(rig, learning_rate=0.2)
    go_back(rig)
    go_back(rig, 2)
    for stale in (0.2, 0.3):
        assert start_with(rig, learning_rate=stale) == SMALL
    assert "ignoring model.learning_rate = 0.2" in caplog.text and "revert 4 --only" in caplog.text
    assert start_with(rig, learning_rate=0.2, loss="hinge").loss == "hinge"
    assert start_with(rig, learning_rate=0.2).learning_rate == 0.6
    go_back(rig, 4)
    assert start_with(rig, learning_rate=0.2).learning_rate == 0.2


def test_one_setting_comes_back_alone(rig):
    start_with(rig, learning_rate=0.3, stop_words=["a"], ngram_min=1, ngram_max=1)
    go_back(rig)
    start_with(rig, loss="hinge")
    assert go_back(rig, 3, ["model.learning_rate"]).changes == {"learning_rate": (0.6, 0.3)}
    now = start_with(rig, learning_rate=0.3, stop_words=["a"], loss="hinge")
    assert (now.learning_rate, now.stop_words, now.loss) == (0.3, (), "hinge")
    for key, said in (("learnig_rate", "no setting"), ("ngram_max", "ngram_min is above")):
        with pytest.raises(UsageError, match=said):
            go_back(rig, 3, [key])


def test_a_new_value_applies_after_a_revert_and_ends_it(rig):
    start_with(rig, learning_rate=0.3)
    go_back(rig)
    for rate in (0.4, 0.3):
        assert start_with(rig, learning_rate=rate).learning_rate == rate


def test_a_weight_for_a_class_that_is_gone_is_dropped_only_when_asked(rig):
    start_with(rig, class_weights={"spam": 3, "HAM": 2})
    task = Task.of(["ham", "abuse"], "ham")
    rig.store.configure(task, ModelSettings(class_weights={}), rig.now)
    assert go_back(rig).changes == {"class_weights": ({}, {"HAM": 2})}


def test_a_rename_is_no_change_of_settings_and_undoes_no_revert(rig):
    start_with(rig, class_weights={"spam": 3})
    start_with(rig, class_weights={"spam": 5})
    rename_class(rig.store, "spam", "junk", None)
    assert go_back(rig).changes == {"class_weights": ({"junk": 5}, {"junk": 3})}
    assert start_with(rig, class_weights={"spam": 5}).class_weights == {"junk": 3}


def test_a_change_made_meanwhile_is_not_overwritten(rig):
    seen = rig.store.head().generation
    start_with(rig, learning_rate=0.3)
    with pytest.raises(UsageError, match="just changed"):
        settings_history.revert(rig.store.db, seen, ModelSettings(), rig.now)


def test_a_pretrained_model_must_load_before_the_store_changes(rig, extra, tmp_path):
    gone = ModelSettings(pretrained=str(tmp_path / "gone"), pretrained_revision="0" * 40)
    rig.store.configure(None, gone, rig.now)
    start_with(rig, pretrained="none")
    before = rig.store.head()
    with pytest.raises(UsageError, match="does not exist"):
        go_back(rig)
    assert rig.store.head() == before


def test_a_pretrained_model_that_was_reverted_is_not_even_fetched(rig, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    first = start_with(rig, pretrained=str(folder))
    write_checkpoint(folder, seed=1)
    assert start_with(rig, pretrained=str(folder)) != first
    go_back(rig)
    assert start_with(rig, pretrained=str(folder)) == first
    go_back(rig, 2)
    shutil.rmtree(folder)
    assert start_with(rig, pretrained=str(folder)) == SMALL
