"""When servers and their feeds are read, and what happens when something else happens meanwhile."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.demo.reader_server import Shared
from app.directory.crawl.tasks import make_all_due
from tests.directory.inspection import STORY, article, during_next_read
from tests.follower import Account, rss
from tests.processes import PATIENCE


def feeds_in(urls):
    return [url for url in urls if url.endswith(".xml")]


def test_a_server_is_read_daily_and_conditionally(site, web, listed):
    assert site.requests_after(hours=23, minutes=59) == []
    assert len(site.requests_after(minutes=1)) == 4
    assert all(
        each.headers["If-None-Match"] == web.resources[each.url].headers["ETag"] for each in web.requests
    )
    assert article(site)


def test_a_pending_server_is_not_crawled_even_by_force(site, reader):
    site.nudge(reader)
    assert site.command("crawl", "--force") == "No server was due.\n"


def test_failures_back_off_from_half_an_hour_to_a_day(site, listed):
    listed.go_down()
    site.requests_after(days=1)
    for minutes in (30, 60, 120, 240, 480, 960, 1440, 1440):
        assert site.requests_after(minutes=minutes - 1) == []
        assert site.requests_after(minutes=1) == [listed.record_url]


@pytest.mark.parametrize("refusing", ["record_url", "profile_url", "feed"])
def test_retry_after_holds_even_against_force(site, web, listed, refusing):
    web.serve(getattr(listed, refusing, listed.feed_url("alice")), status=429, Retry_After="7200")
    site.command("crawl", "--force")
    site.wait(minutes=119)
    assert site.command("crawl", "--force") == "No server was due.\n"
    assert listed.record_url in site.requests_after(minutes=1)


@pytest.fixture
def slow(site, web, reader):
    """A server of 12 feeds, each of which takes four minutes of the hub's clock."""
    reader.roster["users"].clear()
    lock = threading.Lock()

    def take_time():
        with lock:
            site.wait(minutes=4)

    for n in range(12):
        reader.share(f"p{n}", Shared(STORY))
        web.resources[reader.feed_url(f"p{n}")].before = take_time
    site.admit(reader)
    return reader


def test_a_task_ends_after_ten_minutes_and_goes_on_with_the_unread_feeds(site, web, slow):
    read = feeds_in(request.url for request in web.requests)
    assert 3 <= len(read) <= 4  # two are under way at a time
    while more := feeds_in(site.requests_after(minutes=30)):
        read += more
    assert len(read) == len(set(read)) == article(site)["peopleCount"] == 12


def test_a_round_taken_up_days_later_rereads_what_has_aged(site, web, slow):
    first = feeds_in(request.url for request in web.requests)
    for resource in web.resources.values():
        resource.before = None
    read = feeds_in(site.requests_after(days=2))
    assert len(read) == 12
    assert not set(read[:4]) & set(first)


@pytest.mark.parametrize("moment", ["roster_url", "feed"])
@pytest.mark.parametrize("restored", [False, True])
def test_a_crawl_cannot_undo_a_suspension_or_delay_a_restoration(site, web, listed, moment, restored):
    def moderate():
        site.rule("suspend", listed, "Spam")
        if restored:
            site.rule("restore", listed)

    listed.share("alice", Shared(STORY, title="Changed"))
    during_next_read(web, getattr(listed, moment, listed.feed_url("alice")), moderate)
    site.requests_after(days=1)
    expected = ("listed", ["alice"], True) if restored else ("suspended", [], False)
    assert (site.status(listed), site.handles(), bool(article(site))) == expected


@pytest.mark.parametrize("crawl_fails", [False, True])
def test_a_slow_crawl_does_not_undo_a_later_nudge_or_skip_its_feeds(site, web, listed, crawl_fails):
    def nudge():
        site.wait(seconds=1)
        site.nudge(listed.share("bob", Shared(STORY)))

    web.serve(listed.roster_url, listed.roster | {"changed": True}, 500 if crawl_fails else 200)
    during_next_read(web, listed.roster_url, nudge)
    site.requests_after(days=1)
    assert (site.handles(), article(site)["peopleCount"]) == (["alice", "bob"], 2)


@pytest.mark.parametrize("moment", ["roster_url", "feed"])
def test_force_during_a_task_brings_a_fresh_read(site, web, listed, moment):
    url = getattr(listed, moment, listed.feed_url("alice"))
    during_next_read(web, url, lambda: (listed.share("bob"), make_all_due(site.hub)))
    site.requests_after(days=1)
    assert site.handles() == ["alice", "bob"]


