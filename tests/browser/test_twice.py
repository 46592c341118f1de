"""Double clicks, reloads and Back on a slow network. With script off, only the hub itself can help."""

import pytest
from playwright.sync_api import expect

from app.accounts.users import sign_in
from app.moderation.lists import count_waiting
from tests.browser.actions import button, middle_of, navigate, swap
from tests.follower import opml
from tests.harness import PASSWORD
from tests.web.sample_site import small_network

NEW_PASSWORD = "seven herons wading"


def test_an_accounts_whole_life_in_double_clicks(site, open_page, slow_network):
    page, posted = open_page(java_script_enabled=False, refusals=[422]), slow_network.posted
    page.goto("/signup")
    page.get_by_label("Name").fill("ada")
    page.get_by_label("Password").fill("password123")
    navigate(button(page, "Create the account"))
    expect(page.get_by_role("alert")).to_contain_text("would guess")
    page.get_by_label("Password").fill(PASSWORD)
    slow_network.submit_twice(button(page, "Create the account"))
    expect(page).to_have_url("/reading")
    assert page.go_back().status == 200  # to where the refusal was

    page.goto("/reading/feeds")
    feeds = opml("https://a.test/feed", "https://b.test/feed").encode()
    page.get_by_label("Import OPML").set_input_files(
        {"name": "a.opml", "mimeType": "text/xml", "buffer": feeds}
    )
    slow_network.submit_twice(button(page, "Import"))
    expect(page.get_by_text("Added 2 feeds, just now")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Added 2 feeds, just now")).to_be_visible()
    slow_network.submit_twice(button(page, "Unfollow a.test"))
    expect(page.locator("#notices")).to_have_text("You no longer follow a.test.")

    page.goto("/account")
    page.get_by_label("Name for a new token").fill("Agent")
    slow_network.submit_twice(button(page, "Make a token"))
    expect(page.locator(".copyable")).to_contain_text("rsn_")
    page.reload()
    expect(button(page, "Revoke Agent")).to_have_count(1)

    page.get_by_label("Current password").fill(PASSWORD)
    page.get_by_label("New password").fill(NEW_PASSWORD)
    slow_network.submit_twice(button(page, "Change the password"))
    expect(page.locator("#notices")).to_contain_text("Your password is changed")
    assert sign_in(site.hub, "ada", NEW_PASSWORD)

    page.get_by_label("Your password, to confirm").fill(NEW_PASSWORD)
    slow_network.submit_twice(button(page, "Delete my account"))
    expect(page.get_by_role("heading", name="Your account is deleted")).to_be_visible()
    assert page.reload().status == 200
    twice = [
        "signup",
        "reading/import",
        "reading/unfollow",
        "account/tokens",
        "account/password",
        "account/delete",
    ]
    assert posted[1:] == [f"/{path}" for path in twice for _ in range(2)]


def test_a_report_is_filed_once(site, open_page, slow_network):
    server = small_network(site).one.name
    page, posted = open_page(), slow_network.posted
    page.goto(f"/report/server/{server}")
    posted.clear()
    page.get_by_label("Spam").check()
    slow_network.submit_twice(button(page, "Send the report"))
    expect(page.get_by_role("heading", name="Thank you")).to_be_visible()
    for move in (page.reload, page.go_back, page.go_forward):
        assert move().status == 200
    with site.hub.db.read() as session:
        assert (count_waiting(session).reports, len(posted), page.context.cookies()) == (1, 2, [])


@pytest.mark.parametrize("script", [True, False], ids=["script", "no script"])
def test_the_item_that_slides_under_the_pointer_is_not_acted_on(site, open_page, slow_network, script):
    for name in ("a.test", "b.test"):
        site.restrict("block", name)
    page, posted = open_page("mo", java_script_enabled=script), slow_network.posted
    page.goto("/admin/hidden")
    posted.clear()
    # The page's time stands still, so that how soon the second click follows does not depend on this machine.
    animations = page.context.new_cdp_session(page)
    animations.send("Animation.enable")
    animations.send("Animation.setPlaybackRate", {"playbackRate": 0})
    (swap if script else navigate)(button(page, "Undo b.test"))
    expect(page.locator("#notices")).to_have_text("You lifted the restriction on b.test.")
    page.mouse.click(*middle_of(button(page, "Undo a.test")))
    animations.send("Animation.setPlaybackRate", {"playbackRate": 10})
    button(page, "Undo a.test").hover()  # which waits until the page takes clicks again
    if script:
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
    page.reload()
    expect(button(page, "Undo a.test")).to_be_visible()
    assert len(posted) == 1
