"""Users' reports."""

import pytest

from streamer.errors import Unreadable
from streamer.store import erasing
from streamer.store.review import reports
from streamer.store.schema import reports as table
from streamer.store.schema import waiting
from streamer.web.grouping import next_group
from tests.store.rig import DAY, HAM, OTHER_HAM, OTHER_SPAM, SPAM


def report(rig, id, **fields):
    return rig.label(id, None, report=True, **fields)


def queue(rig):
    """Each item's text and count of reporters, in the order in which moderators get them."""
    items = []
    while group := next_group(rig.store, f"moderator {len(items)}", rig.now):
        items.append((group[0].text, reports.reporters(rig.store.db, group[0].seq)))
    rig.now += DAY  # The claims run out.
    return items


def test_the_most_reported_come_first_and_nothing_is_learnt(rig):
    for id, text in (("once", HAM), ("twice", OTHER_HAM), ("flagged", SPAM), ("no", "hello")):
        rig.send(id, text, audit=id == "flagged")
    assert [report(rig, "once", reporter="u1") for _ in range(3)] == ["reported", *["repeated"] * 2]
    assert [report(rig, "twice", reporter="u1"), report(rig, "twice", moderator="u2")] == [
        "reported"
    ] * 2
    assert queue(rig) == [(OTHER_HAM, 2), (HAM, 1), (SPAM, 0)]
    assert rig.log() == []


def test_a_report_waits_for_its_message(rig):
    fates = [report(rig, "m", reporter=name) for name in ("u1", "u2", "u1")]
    assert fates == ["waiting", "waiting", "repeated"]
    assert rig.undo(id="m") == 0
    rig.send("m", HAM)
    assert (queue(rig), rig.count(waiting), rig.log()) == ([(HAM, 2)], 0, [])


def test_a_report_retracts_nothing_and_reopens_only_what_no_person_ruled_on(rig):
    rig.send("person", HAM)
    rig.send("machine", OTHER_HAM)
    rig.label("person", "ham")
    rig.label("machine", "ham", automatic=True)
    before = rig.standing()
    assert [report(rig, id) for id in ("person", "machine")] == ["reported"] * 2
    assert (queue(rig), rig.standing()) == ([(OTHER_HAM, 1)], before)
    rig.label("machine", "spam")
    assert queue(rig) == []


def test_reports_follow_an_edit(rig):
    rig.send("m", HAM)
    report(rig, "m", reporter="u1")
    rig.send("m", OTHER_HAM)
    assert queue(rig) == [(OTHER_HAM, 1)]
    rig.send("m", "a third text")
    report(rig, "m", reporter="u1")
    report(rig, "m", reporter="u2")
    assert queue(rig) == [("a third text", 2)]


def test_a_report_with_a_label_is_refused(rig):
    with pytest.raises(Unreadable, match="takes no label"):
        rig.label("m", "spam", report=True)


def test_reports_go_with_their_message_and_with_their_reporter(rig):
    for id in ("erased", "kept"):
        rig.send(id, HAM)
    for id in ("erased", "kept", "absent"):
        report(rig, id, reporter="leaver")
        report(rig, id, reporter="stayer")
    erasing.erase(rig.store, "erased", None, rig.now)
    assert (rig.count(table), rig.count(waiting)) == (2, 2)
    assert erasing.erase(rig.store, None, "leaver", rig.now).reports == 2
    assert (rig.count(table), rig.count(waiting)) == (1, 1)
    rig.store.expire_messages(rig.now + 8 * DAY)
    assert rig.count(table) == 0


def test_a_reported_audit_does_not_jump_the_audits_before_it(rig):
    for id, text in (("older", SPAM), ("newer", OTHER_SPAM)):
        rig.send(id, text, audit=True)
    report(rig, "newer")
    assert queue(rig) == [(SPAM, 0), (OTHER_SPAM, 1)]


def test_an_erased_reporter_does_not_come_back_when_the_topic_is_read_again(rig):
    rig.send("m", HAM)
    records = [rig.record(id, None, report=True, reporter="leaver") for id in ("m", "absent")]
    erasing.erase(rig.store, None, "leaver", rig.now)
    assert rig.fates(*records) == ["erased", "erased"]


def test_waiting_reports_leave_room_for_labels(open_rig):
    rig = open_rig(max_waiting=4)
    assert [report(rig, f"m{n}") for n in range(3)] == ["waiting", "waiting", "refused"]
    assert rig.label("m", "spam") == "waiting"
