import pytest

from app.reading.follows import unfollow
from app.reading.previews import preview
from tests.reading.follower import FEED, post, read_after, rss

NEW, OFFICIAL = "https://new.test/feed", "https://feeds.bbci.co.uk/rss.xml"


def test_followers_and_their_history_move(site, web, ada):
    followed = ada.follow(web.serve(FEED, rss(post("b"), post("a"))), "Mine")
    web.serve(FEED, status=308, Location=web.serve(NEW, rss(post("c"), post("b"))))
    assert read_after(site, hours=1) == [FEED, NEW]
    assert "If-None-Match" not in web.requests[1].headers
    assert [(each.id, each.url, each.title) for each in ada.follows()] == [(followed.id, NEW, "Mine")]
    assert ada.headlines() == ["c", "b", "a"]
    assert read_after(site, hours=1) == [NEW]
    assert (preview(site.hub, FEED)["feedUrl"], ada.take_up(FEED).added, len(web.requests)) == (NEW, 0, 1)


def test_the_first_address_still_names_a_feed_that_moved_twice(site, web, ada):
    ada.follow(web.serve(FEED, rss()))
    for old, new in ((FEED, NEW), (NEW, f"{NEW}2")):
        web.serve(old, status=301, Location=web.serve(new, rss()))
        read_after(site, hours=1)
    assert ada.take_up(FEED).added == 0
    assert unfollow(site.hub, ada.id, FEED).url == f"{NEW}2"


def test_a_feed_can_move_back(site, web, ada):
    ada.follow(web.serve(FEED, rss(post("a"))))
    for old, new in ((FEED, NEW), (NEW, FEED)):
        web.serve(old, status=301, Location=web.serve(new, rss(post("a"))))
        read_after(site, hours=1)
    assert (ada.states(), ada.headlines(), read_after(site, hours=1)) == ({FEED: "ok"}, ["a"], [FEED])


@pytest.mark.parametrize(("second", "body", "state"), [(302, rss(), "ok"), (301, "<html>Home", "failing")])
def test_what_is_no_move(site, web, ada, second, body, state):
    ada.follow(web.serve(FEED, rss()))
    web.serve(FEED, status=301, Location=web.serve(f"{FEED}2", status=second, Location=web.serve(NEW, body)))
    read_after(site, hours=1)
    assert ada.states() == {FEED: state}


def test_a_feed_already_there_keeps_its_items_and_schedule(site, web, ada, bo):
    ada.follow(web.serve(FEED, rss(post("planted"))))
    for follower in (ada, bo):
        follower.follow(web.serve(NEW, rss("<ttl>600</ttl>", post("own"))))
    web.serve(FEED, status=301, Location=web.serve(NEW, rss(post("later"))))
    read_after(site, hours=1)
    assert (ada.states(), ada.headlines(), bo.headlines()) == ({NEW: "ok"}, ["own"], ["own"])
    assert read_after(site, hours=8) == []


def test_a_redirect_plants_nothing_in_a_feed_that_awaits_its_first_read(site, web, ada, bo):
    ada.follow(web.serve(FEED, rss(post("planted"))))
    web.serve(FEED, status=301, Location=web.serve(NEW, rss(post("own"))))
    bo.take_up(NEW)
    site.wait(hours=1)
    preview(site.hub, FEED)
    assert bo.headlines() == ["own"]


def test_a_redirect_plants_nothing_under_an_official_name(site, web, ada):
    ada.follow(web.serve(FEED, rss(post("planted"))))
    web.serve(FEED, status=301, Location=web.serve(OFFICIAL, rss(post("own"))))
    read_after(site, hours=1)
    assert [(each.card["title"], each.official) for each in ada.entries()] == [
        ("own", {"domain": "bbci.co.uk"})
    ]
