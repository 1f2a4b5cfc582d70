import re
import time
from unittest.mock import Mock

import pytest

from streamer.errors import Unavailable
from streamer.quality.outcomes import Outcome, Traffic
from streamer.store import roster
from streamer.store.labels.outcomes import Basis, Window
from streamer.store.review import search, tokens
from streamer.task import DEFAULT_TASK, Task
from streamer.verdict import Served
from streamer.web.cards import label_of
from streamer.web.scorer import Scorer
from streamer.web.sessions import cookie_name
from streamer.web.tradeoffs import tradeoffs
from tests.support.kafka_helpers import wait_until
from tests.web.rig import ALL_AUDITS, HAM, MANY_CLASSES, MANY_TAGS, OTHER_SPAM, SPAM, Moderator, Rig


def test_forms_from_elsewhere_are_refused(rig):
    rig.start().score(a=SPAM)
    one, two = rig.moderator("one"), rig.moderator("two")
    proof, other = (m.page.css_first("[name=proof]").attributes["value"] for m in (one, two))
    for given, headers in [
        ("", {}),
        (other, {}),
        (proof, {"Origin": "http://elsewhere.example"}),
        (proof, {"Origin": "null"}),
        (proof, {"Sec-Fetch-Site": "same-site"}),
    ]:
        form = {"proof": given, "seq": 1, "label": "ham"}
        assert one.http.post("/label", data=form, headers=headers).status_code == 403
    foreign = {"Origin": "http://elsewhere.example"}
    signing_in = rig.client().post("/sign-in", data={"token": rig.first_token}, headers=foreign)
    assert (signing_in.status_code, rig.feedback()) == (403, [])


def test_a_session_ends_with_its_token_or_on_signing_out(rig):
    rig.start().score(a=SPAM)
    one, two = rig.moderator("one"), rig.moderator("two")
    assert re.search("HttpOnly.*SameSite=lax", one.response.history[0].headers["set-cookie"])
    session = one.http.cookies[cookie_name(rig.store)]
    one.submit("/sign-out").http.cookies.set(cookie_name(rig.store), session)
    assert two.open().text(".lead") == SPAM
    tokens.revoke(rig.store, "two", 0)
    assert one.open().text("h1") == two.open().text("h1") == "Sign in"


def test_signing_in_leads_on_to_the_page_asked_for_and_never_to_another_server(rig):
    browser = rig.start().client()
    one = Moderator(browser, "mistyped").open("/find", by="id", q="a&b é")
    one.submit("/sign-in", token="mistyped").submit("/sign-in", token=rig.first_token)
    assert one.page.css_first("[name=q]").attributes["value"] == "a&b é"
    for target in ("//x.example", "/\\x.example", "/\t/x.example", "https://x.example", "x", "/\n"):
        form = {"token": rig.first_token, "next": target}
        answer = browser.post("/sign-in", data=form, follow_redirects=False)
        assert answer.headers["location"] == "/", target


def test_the_pages_say_when_no_worker_is_learning(rig):
    one = rig.start().moderator("one")
    wait_until(lambda: roster.holders(rig.store))  # The review server's own model is no worker.
    roster.report(rig.store, roster.Holder("worker-0", "host", "place", 1, time.time() - 3600))
    for path in ("/", "/history", "/quality"):
        assert "No worker is running" in one.open(path).text()
    rig.start_worker()
    wait_until(lambda: "No worker is running" not in one.open().text())


def test_servers_on_two_ports_do_not_sign_each_other_out(rig, tmp_path):
    one = rig.start().moderator("one")
    with Rig(tmp_path / "other", rig.settings.kafka, rig.settings.topics) as other:
        browser = other.start().client()
        browser.cookies = one.http.cookies.jar
        assert Moderator(browser, other.first_token).text("h1") == "Queue"
    assert one.open().text("h1") == "Queue"


@pytest.mark.parametrize("fault", [lambda *_: False, lambda *_: 1 / 0], ids=["loading", "broken"])
def test_the_queue_works_without_the_model(rig, monkeypatch, fault):
    rig.start().score(a=SPAM)
    rig.close()
    monkeypatch.setattr("streamer.web.live_model._PAGE_SECONDS", 0.01)
    monkeypatch.setattr("streamer.web.live_model.ModelManager.work", fault)
    one = rig.start().moderator("one")
    assert (one.text(".lead"), one.text(".lead mark")) == (SPAM, "")
    one.submit("/label", label="spam")
    assert [label["id"] for label in rig.feedback()] == ["a"]


def test_find_shows_the_match_and_leads_to_the_authors_other_messages(rig):
    long = f"{HAM} " * 20 + "a Needle (here) " + HAM * 20
    batch = [{"id": n, "text": text, "author": "a&b"} for n, text in enumerate((long, SPAM))]
    rig.start().api.post("/v1/score", json=batch).raise_for_status()
    one = rig.moderator("one").open("/find", q="needle (")
    assert one.text("#found mark") == "Needle ("
    assert one.open("/find", q="thread\ni  mixed").text("#found mark") == "thread I mixed"
    one.open("/find", q="needle (")
    assert one.text("#found .cut").startswith("…") and len(one.text("#found .cut")) < 300
    assert SPAM in one.http.get(one.page.css_first("a.author").attributes["href"]).text


