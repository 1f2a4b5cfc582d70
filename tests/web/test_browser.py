"""A moderator at a keyboard, in Chromium, with a worker and a broker behind the page."""

import threading

import pytest
from playwright.sync_api import expect

from streamer.store.review import search
from streamer.task import Task
from streamer.web.context import WebContext
from tests.support.kafka_helpers import produce, wait_until
from tests.web.browsing import PHONE, press, sign_in, wait_for_pause
from tests.web.rig import (
    ALL_AUDITS,
    HAM,
    MANY_CLASSES,
    MANY_TAGS,
    OTHER_SPAM,
    SPAM,
    TAGS,
    lose_confirmations,
)

QUESTION = f"Is this a scam? {SPAM}"


def test_a_label_changes_a_like_messages_score_and_undo_changes_it_back(rig, page):
    rig.start().start_worker()
    produce(rig.settings.kafka, rig.settings.topics.messages, [{"id": "m1", "text": SPAM}])
    wait_until(lambda: search.by_id(rig.store, "m1").messages)
    sign_in(page, rig)
    trial = page.context.new_page()

    def like_score():
        trial.goto(f"{rig.url}/try")
        trial.get_by_label("Text to score").fill(f"{SPAM} today")
        trial.get_by_role("button", name="Score").click()
        return float(trial.locator("#verdict .score").inner_text())

    before = like_score()
    assert before > 0.8
    page.reload()  # The model has loaded by now.
    expect(page.locator(".lead mark").first).to_be_visible()
    press(page, "1")
    expect(page.get_by_text("Nothing for you right now")).to_be_visible()
    wait_until(lambda: like_score() < before - 0.2)
    press(page, "u")
    expect(page.locator(".lead")).to_have_text(SPAM)
    wait_until(lambda: like_score() > before - 0.1)
    sent = [(f["id"], f["revision"], f["label"], f["moderator"]) for f in rig.feedback()]
    assert sent == [("m1", 1, "ham", "moderator"), ("m1", 1, None, "moderator")]


def test_markup_is_only_ever_text(rig, page):
    rig.start(policy=ALL_AUDITS).start_worker()
    markup = (
        f'"></textarea><script>alert(1)</script><img src="{rig.url}/pixel" onerror=alert(2)>'
        f'<a href="{rig.url}/lure">FREE prize</a> {{{{ 7 * 7 }}}} &lt;'
    )
    batch = [
        {"id": markup, "text": markup, "author": markup, "channel": markup},
        {"id": "mail", "email": f"Content-Type: text/html\n\n<p>Dear friend</p>{markup}"},
    ]
    rig.api.post("/v1/score", json=batch).raise_for_status()
    events, fetched = [], set()
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: events.append(line.text) if "Policy" in line.text else None)
    page.on("request", lambda request: fetched.add(request.url))

    def shows(text):
        expect(page.locator("main .text").first).to_contain_text(text)
        assert page.locator("main :is(script, img, a[href$='/lure'])").count() == 0

    sign_in(page, rig)
    shows("Dear friend")
    press(page, "2")
    shows(markup)
    press(page, "2")
    wait_until(lambda: len(search.history(rig.store)[0]) == 2)
    for path in ("/messages/1", "/find?by=text&q=alert(2)", "/history"):
        page.goto(rig.url + path)
        shows(markup)
    page.goto(f"{rig.url}/try")
    page.get_by_label("Text to score").fill(markup)
    page.get_by_role("button", name="Score").click()
    shows(markup)
    expect(page.get_by_label("Text to score")).to_have_value(markup)
    for path in ("/quality", "/docs"):
        page.goto(rig.url + path)
    assert events == []
    assert all(url.startswith(rig.url) and "/pixel" not in url for url in fetched)


def test_a_group_is_trimmed_by_keyboard_and_fits_a_phone(rig, page):
    rig.start().score(c=f"{SPAM} {'x' * 90}", other=OTHER_SPAM, b=f"{SPAM} lol", a=SPAM)
    page.set_viewport_size(PHONE)
    sign_in(page, rig)
    expect(page.locator("#covered")).to_have_text("3 messages")
    expect(page.get_by_role("button", name="spam")).to_be_in_viewport()
    page.get_by_role("checkbox", name="lol").focus()
    page.keyboard.press("Space")
    page.keyboard.press("Enter")
    expect(page.locator("#covered")).to_have_text("2 messages")
    other = page.context.new_page()
    other.set_viewport_size(page.viewport_size)
    for path in ("/find?q=prize", "/messages/1", "/history", "/quality", "/try", "/docs"):
        other.goto(rig.url + path)
        assert other.locator("html").evaluate("root => root.scrollWidth") == 360, path
    assert page.locator("html").evaluate("root => root.scrollWidth") == 360
    press(page, "2")
    expect(page.locator(".lead")).to_have_text(f"{SPAM} lol")
    press(page, "s")
    expect(page.locator(".lead")).to_have_text(OTHER_SPAM)
    assert sorted((f["id"], f["label"]) for f in rig.feedback()) == [("a", "spam"), ("c", "spam")]


def test_several_labels_are_ticked_by_number(rig, page):
    rig.start(*TAGS, policy=ALL_AUDITS).score(a=HAM)
    sign_in(page, rig)
    page.keyboard.type("1232")
    press(page, "Enter")
    assert rig.feedback()[0]["labels"] == {"insult": True, "spam": False, "threat": True}


