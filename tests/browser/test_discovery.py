from playwright.sync_api import expect

from app.demo.reader_server import Shared
from tests.browser.actions import link, navigate, next_page
from tests.web.sample_site import TIDES, small_network

GERMAN = Shared("https://zeitung.test/1", None, "Der Hafen ist wieder geöffnet", "Die Schiffe kehren zurück.")


def test_a_visitor_is_offered_their_own_language(site, open_page):
    small_network(site)
    site.admit(*(site.reader(f"leser.{name}.test").share("udo", GERMAN) for name in "ab"))
    german, finnish = open_page(locale="de-AT"), open_page(locale="fi")
    for page in (german, finnish):
        page.goto("/")
    navigate(link(german, "Deutsch"))
    expect(german.locator(".headline[lang=de]")).to_have_text([GERMAN.title])
    expect(german.locator(".headline")).to_have_count(1)
    expect(finnish.locator(".own-language")).to_have_count(0)
    assert german.context.cookies() == []


def test_back_from_a_pasted_address_returns_to_the_search(site, open_page):
    network, page = small_network(site), open_page()
    page.goto("/search")
    page.get_by_role("searchbox").fill(f"<{TIDES}>")
    expect(page.get_by_text("Press Enter")).to_be_visible()
    with next_page(page):
        page.keyboard.press("Enter")
    expect(page).to_have_url(f"/articles/{network.key}")
    page.go_back()
    expect(page.get_by_role("heading", name="Search")).to_be_visible()