def test_bad_input_gets_a_page_that_says_why_under_the_same_policy(rig):
    rig.start().score(a=SPAM)
    one = rig.moderator("one")
    for step, status, cause in [
        (lambda: one.submit("/label", label="eggs"), 422, "the labels are"),
        (lambda: one.submit("/label", label="ham", seq="9" * 30), 422, "whole numbers"),
        (lambda: one.open("/messages/99"), 404, "not stored"),
        (lambda: one.open(f"/messages/{10**30}"), 422, "seq"),
        (lambda: one.open("/quality", threshold="nan"), 422, "threshold"),
        (lambda: one.open("/try").submit("/try", text="x" * 40_001), 413, "40,000 characters"),
        (lambda: one.open("/try").submit("/try", text="x" * 500_001), 413, "500,000 bytes"),
    ]:
        one.open()
        answer = step().response
        assert (answer.status_code, cause in one.text("[role=alert]")) == (status, True), cause
        assert answer.headers["content-security-policy"].startswith("default-src 'none'")
        assert answer.headers["cache-control"] == "no-store"
    assert rig.feedback() == []


def test_try_it_keeps_a_text_that_it_refuses(rig, monkeypatch):
    one, long = rig.start().moderator("one"), "x" * 40_001
    assert one.open("/try").submit("/try", text=long).text("textarea") == long
    monkeypatch.setattr(Scorer, "replayer", Mock(side_effect=Unavailable("still loading")))
    one.submit("/try", text=SPAM)
    assert (one.text("textarea"), one.response.status_code) == (SPAM, 503)


@pytest.mark.parametrize("task", [(), MANY_CLASSES, MANY_TAGS], ids=["two", "many", "multilabel"])
def test_an_audit_looks_the_same_whatever_its_verdict(rig, task):
    rig.start(*task, policy=ALL_AUDITS)
    one, sources = rig.moderator("mod-1"), []
    for seq, (id, text) in enumerate({"one": SPAM, "two": HAM}.items(), 1):
        (verdict,) = rig.score(**{id: text})
        assert (verdict["audit"], "spam" in label_of(verdict)) == (True, text is SPAM)
        pages = [one.open(f"/messages/{seq}").response, one.open("/find", by="id", q=id).response]
        pages.append(one.open().response)
        source = "".join(page.text for page in pages)
        assert source.count(text) == 3
        sources.append(re.sub(rf"\b{id}\b|\d+( messages?)?", "", source.replace(text, "")))
        one.submit("/label", to="/skip")
    assert sources[0] == sources[1]
    assert "counts as a mistake" in one.submit("/unskip").text(".actions")
    one.submit("/label", label="ham")
    assert [(f["id"], f["revision"], f["audit"]) for f in rig.feedback()] == [("one", 1, True)]


def test_a_label_covers_only_what_was_shown_and_counts_once(rig):
    rig.start().score(a=SPAM, b=f"{SPAM} hurry", c=SPAM)
    one = rig.moderator("one")
    assert (one.text("#covered"), one.text("#group u")) == ("3 messages", "hurry")
    shown = one.page
    rig.score(late=SPAM)
    one.submit("/label", label="spam").page = shown
    assert "Not labelled" in one.submit("/label", label="ham").text("[role=status]")
    assert sorted((f["id"], f["label"]) for f in rig.feedback()) == [(id, "spam") for id in "abc"]


@pytest.mark.parametrize(("to", "left"), [("/label", 2), ("/skip", 3)])
def test_an_unticked_text_stays_out_of_the_campaigns_later_groups(rig, to, left):
    question = f"Is this a scam? {SPAM}"
    rig.start().score(asked=question, a=SPAM)
    one = rig.moderator("one")
    assert one.text("#covered") == "2 messages"
    one.submit("/label", to=to, label="spam", seq="2")
    rig.score(again=question, b=SPAM, c=f"{SPAM} hurry")
    two = rig.moderator("two")
    assert (two.text("#covered"), "scam" in two.text()) == (f"{left} messages", False)


def test_a_label_with_nothing_ticked_is_refused(rig):
    rig.start().score(a=f"{SPAM} hurry", b=SPAM)
    one = rig.moderator("one").submit("/label", label="spam", seq=[])
    assert (one.response.status_code, "Tick" in one.text("[role=alert]")) == (422, True)
    assert (one.text("#group u"), rig.feedback()) == ("hurry", [])


def test_an_edited_message_shows_its_other_text(rig):
    rig.start().score(a=SPAM)
    rig.score(a=HAM)
    one = rig.moderator("one")
    assert (one.text(".lead"), one.text(".edit .text")) == (HAM, SPAM)
    assert "edited since" in one.open("/messages/1").text(".edit")
    assert (one.text(".lead"), one.text(".edit .text")) == (SPAM, HAM)


