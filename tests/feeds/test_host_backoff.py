"""Backing off from a host, and the schedule of an address that redirects lead to."""

import pytest
from sqlalchemy import delete

from app.models.feeds import WebFeed, WebItem
from tests.follower import FEED, Account, post, rss

ALIASES = [f"https://alias{n}.test/feed" for n in range(4)]


def serve_aliases(web, status=302):
    return [web.serve(alias, status=status, Location=FEED) for alias in ALIASES]


@pytest.mark.parametrize(("asked", "minutes"), [("", 30), ("600", 10), ("86400", 60)])
def test_a_429_rests_the_host_for_at_most_an_hour(site, web, asked, minutes):
    ada = Account(site, "ada")
    others = [web.serve(f"{FEED}/{n}", rss()) for n in range(5)]
    ada.take_up(web.serve(FEED, status=429, Retry_After=asked), *others, web.serve(ALIASES[0], rss()))
    assert sorted(site.requests_after()) == [ALIASES[0], FEED]
    assert not [url for url in site.requests_after(minutes=minutes - 1) if url.startswith(FEED)]
    assert {ada.states()[url] for url in others} == {"unread"}
    assert [url for url in site.requests_after(minutes=1) if url.startswith(FEED)] == others


def test_the_feed_itself_rests_for_as_long_as_it_asks(site, web):
    ada = Account(site, "ada")
    ada.take_up(web.serve(FEED, status=429, Retry_After="86400"))
    assert (site.requests_after(), site.requests_after(hours=23), site.requests_after(hours=1)) == (
        [FEED],
        [],
        [FEED],
    )


def test_a_feed_that_always_answers_429_does_not_starve_its_neighbours(site, web):
    ada, bo = Account(site, "ada"), Account(site, "bo")
    ada.take_up(web.serve(FEED, status=429, Retry_After="3600"))
    site.requests_after()
    bo.take_up(web.serve(f"{FEED}/other", rss(post("a"))))
    for _ in range(2):
        site.requests_after(hours=1)
    assert bo.headlines() == ["a"]


def rationed(site, web, urls, rounds, minutes, **refusal):
    """The feeds that are served in each round, by a host that allows one request a round."""
    served = []

    def decide():
        url = web.requests[-1].url
        is_allowed = len(web.requests) == 1
        web.resources[url].status = 200 if is_allowed else 429
        served.extend([url] * is_allowed)

    for url in urls:
        web.resources[web.serve(url, rss(), ETag="", **refusal)].before = decide
    for _ in range(rounds):
        assert len(site.requests_after(minutes=minutes)) <= 2
    return served


@pytest.mark.parametrize("accounts", [1, 2])
@pytest.mark.parametrize(
    ("refusal", "minutes"),
    [
        ({"x_ratelimit_reset": "55"}, 1),
        ({"Retry_After": "60"}, 1),
        ({"x_ratelimit_reset": "55"}, 15),
        ({}, 35),
    ],
)
def test_a_rationed_hosts_feeds_are_served_in_turn(site, web, accounts, refusal, minutes):
    urls = [f"{FEED}/{n}" for n in range(6)]
    for n in range(accounts):
        Account(site, f"reader{n}").take_up(*urls[n::accounts])
    assert rationed(site, web, urls, 6, minutes, **refusal) == urls
    site.wait(hours=1)
    assert rationed(site, web, urls, 6, minutes, **refusal) == urls


def test_a_host_that_says_its_limit_is_spent_is_not_asked_until_it_resets(site, web):
    spent = {"x_ratelimit_remaining": "0.0", "x_ratelimit_reset": "55"}
    ada, urls = Account(site, "ada"), [web.serve(f"{FEED}/{n}", rss(), **spent) for n in range(3)]
    ada.take_up(*urls)
    assert [site.requests_after(minutes=1) for _ in urls] == [[url] for url in urls]
    assert set(ada.states().values()) == {"ok"}


def test_a_short_wait_brings_only_one_early_retry(site, web):
    Account(site, "ada").take_up(web.serve(FEED, status=429, Retry_After="1"))
    assert [len(site.requests_after(minutes=minutes)) for minutes in (0, 1, 1, 28)] == [1, 1, 0, 0]


