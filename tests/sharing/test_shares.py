import pytest
from sqlalchemy import select, update

from app.accounts.credentials import create_token
from app.accounts.users import remove_user, set_disabled
from app.demo.reader_server import Shared
from app.directory.aggregate import aggregate_if_dirty
from app.models.directory import Server, Share, SharedFeed
from app.models.sharing import LocalProfile
from app.parsing.feed import parse_feed
from app.sharing import own_server
from tests.follower import post, rss
from tests.harness import MODERATOR
from tests.maintenance.populated import rows
from tests.sharing.sharer import HOST, Sharer, article

TIDES = "https://news.test/tides"
SECRET = "k3j9x2m8q1w7z5b4c6"


def feed(site, path="ada/saved"):
    return parse_feed(site.client.get(f"/shares/{path}.xml").data, f"https://{HOST}/").cards


def test_a_share_shows_at_once_and_sharing_again_edits_it(home):
    ada = Sharer(home, "ada").join(displayName="Ada")
    first = ada.share(
        f"{TIDES}?utm_source=x&mc_cid=1", title="Tides", remark="One\r\n<b>two</b>", topics=["Sea"]
    )
    assert (first["url"], first["remark"], first["topics"]) == (TIDES, "One\n<b>two</b>", ["Sea"])
    assert article(home, TIDES)["shares"] == [
        {"server": HOST, "handle": "ada", "sharedAt": first["sharedAt"], "remark": "One\n<b>two</b>"}
    ]
    assert home.json("/topics/sea.json")["articles"][0]["title"] == "Tides"

    home.wait(hours=1)
    assert ada.share("news.test/tides/") == first
    assert ada.share(TIDES, remark="", topics=[]) == {k: v for k, v in first.items() if k != "remark"} | {
        "topics": []
    }
    assert "remark" not in article(home, TIDES)["shares"][0]
    assert home.client.get("/topics/sea.json").status_code == 404
    assert home.client.get("/shares/ada/tag-sea.xml").status_code == 404


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"url": "javascript:alert(1)"}, "not a web address"),
        ({"url": "tides"}, "not a web address"),
        ({"url": "http://192.168.1.4/a"}, "private network"),
        ({"url": f"https://{HOST}/reset/abc"}, "own pages"),
        ({"remark": "x" * 501}, "501 characters"),
        ({"remark": 5}, "a string"),
        ({"topics": "sea"}, "a list of strings"),
        ({"topics": list("abcdef")}, "5 topics"),
        ({"topics": ["!!"]}, "a letter or a digit"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_shared(home, fields, cause):
    ada = Sharer(home, "ada").join()
    response = ada.send(**{"url": TIDES} | fields)
    assert (response.status_code, cause in response.json["reason"], ada.shares()) == (400, True, [])


def test_sharing_needs_a_profile_and_the_right(home):
    ada = Sharer(home, "ada")
    assert (ada.send(TIDES).status_code, ada.send(TIDES).json["error"]) == (409, "conflict")
    ada.join().share(TIDES)
    ada.headers = {"Authorization": f"Bearer {create_token(home.hub, ada.user.id, 'follows only')}"}
    refused = ada.send(TIDES), ada.unshare(TIDES), ada.set_profile(), ada.call("DELETE", "profile")
    assert {(each.status_code, each.json["error"]) for each in refused} == {(403, "insufficient_scope")}
    assert len(ada.shares()) == 1


def test_nothing_of_a_private_feed_gets_out(home, web):
    text = f"<description>Manage it at https://paid.test/feeds/{SECRET}.xml</description>"
    picture = f'<enclosure type="image/png" url="https://cdn.test/{SECRET}/a.png"/>'
    episode = post("show", extra='<enclosure type="audio/mpeg" url="https://cdn.test/get/77?x=1"/>')
    address = web.serve(
        f"https://paid.test/feeds/{SECRET}.xml", rss(post("tides", extra=text + picture), episode)
    )
    ada = Sharer(home, "ada").join()
    ada.follow(address)
    for fields in (
        {"url": address},
        {"url": f"https://elsewhere.test/read?from={SECRET}"},
        {"url": "https://cdn.test/get/77"},
        {"url": TIDES, "remark": f"From {address}"},
        {"url": TIDES, "title": f"Key {SECRET}"},
    ):
        refusal = ada.send(**fields)
        assert (refusal.status_code, SECRET in refusal.text) == (400, False), fields
    ada.share(TIDES)
    published = home.client.get("/shares/ada/saved.xml").text
    assert "<title>tides</title>" in published and SECRET not in published and "paid.test" not in published


def test_a_timeline_card_is_used_only_for_its_follower(home, web):
    ada, bob = Sharer(home, "ada").join(), Sharer(home, "bob").join()
    ada.follow(
        web.serve("https://blog.test/feed", rss(post("tides", extra="<description>Why.</description>")))
    )
    assert bob.share(TIDES)["title"] == "news.test/tides"
    assert ada.share(TIDES)["title"] == "tides"
    assert (article(home, TIDES)["title"], article(home, TIDES)["excerpt"]) == ("tides", "Why.")


@pytest.mark.parametrize("way", ["share", "profile", "account"])
def test_removing_erases_it_from_every_table(home, way):
    ada, bob = Sharer(home, "ada").join(), Sharer(home, "bob").join()
    bob.follow(f"ada@{HOST}")
    ada.share("https://news.test/zebra", remark="Quagga", topics=["Okapi"])
    assert bob.items()[0]["remarks"][0]["remark"] == "Quagga"
    if way == "share":
        assert ada.unshare("http://www.news.test/zebra?utm_source=x").status_code == 200
    elif way == "profile":
        assert ada.call("DELETE", "profile").status_code == 200
    else:
        remove_user(home.hub, ada.user.name, MODERATOR)
    stored = str(rows(home.hub.db))
    assert (bob.items(), "zebra" in stored, "Quagga" in stored, "Okapi" in stored) == (
        [],
        False,
        False,
        False,
    )
    assert home.handles() == (["ada", "bob"] if way == "share" else ["bob"])


def test_a_disabled_account_is_not_shown_until_it_is_enabled(home):
    ada = Sharer(home, "ada").join()
    ada.share(TIDES)
    for disabled in (True, False):
        set_disabled(home.hub, ada.user.name, disabled, MODERATOR)
        assert (home.handles() == [], article(home, TIDES) is None) == (disabled, disabled)


def limit_feeds(monkeypatch, items):
    monkeypatch.setattr(own_server, "MAX_ITEMS", items)
    monkeypatch.setattr(own_server, "_NEWEST_SHARES", own_server._NEWEST_SHARES.limit(items))


def test_the_oldest_leave_the_feed_and_stay_on_the_owners_list(home, monkeypatch):
    limit_feeds(monkeypatch, 2)
    ada = Sharer(home, "ada").join()
    for name in "abc":
        ada.share(f"https://news.test/{name}", title=name)
    assert ([card.title for card in feed(home)], article(home, "https://news.test/a")) == (["c", "b"], None)
    assert [share["title"] for share in ada.shares()] == ["c", "b", "a"]
    ada.unshare("https://news.test/c")
    assert article(home, "https://news.test/a")


def test_a_long_list_comes_in_pages_and_has_a_limit(home, monkeypatch):
    monkeypatch.setattr("app.sharing.shares.FEW_SHARES", 1)
    monkeypatch.setattr("app.sharing.shares.MAX_SHARES", 51)
    ada = Sharer(home, "ada").join()
    for number in range(51):
        ada.share(f"https://news.test/{number}", title=str(number))
    first = ada.call("GET", "shares").json
    rest = ada.call("GET", "shares", query_string={"cursor": first["cursor"]}).json
    assert (len(first["shares"]), [each["title"] for each in rest["shares"]], "cursor" in rest) == (
        50,
        ["0"],
        False,
    )
    assert ada.send(TIDES).status_code == 403
    assert ada.share("https://news.test/0", remark="An edit needs no room")


def test_everyone_here_is_one_domain(home):
    for handle in ("a", "b", "c", "d"):
        Sharer(home, handle).join().share("https://news.test/bought", title="Bought")
    story = Shared(TIDES, home.now, "Tides")
    home.admit(home.reader("one.test").share("x", story), home.reader("two.test").share("y", story))
    assert [(each["title"], each["serverCount"]) for each in home.trending()] == [("Tides", 2), ("Bought", 1)]


def test_on_a_large_hub_the_share_shows_at_once_and_a_job_ranks_it(home, monkeypatch):
    monkeypatch.setattr("app.directory.aggregate.SMALL_HUB_SHARES", 0)
    people = [Sharer(home, handle).join() for handle in ("a", "b")]
    for each in people:
        each.share(TIDES, title="Tides")
    assert (article(home, TIDES)["peopleCount"], home.trending()) == (2, [])
    assert aggregate_if_dirty(home.hub)
    assert (len(home.trending()), aggregate_if_dirty(home.hub)) == (1, False)
    people[0].unshare(TIDES)
    assert aggregate_if_dirty(home.hub) and home.trending() == []


def test_a_follower_gets_later_topics_and_each_article_once(home):
    ada, bob = Sharer(home, "ada").join(), Sharer(home, "bob")
    bob.follow(f"ada@{HOST}")
    ada.share(TIDES, title="Tides", topics=["C#", "C++"])
    titles = {each["title"] for each in bob.call("GET", "web-feeds").json["feeds"]}
    assert (titles, len(bob.items())) == ({"ada’s saved stories", "ada · C#", "ada · C++"}, 1)
    assert home.json("/servers.json")["servers"][0]["peopleCount"] == 1


def test_a_profile_cannot_publish_a_followed_feeds_secret(home, web):
    ada, private = Sharer(home, "ada").join(), "https://paid.test/x/k3j9x2m8q1w7z5b4c6"
    ada.follow(web.serve(private, rss(post("tides"))))
    assert {ada.set_profile(**{name: private}).status_code for name in ("bio", "website", "displayName")} == {
        400
    }


@pytest.mark.parametrize("origin", ["https://{}", "http://{}", "https://www.{}", "https://{}."])
def test_the_hubs_secret_links_are_refused_however_they_are_spelled(home, origin):
    ada, link = Sharer(home, "ada").join(), f"{origin.format(HOST)}/reset/abc"
    assert (
        ada.send(link).status_code == ada.send("https://news.test/a", remark=f"See {link}").status_code == 400
    )


def test_the_hubs_page_of_an_article_removes_its_share_too(home):
    ada = Sharer(home, "ada").join()
    key = ada.share("https://news.test/a", title="T")["articleKey"]
    assert (ada.unshare(f"https://{HOST}/articles/{key}").status_code, ada.shares()) == (200, [])


def test_copying_one_share_at_a_time_gives_what_copying_them_all_does(home, monkeypatch):
    limit_feeds(monkeypatch, 3)
    ada = Sharer(home, "ada").join()

    def stored():
        shares = select(SharedFeed.basename, SharedFeed.stored_bytes, Share.url, Share.remark).join(Share)
        with home.hub.db.read() as session:
            return set(session.execute(shares)), session.scalar(select(Server.stored_bytes))

    steps = [(n, {"topics": ["All", f"T{n % 2}"]}) for n in range(6)]
    steps += [
        (4, {"remark": "Good", "topics": ["T1"]}),
        (0, {"remark": "Old"}),
        (5, None),
        (0, None),
        (3, None),
    ]
    for number, fields in steps:
        url = f"https://news.test/{number}"
        ada.share(url, title="T", **fields) if fields else ada.unshare(url)
        one_by_one = stored()
        with home.hub.db.write() as session:
            session.execute(update(LocalProfile).values(dirty=True))
        own_server.sync_dirty_profiles(home.hub)
        assert one_by_one == stored()
    assert {url[-1] for _, _, url, _ in one_by_one[0]} == {"1", "2", "4"}
