"""axe-core's WCAG 2.2 AA rules on every page, light and dark, and no sideways scrolling on a phone."""

from importlib.resources import files

import pytest

from app.accounts.users import find_user, issue_reset
from app.demo.network import publish_web_feeds
from app.demo.reader_server import Shared
from app.maintenance.cleanup import record_totals
from app.sharing.profiles import set_profile
from app.sharing.shares import share_article
from app.timeline.follow import edit_follow, follow
from app.timeline.private_feeds import make_private_feed
from tests.browser.actions import button, link, navigate, swap
from tests.harness import MODERATOR
from tests.web.sample_site import TIDES, small_network

AXE = files("axe_playwright_python").joinpath("axe.min.js").read_text(encoding="utf-8")
RUN = """async (runOnly) => (await axe.run({ runOnly, resultTypes: ["violations"], selectors: false }))
    .violations
    .flatMap((rule) => rule.nodes.slice(0, 3).map((node) => `${rule.id}: ${node.html.slice(0, 120)}`))"""
WCAG = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]
LONG = "Unbroken" * 10


@pytest.fixture
def network(site, web):
    network = small_network(site)
    awkward = site.reader(f"{'long' * 15}.example.test")
    awkward.profile |= {
        "name": LONG,
        "description": LONG * 3,
        "links": [{"label": LONG, "url": "https://a.test/"}],
    }
    awkward.person("h" * 64).update(displayName=LONG, bio="مرحبا بالعالم " * 20)
    site.admit(
        awkward.share(
            "h" * 64,
            Shared(TIDES, site.now),
            Shared(f"https://{'p' * 60}.test/", site.now, LONG, LONG, None, (LONG[:60], "The Sea")),
        ).share("Bad")
    )
    network.awkward, network.sites = awkward, publish_web_feeds(web, site.now)
    network.two.go_down()
    site.wait(hours=1)
    site.crawl(force=True)
    return network


def faults(page):
    """One load serves all three checks: only colours change with the scheme, and a phone is hardest."""
    page.evaluate("document.querySelectorAll('details').forEach((details) => (details.open = true))")
    page.emulate_media(color_scheme="light")
    found = page.evaluate(RUN, {"type": "tag", "values": WCAG})
    page.emulate_media(color_scheme="dark")
    found += page.evaluate(RUN, {"type": "rule", "values": ["color-contrast", "link-in-text-block"]})
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        found.append("it scrolls sideways")
    return [f"{page.url}: {fault}" for fault in found]


def visit(page, paths):
    page.add_init_script(AXE)  # compiled once, whereas an evaluated script is sent and compiled for each page
    found = []
    for path in paths:
        page.goto(path)
        found += faults(page)
    return found


PHONE = {"viewport": {"width": 360, "height": 740}}


def test_the_checks_find_what_is_wrong(open_page):
    page = open_page(**PHONE)
    visit(page, ["/about"])
    page.locator("main").evaluate("main => (main.innerHTML = '<button></button><p>Black on dark</p>')")
    page.locator("main p").evaluate("p => Object.assign(p.style, { color: 'black', width: '200vw' })")
    assert {fault.split(": ")[1] for fault in faults(page)} >= {
        "button-name",
        "color-contrast",
        "it scrolls sideways",
    }


def test_public_pages(site, network, open_page):
    server, page = network.awkward.name, open_page(refusals=[404], **PHONE)
    site.account()
    paths = [
        "/",
        "/trending",
        "/latest?language=en",
        "/topics",
        f"/topics/{LONG[:60]}",
        f"/publishers/{'p' * 60}.test",
        f"/articles/{network.key}",
        "/people",
        f"/people/{server}/{'h' * 64}",
        "/servers",
    ]
    paths += [
        f"/servers/{server}.html",
        f"/status/{network.two.name}.html",
        "/search?q=un",
        f"/search?q={network.sites[2]}",
    ]
    paths += [
        "/about",
        "/docs/protocol",
        "/docs/web-feeds",
        f"/report/server/{server}",
        "/login",
        "/signup",
        "/nowhere",
    ]
    paths += [
        f"/reset/{issue_reset(site.hub, 'ada', MODERATOR)}",
        "/register",
        "/register?runs=miniflux&server=a.test",
    ]
    paths += [f"/register/{path}?server={server}" for path in ("leave", "update")]
    found = visit(page, paths)
    for name, outcome in (
        ("Check my documents", "Your listing"),
        ("Update my listing", "Your listing is up to date"),
    ):
        navigate(button(page, name))
        page.get_by_role("heading", name=outcome, exact=True).wait_for()
        found += faults(page)
    assert found == []


def test_the_console_and_reading_pages(site, network, open_page):
    page, server = open_page("mo", **PHONE), network.awkward.name
    for name in ("one.spam.test", "two.spam.test"):
        applicant = site.reader(name).share("alice", Shared(TIDES))
        site.nudge(applicant)
    site.rule("reject", applicant, "Spam")
    site.restrict("publisher", "rail.test")
    site.client.post(f"/report/server/{server}", data={"category": "spam", "details": LONG})
    for address in (*network.sites, network.awkward.feed_url("h" * 64)):
        follow(site.hub, 1, address)
    site.wait(hours=1)
    publish_web_feeds(site.web, site.now)
    site.crawl()
    record_totals(site.hub)
    edit_follow(site.hub, 1, 1, LONG, [LONG])
    make_private_feed(site.hub, 1, [LONG])

    paths = [
        "/reading",
        "/reading/popular",
        "/reading/feeds",
        "/reading/addresses",
        "/account",
        "/admin?view=listed",
        f"/admin/servers/{server}",
    ]
    paths += [
        f"/admin/{name}"
        for name in (
            "servers/one.spam.test",
            "reports",
            "hidden",
            "lockstep",
            "log",
            "health",
            "rules",
            "accounts",
        )
    ]
    set_profile(site.hub, (applicant := site.account("wren")).id, "w" * 64, "Wren", "Hedges")
    share_article(site.hub, applicant.id, "https://news.test/hedges", "x" * 500, ["Nature"])
    with site.hub.db.read() as session:
        own_id = find_user(session, "mo").id
    set_profile(site.hub, own_id, "mo")
    key = share_article(site.hub, own_id, "https://news.test/tides", "Worth it", ["Sea"]).key
    paths += ["/account/sharing", "/share", "/share?url=news.test/tides", "/share?url=news.test/new"]
    paths += [f"/articles/{key}", "/people/127.0.0.1/mo", f"/report/remark/mo@127.0.0.1/{key}"]
    paths += [f"/admin/people/{'h' * 64}@{server}", "/admin/accounts/confirm?verb=demote&name=mo"]
    found = visit(page, paths)
    page.goto("/admin")
    page.get_by_label("Select one.spam.test").check()
    swap(link(page, "Reject one.spam.test"))
    page.locator(".entry-form form").wait_for()
    assert found + faults(page) == []
