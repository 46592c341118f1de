import re

import pytest
from playwright.sync_api import expect

from app.demo.reader_server import Shared
from app.directory.moderation.wording import list_presets
from tests.web.scenery import TIDES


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


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_approving_and_rejecting_without_a_reload(site, servers, open_page):
    page = open_page("mo", refusals=[422])
    page.evaluate("window.neverReloaded = true")
    button(page, "Approve ash.test").click()
    expect(page.locator(".entry").first).to_contain_text("Waiting for the crawl")
    site.crawl()
    expect(page.locator(".entry").first).to_contain_text("Crawled just now: 1 feed")

    page.get_by_role("link", name="Reject elm.test").click()
    page.locator(".entry").get_by_label("Private note").fill("Looks automated")
    button(page, "Reject elm.test").click()
    expect(page.locator("#notices")).to_contain_text("Give a public reason")
    expect(page.locator(".entry").get_by_label("Private note")).to_have_value("Looks automated")

    page.locator(".entry").get_by_label("Start from a preset").select_option(index=1)
    expect(page.locator(".entry").get_by_label("Public reason")).to_have_value(
        re.compile("^Nobody is sharing")
    )
    page.locator(".entry").get_by_label("Public reason").fill("Come back later.")
    button(page, "Reject elm.test").click()
    expect(page.locator("#menu .count")).to_have_text("1 waiting")
    assert page.evaluate("window.neverReloaded")
    assert site.json("/status/elm.test.json")["reason"] == "Come back later."
    page.goto("/people")
    expect(page.locator(".tile-name a")).to_have_text(["Ash"])


def test_by_keyboard_and_in_bulk(site, servers, open_page):
    page = open_page("mo")
    page.keyboard.type("jr")
    expect(page.locator(".entry select")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.type("Bad jar, xo")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".entry").first).to_contain_text("Rejected")
    expect(page.locator(".entry").first).to_be_focused()
    page.keyboard.type("jxjx")
    expect(page.locator("#bulk")).to_contain_text("2 selected")
    button(page, "Approve selected").click()
    expect(page.locator("#notices")).to_have_text("You approved 2 servers.")
    assert [site.status(server) for server in servers] == ["rejected", "listed", "listed"]
    assert site.json("/status/ash.test.json")["reason"] == "Bad jar, xo"


def test_the_second_moderator_is_told_what_happened(site, servers, open_page):
    first, second = open_page("mo"), open_page("jo", refusals=[409])
    first.get_by_role("link", name="ash.test", exact=True).click()
    first.get_by_role("link", name="Load a sample").click()
    expect(first.locator(".remarks")).to_contain_text("Tides")
    first.get_by_label("Public reason").fill("Spam")
    button(first, "Reject").click()
    expect(button(first, "Reopen")).to_be_visible()
    expect(first.locator("#notices")).to_have_text("You rejected ash.test.")

    button(second, "Approve ash.test").click()
    expect(second.locator("#notices")).to_contain_text("mo rejected it: “Spam”")
    expect(second.locator(".entry").first).to_contain_text("Rejected")
    assert site.status(servers[0]) == "rejected"


def test_an_expired_session_leads_to_the_login_page(site, servers, open_page):
    page = open_page("mo", refusals=[401])
    page.context.clear_cookies()
    button(page, "Approve ash.test").click()
    page.wait_for_url("**/login?next=/admin")
    assert site.status(servers[0]) == "pending"


def test_with_script_off(site, servers, open_page):
    page = open_page("mo", java_script_enabled=False)
    button(page, "Approve ash.test").click()
    expect(page.locator("#notices")).to_have_text("You approved ash.test.")
    page.get_by_role("link", name="Reject elm.test").click()
    page.get_by_label("Start from a preset").select_option(index=2)
    button(page, "Reject").click()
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
    button(page, "Reject them").click()
    expect(page.locator("#notices")).to_have_text("You rejected ash.test.")
    expect(page.locator("#bulk [name=note]")).to_have_value("")

    page.goto("/admin/servers/elm.test")
    page.get_by_label("Public reason").fill("Half a thought")
    button(page, "Hide elm").click()
    expect(page.locator("#notices")).to_have_text("You hid elm@elm.test.")
    expect(page.get_by_label("Public reason")).to_have_value("Half a thought")