def test_a_found_message_is_corrected_and_shows_in_history_and_quality(rig):
    rig.start().start_worker()
    rig.score(**{"a/b?c&d": HAM, "other": OTHER_SPAM})
    one = rig.moderator("one").open("/find", q=" PEDALS again ")
    path = one.page.css_first("#found a").attributes["href"]
    assert "Labelled spam by one" in one.open(path).submit(path, label="spam").text(".standing")
    wait_until(lambda: f"spam by one stands {HAM}" in one.open("/history").text("#labels"))
    by_id = one.page.css_first('#labels a[href^="/find"]').attributes["href"]
    assert HAM in one.http.get(by_id).text
    assert "too high. From the last 1 label," in one.open("/quality", threshold=0).text("#labelled")
    assert "0 of 1 labels call a message normal" in one.text("#labelled .notice")
    assert one.text("#thresholds .chosen td") == "– – – –"
    other = one.open("/find", q=OTHER_SPAM).page.css_first("#found a").attributes["href"]
    one.open(other).submit(other, label="ham")
    wait_until(lambda: "From the last 2 labels," in one.open("/quality", threshold=0).text())
    assert one.text("#thresholds .chosen td") == "100.0% 50.0% 100.0% 100.0%"
    assert re.search(r"spam\s*0% \(0%–\d+%\) 0% \(0%–\d+%\) 1", one.text("#labelled tr"))


def test_quality_lists_drift_from_the_newest_and_the_block_threshold(rig, monkeypatch):
    standing = Scorer.model_state
    monkeypatch.setattr(Scorer, "model_state", lambda *a: standing(*a)._replace(drifts=[0, 86400]))
    one = rig.start(policy={"block_threshold": 0.9}).moderator("one").open("/quality")
    assert re.findall(r"1970-\S+", one.text("#drift")) == ["1970-01-02", "1970-01-01"]
    assert "from a score of 0.900" in one.text("#blocking")


def kind_of(row):
    return "ham" if row["label"] == "ham" else "link" if "http" in row["text"] else "pitch"


KINDS = {
    "multiclass": (
        Task(kind="multiclass", classes=("ham", "link", "pitch"), normal="ham"),
        kind_of,
    ),
    "ordinal": (Task(kind="ordinal", classes=("ham", "pitch", "link"), normal="ham"), kind_of),
    "routing": (Task(kind="multiclass", classes=("ham", "link", "pitch")), kind_of),
    "multilabel": (
        Task(kind="multilabel", classes=("link", "pitch")),
        lambda row: {"link": kind_of(row) == "link", "pitch": row["label"] == "spam"},
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_page_works_for_every_kind_of_task(rig, kind):
    rig.start(*KINDS[kind], policy=ALL_AUDITS).start_worker()
    rig.score(b=HAM, a=SPAM)
    one = rig.moderator("one")
    for label in (["link"], []) if kind == "multilabel" else ("link", "ham"):
        one.submit("/label", **{"labels" if kind == "multilabel" else "label": label})
    wait_until(lambda: len(search.history(rig.store)[0]) == 2)
    assert one.open("/messages/2").text(".standing") == "Labelled link by one"
    assert one.text(".lead mark") and one.text("#message .score")
    assert one.open("/messages/1").text("#message .score")
    assert "From the last 2 labels" in one.open("/quality").text("#audit")
    wait_until(lambda: "link" in one.open("/try").submit("/try", text=SPAM).text(".said"), 30)
    assert one.open().submit("/undo").text(".lead") == HAM


def test_other_thresholds_weigh_each_audit_by_the_traffic_it_stands_for():
    def answer(score, truth):
        return Outcome(Served("spam" if score > 0.5 else "ham", score, "allow", {}, 0.1), truth)

    flagged = [answer(0.9, "spam"), answer(0.6, "ham")]
    answers = [*flagged, answer(0.3, "spam"), answer(0.1, "ham")]
    traffic = Traffic(flagged=20, other=180, audits=4, other_audits=2)
    tables = tradeoffs(Window(DEFAULT_TASK, *[Basis(answers, traffic)] * 2), [0.5])
    assert tables["labelled"] == [(0.5, 0.5, 0.5, 0.5, 0.5)]
    assert tables["audit"][0] == pytest.approx((0.5, 0.1, 0.5, 0.1, 0.1))
    tables = tradeoffs(Window(DEFAULT_TASK, *[Basis(flagged, traffic)] * 2), [0.5])
    assert tables == {"labelled": [(0.5, None, 0.5, None, None)]}


def test_the_passage_that_decided_is_shown_above_a_long_text(rig):
    filler = f"{HAM}. " * 200
    rig.start().score(
        a=f"{filler}WINNER! Claim your FREE prize now, and get your cash reward. {filler}"
    )
    page = rig.moderator("one").open()
    shown = page.text("#message")
    assert "free prize" in shown.partition(HAM)[0]
    assert bool(page.page.css("#message .legend")) == bool(page.page.css("#message mark"))
