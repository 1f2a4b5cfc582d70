import pytest

from streamer.api.classes import remove_class, rename_class
from streamer.errors import UsageError
from streamer.store.review import search
from tests.support.kafka_helpers import unique, wait_until
from tests.web.rig import HAM, OTHER_SPAM, SPAM


def test_a_decision_from_before_a_rename_is_undone_after_it(floor):
    floor.arrive(a=SPAM)
    floor.label("one", "spam")
    floor.work()
    floor.correct("two", "a", "ham")
    rename_class(floor.store, "ham", "fine", None)
    rename_class(floor.store, "spam", "junk", None)
    floor.work()
    assert floor.standing("a") == [(b'"fine"', True)]
    assert len(floor.undo("two")) == 1
    floor.work()
    assert floor.standing("a") == [(b'"junk"', True)]


def test_a_decision_that_a_rename_overtook_can_be_undone(floor):
    floor.arrive(a=SPAM)
    rename_class(floor.store, "spam", "junk", None)
    floor.label("one", "spam")
    floor.work()
    assert len(floor.undo("one")) == 1
    floor.work()
    assert (floor.standing("a"), floor.ids("one")) == ([], ["a"])


def test_a_class_stays_while_a_decision_for_it_is_on_its_way(floor):
    floor.store.add_class("scam", floor.now)
    floor.arrive(a=SPAM)
    floor.label("one", "scam")
    with pytest.raises(UsageError, match="1 not yet logged"):
        remove_class(floor.store, "scam")


def test_the_pages_and_a_worker_run_through_a_rename_and_a_merge(floor, rig):
    rig.start(store=floor.context.settings.store).start_worker()
    rig.score(a=SPAM, b=HAM)
    moderator = rig.moderator("one")
    rename_class(rig.store, "spam", "junk", None)
    rename_class(rig.store, "ham", "fine", None)
    wait_until(lambda: rig.score(**{unique("m"): HAM})[0]["label"] == "fine")
    assert moderator.open().text(".said") == "spam"
    assert moderator.page.css("mark")
    moderator.submit("/label", label="junk")
    wait_until(lambda: search.history(rig.store, id="a")[0])
    assert search.history(rig.store, id="a")[0][0].truth == b'"junk"'
    rig.score(d=OTHER_SPAM)
    rig.store.add_class("scam", 0.0)
    rename_class(rig.store, "junk", "fine", None)
    for path in ("/", "/messages/1", "/messages/2", "/history", "/quality"):
        assert moderator.open(path).response.status_code == 200
