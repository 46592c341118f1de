"""Addresses that lead to a person's feed show what the directory shows, and nothing more."""

import pytest
from sqlalchemy import func, select

from app.demo.reader_server import Shared
from app.models.feeds import WebItem
from tests.follower import FEED, Account, post, read_after, rss

ITUNES = 'xmlns:i="http://www.itunes.com/dtds/podcast-1.0.dtd"'
WAYS = {
    **{
        status: lambda url, status=status: {"status": status, "Location": url}
        for status in (301, 302, 303, 307, 308)
    },
    "refresh": lambda url: {"body": f'<html><meta http-equiv="refresh" content="0;url={url}">'},
    "new-feed-url": lambda url: {"body": rss(f"<i:new-feed-url {ITUNES}>{url}</i:new-feed-url>")},
    "page": lambda url: {"body": f'<html><link rel="alternate" type="application/rss+xml" href="{url}">'},
    "query": lambda url: {"status": 302, "Location": f"{url}?from=blog"},
    "escape": lambda url: {"status": 302, "Location": url.replace("zoe", "%7Aoe")},
}


def suspend(site, server):
    site.rule("suspend", server, "Spam")


def hide(site, server):
    site.restrict("person", f"zoe@{server.name}")


def leave(site, server):
    server.record["listed"] = False
    site.nudge(server.publish())


def drop_person(site, server):
    del server.roster["users"]["zoe"]
    site.nudge(server.publish())


def drop_feed(site, server):
    server.person("zoe")["feeds"].clear()
    site.nudge(server.publish())


def go_down(site, server):
    server.go_down()
    site.wait(days=31)
    site.crawl()


@pytest.fixture
def server(site):
    server = site.reader()
    server.write_feed("zoe", Shared("https://news.test/1", site.ago(hours=1), "Zebras"), title="Zebra links")
    return server.publish()


@pytest.fixture
def ada(site):
    return Account(site, "ada")


def shows_nothing(account, url=FEED):
    return (account.headlines(), "Zebra" in account.everything_shown(url)) == ([], False)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("followed_first", [False, True])
def test_no_way_to_a_persons_feed_outlasts_a_suspension(site, web, ada, server, way, followed_first):
    site.admit(server)
    if followed_first:
        ada.follow(web.serve(FEED, rss()))
    web.serve(FEED, **WAYS[way](server.feed_url("zoe")))
    ada.take_up(FEED)
    assert set(read_after(site, hours=1) + read_after(site, hours=2)) <= {
        FEED,
        "https://blog.test/robots.txt",
    }
    assert ada.headlines() == ["Zebras"]
    assert site.json(f"/v1/web-feeds/preview?url={FEED}")["items"][0]["title"] == "Zebras"
    suspend(site, server)
    assert (shows_nothing(ada), list(ada.states().values())) == (True, ["gone"])
    assert not [url for url in read_after(site, hours=2) if "/shares/" in url]
    site.rule("restore", server)
    site.crawl()
    assert ada.headlines() == ["Zebras"]


@pytest.mark.parametrize("remove", [suspend, hide, leave, drop_person, drop_feed, go_down])
@pytest.mark.parametrize("listed_first", [False, True])
def test_a_redirect_keeps_nobody_who_is_no_longer_shown(site, web, server, remove, listed_first):
    ada = Account(site, "ada")
    if listed_first:
        site.admit(server)
    ada.follow(web.serve(FEED, status=302, Location=server.feed_url("zoe")))
    if not listed_first:
        site.admit(server)
    assert (ada.headlines(), ada.states()) == (["Zebras"], {FEED: "ok"})
    remove(site, server)
    ada.sign_in()
    assert (shows_nothing(ada), ada.states()) == (True, {FEED: "gone"})
    assert (read_after(site, hours=1), shows_nothing(ada)) == ([FEED], True)
    with site.hub.db.read() as session:
        assert session.scalar(select(func.count(WebItem.id))) == 0


@pytest.mark.parametrize("remove", [suspend, hide])
@pytest.mark.parametrize("address", ["direct", "redirect", "former redirect"])
def test_what_was_read_before_the_server_was_listed_is_withheld_at_once(
    site, web, ada, server, remove, address
):
    url = server.feed_url("zoe")
    url = ada.follow(url if address == "direct" else web.serve(FEED, status=302, Location=url))["feedUrl"]
    if address == "former redirect":
        web.serve(FEED, rss())
        read_after(site, hours=1)
    assert ada.headlines() == ["Zebras"]
    site.nudge(server)
    site.rule("approve", server)
    remove(site, server)
    assert shows_nothing(ada, url)
    site.crawl()
    assert shows_nothing(ada, url)


def test_a_withdrawn_share_goes_from_a_redirect_too(site, web, ada, server):
    site.admit(server)
    ada.follow(web.serve(FEED, status=302, Location=server.feed_url("zoe")))
    server.write_feed("zoe", Shared("https://news.test/2", site.now, "Tides"))
    site.crawl(force=True)
    assert ada.headlines() == ["Tides"]


def test_a_follow_comes_back_when_its_temporary_redirect_ends(site, web, ada, server):
    site.admit(server)
    followed = ada.follow(web.serve(FEED, rss(post("before"))))
    web.serve(FEED, status=302, Location=server.feed_url("zoe"))
    read_after(site, hours=1)
    assert ada.headlines() == ["Zebras"]
    web.serve(FEED, rss(post("after")))
    read_after(site, hours=1)
    assert (ada.headlines(), ada.follow(FEED)) == (["after", "before"], followed)


def test_a_redirect_can_turn_to_another_person_or_move(site, web, ada, server):
    site.admit(server.share("bob", Shared("https://news.test/2", site.now, "Tides")))
    ada.follow(web.serve(FEED, status=302, Location=server.feed_url("zoe")))
    moved = web.serve("https://new.test/feed", status=302, Location=server.feed_url("bob"))
    web.serve(FEED, status=301, Location=moved)
    read_after(site, hours=1)
    assert (ada.headlines(), ada.states()) == (["Tides"], {moved: "ok"})
    assert ada.request("DELETE", query_string={"feed": FEED}).status_code == 200
    assert (ada.states(), read_after(site, hours=1)) == ({}, [])


@pytest.mark.parametrize("order", [1, -1])
def test_following_a_feed_by_its_own_address_too_outlasts_the_redirect(site, web, ada, server, order):
    site.admit(server)
    url = server.feed_url("zoe")
    assert (
        len({ada.follow(each)["id"] for each in [web.serve(FEED, status=302, Location=url), url][::order]})
        == 1
    )
    web.serve(FEED, rss(post("other")))
    read_after(site, hours=1)
    assert (ada.headlines(), ada.states()) == (["Zebras"], {url: "ok"})


def test_several_redirects_to_one_feed_give_one_card(site, web, ada, server):
    site.admit(server)
    aliases = [web.serve(f"{FEED}/{n}", status=302, Location=server.feed_url("zoe")) for n in range(2)]
    ada.take_up(*aliases, web.serve(FEED, status=302, Location=aliases[0]))
    site.crawl()
    assert (ada.headlines(), list(ada.states().values())) == (["Zebras"], ["ok"] * 3)
    hide(site, server)
    assert (shows_nothing(ada), list(ada.states().values())) == (True, ["gone"] * 3)