def test_a_feed_that_is_always_refused_does_not_always_go_first(site, web):
    ada = Account(site, "ada")
    ada.take_up(web.serve(FEED, status=429, Retry_After="60"), web.serve(f"{FEED}/other", rss(post("a"))))
    for _ in range(3):
        site.requests_after(days=1)
    assert ada.headlines() == ["a"]


def test_previews_of_a_resting_host_get_what_is_stored_or_the_reason(site, web):
    stored = web.serve(f"{FEED}/stored", rss(post("a")))
    site.preview(stored)
    site.wait(hours=1)
    assert site.preview(web.serve(FEED, status=429))["error"] == "fetch_failed"
    web.requests.clear()
    assert site.preview(stored)["items"][0]["title"] == "a"
    for address in (f"{FEED}/new", "https://blog.test/a-page"):
        assert "blog.test answered 429" in site.preview(address)["reason"]
    assert web.requests == []


def test_a_redirect_does_not_get_round_a_hosts_rest(site, web):
    ada = Account(site, "ada")
    assert site.preview(web.serve(f"{FEED}/busy", status=429))["error"] == "fetch_failed"
    ada.take_up(serve_aliases(web)[0])
    web.serve(FEED, rss(post("a")))
    assert (site.requests_after(), site.requests_after(minutes=29)) == ([ALIASES[0]], [])
    assert (site.requests_after(minutes=1), ada.headlines()) == ([ALIASES[0], FEED], ["a"])


@pytest.mark.parametrize("order", [1, -1])
def test_a_redirect_does_not_get_round_a_feeds_rest(site, web, order):
    web.serve(FEED, status=503, Retry_After="36000")
    for address in [FEED, *serve_aliases(web)][::order]:
        assert site.preview(address)["error"] == "fetch_failed"
        site.wait(hours=1)
    assert len(web.requests_for(FEED)) == 1


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("status", [301, 302])
def test_one_read_serves_every_address_that_leads_to_a_feed(site, web, order, status):
    web.serve(FEED, rss("<copyright>Ada</copyright>", post("b"), post("a")))
    for address in [FEED, *serve_aliases(web, status)][::order]:
        found = site.preview(address)
        assert ([item["title"] for item in found["items"]], found["rights"]) == (["b", "a"], "Ada")
        assert found["feedUrl"] == (FEED if status == 301 else address)
    assert len(web.requests_for(FEED)) == 1


@pytest.mark.parametrize("status", [301, 302])
@pytest.mark.parametrize("direct", [[], [FEED]])
def test_so_it_does_when_they_are_read_at_once(site, web, status, direct):
    ada = Account(site, "ada")
    web.latency = 0.05
    ada.take_up(*serve_aliases(web, status), *direct)
    for name in "ab":
        web.serve(FEED, rss(post(name)))
        assert site.requests_after(hours=1).count(FEED) == 1
        ids = [feed["id"] for feed in ada.request("GET").json["feeds"]]
        assert {ada.request("GET", f"/items?feed={id}").json["items"][0]["title"] for id in ids} == {name}


def test_a_copy_that_a_quota_has_trimmed_is_not_lent(site, web):
    web.serve(FEED, rss(post("a")))
    site.preview(serve_aliases(web)[0])
    with site.hub.db.write() as session:
        session.execute(delete(WebItem))
    assert [item["title"] for item in site.preview(FEED)["items"]] == ["a"]


def test_what_an_alias_held_before_is_not_lent(site, web):
    ada, bo = Account(site, "ada"), Account(site, "bo")
    ada.follow(web.serve(ALIASES[0], rss("<ttl>1440</ttl>", post("planted"))))
    site.wait(days=1)
    serve_aliases(web)
    web.serve(FEED, status=500)
    site.requests_after()
    bo.take_up(FEED)
    assert (site.requests_after(), bo.headlines()) == ([], [])
    web.serve(FEED, rss(post("own")))
    assert (site.requests_after(minutes=34), bo.headlines()) == ([FEED], ["own"])


def test_a_move_whose_copy_has_been_forgotten_holds_up_no_redirect(site, web):
    moved = web.serve("https://old.test/feed", status=301, Location=web.serve(FEED, rss(post("a"))))
    site.preview(moved)
    with site.hub.db.write() as session:
        session.execute(delete(WebFeed).where(WebFeed.url == FEED))
    assert site.preview(web.serve(ALIASES[0], status=302, Location=moved))["items"][0]["title"] == "a"
