"""Steps that the browser tests share."""

from playwright.sync_api import expect

PHONE = {"width": 360, "height": 640}


def wait_for_pause(page):
    expect(page.locator("html:is(.pausing, .busy)")).to_have_count(0)


def press(page, key):
    wait_for_pause(page)
    with page.expect_navigation():
        page.keyboard.press(key)


def sign_in(page, rig, token=None):
    page.goto(rig.url)
    expect(page.get_by_label("Your token")).to_be_focused()
    page.keyboard.type(token or rig.first_token)
    press(page, "Enter")