def test_a_requested_crawl_goes_ahead_of_overdue_servers_whatever_the_clock_does(site, listed, monkeypatch):
    monkeypatch.setattr("app.directory.crawl.crawler.MAX_SERVERS", 1)
    other = site.reader("reader.other.test").share("bo")
    site.admit(other)
    site.wait(days=3)
    assert site.signed_in("mod", moderator=True).post(f"/admin/servers/{other.name}/crawl").status_code == 303
    site.wait(minutes=-5)
    records = [url for url in site.requests_after() if url.endswith("/rssnetwork.json")]
    assert records == [other.record_url, listed.record_url]


def test_a_stuck_server_holds_up_no_other_and_two_crawls_read_once(site, web, listed):
    other, arrived = site.reader("two.test").share("bob"), threading.Event()
    site.admit(other)
    waits = []
    web.resources[listed.record_url].before = lambda: waits.append(arrived.wait(PATIENCE))
    web.resources[other.feed_url("bob")].before = arrived.set
    site.wait(days=1)
    web.requests.clear()
    with ThreadPoolExecutor(2) as pool:
        tallies = list(pool.map(lambda _: site.crawl(), range(2)))
    assert (waits, sum(tally.servers for tally in tallies), len(web.requests)) == ([True], 2, 8)


@pytest.mark.parametrize("stuck", ["record_url", "roster_url", "feed"])
def test_a_host_that_always_answers_304_is_asked_outright_once_a_week(site, web, listed, stuck):
    url = getattr(listed, stuck, listed.feed_url("alice"))
    frozen = web.resources[url].headers
    if stuck == "record_url":
        web.serve(url, {"version": 1, "server": listed.name, "listed": False})
    else:
        listed.share("bob" if stuck == "roster_url" else "alice", Shared("https://news.test/new"))
    web.resources[url].headers = frozen

    def shown():
        return site.handles(), bool(article(site, "https://news.test/new"))

    site.requests_after(days=6)
    assert shown() == (["alice"], False)
    site.wait(days=1)
    site.crawl()
    expected = {"record_url": ([], False), "roster_url": (["alice", "bob"], True), "feed": (["alice"], True)}
    assert shown() == expected[stuck]
    site.requests_after(days=1)
    assert all("If-None-Match" in each.headers for each in web.requests)


def test_the_weekly_read_parses_nothing_that_is_the_same(site, web, listed):
    site.wait(days=7)
    web.requests.clear()
    assert "1 feed (0 changed, 0 failed)" in site.command("crawl")
    assert ["If-None-Match" in each.headers for each in web.requests] == [False] * 4


@pytest.mark.parametrize("refusing", ["record_url", "profile_url", "feed"])
def test_a_429_in_the_crawl_backs_off_from_the_whole_host(site, web, listed, refusing):
    url = getattr(listed, refusing, listed.feed_url("alice"))
    web.serve(url, status=429)
    assert site.requests_after(days=1)[-1] == url
    blog = web.serve(f"https://{listed.name}/blog.xml", rss())
    Account(site, "ada").take_up(blog)
    assert "answered 429" in site.preview(blog)["reason"]
    assert site.command("crawl", "--force") == "No server was due.\n"
    assert site.requests_after(minutes=29) == []
    assert listed.record_url in site.requests_after(minutes=1)


def test_the_crawl_goes_on_after_a_429_with_the_feeds_that_are_left(site, web, reader):
    reader.roster["users"].clear()
    for number in range(6):
        web.serve(reader.share(f"p{number}").feed_url(f"p{number}"), status=429)
    site.admit(reader)
    refused = feeds_in(request.url for request in web.requests)
    assert 1 <= len(refused) <= 2  # one on each connection
    for number in range(6):
        reader.share(f"p{number}", Shared(STORY))
    assert site.requests_after(minutes=29) == []
    assert len({*feeds_in(site.requests_after(minutes=1)), *refused}) == 6


def test_the_crawl_waits_out_one_backoff_but_strangers_cannot_stop_it(site, web, listed):
    def provoke(number):
        url = web.serve(f"https://{listed.name}/{number}.xml", status=429, Retry_After="3600")
        assert "429" in site.preview(url)["reason"]

    for day in range(2):
        site.wait(days=1)
        provoke(2 * day)
        assert (site.requests_after(), site.requests_after(minutes=59)) == ([], [])
        site.wait(minutes=1)
        provoke(2 * day + 1)
        assert listed.feed_url("alice") in site.requests_after()
