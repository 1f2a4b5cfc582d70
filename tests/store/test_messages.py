import json

from streamer.store import schema
from streamer.store.messages import expiry, message_index
from tests.store.rig import DAY, HAM, OTHER_HAM, SPAM, START


def test_the_first_verdict_is_final_and_a_redelivery_counts_for_nothing(rig):
    first = rig.send("m", SPAM)
    again = rig.serve([{"id": "m", "text": SPAM}], audit=True)
    assert (json.loads(again.verdicts[0]), again.fresh) == (first, [])
    assert first["audit"] is False
    assert rig.store.traffic_since(0) == (1, 0, 0, 0)


def test_an_edit_is_the_next_revision_and_an_old_text_keeps_its_own(rig):
    stored = rig.serve([{"id": "m", "text": text} for text in (HAM, HAM, SPAM)])
    assert [json.loads(verdict)["revision"] for verdict in stored.verdicts] == [1, 1, 2]
    assert stored.fresh == [0, 2]
    assert [rig.send("m", text)["revision"] for text in (OTHER_HAM, HAM)] == [3, 1]


def test_only_reviewed_and_audited_messages_are_kept_on_request(open_rig):
    rig = open_rig(keep="reviewed")
    assert rig.send("allowed", HAM)["action"] == "allow"
    rig.send("flagged", SPAM)
    rig.send("audited", HAM, audit=True)
    fates = [rig.label(id, "ham") for id in ("allowed", "flagged", "audited")]
    assert fates == ["waiting", "learnt", "learnt"]
    assert rig.store.traffic_since(0) == (1, 2, 1, 1)


def test_a_message_outlives_its_retention_only_in_its_label(rig):
    rig.serve([{"id": "labelled", "text": SPAM}, {"id": "plain", "text": HAM}])
    rig.label("labelled", "spam")
    assert rig.store.expire_messages(START + 7 * DAY) == 0
    rig.now += 8 * DAY
    rig.send("new", HAM)
    assert rig.store.expire_messages(rig.now) == 2
    fates = [rig.label(id, "ham") for id in ("labelled", "plain", "new")]
    assert fates == ["learnt", "waiting", "learnt"]
    assert rig.standing() == [("labelled", SPAM, "ham"), ("new", HAM, "ham")]


def test_messages_are_found_while_the_index_is_swept_and_pruned(rig, monkeypatch):
    monkeypatch.setattr(message_index, "SWEEP_PERIOD", 1024)
    monkeypatch.setattr(expiry, "EXPIRY_STEP", 150)
    sent = [{"id": str(n), "text": "hello"} for n in range(2100)]

    def fresh(part):
        return len(rig.serve(part).fresh)

    for end in range(300, 2101, 300):
        rig.now += DAY
        assert fresh(sent[:end]) == 300
    assert rig.count(schema.settled_keys) > 1000
    while rig.store.expire_messages(rig.now + 5.5 * DAY):
        pass
    assert rig.count(schema.messages) == 600
    assert rig.count(schema.new_keys) + rig.count(schema.settled_keys) < 900
    assert (fresh(sent[1500:]), fresh(sent[:1500])) == (0, 1500)
