"""Labels and undos that Kafka confirms late or never, and whose name an undo uses."""

import pytest

from streamer.store.labels import precedence
from streamer.store.review import decisions, queue, search
from tests.support.kafka_helpers import wait_until
from tests.support.label_log import logged
from tests.web.rig import HAM, OTHER_SPAM, SPAM, TAGS, lose_confirmations

ALL, NONE = None, 0


def test_a_label_that_arrives_unconfirmed_can_be_undone(floor):
    floor.arrive(a=SPAM)
    with floor.unconfirmed(ALL):
        floor.label("one", "ham")
    assert floor.ids("one") == ["a"]
    floor.work()
    assert floor.ids("one") == []
    floor.undo("one")
    floor.work()
    assert (floor.ids("one"), floor.standing("a")) == (["a"], [])


@pytest.mark.parametrize("arriving", [ALL, 1, NONE])
@pytest.mark.parametrize("retry_is_confirmed", [True, False])
def test_a_label_and_its_retry_are_one_decision(floor, arriving, retry_is_confirmed):
    floor.arrive(a=SPAM, b=SPAM)
    with floor.unconfirmed(arriving):
        floor.label("one", "ham")
    if retry_is_confirmed:
        floor.label("one", "spam")
    else:
        with floor.unconfirmed(ALL):
            floor.label("one", "spam")
    floor.work()
    assert floor.ids("one") == []
    assert floor.standing("a") == floor.standing("b") == [(b'"spam"', True)]
    floor.undo("one")
    floor.work()
    assert (floor.ids("one"), floor.standing("a"), floor.standing("b")) == (["b", "a"], [], [])
    assert decisions.next_to_undo(floor.store.db, "one", floor.now) is None


@pytest.mark.parametrize("audit", [False, True])
@pytest.mark.parametrize("delay", [0, 86400])
def test_an_undo_that_arrives_unconfirmed_puts_the_message_back(floor, audit, delay):
    floor.arrive(audit=audit, a=SPAM)
    floor.label("one", "ham")
    floor.work()
    with floor.unconfirmed(ALL):
        floor.undo("one")
    floor.tick(delay)
    assert floor.ids("two") == []
    floor.work()
    assert (floor.ids("one"), floor.standing("a")) == (["a"], [])
    assert decisions.next_to_undo(floor.store.db, "one", floor.now) is None


def test_an_undo_that_never_arrives_leaves_the_label_and_can_be_sent_again(floor):
    floor.arrive(a=SPAM)
    floor.label("one", "ham")
    with floor.unconfirmed(NONE):
        floor.undo("one")
    floor.work()
    assert (floor.ids("one"), floor.standing("a")) == ([], [(b'"ham"', True)])
    floor.undo("one")
    floor.label("one", "spam")
    floor.work()
    assert (floor.ids("one"), queue.length(floor.store.db, 10)) == ([], 0)
    assert floor.standing("a") == [(b'"spam"', True)]


def test_an_undo_that_arrives_twice_takes_back_one_decision(floor):
    floor.arrive(a=SPAM)
    floor.label("one", "ham")
    floor.correct("one", "a", "spam")
    for _ in range(2):
        with floor.unconfirmed(ALL):
            floor.undo("one")
    floor.work()
    assert (floor.ids("one"), floor.standing("a")) == ([], [(b'"ham"', True)])
    assert [change.label.truth for change in floor.undo("one")] == [None]


@pytest.mark.parametrize("author", ["two", None])
def test_undo_restores_a_label_under_its_authors_name(floor, author):
    floor.arrive(a=SPAM)
    floor.report("a", "spam", moderator=author)
    floor.correct("one", "a", "ham")
    floor.undo("one")
    floor.work()
    rows = [(r.truth, r.moderator, r.status) for r in search.history(floor.store, id="a")[0]]
    assert rows[0] == (b'"spam"', author, "stands")
    assert rows[1][:2] == (None, "one")


def test_undo_does_not_pass_a_machines_label_off_as_a_persons(floor):
    floor.arrive(a=SPAM)
    floor.report("a", "spam", moderator="bot", automatic=True)
    floor.label("one", "ham")
    floor.work()
    floor.report("a", "spam", moderator="bot", automatic=True)
    floor.undo("one")
    assert [(f.label, f.moderator) for f in floor.topic.unread] == [(None, "one")]
    floor.work()
    assert floor.ids("one") == ["a"]


def test_undo_restores_the_training_beneath_a_label_for_the_figures(floor):
    floor.arrive(a=SPAM)
    floor.report("a", "spam", moderator="two")
    floor.report("a", "ham", moderator="three", learn=False)
    floor.correct("one", "a", "ham")
    floor.undo("one")
    floor.work()
    found = [logged(floor.store, rows) for rows in (precedence.LEARNT, precedence.STANDS)]
    assert [(r.truth, r.moderator) for (r,) in found] == [(b'"spam"', "two"), (b'"ham"', "three")]


@pytest.mark.parametrize("retry", ["ham", "spam"])
def test_the_page_takes_a_retry_after_the_first_try_has_arrived(rig, retry):
    rig.start().start_worker()
    rig.score(next=OTHER_SPAM, a=SPAM)
    one = rig.moderator("one")
    with lose_confirmations():
        one.submit("/label", label="ham")
    assert "may still arrive" in one.text("[role=alert]")
    wait_until(lambda: search.history(rig.store)[0])
    one.submit("/label", label=retry)
    assert (one.text("[role=status]"), one.text(".lead")) == ("", OTHER_SPAM)
    assert f"1 message {retry}" in one.text(".last")
    assert one.submit("/undo").text(".lead") == SPAM
    assert [label["label"] for label in rig.feedback()] == ["ham", retry, None]


@pytest.mark.parametrize(("path", "action"), [("/", "/label"), ("/messages/1", "/messages/1")])
def test_a_failed_save_keeps_the_ticks_for_the_retry(rig, path, action):
    rig.start(*TAGS).score(a=SPAM, b=HAM)
    one = rig.moderator("one").open(path)
    with lose_confirmations():
        one.submit(action, labels=["insult", "threat"])
    assert one.response.status_code == 503
    one.submit(action)
    assert rig.feedback()[-1]["labels"] == {"insult": True, "spam": False, "threat": True}


def test_a_label_that_is_sent_again_after_it_was_saved_is_no_error(rig):
    rig.start().score(a=SPAM)
    one = rig.moderator("one")
    shown = one.page
    one.submit("/label", label="spam").page = shown
    assert one.submit("/label", label="spam").text("[role=status]") == ""
    assert len(rig.feedback()) == 1
