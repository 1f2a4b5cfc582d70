"""Deciding campaigns, labelling in bulk, changing rules, and tokens that are limited."""

import time

import pytest

from streamer.store.labels import outcomes
from streamer.store.review import search
from streamer.store.rules import table
from streamer.web.campaigns import LEARNT
from tests.rules.serving import LINE, add_rule, raid
from tests.support.kafka_helpers import wait_until
from tests.web.rig import HAM, SPAM, lose_confirmations

STRAY = f"why is everyone saying {LINE}?"


def post(rig, messages):
    verdicts = rig.api.post("/v1/score", json=messages).raise_for_status().json()
    return [verdict["action"] for verdict in verdicts]


def after_refresh(rig, messages):
    time.sleep(0.3)  # Rules are read four times a second.
    return post(rig, messages)


def varied(size, **fields):
    return [m | {"text": f"{LINE} {n}"} for n, m in enumerate(raid(size, **fields))]


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


def test_one_decision_labels_all_teaches_a_few_and_holds_for_later_copies(rig, store_url):
    rig.start(store=store_url).start_worker()
    post(rig, varied(300))
    one, two = rig.moderator("one").open(), rig.moderator("two").open()
    assert "300 messages from 300 authors" in one.text("#raid")
    assert "250 more texts" in one.text("#unshown")
    assert "Nothing for you" in two.text()
    post(rig, raid(1, f"{LINE} 7", first=300) + raid(1, f"{LINE} unseen", first=301))
    one.submit("/campaign", label="spam")
    assert "You labelled 301 messages spam" in one.text(".last")
    assert "1 message from 1 author" in one.text("#raid")
    sent = rig.feedback()
    assert {(f["id"], f["label"]) for f in sent} == {(f"r{n}", "spam") for n in range(301)}
    assert sum(f["learn"] for f in sent) == LEARNT
    wait_until(lambda: rig.store.counts()[1]["feedback"] == 301)
    assert len(outcomes.window(rig.store, 1000).labelled.outcomes) == LEARNT
    assert len(search.history(rig.store)[0]) == LEARNT

    later = [{"id": "exact", "text": f"{LINE} 7"}, {"id": "near", "text": f"hey {LINE}"}]
    assert after_refresh(rig, later) == ["block", "review"]
    (rule,) = table.listed(rig.store.db, None)
    assert (rule.changed_by, rule.expires_at) == (
        "one",
        pytest.approx(time.time() + 86400, abs=600),
    )

    one.open().submit("/undo")
    assert "302 messages" in one.text("#raid")
    assert table.every(rig.store.db) == []
    wait_until(lambda: rig.store.counts()[1]["feedback"] == 0)
    assert "302 messages" in one.open().text("#raid")
    assert len(search.history(rig.store)[0]) == 2 * LEARNT


def test_an_unticked_text_is_neither_labelled_nor_blocked(rig):
    rig.start()
    post(rig, raid(6) + raid(2, STRAY, first=6))
    one = rig.moderator("one").open()
    first, _ = (box.attributes["value"] for box in one.page.css("[name=ticked_seq]"))
    assert "Nothing was labelled" in one.submit("/campaign", label="spam", ticked_seq=[]).text(
        ".problem"
    )
    # The message that stands for the unticked text stops waiting meanwhile.
    rig.moderator("two").open("/messages/7").submit("/messages/7", label="ham")
    one.submit("/campaign", label="spam", ticked_seq=[first])
    assert sorted(f["id"] for f in rig.feedback()[1:]) == [f"r{n}" for n in range(6)]
    assert (one.text(".lead"), one.text("#raid")) == (STRAY, "")
    assert after_refresh(rig, [{"id": "again", "text": STRAY}]) == ["review"]


def test_a_campaign_that_has_merged_since_it_was_shown_is_shown_again(rig):
    rest = "quickly bring your friends and grab a bonus by midnight"
    rig.start()
    post(rig, raid(1) + raid(5, f"{LINE[-25:]} {rest}", first=1) + raid(7, first=6))
    one = rig.moderator("one").open()
    assert "8 messages" in one.text("#raid")
    post(rig, raid(1, f"{LINE} {rest}", first=13))
    assert "Look at it again" in one.submit("/campaign", label="spam").text("[role=status]")
    assert ("14 messages" in one.text("#raid"), rig.feedback()) == (True, [])


