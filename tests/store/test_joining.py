from itertools import permutations

import pytest

from streamer.store import schema
from streamer.store.labels import log, outcomes
from tests.store.rig import DAY, HAM, OTHER_HAM, OTHER_SPAM, SPAM, START


def test_a_label_joins_its_message_whichever_comes_first(rig):
    rig.send("late", SPAM)
    rig.now += 59
    assert rig.deliver(rig.record("late", "SPAM"))[0] == ("learnt", "", 60)
    assert rig.label("early", "ham") == "waiting"
    assert rig.serve([{"id": "early", "text": HAM}]).joined == 1
    assert rig.standing() == [("late", SPAM, "spam"), ("early", HAM, "ham")]
    assert rig.count(schema.waiting) == 0


def test_a_record_delivered_again_changes_nothing(rig):
    record = rig.record("m", "spam")
    assert rig.fates(record, record) + rig.fates(record) == ["waiting", "repeated", "repeated"]
    rig.send("m", SPAM)
    assert rig.fates(record) == ["repeated"]
    assert len(rig.log()) == 1
    assert rig.label("m", "spam", moderator="another") == "repeated"
    assert [row.status for row in rig.log()] == ["stands", "no effect"]
    assert rig.store.head().stale_since is None


def test_a_label_with_its_text_needs_no_message_and_frees_those_that_wait(rig):
    assert rig.label("a", "ham", timestamp=START + 30) == "waiting"
    assert rig.label("a", "spam", text=SPAM) == "learnt"
    together = rig.record("b", "spam", timestamp=START + 30), rig.record("b", "ham", text=HAM)
    assert rig.fates(*together) == ["learnt", "learnt"]
    assert rig.standing() == [("a", SPAM, "ham"), ("b", HAM, "spam")]
    assert rig.count(schema.waiting) == 0


def test_a_label_goes_to_the_named_revision_else_the_newest_flagged_else_the_newest(rig):
    for id, texts in {"a": (SPAM, OTHER_SPAM, HAM), "b": (HAM, OTHER_HAM)}.items():
        rig.serve([{"id": id, "text": text} for text in texts])
        rig.label(id, "spam")
    rig.label("a", "ham", revision=3)
    assert rig.label("b", "spam", revision=3) == "waiting"
    assert rig.standing() == [
        ("a", OTHER_SPAM, "spam"),
        ("b", OTHER_HAM, "spam"),
        ("a", HAM, "ham"),
    ]
    rig.send("b", SPAM)
    assert rig.standing()[3:] == [("b", SPAM, "spam")]


def test_the_latest_timestamp_wins_in_any_order_of_arrival(rig):
    said = [(1, "spam"), (2, "ham"), (3, "spam")]
    for id, order in enumerate(permutations(said)):
        records = [rig.record(id, label, timestamp=START + at) for at, label in order]
        rig.fates(records[0])
        rig.send(id, HAM)
        rig.fates(*records[1:])
    assert rig.standing() == [(str(id), HAM, "spam") for id in range(6)]


def test_equal_timestamps_go_by_the_place_in_the_topic(rig):
    rig.send("m", HAM)
    first, second = (rig.record("m", label, timestamp=START) for label in ("spam", "ham"))
    assert rig.fates(second) + rig.fates(first) == ["learnt", "repeated"]
    assert rig.standing() == [("m", HAM, "ham")]


def test_a_retraction_holds_against_older_labels_and_not_newer_ones(rig):
    rig.label("m", "spam", text=SPAM)
    delayed = rig.record("m", "ham")
    assert rig.label("m", None) == "learnt"
    rig.fates(delayed)
    assert [row.status for row in rig.log()] == ["replaced", "retraction", "no effect"]
    assert rig.store.head().stale_since == rig.now
    rig.label("m", "ham")
    assert rig.standing() == [("m", SPAM, "ham")]


def test_a_label_that_is_not_to_be_learnt_counts_in_the_metrics_only(rig):
    untaught = rig.learnt()
    rig.send("m", HAM)
    rig.label("m", "spam", learn=False)
    assert rig.learnt() == untaught
    (outcome,) = outcomes.window(rig.store, 10).labelled.outcomes
    assert (outcome[0].label, outcome[1]) == ("ham", "spam")
    rig.label("m", "spam")
    assert rig.learnt() != untaught


def test_an_answer_needs_both_an_audited_verdict_and_the_audit_field(rig):
    rig.send("unasked", SPAM)
    rig.serve([{"id": id, "text": SPAM} for id in ("reported", "both", "mended")], audit=True)
    rig.label("unasked", "spam", audit=True)
    rig.label("reported", "spam")
    rig.label("both", "spam", timestamp=START + 30)
    rig.label("both", "spam", audit=True)
    rig.label("mended", "spam", audit=True)
    rig.label("mended", "ham")
    window = outcomes.window(rig.store, 10)
    assert [truth for _, truth in window.audit.outcomes] == ["spam", "ham"]
    assert len(window.labelled.outcomes) == 4
    assert [truth for _, truth in outcomes.window(rig.store, 1).labelled.outcomes] == ["ham"]


def test_an_unknown_label_is_refused_without_spoiling_its_batch(rig):
    refused, taken = rig.deliver(rig.record("a", "junk"), rig.record("b", "ham", text=HAM))
    assert (refused.fate, taken.fate) == ("refused", "learnt")
    assert "ham, spam" in refused.reason
    assert rig.count(schema.waiting) == 0


def test_waiting_labels_are_limited_and_expire(open_rig):
    rig = open_rig(max_waiting=2, days=1)
    records = [rig.record(id, "spam") for id in "abc"]
    receipts = rig.deliver(*records)
    assert [receipt.fate for receipt in receipts] == ["waiting", "waiting", "refused"]
    assert "retention.max_waiting" in receipts[2].reason
    rig.send("a", SPAM)
    assert rig.store.overdue_labels(rig.now + DAY / 2) == {}
    overdue = rig.store.overdue_labels(rig.now + DAY)
    assert list(overdue.values()) == [records[1]]
    rig.store.drop_waiting(list(overdue))
    assert [rig.label(id, "spam") for id in "def"] == ["waiting", "waiting", "refused"]


def test_each_moderators_last_word_is_set_against_the_model_and_the_others(rig):
    rig.serve([{"id": id, "text": SPAM} for id in "abc"])
    said = "a ham one, a spam one, a spam two, b spam one, b ham two, c ham one, c spam undone"
    for id, label, name in map(str.split, said.split(",")):
        rig.label(id, label, moderator=name)
    rig.undo(moderator="undone")
    found = outcomes.moderators(rig.store)
    assert found == [("one", 3, pytest.approx(1 / 3), 2, 0.5), ("two", 2, 0.5, 2, 0.5)]


def test_long_texts_are_read_back_a_few_at_a_time(rig):
    for number in range(6):
        rig.label(f"m{number}", "spam", text="word " * 300_000)
    with rig.store.db.read() as connection:
        page = log.page(connection, rig.store.head().generation, "feedback", 0, limit=200)
    assert (len(page.examples), page.is_last) == (3, False)
    assert rig.model().planner.labels == 6
