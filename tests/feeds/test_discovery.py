import pytest

from app.feeds.errors import FeedError
from app.feeds.previews import preview
from app.feeds.robots import parse_rules
from tests.follower import FEED, fault_of, post, read_after, rss

HOME, ROBOTS = "https://blog.test/", "https://blog.test/robots.txt"
CLOSED = "User-agent: *\nDisallow: /\n"


def page(*hrefs):
    links = "".join(f'<link rel="alternate" type="application/rss+xml" href="{href}">' for href in hrefs)
    return f"<!doctype html><html><head>{links}</head></html>"


def asked(web):
    return [request.url for request in web.requests]


def test_a_page_leads_to_its_main_feed_and_offers_the_others(site, web):
    web.serve(HOME, page("/comments/feed", "http://blog.test/feed"))
    web.serve(FEED, rss(*map(post, range(25))))
    for _ in range(2):
        found = preview(site.hub, "blog.test")
        assert (found["feedUrl"], found["format"], len(found["items"])) == (FEED, "rss", 20)
        assert found["otherFeeds"] == [{"feedUrl": f"{HOME}comments/feed"}]
    assert asked(web) == [ROBOTS, HOME, FEED]


def test_usual_paths_are_guessed_only_where_robots_txt_allows(site, web):
    web.serve(ROBOTS, "User-agent: *\nDisallow: /feed\n")
    web.serve(HOME, page())
    web.serve(FEED, rss())
    web.serve(f"{HOME}rss", status=302, Location=FEED)
    assert fault_of(preview, site.hub, HOME) == "no_feed"
    site.wait(days=1)
    assert web.serve(f"{HOME}index.xml", rss()) == preview(site.hub, HOME)["feedUrl"]
    assert not [url for url in asked(web) if url.startswith(FEED)]


def test_a_disallowed_address_is_requested_only_when_given_as_a_feed(site, web, ada):
    web.serve(ROBOTS, CLOSED)
    plain, linked = web.serve(f"{HOME}latest", rss()), web.serve(f"{HOME}linked", rss())
    hop = web.serve("https://short.test/x", status=301, Location=plain)
    assert fault_of(preview, site.hub, plain) == fault_of(preview, site.hub, hop) == "robots_disallowed"
    assert plain not in asked(web)

    assert preview(site.hub, web.serve(FEED, rss()))["feedUrl"] == FEED
    assert preview(site.hub, web.serve("https://open.test/", page(linked)))["feedUrl"] == linked
    ada.take_up(plain)
    assert read_after(site) == [plain]


def test_a_disallowed_page_is_not_searched_for_looking_like_a_feed(site, web):
    web.serve(ROBOTS, CLOSED)
    listing = web.serve(f"{HOME}rss", page(web.serve(FEED, rss())))
    assert (fault_of(preview, site.hub, listing), FEED in asked(web)) == ("robots_disallowed", False)


@pytest.mark.parametrize(("status", "allowed"), [(404, True), (403, True), (500, False), (503, False)])
def test_a_robots_txt_that_is_not_served(site, web, status, allowed):
    web.serve(ROBOTS, CLOSED, status)
    web.serve(HOME, page())
    assert fault_of(preview, site.hub, HOME) == ("no_feed" if allowed else "robots_disallowed")
    assert (HOME in asked(web)) == allowed


def test_a_rule_cut_by_the_size_limit_is_not_obeyed_in_part(site, web):
    web.serve(ROBOTS, f"\n{CLOSED.strip()}".rjust(512 << 10, "#") + "private\n")
    web.serve(HOME, page(web.serve(FEED, rss())))
    assert preview(site.hub, HOME)["feedUrl"] == FEED


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        (f"{CLOSED}User-agent: rssnetworkhub\nDisallow: /private", True),
        ("User-agent: a\r\nUser-Agent : RSSNetworkHub/1.0 # us\r\nDisallow: /", False),
        ("User-agent: RSSNetworkHub\nAllow: /a\nUser-agent: RSSNetworkHub\nDisallow: /b", False),
        ("User-agent: RSS\nDisallow: /", True),
        (f"{CLOSED}User-agent: RSSNetwork\nAllow: /", False),
        (f"{CLOSED}Allow: /b*g$", True),
    ],
)
def test_which_group_is_ours(text, allowed):
    assert parse_rules(text).can_fetch(f"{HOME}blog", "RSSNetworkHub") == allowed


def test_each_failure_has_its_code(site, web):
    assert fault_of(preview, site.hub, web.serve(FEED, b"%PDF-1.7")) == "no_feed"
    assert fault_of(preview, site.hub, web.serve(f"{FEED}/broken", status=500)) == "fetch_failed"
    web.certified_as["wrong.test"] = "blog.test"
    assert fault_of(preview, site.hub, "wrong.test") == "fetch_failed"


def test_guessing_stops_when_the_host_asks_for_a_rest(site, web):
    web.serve(HOME, page())
    web.serve(f"{HOME}rss", status=429)
    with pytest.raises(FeedError, match="429"):
        preview(site.hub, HOME)
    assert asked(web) == [ROBOTS, HOME, f"{HOME}feed", f"{HOME}rss"]


def test_a_listed_persons_card_keeps_its_publishers_id(site, web):
    server = site.reader().share("alice")
    items = "<item><guid isPermaLink='false'>7</guid><link>https://a.test/</link></item>"
    web.serve(server.feed_url("alice"), rss(items, "<item><link>https://b.test/</link></item>"))
    site.admit(server)
    assert [card["id"] for card in preview(site.hub, server.feed_url("alice"))["items"]] == [
        "7",
        "https://b.test/",
    ]
