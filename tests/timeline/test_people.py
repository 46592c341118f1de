from contextlib import contextmanager

import pytest

from app.demo.reader_server import Shared
from tests.follower import FEED, Account, error_of, post, read_after, rss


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


def drop_feed(site, server, basename):
    feeds = server.person("alice")["feeds"]
    feeds[:] = [feed for feed in feeds if feed["basename"] != basename]
    server.publish()
    site.crawl(force=True)


def listed(account):
    return {feed["feedUrl"]: (feed["id"], feed["state"]) for feed in account.feeds()}


@pytest.mark.parametrize("by", ["id", "person"])
def test_a_follow_stays_in_the_list_until_it_is_removed(site, ada, server, by):
    add_feed(site, server)
    ada.unfollow(server.feed_url("alice"))
    drop_feed(site, server, "tag-1")
    [feed] = ada.feeds()
    assert (feed["state"], feed["person"]) == ("gone", f"alice@{server.name}")
    assert ada.unfollow(feed[by]).status_code == 200
    server.share("alice", Shared("https://news.test/thaw"), basename="tag-2")
    site.crawl(force=True)
    assert (ada.feeds(), ada.headlines()) == ([], [])


def test_muting_another_feed_does_not_mute_a_person(site, web, ada, server):
    add_feed(site, server)
    ada.unfollow(server.feed_url("alice"))
    drop_feed(site, server, "tag-1")
    ada.submit("feeds/mute", feeds=ada.follow(web.serve(FEED, rss(post("blog"))))["id"])
    server.share("alice", Shared("https://news.test/thaw", title="Thaw"), basename="tag-2")
    site.crawl(force=True)
    assert ada.headlines() == ["Thaw"]


def test_muting_all_of_a_persons_feeds_mutes_their_later_ones(site, ada, server):
    ada.submit("feeds/mute", feeds=ada.feeds()[0]["id"])
    add_feed(site, server)
    assert ([feed.get("muted") for feed in ada.feeds()], ada.headlines()) == ([True, True], [])


@contextmanager
def away(site, server, how):
    """Alice's shares leave the directory for the length of the block."""
    if how == "404":
        served = dict(site.web.resources)
        for basename in ("saved", "tag-1"):
            site.web.serve(server.feed_url("alice", basename), status=404)
        site.crawl(force=True)
        yield
        site.web.resources |= served
    elif how == "she leaves":
        alice = server.roster["users"].pop("alice")
        site.nudge(server.publish())
        site.crawl(force=True)
        yield
        server.roster["users"]["alice"] = alice
        server.publish()
    elif how == "her server leaves":
        server.record["listed"] = False
        site.nudge(server.publish())
        site.crawl(force=True)
        yield
        server.record["listed"] = True
        site.wait(hours=1)
        site.nudge(server.publish())
        if site.status(server) == "pending":
            site.rule("approve", server)
    else:
        site.rule("suspend", server, "Spam")
        site.crawl(force=True)
        yield
        site.rule("restore", server)
    site.crawl(force=True)


@pytest.mark.parametrize("how", ["suspension", "she leaves", "her server leaves"])
def test_later_feeds_show_as_gone_and_return_under_their_ids(site, ada, server, how):
    add_feed(site, server)
    before = listed(ada)
    with away(site, server, how):
        assert listed(ada) == {url: (id, "gone") for url, (id, _) in before.items()}
    assert (listed(ada), len(before)) == (before, 2)


@pytest.mark.parametrize("how", ["404", "suspension", "she leaves", "her server leaves"])
def test_shares_that_return_are_as_new_as_they_were(site, ada, server, how):
    add_feed(site, server)
    ada.catch_up()
    thaw = Shared("https://news.test/thaw", site.ago(hours=1), "Thaw")
    server.share("alice", thaw, Shared("https://news.test/tides", site.ago(hours=2), "Tides"))
    site.crawl(force=True)
    latest = ada.page()["latest"]
    with away(site, server, how):
        assert ada.headlines() == []
    assert (ada.headlines(), ada.new()) == (["Frost", "Thaw", "Tides"], ["Thaw"])
    assert (ada.counts(), ada.headlines(since=latest)) == ({"New": "1"}, [])


def test_opml_keeps_a_person_a_person_less_the_feeds_left_out(site, ada, bo, server):
    add_feed(site, server)
    ada.unfollow(server.feed_url("alice", "tag-1"))
    ada.submit("feeds/file", feeds=ada.feeds()[0]["id"], folder="Friends")
    assert bo.request("POST", "/opml", data=ada.request("GET", "/opml").data).json["added"] == 1
    server.share("alice", Shared("https://news.test/thaw", site.now, "Thaw"), basename="tag-2")
    site.crawl(force=True)
    assert bo.headlines(folder="Friends") == ["Thaw", "Tides"]
    assert {feed["person"] for feed in bo.feeds()} == {f"alice@{server.name}"}


