"""The poller finds icons, and shares the pool fairly among accounts and with the crawl."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.follower import FEED, Account, rss
from tests.processes import PATIENCE, eventually


def test_hanging_feeds_leave_room_for_a_latecomer(site, web):
    ada, bo = Account(site, "ada"), Account(site, "bo")
    hanging, served, go_on = threading.Event(), threading.Event(), threading.Event()
    dead = [web.serve(f"https://dead{n}.test/feed", status=504) for n in range(40)]
    for url in dead:
        web.resources[url].before = lambda: (hanging.set(), go_on.wait(2 * PATIENCE))
    web.resources[web.serve(FEED, rss())].before = served.set
    ada.take_up(*dead)
    with ThreadPoolExecutor(1) as pool:
        crawl = pool.submit(site.command, "crawl")
        assert hanging.wait(PATIENCE)
        bo.take_up(FEED)
        in_time = served.wait(PATIENCE / 2)
        go_on.set()
    assert in_time
    assert "Read 41 followed feeds (40 failed)." in crawl.result()


def test_accounts_take_turns_at_one_host(site):
    Account(site, "ada").take_up(*(f"{FEED}/ada{n}" for n in range(6)))
    Account(site, "bo").take_up(*(f"{FEED}/bo{n}" for n in range(2)))
    assert sum("/bo" in url for url in site.requests_after()[:4]) == 2


def with_site(web, host, name=""):
    """A feed with no icon, whose site's page has one."""
    home = web.serve(f"https://{host}/{name}", '<html><link rel="icon" href="/i.png">')
    return web.serve(f"https://{host}/{name}feed", rss(f"<link>{home}</link>"))


def test_the_command_finds_every_sites_icon(site, web, monkeypatch):
    monkeypatch.setattr("app.feeds.icons._FEEDS_PER_LOOK", 2)
    bare = [web.serve(f"{FEED}/{number}", rss()) for number in range(5)]
    feeds = [with_site(web, "blog.test", f"{number}/") for number in range(5)]
    Account(site, "ada").take_up(*bare, *feeds)
    assert "Read 10 followed feeds (0 failed)." in site.command("crawl")
    assert {site.preview(feed)["iconUrl"] for feed in feeds} == {"https://blog.test/i.png"}


def test_an_icon_waits_for_its_hosts_feeds_and_outlasts_a_backoff(site, web):
    feed, busy = with_site(web, "blog.test"), web.serve(f"{FEED}/busy", status=429, Retry_After="600")
    Account(site, "ada").take_up(feed, busy)
    assert site.requests_after() == [feed, busy]
    assert site.requests_after(minutes=10) == ["https://blog.test/robots.txt", "https://blog.test/"]
    assert site.preview(feed)["iconUrl"] == "https://blog.test/i.png"


@pytest.mark.parametrize("hanging", ["servers", "feeds"])
def test_neither_kind_of_work_holds_up_the_other_or_a_visitor(site, web, monkeypatch, hanging):
    monkeypatch.setattr("app.directory.crawl.crawler.MAX_SERVERS", 3)
    monkeypatch.setattr("app.feeds.poller.Poller.max_workers", 3)
    ada, go_on = Account(site, "ada"), threading.Event()
    servers = [site.reader(f"reader.n{number}.test").share(f"p{number}") for number in range(4)]
    feeds = [web.serve(f"https://n{number}.test/feed", rss()) for number in range(4)]
    for server in servers:
        site.nudge(server)
    for url in [server.record_url for server in servers] if hanging == "servers" else feeds:
        web.resources[url].before = lambda: go_on.wait(2 * PATIENCE)
    add = {
        "servers": lambda: [site.rule("approve", server) for server in servers],
        "feeds": lambda: ada.take_up(*feeds),
    }
    web.requests.clear()
    add[hanging]()
    with ThreadPoolExecutor(1) as pool:
        crawl = pool.submit(site.crawl)
        try:
            eventually(lambda: len(web.requests) == 3)
            if hanging == "servers":
                add["feeds"]()
                eventually(lambda: set(ada.states().values()) == {"ok"})
            else:
                add["servers"]()
                eventually(lambda: sum("/shares/p" in request.url for request in web.requests) == 4)
            beside = web.serve(f"https://{web.requests[0].headers['Host']}/other.xml", rss())
            assert site.preview(beside)["title"] == "Notes"
        finally:
            go_on.set()
    assert crawl.result().servers == 4
