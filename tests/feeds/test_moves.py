import pytest

from app.feeds.official import Official
from app.feeds.previews import preview
from app.timeline.follow import unfollow
from tests.follower import FEED, Account, Follower, fault_of, post, read_after, rss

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


@pytest.mark.parametrize(
    ("first", "second", "body", "states"),
    [
        (301, 302, rss(post("a")), {f"{FEED}2": "ok"}),
        (302, 301, rss(post("a")), {FEED: "ok"}),
        (301, 301, "<html>Home", {FEED: "failing"}),
    ],
)
def test_a_feed_moves_as_far_as_a_chain_to_a_feed_is_permanent(site, web, ada, first, second, body, states):
    ada.follow(web.serve(FEED, rss(post("a"))))
    web.serve(
        FEED, status=first, Location=web.serve(f"{FEED}2", status=second, Location=web.serve(NEW, body))
    )
    read_after(site, hours=1)
    assert (ada.states(), ada.headlines()) == (states, ["a"])


def test_an_unchanged_feed_keeps_its_items_when_the_way_to_it_moves(site, web, ada):
    between = web.serve("https://short.test/feed", status=302, Location=web.serve(NEW, rss(post("a"))))
    ada.follow(web.serve(FEED, status=302, Location=between))
    web.serve(FEED, status=301, Location=between)
    read_after(site, hours=1)
    assert (ada.states(), ada.headlines()) == ({between: "ok"}, ["a"])


def test_a_redirect_to_http_is_read_over_https(site, web, ada):
    web.serve(FEED, status=301, Location=web.serve(f"{FEED}/", rss()).replace("https:", "http:"))
    assert ada.follow(FEED).url == f"{FEED}/"


def test_a_stub_page_is_a_temporary_redirect(site, web, ada):
    ada.follow(web.serve(FEED, rss(post("a"))))
    web.serve(NEW, rss(post("b"), post("a")))
    web.serve(FEED, '<html><meta http-equiv="Refresh" content="0; URL=http://new.test/feed">')
    assert read_after(site, hours=1) == [FEED, NEW]
    assert (ada.states(), ada.headlines()) == ({FEED: "ok"}, ["b", "a"])


def test_stubs_that_loop_end_and_a_feed_that_quotes_one_stays(site, web):
    stub = '<meta http-equiv="refresh" content="0;url={}">'.format
    web.serve(FEED, stub(web.serve(NEW, stub(FEED))))
    assert (fault_of(preview, site.hub, FEED), len(web.requests)) == ("fetch_failed", 6)
    quoting = web.serve(f"{FEED}.xml", rss(post("a", extra=f"<description>{stub(NEW)}</description>")))
    assert preview(site.hub, quoting)["items"][0]["title"] == "a"


def podcast(new_address, *posts):
    itunes = 'xmlns:i="http://www.itunes.com/dtds/podcast-1.0.dtd"'
    return rss(f"<i:new-feed-url {itunes}>{new_address}</i:new-feed-url>", *posts)


def test_a_podcast_moves_to_the_address_that_it_names(site, web, ada):
    ada.follow(web.serve(FEED, podcast(FEED, post("a"))))
    web.serve(FEED, podcast(web.serve(NEW, podcast(NEW, post("b"))), post("a")))
    assert read_after(site, hours=1) == [FEED, NEW]
    assert (ada.states(), ada.headlines()) == ({NEW: "ok"}, ["b", "a"])
    assert (read_after(site, hours=1), preview(site.hub, FEED)["feedUrl"]) == ([NEW], NEW)


def test_previewing_a_podcast_that_has_moved_gives_its_new_address(site, web):
    assert preview(site.hub, web.serve(FEED, podcast(web.serve(NEW, rss()))))["feedUrl"] == NEW


@pytest.mark.parametrize(
    "answer",
    [{"status": 404}, {"body": "<html>Soon"}, {"status": 301, "Location": FEED}, {"body": podcast(FEED)}],
    ids=["missing", "a page", "redirects back", "names the old one"],
)
def test_a_podcast_stays_until_its_new_address_works(site, web, ada, answer):
    ada.take_up(web.serve(FEED, podcast(web.serve(NEW, **answer), post("a"))))
    assert (read_after(site), read_after(site, minutes=29)) == ([FEED, NEW], [])
    assert (ada.states(), ada.headlines()) == ({FEED: "ok"}, ["a"])
    web.serve(NEW, rss(post("a")))
    read_after(site, minutes=5)
    assert (ada.states(), ada.headlines()) == ({NEW: "ok"}, ["a"])


