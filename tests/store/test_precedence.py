"""Which of the labels on one text count in the figures, and which the model learns."""

from itertools import permutations

import pytest

from streamer.store import schema
from streamer.store.labels import log, outcomes
from tests.store.lasting import stored
from tests.store.rig import HAM, SPAM, START


def examples(rig):
    with rig.store.db.read() as connection:
        page = log.page(connection, rig.store.head().generation, "feedback", 0, limit=1000)
    return [(e.truth, e.replaces, e.automatic) for e in page.examples]


def figures(rig):
    return [outcome.truth for outcome in outcomes.window(rig.store, 100).labelled.outcomes]


@pytest.mark.parametrize("later", ["ham", "spam", None])
def test_a_label_for_the_metrics_leaves_the_training_as_it_was(rig, later):
    rig.send("m", SPAM)
    rig.label("m", "spam")
    taught = rig.learnt()
    assert rig.label("m", later, learn=False) == "learnt"
    assert (rig.standing(), rig.learnt()) == ([("m", SPAM, "spam")], taught)
    assert (figures(rig), rig.store.head().stale_since) == ([later] if later else [], None)
    assert rig.label("m", "spam") == "learnt"
    assert (rig.standing(), figures(rig)) == ([("m", SPAM, "spam")], ["spam"])
    rig.label("m", None)
    assert (rig.standing(), figures(rig)) == ([], [])


def test_the_figures_and_the_training_each_take_their_latest_in_any_order(rig):
    said = [(1, "ham", True), (2, "spam", True), (3, "ham", False), (0, "spam", False)]
    orders = list(permutations(said))
    rig.serve([{"id": id, "text": HAM} for id in range(len(orders))])
    for step in zip(*orders, strict=True):
        rig.fates(
            *(
                rig.record(id, label, timestamp=START + at, learn=learn)
                for id, (at, label, learn) in enumerate(step)
            )
        )
    assert [truth for *_, truth in rig.standing()] == ["spam"] * len(orders)
    assert figures(rig) == ["ham"] * len(orders)


@pytest.mark.parametrize("machines", ["ham", "spam", None])
def test_a_machine_never_overrides_or_retracts_a_person(rig, machines):
    rig.send("m", HAM)
    rig.label("m", "ham", moderator="one")
    assert rig.label("m", machines, automatic=True) == "repeated"
    assert (examples(rig), figures(rig)) == ([("ham", None, False)], ["ham"])
    rig.undo(moderator="one")
    assert examples(rig) == ([(machines, None, True)] if machines else [])


@pytest.mark.parametrize(
    ("persons", "learn", "taught"),
    [("ham", True, "ham"), ("spam", True, "spam"), (None, True, None), ("ham", False, None)],
)
def test_a_person_overrides_a_machine_whatever_the_times(rig, persons, learn, taught):
    rig.send("m", HAM)
    rig.label("m", "spam", automatic=True, timestamp=START)
    assert rig.label("m", persons, learn=learn, timestamp=START - 100) == "learnt"
    assert rig.label("m", "spam", automatic=True) == "repeated"
    assert examples(rig) == [("spam", None, True), (taught, "spam", False)]
    assert figures(rig) == ([persons] if persons else [])


def test_a_person_who_says_just_what_a_machine_said_is_no_redelivery(rig):
    records = [rig.record("m", "spam", timestamp=START, automatic=a) for a in (True, False)]
    assert rig.fates(*records, *records) == ["waiting", "waiting", "repeated", "repeated"]
    rig.send("m", SPAM)
    assert examples(rig) == [("spam", None, True), ("spam", "spam", False)]
    assert rig.count(schema.waiting) == 0


def test_a_machine_answers_no_audit_and_leaves_the_message_in_the_queue(rig):
    rig.send("audited", SPAM, audit=True)
    rig.send("flagged", SPAM)
    for id in ("audited", "flagged"):
        assert rig.label(id, "spam", audit=True, automatic=True) == "learnt"
    assert [message.queued for message in stored(rig.store, ["audited", "flagged"])] == [True] * 2
    assert not any(row.answer or row.audit for row in rig.log())
