"""A visitor's, an operator's and a reader's whole path."""

import pytest
from playwright.sync_api import expect

from app.demo.network import publish_web_feeds
from app.parsing.opml import read_opml
from tests.browser.actions import button, navigate, next_page, swap
from tests.harness import PASSWORD
from tests.web.sample_site import small_network

with_and_without_script = pytest.mark.parametrize("script", [True, False], ids=["script", "no script"])


def go(page, role, name):
    navigate(page.get_by_role(role, name=name).first)


@with_and_without_script
def test_a_visitor(site, open_page, script):
    small_network(site)
    page = open_page(java_script_enabled=script)
    page.goto("/")
    go(page, "link", "All trending")
    page.get_by_text("Why this?").first.click()
    expect(page.get_by_text("It is number 1")).to_be_visible()
    navigate(page.locator(".side").get_by_role("link", name="rail.test"))
    expect(page.locator(".headline")).to_have_text(["Night trains are back"])
    go(page, "link", "on 2 servers")
    go(page, "link", "Alice Åkesson")
    go(page, "link", "Report this person")
    page.get_by_label("Spam").check()
    go(page, "button", "Send the report")
    expect(page.get_by_role("heading", name="Thank you")).to_be_visible()

    go(page, "link", "Search")
    page.get_by_role("searchbox").fill("akess")
    if not script:
        with next_page(page):
            page.keyboard.press("Enter")
    expect(page.locator("#results .tile-name a")).to_have_text(["Alice Åkesson"])
    assert page.context.cookies() == []


@with_and_without_script
def test_an_operator(site, open_page, script):
    server = site.reader().share("alice")
    server.profile["name"] = ""
    server.publish()
    page = open_page(java_script_enabled=script)
    page.goto("/")
    go(page, "link", "Add your server")
    page.get_by_label("My own code").check()
    page.get_by_label("host name").fill(f"https://{server.name.upper()}/")
    go(page, "button", "Continue")
    expect(page.locator("pre")).to_contain_text(f'"server": "{server.name}"')
    go(page, "button", "Check my documents")
    expect(page.get_by_role("alert")).to_contain_text('server.json: "name"')

    server.profile["name"] = "Mended"
    server.publish()
    go(page, "button", "Check again")
    expect(page.locator(".panel")).to_contain_text("Mended")
    go(page, "button", f"Register {server.name}")
    for move in (page.reload, page.go_back, page.go_forward):
        assert move().status == 200
    go(page, "link", "See its status")
    expect(page.locator(".state")).to_have_text("Pending")


def test_an_address_can_be_copied(site, open_page):
    network = small_network(site)
    page = open_page(permissions=["clipboard-read", "clipboard-write"])
    page.goto(f"/people/{network.one.name}/alice")
    page.evaluate("() => { window.setTimeout = () => {}; }")  # or the label might change back unseen
    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == network.one.feed_url("alice")


def test_a_reader(site, web, open_page):
    network = small_network(site)
    blog, podcast, alerts = publish_web_feeds(web, site.now)
    page = open_page(refusals=[502])
    page.goto("/people")
    go(page, "link", "Follow Carol")
    go(page, "link", "Create an account")
    page.get_by_label("Name").fill("ada")
    page.get_by_label("Password").fill(PASSWORD)
    go(page, "button", "Create the account")
    assert "/people#follow-" in page.url
    expect(page.locator("#notices")).to_have_text("You are following Carol.")

    page.goto(f"/search?q={blog}")
    go(page, "button", "Follow Slow Kitchen")
    expect(page.locator("#notices")).to_have_text("You are following Slow Kitchen.")
    page.goto("/reading/feeds")
    outlines = "".join(f'<outline xmlUrl="https://{name}/feed.xml"/>' for name in (podcast, alerts))
    opml = f'<opml><body><outline text="Imported">{outlines}</outline></body></opml>'
    page.get_by_label("Import OPML").set_input_files(
        {"name": "a.opml", "mimeType": "text/xml", "buffer": opml.encode()}
    )
    navigate(button(page, "Import"))
    expect(page.get_by_text("2 feeds waiting")).to_be_visible()
    with page.expect_response(lambda response: response.status == 502):
        page.route("**/progress", lambda route: route.fulfill(status=502), times=1)
    site.crawl()
    expect(page.locator(".state.ok")).to_have_count(4)
    go(page, "link", "Start reading")
    expect(page.locator(".card")).to_have_count(9)
    go(page, "link", "Imported")
    expect(page.locator(".episode").first).to_have_text("Play, 48 min")
    expect(page.locator(".alert").first).to_contain_text(
        "Severe alert Lower Alder Valley until", use_inner_text=True
    )

    page.goto("/account")
    with page.expect_download() as download:
        page.get_by_role("link", name="export your feeds").click()
    exported = {outline.url for outline in read_opml(download.value.path().read_bytes())}
    assert exported == {
        network.two.feed_url("carol"),
        *(f"https://{name}/feed.xml" for name in (blog, podcast, alerts)),
    }
    page.get_by_label("Your password, to confirm").fill(PASSWORD)
    go(page, "button", "Delete my account")
    expect(page.get_by_role("heading", name="Your account is deleted")).to_be_visible()


@with_and_without_script
def test_from_sign_up_to_a_first_share_on_a_phone(site, open_page, script):
    small_network(site)
    page = open_page(java_script_enabled=script, viewport={"width": 360, "height": 500})
    page.goto("/latest")
    headline = page.locator(".headline").last.inner_text()
    navigate(page.locator(".card").last.get_by_role("link", name="Share", exact=True))
    go(page, "link", "Sign up")
    page.get_by_label("Name").fill("private-name")
    page.get_by_label("Password").fill(PASSWORD)
    go(page, "button", "Create the account")
    page.get_by_label("Your remark").fill("Worth it")
    page.get_by_label("Handle").fill("Wren")
    go(page, "button", "Make my profile and share")
    expect(page.get_by_text("once a moderator has approved")).to_be_in_viewport()
    expect(page.get_by_role("heading", name=headline)).to_be_in_viewport()

    console = open_page(moderator="mo")
    swap(console.get_by_role("button", name="Approve wren"))
    expect(console.get_by_text("You approved wren.")).to_be_visible()
    go(page, "link", "Shares")
    go(page, "link", "Your page")
    expect(page.locator(".remark")).to_contain_text("Worth it")