def test_a_class_past_the_ninth_is_chosen_by_typing_its_name(rig, page):
    task = Task(kind="multiclass", classes=("ham", "spam", *"abcdefg", "sales", "support"))
    rig.start(task, policy=ALL_AUDITS).score(a=HAM)
    sign_in(page, rig)
    page.keyboard.type("/su")
    press(page, "Enter")
    assert rig.feedback()[0]["label"] == "support"


def labelled(rig):
    return sorted((f["id"], f.get("label") or f["labels"]) for f in rig.feedback())


def test_a_groups_first_text_is_unticked_with_its_copies(rig, page):
    rig.start().score(a=SPAM, b=SPAM, copy=QUESTION, asked=QUESTION)
    sign_in(page, rig)
    expect(page.locator(".lead")).to_have_text(QUESTION)
    page.locator("[name=seq]").first.uncheck(timeout=5000)
    expect(page.locator("#covered")).to_have_text("2 messages")
    press(page, "2")
    expect(page.locator(".lead")).to_have_text(QUESTION)
    press(page, "1")
    assert labelled(rig) == [("a", "spam"), ("asked", "ham"), ("b", "spam"), ("copy", "ham")]


def test_ticks_outlast_back_and_a_failed_save_and_end_with_their_item(rig, page):
    rig.start(*TAGS).score(asked=QUESTION, a=SPAM)
    sign_in(page, rig)
    page.get_by_role("checkbox", name="scam").uncheck()
    page.keyboard.press("3")
    page.get_by_role("link", name="asked").click()
    page.go_back()
    expect(page.locator("#covered")).to_have_text("1 message")
    with lose_confirmations():
        press(page, "Enter")
    press(page, "Enter")
    expect(page.locator(".lead")).to_have_text(QUESTION)
    expect(page.locator(":checked")).to_have_count(0)
    assert labelled(rig) == [("a", {"insult": False, "spam": False, "threat": True})] * 2


def test_a_second_press_or_tap_does_not_label_the_next_item_unseen(rig, page):
    rig.start().score(next=OTHER_SPAM, a=SPAM)
    page.clock.install(time=0)
    sign_in(page, rig)
    page.clock.pause_at(3600)  # From here the page's timers run only when the test says.
    page.clock.run_for(1000)
    press(page, "2")
    page.keyboard.type("2s")
    page.get_by_role("button", name="spam").click()
    page.clock.run_for(1000)
    press(page, "1")
    assert labelled(rig) == [("a", "spam"), ("next", "ham")]


def test_the_page_works_after_a_slow_save_is_stopped(rig, page, monkeypatch):
    rig.start().score(a=SPAM)
    send, sending, stopped = WebContext.send, threading.Event(), threading.Event()

    def slow_once(context, batch):
        if not sending.is_set():
            sending.set()
            stopped.wait(60)
        return send(context, batch)

    monkeypatch.setattr(WebContext, "send", slow_once)
    sign_in(page, rig)
    browser = page.context.new_cdp_session(page)
    wait_for_pause(page)
    page.keyboard.press("1")
    wait_until(lambda: page.wait_for_timeout(10) or sending.is_set())
    browser.send("Page.stopLoading")
    try:
        press(page, "2")
    finally:
        stopped.set()
    wait_until(lambda: len(rig.feedback()) == 2)
    expect(page.locator(".last")).to_contain_text("1 message spam")
    press(page, "u")
    expect(page.locator(".lead")).to_have_text(SPAM)
    expect(page.locator(".last")).to_have_count(0)


def test_a_link_from_another_site_opens_its_target(rig, page):
    rig.start().score(a=SPAM)

    def follow_link():
        page.goto(f"data:text/html,<a href='{rig.url}/messages/1'>See this</a>")
        page.get_by_role("link").click()

    follow_link()
    page.get_by_label("Your token").fill(rig.first_token)
    press(page, "Enter")
    expect(page.locator("h1")).to_have_text("Message")
    follow_link()
    expect(page.locator("h1")).to_have_text("Message")


@pytest.mark.parametrize("task", [MANY_CLASSES, MANY_TAGS], ids=["multiclass", "multilabel"])
def test_a_phone_shows_the_likely_classes_and_keys_keep_their_meaning(rig, page, task):
    rig.start(*task).score(a=f"{SPAM} " * 20)
    page.set_viewport_size(PHONE)
    sign_in(page, rig)
    first = page.locator(".actions :is([name=label], [name=labels])").first
    expect(first).to_have_attribute("value", "spam")
    for control in (first, *(page.get_by_role("button", name=name) for name in ("Save", "Skip"))):
        expect(control).to_be_in_viewport(ratio=1)
    assert page.locator("html").evaluate("root => root.scrollWidth") == PHONE["width"]
    keyed = page.locator("[data-key='9']")
    expect(keyed).to_have_attribute("value", task[0].classes[8])
    if task is MANY_TAGS:
        page.keyboard.press("9")
        expect(keyed).to_be_in_viewport()


def test_try_it_keeps_a_text_that_is_too_long_to_send(rig, page):
    rig.start()
    sign_in(page, rig)
    page.goto(f"{rig.url}/try")
    box, long = page.get_by_label("Text to score"), "가나다라 " * 13_000
    box.fill(long)
    page.get_by_role("button", name="Score").click()
    assert page.locator("textarea").count() == 1 and box.input_value() == long
    assert "40,000 characters" in box.evaluate("box => box.validationMessage")
    box.fill(SPAM)
    page.get_by_role("button", name="Score").click()
    expect(page.locator("#verdict .lead")).to_have_text(SPAM)