def test_an_expired_json_feed_is_stopped_and_still_shown(site, web, ada):
    feed = {
        "version": "https://jsonfeed.org/version/1.1",
        "expired": True,
        "items": [{"id": "1", "title": "a"}],
    }
    assert ada.follow(web.serve(FEED, feed)).state == "gone"
    assert (read_after(site, days=9), ada.headlines()) == ([], ["a"])
    assert [item["title"] for item in preview(site.hub, FEED)["items"]] == ["a"]


def test_a_feed_already_there_keeps_its_items_and_schedule(site, web, ada, bo):
    ada.follow(web.serve(FEED, rss(post("planted"))))
    for follower in (ada, bo):
        follower.follow(web.serve(NEW, rss("<ttl>600</ttl>", post("own"))))
    web.serve(FEED, status=301, Location=web.serve(NEW, rss(post("later"))))
    read_after(site, hours=1)
    assert (ada.states(), ada.headlines(), bo.headlines()) == ({NEW: "ok"}, ["own", "planted"], ["own"])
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
        ("own", Official("bbci.co.uk")),
        ("planted", None),
    ]


def test_what_was_new_stays_new_when_a_feed_joins_one_that_is_read_already(site, web, ada):
    Follower(site, "bo").follow(web.serve(NEW, rss(post("b"), post("a"))))
    ada.follow(web.serve(FEED, rss(post("a"))))
    web.serve(FEED, rss(post("b"), post("a")))
    read_after(site, hours=1)
    web.serve(FEED, status=301, Location=NEW)
    read_after(site, hours=1)
    assert [each.url for each in ada.follows()] == [NEW]
    assert {entry.card["title"]: entry.is_new for entry in ada.entries()} == {"a": False, "b": True}


SECRET = "https://blog.test/private/SECRET/feed.xml"
PUBLIC = "https://blog.test/podcast.xml"


def members_feed(*parts):
    audio = '<enclosure url="https://cdn.test/1.mp3?token=SECRET" type="audio/mpeg"/>'
    about = "<description>For SECRET</description><image><url>cover.png</url></image>"
    posts = post("SECRET-bonus", extra=audio), post("both", extra=audio)
    return rss(about, *parts, *posts).replace("Notes", "Notes of SECRET")


def lapse(web, way):
    """The members' feed starts to lead to the public one."""
    if way == "new-feed-url":
        web.serve(SECRET, podcast(PUBLIC, post("SECRET-bonus")))
    elif way == "page":
        page = f'<html><link rel="alternate" type="application/rss+xml" href="{PUBLIC}">'
        web.serve(SECRET, status=301, Location=web.serve("https://blog.test/lapsed", page))
    else:
        web.serve(SECRET, status=way, Location=PUBLIC)


@pytest.mark.parametrize("way", [301, 308, 302, "new-feed-url", "page"])
@pytest.mark.parametrize("public_feed", ["unknown", "followed", "unread", "failing"])
def test_nothing_of_a_secret_feed_reaches_followers_of_its_new_address(site, web, way, public_feed):
    ada, bo = Account(site, "ada"), Account(site, "bo")
    ada.follow(web.serve(SECRET, members_feed()))
    web.serve(PUBLIC, rss(post("free"), post("both")), status=500 if public_feed == "failing" else 200)
    if public_feed in ("followed", "failing"):
        bo.take_up(PUBLIC)
        read_after(site)
    web.serve(PUBLIC, rss(post("free"), post("both")))
    lapse(web, way)
    site.wait(hours=2)
    if public_feed == "unread":
        bo.take_up(PUBLIC)
    ada.follow(SECRET)
    read_after(site, hours=1)
    bo.follow(PUBLIC)
    assert sorted(bo.headlines()) == ["both", "free"]
    assert "SECRET" not in bo.everything_shown(PUBLIC)
    assert "SECRET" not in bo.browser.get("/reading?q=bonus").text
    assert sorted(ada.headlines()) == ["SECRET-bonus", "both", "free"]


