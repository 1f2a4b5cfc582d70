"""What the store keeps for an appeal or a request for data, and for how long."""

import json

import pytest
from pydantic import ValidationError

from streamer.api.appeals import look_up
from streamer.api.exporting import records_of
from streamer.api.rules import written_rule
from streamer.settings.records import RetentionSettings
from streamer.store import erasing, schema
from streamer.store.messages import expiry
from streamer.store.review import search
from streamer.store.rules import editing
from tests.rules.serving import Worker, add_rule, raid
from tests.store.rig import DAY, HAM, OTHER_HAM, OTHER_SPAM, SPAM


def record(rig, id):
    (message,) = look_up(rig.store, id)["messages"]
    return message


def stored_ids(rig):
    return set(
        rig.store.db.values(schema.messages.select().with_only_columns(schema.messages.c.id))
    )


def test_a_lookup_gives_the_thresholds_of_then_and_not_of_today(rig):
    (verdict,) = Worker(rig, block_threshold=0.6).serve({"id": "then", "text": SPAM})
    Worker(rig, block_threshold=1).serve({"id": "now", "text": OTHER_SPAM})
    then = record(rig, "then")
    assert (then["verdict"], verdict["action"]) == (verdict, "block")
    assert (then["thresholds"]["flag"], then["thresholds"]["block"]) == (0.5, 0.6)
    assert record(rig, "now")["thresholds"]["block"] == 1
    assert then["why"][0].startswith("Model 1.0 said spam") and then["why"][2].endswith("was 0.6.")
    assert look_up(rig.store, "never") is None


@pytest.mark.parametrize(
    ("policy", "text", "said"),
    [
        ({}, SPAM, "had not earned"),
        ({"shadow": True, "block_threshold": 0.5}, SPAM, "in shadow"),
        ({"actions": {"spam": "allow"}}, SPAM, "actions did not let"),
        ({"communities": {"c": {"threshold": 0.000001}}}, HAM, "flagging was 0.000001."),
        ({"communities": {"c": {"block_threshold": 0.75}}}, SPAM, "its class was 0.75."),
        ({"block_threshold": 0.5}, f"> {SPAM} {OTHER_SPAM}\n\nthanks", "never blocks on a quote"),
    ],
)
def test_a_lookup_says_what_decided(rig, policy, text, said):
    Worker(rig, **policy).serve(HAM, {"id": "m", "text": text, "community": "c"}, OTHER_SPAM)
    assert said in " ".join(record(rig, "m")["why"])


def test_a_rule_is_shown_as_it_was_even_once_it_is_gone(rig):
    add_rule(rig.store, "phrase", "pedals", "block", name="bikes")
    add_rule(rig.store, "phrase", "thanks", "review", name="trial", shadow=True)
    Worker(rig).serve({"id": "m", "text": HAM})
    rig.store.db.execute(schema.rules.delete())
    found = record(rig, "m")
    assert sorted(tuple(rule.values()) for rule in found["rules"]) == [
        ("bikes", "phrase", "block", False),
        ("trial", "phrase", "review", True),
    ]
    assert found["why"][-1] == "So its action was block. The model's own was allow."


def test_a_raid_is_named_for_its_early_copies_too(rig):
    *_, last = Worker(rig).serve(*raid(5))
    early, late = record(rig, "r0"), record(rig, "r4")
    assert early["campaign"] == late["campaign"] == last["campaign"]["id"]
    assert "After its verdict" in early["why"][-2] and "5 messages by 5 authors" in late["why"][-2]


def test_labels_still_tell_of_an_expired_message_and_a_scope_hides_both(rig):
    verdict = rig.send("m", SPAM, community="a")
    rig.label("m", "ham", moderator="one")
    assert look_up(rig.store, "m", ("b",)) is None
    rig.store.expire_messages(rig.now + 8 * DAY)
    found = look_up(rig.store, "m", ("a",))
    (label,) = found["labels"]
    assert (found["messages"], label["label"], label["moderator"]) == ([], "ham", "one")
    assert label["verdict"] == {key: verdict[key] for key in ("score", "action")}


def test_a_message_of_the_release_is_explained_without_thresholds(open_released):
    found = look_up(open_released("streamer.db").store, "edited")["messages"][0]
    assert found["thresholds"] is None and "kept no thresholds" in " ".join(found["why"])


