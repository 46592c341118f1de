import re

import pytest
from playwright.sync_api import expect

from app.demo.reader_server import Shared
from app.moderation.rules import list_presets, save_rules
from tests.browser.actions import button, link, navigate, next_page, swap, wait_for_htmx
from tests.harness import MODERATOR
from tests.web.sample_site import TIDES


@pytest.fixture
def site(make_site):
    """The console expects a scheduler; here the test plays its part."""
    return make_site(SCHEDULER="on")


@pytest.fixture
def servers(site):
    servers = [
        site.reader(f"{name}.test").share(name, Shared(TIDES, title="Tides"))
        for name in ("ash", "elm", "oak")
    ]
    for server in servers:
        site.nudge(server)
    return servers


def test_approving_and_rejecting_without_a_reload(site, servers, open_page):
    page = open_page("mo", refusals=[422])
    page.evaluate("window.neverReloaded = true")
    swap(button(page, "Approve ash.test"))
    expect(page.locator(".entry").first).to_contain_text("Waiting for the crawl")
    site.crawl()
    expect(page.locator(".entry").first).to_contain_text("Crawled just now: 1 feed")

    swap(link(page, "Reject elm.test"))
    page.locator(".entry").get_by_label("Private note").fill("Looks automated")
    swap(button(page, "Reject elm.test"))
    expect(page.locator("#notices")).to_contain_text("Give a public reason")
    expect(page.locator(".entry").get_by_label("Private note")).to_have_value("Looks automated")

    page.locator(".entry").get_by_label("Start from a preset").select_option(index=1)
    expect(page.locator(".entry").get_by_label("Public reason")).to_have_value(
        re.compile("^Nobody is sharing")
    )
    page.locator(".entry").get_by_label("Public reason").fill("Come back later.")
    swap(button(page, "Reject elm.test"))
    expect(page.locator("#menu .count")).to_have_text("1 waiting")
    assert page.evaluate("window.neverReloaded")
    assert site.json("/status/elm.test.json")["reason"] == "Come back later."
    page.goto("/people")
    expect(page.locator(".tile-name a")).to_have_text(["Ash"])


def test_by_keyboard_and_in_bulk(site, servers, open_page):
    page = open_page("mo")
    page.keyboard.type("jr")
    wait_for_htmx(page)
    page.keyboard.type("Bad jar, xo")
    page.keyboard.press("Control+Enter")
    wait_for_htmx(page)
    expect(page.locator(".entry").first).to_contain_text("Rejected")
    expect(page.locator(".entry").first).to_be_focused()
    page.keyboard.type("jxjx")
    expect(page.locator("#bulk")).to_contain_text("2 selected")
    swap(button(page, "Approve selected"))
    expect(page.locator("#notices")).to_have_text("You approved elm.test and oak.test.")
    assert [site.status(server) for server in servers] == ["rejected", "listed", "listed"]
    assert site.json("/status/ash.test.json")["reason"] == "Bad jar, xo"


def test_the_second_moderator_is_told_what_happened(site, servers, open_page):
    first, second = open_page("mo"), open_page("jo", refusals=[409])
    navigate(first.get_by_role("link", name="ash.test", exact=True))
    swap(first.get_by_role("link", name="Load a sample"))
    expect(first.locator(".messages")).to_contain_text("Tides")
    first.get_by_label("Public reason").fill("Spam")
    swap(button(first, "Reject"))
    expect(button(first, "Reopen")).to_be_visible()
    expect(first.locator("#notices")).to_have_text("You rejected ash.test.")

    swap(button(second, "Approve ash.test"))
    expect(second.locator("#notices")).to_contain_text("mo rejected it: “Spam”")
    expect(second.locator(".entry").first).to_contain_text("Rejected")
    assert site.status(servers[0]) == "rejected"


def test_an_expired_session_leads_to_the_login_page(site, servers, open_page):
    page = open_page("mo", refusals=[401])
    page.context.clear_cookies()
    navigate(button(page, "Approve ash.test"))
    expect(page).to_have_url("/login?next=/admin")
    assert site.status(servers[0]) == "pending"