def test_a_history_stays_with_its_followers_through_later_moves(site, web):
    ada, bo, cy = (Account(site, name) for name in ("ada", "bo", "cy"))
    ada.follow(web.serve(SECRET, rss(post("first"), post("all"))))
    for old, new, name, newcomer in ((SECRET, PUBLIC, "second", bo), (PUBLIC, NEW, "third", cy)):
        web.serve(old, status=301, Location=web.serve(new, rss(post("all"), post(name))))
        read_after(site, hours=1)
        newcomer.follow(new)
    assert [sorted(each.headlines()) for each in (ada, bo, cy)] == [
        ["all", "first", "second", "third"],
        ["all", "second", "third"],
        ["all", "third"],
    ]


def test_following_the_old_address_after_a_move_gives_no_history(site, web):
    ada, bo = Account(site, "ada"), Account(site, "bo")
    ada.follow(web.serve(SECRET, members_feed()))
    web.serve(SECRET, status=301, Location=web.serve(PUBLIC, rss(post("free"))))
    read_after(site, hours=1)
    site.wait(days=2)
    bo.take_up(SECRET)
    read_after(site)
    assert (bo.headlines(), len(ada.headlines())) == (["free"], 3)


def test_a_feed_that_joins_one_with_a_history_does_not_get_it(site, web):
    ada, bo = Account(site, "ada"), Account(site, "bo")
    ada.follow(web.serve(SECRET, rss(post("hers"))))
    bo.follow(web.serve(FEED, rss(post("his"))))
    for old in (SECRET, FEED):
        web.serve(old, status=301, Location=web.serve(PUBLIC, rss(post("free"))))
    read_after(site, hours=1)
    assert [sorted(each.headlines()) for each in (ada, bo)] == [["free", "hers"], ["free", "his"]]


def test_a_history_hides_no_copy_of_its_story_from_others(site, web):
    ada, bo = Account(site, "ada"), Account(site, "bo")
    ada.follow(web.serve(SECRET, rss(post("a", site.ago(days=2)))))
    bo.follow(web.serve(PUBLIC, rss(post("a", site.ago(days=1)))))
    lapse(web, 301)
    read_after(site, hours=1)
    assert (ada.headlines(), bo.headlines()) == (["a"], ["a"])


def test_a_move_makes_nothing_new_again_though_the_links_change(site, web, ada):
    guid = '<guid isPermaLink="false">1</guid>'
    ada.follow(web.serve(FEED, rss(post("a", site.ago(days=1), guid))))
    moved = rss(post("b", site.now), post("a", site.ago(days=1), guid)).replace("news.test", "new.test")
    web.serve(FEED, status=301, Location=web.serve(NEW, moved))
    read_after(site, hours=1)
    assert [(each.card["url"], each.is_new) for each in ada.entries()] == [
        ("https://new.test/b", True),
        ("https://new.test/a", False),
    ]


def test_a_history_pushes_out_none_of_the_new_feeds_items(site, web, ada, bo, monkeypatch):
    monkeypatch.setattr("app.feeds.quotas.MAX_STORED_BYTES", 2000)
    bo.follow(web.serve(NEW, rss(post("old", site.ago(days=9)))))
    web.serve(NEW, rss(post("own")))
    ada.follow(web.serve(FEED, rss(*(post(f"n{n}") for n in range(5)))))
    web.serve(FEED, status=301, Location=NEW)
    read_after(site, hours=1)
    assert (bo.headlines(), len(ada.headlines()) < 7) == (["own", "old"], True)


def test_a_secret_page_gives_a_public_feed_no_icon(site, web):
    links = f'<link rel="icon" href="i.png"><link rel="alternate" type="application/rss+xml" href="{PUBLIC}">'
    web.serve(PUBLIC, rss())
    preview(site.hub, web.serve("https://blog.test/members/SECRET/", f"<html>{links}"))
    assert "iconUrl" not in preview(site.hub, PUBLIC)
