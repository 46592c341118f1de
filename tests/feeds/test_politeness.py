from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.follower import FEED, Account, post, rss


def test_one_copy_and_one_schedule_serve_everyone(site, web):
    ada, bo = Account(site, "ada"), Account(site, "bo")
    web.serve(FEED, rss(post("a")), ETag='W/"1"')
    web.latency = 0.1
    asks = [lambda: site.preview("blog.test./feed"), lambda: ada.follow(FEED), lambda: bo.follow(FEED)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda ask: ask(), asks * 2))
    assert (len(web.requests), ada.headlines(), bo.headlines()) == (1, ["a"], ["a"])
    assert site.requests_after(minutes=29) == []
    assert site.requests_after(minutes=4) == [FEED]
    assert (web.requests[0].headers["If-None-Match"], ada.headlines()) == ('W/"1"', ["a"])


def test_a_feed_that_nobody_follows_is_read_only_when_asked_for(site, web):
    site.preview(web.serve(FEED, rss(post("a"))))
    web.serve(FEED, rss(post("b")))
    assert site.requests_after(hours=1) == []
    assert [item["title"] for item in site.preview(FEED)["items"]] == ["b"]


@pytest.mark.parametrize(("ttl", "header"), [("<ttl>120</ttl>", ""), ("", "max-age=7200")])
def test_a_longer_pace_outlasts_a_bare_304(site, web, ttl, header):
    ada = Account(site, "ada")
    ada.follow(web.serve(FEED, rss(ttl), Cache_Control=header))
    web.serve(FEED, rss(ttl))
    for _ in range(2):
        assert (site.requests_after(minutes=119), site.requests_after(minutes=13)) == ([], [FEED])


def test_an_overdue_feed_waits_out_its_skipped_hours(site, web):
    ada = Account(site, "ada")
    site.now = site.now.replace(hour=12, minute=0, second=0)
    ada.follow(web.serve(FEED, rss("<skipHours><hour>15</hour><hour>16</hour></skipHours>")))
    assert site.requests_after(hours=3) == []
    site.preview(FEED)
    assert web.requests == []
    assert (site.requests_after(minutes=119), site.requests_after(minutes=1)) == ([], [FEED])


def test_failures_back_off_and_lose_nothing(site, web):
    ada = Account(site, "ada")
    ada.follow(web.serve(FEED, rss(post("a"))))
    site.wait(hours=1)
    for body, status, minutes in (("", 500, 30), ("", 404, 60), ("<html>Parked", 200, 120)):
        web.serve(FEED, body, status)
        assert (site.requests_after(minutes=13), site.requests_after(minutes=minutes - 1)) == ([FEED], [])
        assert (ada.states(), ada.headlines()) == ({FEED: "failing"}, ["a"])
    web.serve(FEED, rss(post("a")))
    assert (site.requests_after(minutes=13), site.requests_after(minutes=33)) == ([FEED], [FEED])
    assert ada.states() == {FEED: "ok"}


def test_previews_cannot_get_round_retry_after(site, web):
    web.serve(FEED, status=503, Retry_After="7200")
    for minutes, reads in ((0, 1), (119, 1), (1, 2)):
        site.wait(minutes=minutes)
        assert (site.preview(FEED)["error"], len(web.requests)) == ("fetch_failed", reads)


def test_410_stops_a_feed_but_not_from_behind_a_temporary_redirect(site, web):
    ada = Account(site, "ada")
    ada.follow(web.serve(FEED, rss(post("a"))))
    web.serve(FEED, status=302, Location=web.serve(f"{FEED}/stand-in", status=410))
    site.requests_after(hours=1)
    assert ada.states() == {FEED: "failing"}
    web.serve(FEED, status=410)
    assert (site.requests_after(hours=1), site.requests_after(days=9)) == ([FEED], [])
    assert (ada.follow(FEED)["state"], ada.headlines(), web.requests) == ("gone", ["a"], [])


def test_a_feed_past_two_megabytes(site, web):
    padding = " " * (2 << 20)
    found = site.preview(web.serve(FEED, rss(post("a"), post("b", extra=padding))))
    assert (found["truncated"], [item["title"] for item in found["items"]]) == (True, ["a"])
    json_feed = f'{{"version": "https://jsonfeed.org/version/1.1", "items": [{{"id": "1"}}]{padding}}}'
    assert site.preview(web.serve(f"{FEED}.json", json_feed))["error"] == "fetch_failed"


def test_time_spent_in_a_cache_counts_against_max_age(site, web):
    ada = Account(site, "ada")
    ada.follow(web.serve(FEED, rss(), Cache_Control="max-age=14400", Age="10800"))
    assert (site.requests_after(minutes=59), site.requests_after(minutes=8)) == ([], [FEED])


@pytest.mark.parametrize("year", [1980, 2047])
def test_a_host_that_always_answers_304_is_asked_outright_once_a_week(site, web, year):
    ada = Account(site, "ada")
    ada.follow(web.serve(FEED, rss(post("a")), ETag="", Last_Modified=f"Tue, 01 Jan {year} 00:00:01 GMT"))
    stuck = web.resources[FEED]

    def decide():
        is_conditional = "If-Modified-Since" in web.requests[-1].headers
        stuck.status, stuck.body = (304, b"") if is_conditional else (200, rss(post("b"), post("a")).encode())

    stuck.before = decide
    for days, status, headlines in ((6, 304, ["a"]), (1, 200, ["b", "a"]), (1, 304, ["b", "a"])):
        assert (site.requests_after(days=days), stuck.status, ada.headlines()) == ([FEED], status, headlines)