def test_with_script_off(site, servers, open_page):
    page = open_page("mo", java_script_enabled=False)
    navigate(button(page, "Approve ash.test"))
    expect(page.locator("#notices")).to_have_text("You approved ash.test.")
    navigate(link(page, "Reject elm.test"))
    page.get_by_label("Start from a preset").select_option(index=2)
    navigate(button(page, "Reject"))
    expect(page.locator("#notices")).to_have_text("You rejected elm.test.")
    with site.hub.db.read() as session:
        assert site.json("/status/elm.test.json")["reason"] == list_presets(session)[1].text


def test_what_is_typed_is_neither_lost_nor_carried_to_another_server(servers, open_page):
    page = open_page("mo")
    page.get_by_label("Select ash.test").check()
    page.get_by_text("Reject selected").click()
    page.get_by_label("Public reason").fill("My own words.")
    page.get_by_label("Start from a preset").select_option(index=1)
    expect(page.get_by_label("Public reason")).to_have_value(re.compile("^My own words.\\sNobody"))
    page.get_by_label("Private note").fill("About ash alone")
    swap(button(page, "Reject them"))
    expect(page.locator("#notices")).to_have_text("You rejected ash.test.")
    expect(page.locator("#bulk [name=note]")).to_have_value("")

    page.goto("/admin/servers/elm.test")
    page.get_by_label("Public reason").fill("Half a thought")
    swap(button(page, "Hide elm"))
    expect(page.locator("#notices")).to_have_text("You hid elm@elm.test.")
    expect(page.get_by_label("Public reason")).to_have_value("Half a thought")


def test_after_back_the_ticks_are_on_the_same_servers_and_the_bar_names_them(site, servers, open_page):
    page = open_page("mo")
    page.get_by_label("Select elm.test").check()
    navigate(page.get_by_role("link", name="oak.test", exact=True))
    site.rule("approve", servers[0])
    page.go_back()
    expect(page.locator(".entry:has(:checked) strong")).to_have_text(["elm.test"])
    expect(page.locator("#bulk > .quiet")).to_have_text(["1 selected", "elm.test"])
    page.get_by_text("Reject selected").click()
    page.get_by_label("Public reason").fill("Spam")
    swap(button(page, "Reject them"))
    expect(page.locator("#notices")).to_have_text("You rejected elm.test.")
    assert site.status(servers[2]) == "pending"


def test_with_script_off_back_moves_no_tick_and_no_draft(site, servers, open_page):
    page = open_page("mo", java_script_enabled=False)
    page.get_by_label("Select elm.test").check()
    navigate(link(page, "Rules"))
    page.get_by_label("The rules").fill("Mine")
    navigate(link(page, "Health"))
    site.rule("approve", servers[0])
    save_rules(site.hub, "Theirs", "", MODERATOR)
    page.go_back()
    expect(page.get_by_label("The rules")).to_have_value("Theirs")
    page.go_back()
    expect(page.locator(".entry")).to_have_count(2)
    expect(page.locator(".entry :checked")).to_have_count(0)


def test_keys_that_run_ahead_of_the_hub_decide_nothing(site, servers, open_page, slow_network):
    page, posted = open_page("mo", refusals=[409]), slow_network.posted
    posted.clear()

    def type_ahead(text, send=False):
        with slow_network.holding_answers():
            page.keyboard.type(text)
            if send:
                page.keyboard.press("Control+Enter")
        wait_for_htmx(page)

    type_ahead("jrads")
    expect(page.locator(".entry select")).to_be_visible()
    page.keyboard.type(" and junk")
    expect(page.locator(".entry").get_by_label("Public reason")).to_have_value("ads and junk")
    page.keyboard.press("Escape")
    assert posted == []

    site.rule("reject", servers[0], "Spam")
    type_ahead("a")
    expect(button(page, "Reopen ash.test")).to_be_visible()
    type_ahead("ajrads", send=True)
    expect(page.locator("#notices")).to_have_text("You rejected elm.test.")
    assert (len(posted), site.status(servers[0])) == (2, "rejected")
    assert site.json("/status/elm.test.json")["reason"] == "ads"

    servers[2].profile["name"] = "Casino"
    site.nudge(servers[2].publish())
    type_ahead("jrlong thought", send=True)
    expect(page.locator(".entry").last).to_contain_text("Casino")
    expect(page.locator(".entry").get_by_label("Public reason")).to_have_value("long thought")

    servers[2].record["listed"] = False
    site.nudge(servers[2].publish())
    swap(button(page, "Approve oak.test"))
    expect(page.locator(".entry .state").last).to_have_text("Withdrawn")