def test_approval_lifts_the_raid_flag_and_nothing_else(rig):
    rig.start()
    post(rig, raid(6, SPAM) + raid(6, first=6))
    one = rig.moderator("one").open()
    one.submit("/campaign", label="ham").submit("/campaign", label="ham")
    add_rule(rig.store, "phrase", "scum")
    later = raid(6, first=20) + raid(1, f"{SPAM} 2", first=30) + raid(1, f"{LINE} scum", first=31)
    assert after_refresh(rig, later) == ["allow"] * 6 + ["review", "block"]
    assert one.open().text("#raid") == ""
    assert "an approved campaign" in one.open("/rules").text("#rules")
    post(rig, raid(5, f"{LINE} evil.example", first=40))
    assert "5 messages" in rig.moderator("two").open().text("#raid")


def test_a_skipped_campaign_goes_to_another_and_an_unconfirmed_decision_can_be_sent_again(rig):
    rig.start()
    post(rig, raid(6))
    one, two = rig.moderator("one").open(), rig.moderator("two")
    assert "Nothing for you" in one.submit("/campaign", to="/skip").text()
    with lose_confirmations():
        assert two.open().submit("/campaign", label="spam").response.status_code == 503
    assert table.every(rig.store.db) == []
    rig.start_worker()
    wait_until(lambda: rig.store.counts()[1]["feedback"] == 6)
    assert "You labelled 6 messages" in two.submit("/campaign", label="spam").text(".last")
    assert len(table.every(rig.store.db)) == 1
    two.submit("/undo")
    assert table.every(rig.store.db) == []


def test_a_limited_moderator_decides_a_campaign_for_their_own_communities_only(rig):
    rig.start()
    post(rig, raid(3, community="a") + raid(4, first=3, community="b") + raid(1, first=7))
    one = rig.moderator("one", communities=("a", "c")).open()
    assert "3 messages from 3 authors" in one.text("#raid")
    assert "4 messages" in rig.moderator("two", communities=("b",)).open().text("#raid")
    assert one.submit("/campaign", label="spam", where="b").response.status_code == 403
    one.open().submit("/campaign", label="spam")
    assert sorted(f["id"] for f in rig.feedback()) == ["r0", "r1", "r2"]
    later = [{"id": f"later {name}", "text": LINE, "community": name} for name in "abc"]
    assert after_refresh(rig, later) == ["block", "allow", "block"]


def test_find_labels_the_ticked_or_all_and_the_model_learns_each_text_once(rig):
    rig.start()
    post(rig, [{"id": n, "text": f"buy {n % 2}", "author": "u"} for n in range(30)])
    one = rig.moderator("one").open("/find", by="author", q="u")
    assert "Nothing was labelled" in one.submit("/find", label="spam").text("[role=status]")
    one.submit("/find", label="ham", seq=["1", "2"]).submit("/undo")
    assert [f["label"] for f in rig.feedback()] == ["ham", "ham", None, None]
    post(rig, [{"id": "unseen", "text": "later", "author": "u"}])
    assert "30 messages spam" in one.submit("/find", label="spam", covers="all").text(".last")
    assert [f["learn"] for f in rig.feedback()[4:]].count(True) == 2


@pytest.fixture
def divided(rig, store_url):
    """One flagged, reported and labelled message in each of `a`, `b` and no community."""
    rig.start(store=store_url).start_worker()
    for name in ("a", "b", None):
        mark = f"secret-{name}"
        sent = [
            {"id": f"{mark}{n}", "text": f"{text} {mark}", "community": name}
            for n, text in enumerate((SPAM, HAM, "prize"))
        ]
        post(rig, sent)
        feedback = [{"id": f"{mark}1", "report": True}, {"id": f"{mark}2", "label": "spam"}]
        rig.api.post("/v1/feedback", json=feedback).raise_for_status()
        add_rule(rig.store, "phrase", f"{mark} rule", community=name or "c")
    wait_until(lambda: len(search.history(rig.store)[0]) == 3)
    return rig


PAGES = (
    "/",
    "/find?q=secret",
    "/history",
    "/rules",
    "/rules/preview?kind=phrase&entry=prize&action=block",
)


