import pytest

from app.demo.reader_server import Shared
from tests.reading.follower import FEED, Account, error_of, post, read_after, rss


@pytest.fixture
def ada(site):
    return Account(site, "ada")


@pytest.fixture
def bo(site):
    return Account(site, "bo")


@pytest.fixture
def server(site, ada):
    """Ada follows its Alice as a whole."""
    server = site.reader().share("alice", Shared("https://news.test/tides", site.ago(hours=2), "Tides"))
    site.admit(server)
    ada.follow(f"alice@{server.name}")
    return server


def add_feed(site, server):
    server.share("alice", Shared("https://news.test/frost", site.now, "Frost"), basename="tag-1")
    site.crawl(force=True)


def test_a_later_feed_arrives_for_a_persons_follower_only(site, ada, bo, server):
    bo.follow(server.feed_url("alice"))
    add_feed(site, server)
    assert (ada.new(), len(ada.feeds()), bo.headlines()) == (["Frost"], 2, ["Tides"])


def test_a_follow_moves_with_the_server(site, ada, server):
    moved = site.reader(shares_url="https://moved.one.test")
    moved.share("alice", Shared("https://news.test/tides", title="Tides"))
    site.crawl(force=True)
    assert (ada.headlines(), ada.states()) == (["Tides"], {moved.feed_url("alice"): "ok"})


def test_whoever_left_is_not_fetched_and_is_followed_again_on_returning(site, ada, server):
    alice = server.roster["users"].pop("alice")
    site.nudge(server.publish())
    assert (read_after(site, hours=2), ada.headlines(), list(ada.states().values())) == ([], [], ["gone"])
    server.roster["users"]["alice"] = alice
    server.publish()
    site.crawl(force=True)
    assert ada.headlines() == ["Tides"]


def test_one_feed_can_be_left_out_and_taken_back(site, ada, server):
    add_feed(site, server)
    ada.unfollow(server.feed_url("alice", "tag-1"))
    site.crawl(force=True)
    assert ada.headlines() == ["Tides"]
    ada.follow(server.feed_url("alice", "tag-1"))
    assert ada.headlines() == ["Frost", "Tides"]


def test_unfollowing_a_person_takes_an_unlisted_feed_too(site, ada, server):
    server.person("alice")["feeds"].clear()
    add_feed(site, server)
    assert sorted(ada.states().values()) == ["gone", "ok"]
    ada.unfollow(f"alice@{server.name}")
    nobody = ada.request("POST", json={"url": f"nobody@{server.name}"})
    assert (ada.feeds(), error_of(nobody)) == ([], "not_found")


def test_a_feed_followed_before_its_server_was_listed_becomes_the_persons(site, ada):
    server = site.reader().share("alice", Shared("https://news.test/tides", title="Tides"))
    ada.follow(server.feed_url("alice"))
    site.admit(server)
    assert (f"/people/{server.name}/alice" in ada.browser.get("/reading").text, ada.headlines()) == (
        True,
        ["Tides"],
    )
    assert read_after(site, hours=2) == []


def test_the_same_bytes_make_the_same_card_as_a_share(site, web, ada, bo, server):
    extra = '<author>Ann</author><enclosure url="https://cdn.test/1.mp3" type="audio/mpeg"/>'
    document = rss("<language>de</language>", post("Folge", site.now, extra))
    web.serve(server.feed_url("alice"), document)
    site.crawl(force=True)
    bo.follow(web.serve(FEED, document))
    [shared], [read] = ada.items(), bo.items()
    del shared["feed"], read["feed"]
    assert (shared, {"author", "enclosure", "language"} <= read.keys()) == (read, True)