def test_a_persons_label_answers_an_audit_once_it_has_been_looked_up(rig):
    ids = "appealed", "unseen", "by-machine"
    rig.serve([{"id": id, "text": SPAM} for id in ids], audit=True)
    assert record(rig, "appealed")["unanswered_audit"] and record(rig, "by-machine")
    for id in ids:
        rig.label(id, "ham", automatic=id == "by-machine")
    assert [search.history(rig.store, id=id)[0][0].answer for id in ids] == [True, False, False]
    assert [search.by_id(rig.store, id).messages[0].queued for id in ids] == [False, True, True]
    (audit,) = rig.store.blocking_audits(1)
    assert audit.looked_up and audit.answered_at and not audit.abusive


def test_what_may_be_appealed_outlasts_the_rest(open_rig, monkeypatch):
    monkeypatch.setattr(expiry, "EXPIRY_STEP", 4)
    rig = open_rig(days=7, appeal_days=30)
    add_rule(rig.store, "phrase", "first pages", "block")
    texts = {"plain": HAM, "flagged": SPAM, "ruled": OTHER_HAM, "reported": HAM, "labelled": HAM}
    Worker(rig).serve(*({"id": id, "text": text} for id, text in texts.items()), *raid(5))
    rig.serve([{"id": "edited", "text": text} for text in (SPAM, HAM)])
    rig.label("reported", None, report=True), rig.label("labelled", "ham")
    first = record(rig, "flagged")

    def after(days):
        rig.now += days * DAY
        while rig.store.expire_messages(rig.now):
            pass
        return stored_ids(rig)

    kept = {"flagged", "ruled", "reported", "edited", *(f"r{n}" for n in range(5))}
    assert after(6) == kept | {"plain", "labelled"}
    assert after(2) == kept
    assert record(rig, "flagged") == first
    assert rig.send("flagged", SPAM) == first["verdict"]
    rig.send("later", HAM)
    assert after(8) == kept
    assert after(15) == set()
    assert rig.count(schema.reports) == rig.count(schema.rule_hits) == 0


@pytest.mark.parametrize("step", [1, 10])
def test_a_late_approval_is_still_for_the_mended_text(open_rig, monkeypatch, step):
    monkeypatch.setattr(expiry, "EXPIRY_STEP", step)
    rig = open_rig(days=7, appeal_days=30)
    rig.serve([{"id": "m", "text": text} for text in (OTHER_HAM, SPAM, HAM)])
    rig.now += 8 * DAY
    while rig.store.expire_messages(rig.now):
        pass
    rig.label("m", "ham")
    found = look_up(rig.store, "m")
    assert [each["text"] for each in (*found["messages"], *found["labels"])] == [HAM, SPAM, HAM]


def test_only_workers_expire_what_the_release_stored(rig):
    rig.send("m", HAM)
    assert not rig.store.may_have_workers()
    rig.store.db.execute(schema.messages.update().values(sent_at=None))
    assert rig.store.may_have_workers()


def test_appeals_cannot_be_kept_for_less_than_the_rest():
    with pytest.raises(ValidationError, match="cannot be less"):
        RetentionSettings(days=30, appeal_days=7)


def test_an_export_has_all_of_one_person_and_nothing_of_another(rig):
    mine = "Ann@example.org"
    rig.seed([{"id": "s", "text": "seeded words", "label": "ham", "author": mine.lower()}])
    rig.send("expired", "old words", author=mine)
    rig.label("expired", "spam")
    rig.now += 8 * DAY
    rig.store.expire_messages(rig.now)
    rig.send("shared", "my words", author=mine)
    rig.send("shared", "SECRET of another", author="bob")
    rig.send("other", "SECRET again", author="bob")
    rig.label("shared", "ham", revision=1), rig.label("shared", "spam", revision=2)
    rig.undo(id="shared")
    for id in ("other", "unsent"):
        rig.label(id, None, report=True, reporter=mine)
    rig.label("unsent", None, report=True, reporter="SECRET")
    rig.label("coming", "spam", author=mine)
    editing.Editing(rig.store.db, "admin").add(written_rule("author", [mine, "SECRET"], "review"))

    records = list(records_of(rig.store, mine.upper()))
    assert [(r["record"], r.get("text") or r.get("id")) for r in records] == [
        ("author", None),
        ("message", "my words"),
        ("label", "seeded words"),
        ("label", "old words"),
        ("label", "my words"),
        ("waiting", "unsent"),
        ("waiting", "coming"),
        ("report", "other"),
        ("rule", None),
        ("rule_change", None),
    ]
    assert "SECRET" not in json.dumps(records)
    erasing.erase(rig.store, None, mine, rig.now)
    assert [r["record"] for r in records_of(rig.store, mine)] == ["rule"]