def test_a_limited_token_reads_nothing_outside_its_communities(divided):
    post(divided, [{"id": "secret-a0", "text": "edited into secret-b", "community": "b"}])
    one = divided.moderator("one", "admin", ("a",))
    for path in PAGES:
        text = one.open(path).response.text
        assert ("secret-a" in text, "secret-b" in text, "secret-None" in text) == (
            True,
            False,
            False,
        )
    for path in ("/messages/1", "/find?by=id&q=secret-a0"):
        assert "secret-b" not in one.open(path).response.text
    assert "No stored message" in one.open("/find", by="id", q="secret-b2").text()
    assert not one.page.css("#labels")
    assert "last 1 label" in one.open("/quality").text("#labelled")
    for path in ("/messages/4", "/messages/7", "/?community=b", f"{PAGES[-1]}&where=b"):
        assert one.open(path).response.status_code == 403
    seen = set()
    while one.open().page.css("#message"):
        seen.add(one.text(".lead").split()[-1])
        one.submit("/label", to="/skip")
    assert seen == {"secret-a"}


def test_a_limited_token_changes_nothing_outside_its_communities(divided):
    one, before = divided.moderator("one", "admin", ("a",)), divided.feedback()
    add_rule(divided.store, "phrase", "everywhere")
    rule = {"kind": "phrase", "entry": "x", "action": "block"}
    for path, fields, status in (
        ("/label", {"seq": "4", "label": "ham"}, 403),
        ("/messages/4", {"label": "ham"}, 403),
        ("/find", {"seq": ["4", "7"], "label": "ham", "by": "text"}, 200),
        (
            "/find",
            {"covers": "all", "by": "text", "q": "secret-b", "newest": "99", "label": "ham"},
            200,
        ),
        ("/rules", rule, 403),
        ("/rules", rule | {"where": "b"}, 403),
        ("/rules/change", {"name": "phrase:everywhere", "remove": "on"}, 403),
        ("/rules/change", {"name": "phrase:secret-b rule", "where": "b", "remove": "on"}, 422),
    ):
        assert one.open().submit("/sign-out", to=path, **fields).response.status_code == status
    api = divided.client(divided.token("bot", "client", ("a",)))
    for path, record in (
        ("score", {"id": "new", "text": "hi"}),
        ("score", {"id": "new", "text": "hi", "community": "b"}),
        ("score", {"id": "secret-b0", "text": "hi", "community": "a"}),
        ("feedback", {"id": "secret-b0", "label": "ham"}),
        ("feedback", {"id": "secret-None0", "report": True, "community": "a"}),
        ("feedback", {"id": "new", "text": "hi", "label": "ham"}),
    ):
        assert api.post(f"/v1/{path}", json=record).status_code == 403
    assert (divided.feedback(), len(table.every(divided.store.db))) == (before, 4)
    squatted = {"id": "new", "text": "first", "label": "ham", "community": "b"}
    divided.api.post("/v1/feedback", json=squatted).raise_for_status()
    wait_until(lambda: search.history(divided.store, id="new")[0])
    api.post("/v1/score", json={"id": "new", "text": "hi", "community": "a"}).raise_for_status()
    api.post(
        "/v1/feedback", json={"id": "later", "label": "ham", "within": ["a", "b"]}
    ).raise_for_status()
    assert divided.feedback()[-1]["within"] == ["a"]


def test_the_filter_holds_from_page_to_page_until_it_is_cleared(divided):
    one = divided.moderator("one").open("/quality", community="b")
    assert "last 1 label" in one.text("#labelled")
    for path in PAGES[:3]:
        text = one.open(path).response.text
        assert ("secret-a" in text, "secret-b" in text) == (False, True)
    assert "secret-a" in one.open("/history", community="").response.text


def test_only_an_admin_changes_rules(rig):
    rig.start().score(m=SPAM)
    one, rule = rig.moderator("one").open(), {"kind": "phrase", "entry": "prize", "action": "block"}
    assert not one.page.css("#domains")
    assert "1 hit" in one.open("/rules/preview", **rule).text("#preview")
    assert not one.page.css("#preview button")
    assert one.submit("/sign-out", to="/rules", **rule).response.status_code == 403
    admin = rig.moderator("two", "admin").open("/rules/preview", **rule | {"entry": "*a"})
    assert "wildcards" in admin.text(".problem")
    assert admin.page.css_first("[name=entry]").attributes["value"] == "*a"
    assert table.every(rig.store.db) == []
