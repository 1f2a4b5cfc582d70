"""What rules, classes' actions and communities' settings do to stored verdicts."""

import pytest

from streamer.api.use_cases import UseCases
from streamer.errors import UsageError
from streamer.intake.reader import Incoming
from streamer.service.screening import CHECK_SECONDS
from streamer.store import erasing, schema
from streamer.store.labels import outcomes
from streamer.store.review import queue
from streamer.store.rules import hits, table
from streamer.store.rules.editing import Editing
from streamer.text.document import Document
from tests.rules.serving import Worker, add_rule
from tests.store.rig import DAY, HAM, OTHER_SPAM, SAMPLE, SPAM


def test_a_rule_changes_the_action_and_nothing_that_the_model_said(rig):
    worker = Worker(rig)
    before = worker.serve({"id": "a", "text": HAM})[0]
    add_rule(rig.store, "phrase", "the pedals")
    assert CHECK_SECONDS < 1  # The rig's clock moves on by a second for each batch.
    after = worker.serve({"id": "b", "text": HAM})[0]
    assert "rules" not in before
    assert after == before | {"id": "b", "action": "block", "rules": ["phrase:the pedals"]}
    Editing(rig.store.db, "admin").remove("phrase:the pedals", None)
    assert worker.actions(HAM) == ["allow"]
    assert worker.serve({"id": "b", "text": HAM}) == [after]


def test_a_persons_approval_of_a_text_yields_to_a_rule(rig):
    def action():
        batch = [Incoming("again", Document(SPAM, "", "a"))]
        return UseCases(rig.store, rig.settings).preview(batch)[0]["action"]

    rig.seed(SAMPLE[:100])
    assert action() == "review"
    rig.label("m", "ham", text=SPAM, community="a")
    assert action() == "allow"
    add_rule(rig.store, "domain", "prize.example")
    assert action() == "block"


def test_a_rule_ends_at_its_expiry(rig):
    add_rule(rig.store, "phrase", "pedals", expires_at=rig.now + 2.5)
    worker = Worker(rig)
    assert [worker.actions(HAM)[0] for _ in range(3)] == ["block", "block", "allow"]


def test_rules_do_not_flatter_the_figures(rig):
    add_rule(rig.store, "phrase", "pedals")
    add_rule(rig.store, "author", "staff", "allow")
    sent = {"id": "a", "text": HAM}, {"id": "b", "text": SPAM, "author": "staff"}
    assert Worker(rig, block_threshold=0.5).actions(*sent) == ["block", "allow"]
    rig.label("a", "spam"), rig.label("b", "ham")
    served = [outcome.served for outcome in outcomes.window(rig.store, 9).labelled.outcomes]
    assert [(each.label, each.action) for each in served] == [("ham", "allow"), ("spam", "block")]


def test_what_a_rule_decides_is_no_evidence_for_the_models_blocking(rig):
    add_rule(rig.store, "domain", "prize.example")
    Worker(rig, audit_flagged=1).serve(SPAM, OTHER_SPAM)
    assert rig.count(schema.audits) == 1


def test_only_a_share_of_a_rules_blocks_wait_for_a_moderator(rig):
    add_rule(rig.store, "phrase", "pedals")
    add_rule(rig.store, "phrase", "pages", "review")
    Worker(rig).serve(HAM, "the first pages")
    assert queue.length(rig.store.db, 999) == 1
    Worker(rig, audit_flagged=0.25).serve(*[HAM] * 400)
    assert 50 < queue.length(rig.store.db, 999) < 150


def test_shadow_never_blocks_whether_it_is_the_services_or_a_communitys(rig):
    add_rule(rig.store, "phrase", "pedals")
    sent = [{"text": text, "community": name} for name in "ab" for text in (HAM, SPAM)]
    own = {"block_threshold": 0.5, "communities": {"a": {"shadow": True}, "b": {}}}
    assert Worker(rig, **own).actions(*sent) == ["review", "review", "block", "block"]
    assert Worker(rig, **own, shadow=True).actions(*sent) == ["review"] * 4


def test_an_allowed_phrase_excuses_itself_and_not_the_spam_around_it(rig):
    worker, phrase = Worker(rig), "Claim your FREE prize now"
    assert worker.actions(phrase) == ["review"]
    add_rule(rig.store, "phrase", phrase, "allow")
    sent = f"{phrase}!", f"{HAM}. {phrase}", f"{OTHER_SPAM} {phrase}"
    assert worker.actions(*sent) == ["allow", "allow", "review"]


def test_a_class_can_be_held_to_a_milder_action_everywhere_or_in_one_community(rig):
    own = {"lax": {"actions": {"spam": "allow"}}, "strict": {"actions": {"spam": "block"}}}
    worker = Worker(rig, block_threshold=0.5, actions={"spam": "review"}, communities=own)
    verdicts = worker.serve(*({"text": SPAM, "community": name} for name in (None, *own)))
    assert [(v["label"], v["action"]) for v in verdicts] == [
        ("spam", "review"), ("spam", "allow"), ("spam", "block")
    ]  # fmt: skip


def test_an_action_for_an_unknown_class_is_refused(rig):
    with pytest.raises(UsageError, match=r"'sapm'.*spam"):
        Worker(rig, communities={"a": {"actions": {"sapm": "review"}}}).serve(HAM)


def test_a_community_has_its_own_thresholds(rig):
    own = {
        "low": {"threshold": 1e-5},
        "high": {"threshold": 0.999999},
        "b": {"block_threshold": 0.5},
    }
    worker = Worker(rig, communities=own)
    said = {
        name: worker.actions(*({"text": text, "community": name} for text in (HAM, SPAM)))
        for name in (*own, "other")
    }
    assert said == {
        "low": ["review", "review"],
        "high": ["allow", "allow"],
        "b": ["allow", "block"],
        "other": ["allow", "review"],
    }


def test_hits_and_precision_count_each_message_once_and_only_peoples_labels(rig):
    rule, worker = add_rule(rig.store, "phrase", "pedals", shadow=True), Worker(rig)
    sent = [
        {"id": id, "text": f"pedals {id}", "community": id[0]} for id in ("a1", "a2", "a3", "b1")
    ]
    assert worker.actions(*sent, *sent, "no match") == ["allow"] * 9
    for id, label in (("a1", "spam"), ("a2", "ham"), ("b1", "spam")):
        rig.label(id, label)
    rig.label("a3", "spam", automatic=True)
    expected = hits.Tally(4, {"spam": 2, "ham": 1}, pytest.approx(2 / 3))
    assert hits.tallies(rig.store.db, [rule], None) == [expected]
    assert hits.tallies(rig.store.db, [rule], ("b",)) == [(1, {"spam": 1}, 1.0)]
    found = hits.preview(rig.store.db, rule, None, 24)
    assert (found.tally, found.read, found.is_whole) == (expected, 5, True)
    assert [(m.id, truth) for m, truth in found.examples[:2]] == [("a2", "ham"), ("b1", "spam")]
    rig.store.expire_messages(rig.now + 8 * DAY)
    assert rig.count(schema.rule_hits) == 0
    assert hits.tallies(rig.store.db, [rule], None) == [(4, {}, None)]


def test_erasure_keeps_a_rule_on_the_author_and_says_so(rig):
    add_rule(rig.store, "author", "u7")
    assert erasing.erase(rig.store, None, "u7", rig.now).rules_kept == 1
    Editing(rig.store.db, "admin").remove("author:u7", None)
    assert erasing.erase(rig.store, None, "u7", rig.now).rules_kept == 0
    assert len(changes := table.changes(rig.store.db, None, 9)) == 2
    assert "u7" not in str(changes)
