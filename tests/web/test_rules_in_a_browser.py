"""Rules, campaigns and limited tokens, in Chromium."""

from itertools import count

from playwright.sync_api import expect

from streamer.store.rules import table
from tests.rules.serving import LINE, raid
from tests.support.kafka_helpers import wait_until
from tests.web.browsing import PHONE, press, sign_in, wait_for_pause
from tests.web.rig import HAM, SPAM


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def click(page, role, name):
    wait_for_pause(page)
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.click()


def test_a_rule_is_previewed_added_in_shadow_and_switched_on_from_a_phone(rig, page):
    rig.start().score(a=SPAM, b=f"<b>No prize</b> for me. {HAM}")
    page.set_viewport_size(PHONE)
    sign_in(page, rig, rig.token("ann", "admin"))
    click(page, "link", "Rules")
    page.get_by_label("What to match").fill("prize")
    page.get_by_label("Action").select_option("block")
    page.get_by_label("In shadow").check()
    click(page, "button", "Preview")
    expect(page.locator("#preview .hits")).to_have_text("2 hits")
    expect(page.locator("#examples .text").first).to_contain_text("<b>No prize</b>")
    assert fits_the_screen(page) and not table.every(rig.store.db)
    click(page, "button", "Add this rule")
    ids = count()

    def verdict():
        return rig.score(**{str(next(ids)): f"pr1ze. {HAM}"})[0]

    assert wait_until(lambda: "rules" in (said := verdict()) and said)["action"] == "allow"
    click(page, "link", "Preview and switch on")
    click(page, "button", "Switch it on")
    wait_until(lambda: verdict()["action"] == "block")
    expect(page.locator("#changes li").first).to_contain_text("ann")
    assert fits_the_screen(page)
    click(page, "link", "Preview or remove")
    click(page, "button", "Remove it")
    expect(page.get_by_text("There are no rules yet")).to_be_visible()


def test_a_queue_items_domain_is_blocked_after_a_preview(rig, page):
    rig.start().score(a=SPAM)
    sign_in(page, rig, rig.token("ann", "admin"))
    click(page, "link", "Block prize.example")
    expect(page.locator("#preview .hits")).to_have_text("1 hit")
    click(page, "button", "Add this rule")
    expect(page.locator(".lead")).to_have_text(SPAM)
    assert [(r.name, r.action) for r in table.every(rig.store.db)] == [
        ("domain:prize.example", "block")
    ]


def test_a_campaign_is_unticked_decided_and_undone_from_a_phone(rig, page):
    sent = raid(40) + raid(3, f"why is everyone saying {LINE}?", first=40)
    rig.start().api.post("/v1/score", json=sent).raise_for_status()
    page.set_viewport_size(PHONE)
    sign_in(page, rig)
    expect(page.locator("#covered")).to_have_text("43 messages")
    page.get_by_label("why is everyone").uncheck()
    expect(page.locator("#covered")).to_have_text("40 messages")
    expect(page.get_by_role("button", name="spam")).to_be_in_viewport()
    assert fits_the_screen(page)
    click(page, "button", "spam")
    assert sorted(f["id"] for f in rig.feedback()) == sorted(m["id"] for m in sent[:40])
    click(page, "button", "Undo")
    expect(page.locator("#raid")).to_contain_text("40 messages")


def test_a_limited_token_is_refused_outside_its_community(rig, page):
    sent = [
        {"id": name, "text": f"{SPAM} {name}", "community": name} for name in ("mine", "theirs")
    ]
    rig.start().api.post("/v1/score", json=sent).raise_for_status()
    sign_in(page, rig, rig.token("ann", communities=("mine",)))
    expect(page.locator(".lead")).to_have_text(f"{SPAM} mine")
    expect(page.locator("#waiting")).to_have_text("1 message waiting")
    page.locator("[name=seq]").evaluate("field => field.value = '2'")
    press(page, "1")
    expect(page.get_by_role("alert")).to_contain_text("outside your token's communities")
    for path in ("/messages/2", "/find?q=prize&community=theirs"):
        assert page.goto(rig.url + path).status == 403
        assert "WINNER" not in page.content()
    assert rig.feedback() == []