def test_opml_keeps_one_feed_of_a_person_one_feed(site, bo, server):
    cy = Account(site, "cy")
    bo.follow(server.feed_url("alice"))
    cy.request("POST", "/opml", data=bo.request("GET", "/opml").data)
    add_feed(site, server)
    assert cy.headlines() == ["Tides"]


def test_someone_who_keeps_renaming_a_feed_cannot_fill_a_followers_list(site, ada, server, monkeypatch):
    monkeypatch.setattr("app.directory.subscription_sync.MAX_FEEDS", 3)
    for number in range(5):
        server.person("alice")["feeds"].clear()
        server.share("alice", basename=f"tag-{number}")
        site.crawl(force=True)
    assert sorted(ada.states().values()) == ["gone", "gone", "ok"]


def ids(account):
    return sorted(feed["id"] for feed in account.feeds())


def add_third_feed(site, server):
    server.share("alice", Shared("https://news.test/thaw", site.now, "Thaw"), basename="tag-2")
    site.crawl(force=True)


def test_a_later_feed_never_goes_to_a_folder_that_its_owner_was_moved_out_of(site, ada, server):
    [id] = ids(ada)
    ada.submit("feeds/file", feeds=id, folder="Work")
    ada.submit(f"feeds/{id}", title="", folder="Private")
    add_feed(site, server)
    assert [feed["folder"] for feed in ada.feeds()] == [["Private"], ["Private"]]


@pytest.mark.parametrize(
    ("steps", "is_shown"),
    [
        ([("mute", 0), ("mute", 1)], False),
        ([("mute", 0)], True),
        ([("mute", 0), ("mute", 1), ("unmute", 1)], True),
        ([("mute", 0), ("mute", 1), ("unmute", 0), ("unfollow", 1)], True),
    ],
)
def test_a_later_feed_is_muted_only_if_all_the_others_are(site, ada, server, steps, is_shown):
    add_feed(site, server)
    both = ids(ada)
    for verb, which in steps:
        ada.submit(f"feeds/{verb}", feeds=both[which])
    add_third_feed(site, server)
    assert ("Thaw" in ada.headlines()) == is_shown


@pytest.mark.parametrize("how", ["suspension", "she leaves"])
def test_opml_keeps_a_person_who_is_away(site, ada, bo, server, how):
    with away(site, server, how):
        bo.request("POST", "/opml", data=ada.request("GET", "/opml").data)
        assert (list(bo.states().values()), bo.headlines()) == (["gone"], [])
    add_feed(site, server)
    assert bo.headlines() == ["Frost", "Tides"]
    assert [feed["title"] for feed in bo.feeds()] == [feed["title"] for feed in ada.feeds()]


def test_opml_does_not_freeze_the_title_of_a_persons_feed(site, ada, bo, server):
    bo.request("POST", "/opml", data=ada.request("GET", "/opml").data)
    server.person("alice")["feeds"][0]["title"] = "Worth a look"
    server.publish()
    site.crawl(force=True)
    assert [feed["title"] for feed in bo.feeds()] == ["Worth a look"]


def test_a_feed_that_is_taken_back_is_no_longer_exported_as_left_out(site, ada, server):
    add_feed(site, server)
    ada.unfollow(server.feed_url("alice", "tag-1"))
    assert "net:except" in ada.request("GET", "/opml").text
    ada.follow(server.feed_url("alice", "tag-1"))
    assert "net:except" not in ada.request("GET", "/opml").text


def test_a_person_can_be_unfollowed_from_a_page_that_has_since_gone(site, ada, server):
    page = f"/people/{server.name}/alice"
    with away(site, server, "suspension"):
        assert f'href="{page}"' not in ada.browser.get("/reading/feeds").text
        answer = ada.browser.post(f"/reading{page}/unfollow", next=page, follow_redirects=True)
        assert (answer.status_code, ada.feeds()) == (200, [])


def test_a_renamed_feed_is_still_found_by_its_owner(site, ada, server):
    server.person("alice")["displayName"] = "Zelda"
    server.publish()
    site.crawl(force=True)
    ada.submit(f"feeds/{ids(ada)[0]}", title="Seaside")
    assert "Seaside" in ada.browser.get("/reading/feeds?q=zelda").text


def test_a_folder_is_not_renamed_into_an_old_secret_address(ada, server):
    ada.submit("feeds/file", feeds=ids(ada), folder="Old")
    ada.submit("addresses", folder="Old")
    ada.submit("feeds/file", feeds=ids(ada), folder="New")
    answer = ada.browser.post("/reading/folders/rename", folder="New", name="Old", follow_redirects=True)
    assert "A secret address still shows the folder" in answer.text