def test_drafts_outlast_other_saves_and_back_but_never_overwrite_unseen(site, open_page, slow_network):
    page = open_page("mo", refusals=[409])
    page.goto("/admin/rules")
    rules, new_preset = page.get_by_label("The rules"), page.get_by_label("A new preset")
    rules.fill("Mine")
    page.get_by_label("Preset 2", exact=True).fill("Half a thought")
    new_preset.fill("Too new.")
    save_rules(site.hub, "Theirs", "", MODERATOR)
    slow_network.swap_twice(button(page, "Add the preset"))
    expect(page.locator("#notices")).to_have_text("You added the preset “Too new.”")
    expect(new_preset).to_have_value("")

    page.goto("/admin/log")
    page.get_by_label("Who").fill("MO")
    with next_page(page):
        page.keyboard.press("Enter")
    assert "actor=MO" in page.url
    expect(page.locator(".log > li")).to_contain_text(["Too new."])
    page.go_back()
    page.go_back()
    expect(rules).to_have_value("Mine")
    swap(button(page, "Save the rules"))
    expect(page.locator("#notices")).to_contain_text("mod has changed the rules")
    expect(page.locator(".typed")).to_have_text("Theirs")
    swap(button(page, "Save the rules"))
    expect(page.locator("#notices")).to_contain_text("The rules are saved")
    expect(page.get_by_label("Preset 2", exact=True)).to_have_value("Half a thought")
    assert "<p>Mine</p>" in site.client.get("/about").text


def test_a_servers_page_follows_a_failed_crawl_and_keeps_its_drafts(site, servers, open_page):
    site.rule("approve", servers[0])
    site.crawl()
    site.client.post("/report/server/ash.test", data={"category": "spam"})
    page = open_page("mo")
    page.goto("/admin/servers/ash.test")
    page.get_by_label("Leave a note").fill("Half a note")
    swap(button(page, "Crawl now"))
    expect(page.get_by_text("Waiting for the crawl")).to_be_visible()
    page.get_by_label("Public reason").press_sequentially("Half a ")
    servers[0].go_down()
    site.crawl()
    expect(page.get_by_text("The last read failed")).to_be_visible()
    expect(page.get_by_text("Nothing went wrong")).to_have_count(0)
    wait_for_htmx(page)
    page.keyboard.type("reason")
    expect(page.get_by_label("Public reason")).to_have_value("Half a reason")
    expect(page.get_by_label("Leave a note")).to_have_value("Half a note")

    page.goto("/admin/reports")
    swap(button(page, "Dismiss"))
    swap(button(page, "Undo"))
    expect(page.locator("#notices")).to_have_text("You reopened the report on ash.test.")
    expect(button(page, "Dismiss")).to_be_visible()


def test_making_a_moderator_and_promoting_an_account_are_different_acts(site, open_page, slow_network):
    site.account("jo")
    page = open_page("mo", refusals=[422])
    page.goto("/admin/accounts")
    page.get_by_label("Add a moderator").fill("jo")
    swap(button(page, "Add"))
    expect(page.locator("#notices")).to_contain_text("The name jo is taken")
    page.get_by_label("Add a moderator").fill("joanna")
    slow_network.swap_twice(button(page, "Add"))
    expect(page.locator(".copyable")).to_contain_text("/reset/")
    navigate(link(page, "Make a moderator"))
    slow_network.submit_twice(button(page, "Make jo a moderator"))
    expect(page.locator("#notices")).to_have_text("jo is now a moderator.")
