"""Messages that nobody removed, taken as normal."""

import json

import pytest
from pydantic import ValidationError

from streamer.settings import PolicySettings, Settings
from streamer.store import policies
from streamer.store.labels import outcomes
from streamer.store.labels.silence import label_the_unremoved
from tests.store.rig import HAM, OTHER_HAM, SAMPLE, SPAM

HOUR = 3600
QUIET = {"audit_flagged": 0, "audit_other": 0, "review_budget": 0}


def switch(rig, **policy):
    policy = {"silence_hours": 2, "silence_share": 1} | QUIET | policy
    policies.adopt(rig.store.db, PolicySettings(**policy))


def after(rig, hours):
    """The ids that silence has labelled by then."""
    rig.now += hours * HOUR
    while label_the_unremoved(rig.store, rig.store.policy(), rig.now):
        pass
    return [row.message_id for row in rig.log() if row.moderator == "silence"]


def test_only_what_was_allowed_and_left_alone_for_long_enough_is_taken(rig):
    rig.send("from before", HAM)
    switch(rig, audit_other=1)
    rig.send("audited", HAM)
    switch(rig, block_threshold=0.5)
    assert rig.send("blocked", SPAM)["action"] == "block"
    switch(rig)
    assert rig.send("queued", SPAM)["action"] == "review"
    for id in ("left", "reported", "deleted", "withdrawn", "edited"):
        rig.send(id, HAM)
    rig.send("edited", OTHER_HAM)
    rig.send("empty", " ")
    rig.label("reported", None, report=True)
    rig.label("deleted", "spam", automatic=True)
    rig.label("withdrawn", None)
    assert after(rig, 1.9) == []
    rig.send("young", HAM)
    assert after(rig, 0.2) == ["left"]
    assert after(rig, 2) == ["left", "young"]


def test_it_is_off_by_default_and_starts_afresh_when_switched_on_again(rig):
    switch(rig)
    rig.send("first", HAM)
    policies.adopt(rig.store.db, PolicySettings(**QUIET))
    rig.send("while off", HAM)
    assert after(rig, 99) == []
    switch(rig)
    rig.send("on again", HAM)
    assert after(rig, 3) == ["on again"]


def test_it_is_no_evidence_yields_to_any_label_and_can_be_undone(rig):
    rig.seed(SAMPLE[:60])
    switch(rig)
    before = rig.learnt()
    rig.send("m", HAM)
    deleted_long_ago = rig.record("m", "spam", automatic=True, timestamp=rig.now - 5)
    after(rig, 3)
    assert rig.standing() == [("m", HAM, "ham")] and rig.learnt() != before
    assert outcomes.window(rig.store, 100).labelled.outcomes == []
    assert not rig.model().approvals.is_approved(rig.log()[-1].document)
    assert rig.undo(moderator="silence") == 1
    assert (rig.learnt(), after(rig, 3)) == (before, ["m"])
    rig.undo(False, moderator="silence")
    rig.deliver(deleted_long_ago)
    assert rig.standing() == [("m", HAM, "spam")]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [({"silence_share": 0.25}, 300), ({"silence_per_hour": 200}, 600), ({}, 1200)],
)
def test_the_sample_has_its_share_and_its_hourly_limit(rig, policy, expected):
    switch(rig, **{"silence_per_hour": 9999} | policy)
    served = rig.serve([{"id": f"m{n}", "text": HAM} for n in range(1200)])
    assert {json.loads(verdict)["action"] for verdict in served.verdicts} == {"allow"}
    assert len(after(rig, 2.1)) == pytest.approx(expected, abs=0 if expected == 1200 else 90)


@pytest.mark.parametrize("retention", [{"keep": "reviewed"}, {"days": 1}])
def test_it_is_refused_where_no_message_would_be_left_to_label(retention):
    with pytest.raises(ValidationError, match="silence_hours needs"):
        Settings(policy={"silence_hours": 24}, retention=retention)
