import random
from datetime import datetime, timedelta

import pytest

from app.demo.reader_server import Shared
from tests.follower import FEED, Account, error_of, post, read_after, rss

NEWS = "https://news.test"


@pytest.fixture
def ada(site):
    return Account(site, "ada")


@pytest.fixture
def bo(site):
    return Account(site, "bo")


def preview(site, url):
    return site.client.get("/v1/web-feeds/preview", query_string={"url": url})


def test_paging_agrees_with_a_plain_model(site, web, ada):
    """Few distinct times and many repeats, so that ties and copies fall on the edges of pages."""
    chance, first, reader = random.Random(3), {}, site.reader()

    def draw(count):
        drawn = [(f"s{n}", site.ago(hours=chance.randrange(12))) for n in chance.sample(range(90), count)]
        first.update({name: min(at, first.get(name, at)) for name, at in drawn})
        return drawn

    for handle in "abc":
        reader.share(handle, *(Shared(f"{NEWS}/{name}?utm_source=x", at, name) for name, at in draw(15)))
    site.admit(reader.share("unfollowed", Shared(f"{NEWS}/s1", site.ago(days=9))))
    sizes = [40, 0, *[3] * 20]
    feeds = [
        web.serve(f"{FEED}{n}", rss(*(post(*each) for each in draw(size)))) for n, size in enumerate(sizes)
    ]
    ada.take_up(*feeds, *map(reader.feed_url, "abc"))
    with site.hub.fetcher.keep_alive("blog.test"):
        read_after(site)

    whole = [(item["title"], datetime.fromisoformat(item["publishedAt"])) for item in ada.items()]
    assert sorted(whole) == sorted(first.items())
    assert [at for _, at in whole] == sorted(first.values(), reverse=True)
    for limit in (3, 20):
        assert ada.headlines(limit=limit) == [name for name, _ in whole]


def test_order_is_by_the_earlier_of_date_and_first_sight_and_a_cursor_outlasts_news(site, web, ada):
    items = [post("future", site.now + timedelta(days=9)), post("undated"), post("old", site.ago(days=1))]
    ada.follow(web.serve(FEED, rss(*items)))
    cursor = ada.page(limit=1)["cursor"]
    web.serve(FEED, rss(*items, post("new"), post("backdated", site.ago(days=2))))
    read_after(site, hours=1)
    assert ada.headlines() == ["new", "future", "undated", "old", "backdated"]
    assert ada.page(limit=1, cursor=cursor)["items"][0]["title"] == "undated"


def test_items_keep_their_identity(site, web, ada):
    def item(id, link, title):
        return f"<item><guid>{id}</guid><link>{NEWS}/{link}</link><title>{title}</title></item>"

    twins = [item("same", 1, "One"), item("same", 2, "Two")]
    episodes = [item("e2", "show", "Episode 2"), item("e1", "show", "Episode 1")]
    ada.follow(web.serve(FEED, rss(item(3, 3, "Tpyo"), item(4, 4, "Four"), *twins, *episodes)))
    web.serve(FEED, rss(item(3, 3, "Typo"), item("new id", 4, "Four"), *episodes))
    read_after(site, hours=1)
    assert ada.headlines() == ["Typo", "Four", "One", "Two", "Episode 2", "Episode 1"]


def test_alerts_leave_once_expired_however_many_there_are(site, web, ada):
    end = (site.now + timedelta(minutes=5)).isoformat()
    alert = f'<expires xmlns="urn:oasis:names:tc:emergency:cap:1.2">{end}</expires>'
    ada.follow(web.serve(FEED, rss(*(post(n, extra=alert) for n in range(60)), post("calm"))))
    assert len(ada.headlines()) == 61
    site.wait(minutes=5)
    assert ada.headlines(limit=1) == ["calm"]


def test_a_page_reaches_past_feeds_whose_newest_items_have_gone(site, web, ada):
    """More feeds than one query asks, and the newest item of each is an alert that has expired."""
    end = (site.now + timedelta(minutes=5)).isoformat()
    alert = f'<expires xmlns="urn:oasis:names:tc:emergency:cap:1.2">{end}</expires>'
    feeds = [
        rss(post(f"alert{n}", site.ago(minutes=n), alert), post(f"old{n}", site.ago(days=20 - n)))
        for n in range(16)
    ]
    ada.take_up(*(web.serve(f"{FEED}{n}", feed) for n, feed in enumerate(feeds)))
    with site.hub.fetcher.keep_alive("blog.test"):
        read_after(site)
    assert ada.headlines(limit=1)[:16] == [f"alert{n}" for n in range(16)]
    site.wait(minutes=5)
    assert ada.headlines(limit=1) == [f"old{n}" for n in reversed(range(16))]


def test_filters_and_accounts(site, web, ada, bo):
    filed = ada.follow(web.serve(FEED, rss(post("a"))))
    loose = ada.follow(web.serve(f"{FEED}/2", rss(post("b"))))
    ada.submit(f"feeds/{filed['id']}", title="Secret title", folder="News / Local")
    assert (ada.headlines(folder="News"), ada.headlines(feed=loose["id"])) == (["a"], ["b"])
    assert (bo.follow(FEED)["title"], bo.cards(feed=loose["id"])) == ("Notes", [])
    for which in (filed["id"], loose["feedUrl"], "9" * 30):
        assert error_of(bo.unfollow(which)) == "not_found"
    refused = bo.browser.post(f"/reading/feeds/{filed['id']}", title="", folder="", follow_redirects=True)
    assert ("nothing was saved" in refused.text, "Secret title" in refused.text) == (True, False)
    assert [feed["title"] for feed in ada.feeds() if feed.get("folder")] == ["Secret title"]
    ada.unfollow("http://blog.test/feed")
    assert (ada.headlines(), bo.headlines()) == (["b"], ["a"])
    for cursor in ("junk", "1796212800000-0-1", "1796212800000-0-1-1.2"):
        assert error_of(ada.request("GET", f"/items?cursor={cursor}")) == "bad_request"


@pytest.fixture
def alice(site, ada):
    """Her server. Ada follows her, and she shared a story from an official domain."""
    reader = site.reader().share("alice", Shared("https://www.bbc.co.uk/tides", title="Tides"))
    site.admit(reader)
    ada.follow(reader.feed_url("alice"))
    return reader


def test_a_listed_person_costs_no_read_and_carries_no_mark(site, web, ada, alice):
    [item] = ada.items()
    assert (item["title"], item.get("official"), item.pop("peopleCount")) == ("Tides", None, 1)
    del item["feed"]
    assert preview(site, alice.feed_url("alice")).json["items"] == [item]
    assert len(web.requests_for(alice.feed_url("alice"))) == 1
    assert read_after(site, hours=5) == []


@pytest.mark.parametrize(
    "hide",
    [
        lambda site, reader: site.restrict("person", f"alice@{reader.name}"),
        lambda site, reader: site.rule("suspend", reader, "Spam"),
        lambda site, reader: (reader.go_down(), site.wait(days=31), site.crawl()),
    ],
    ids=["hidden", "suspended", "long unreachable"],
)
def test_a_hidden_persons_feed_cannot_be_reached_by_any_spelling(site, web, ada, alice, hide):
    hide(site, alice)
    url = alice.feed_url("alice")
    assert (read_after(site, hours=1), ada.headlines()) == ([], [])
    changes = [
        ("xml", "xml?2"),
        ("t/", "t./"),
        ("t/", "t//"),
        ("alice", "%61lice"),
        ("alice", "b%2F..%2Falice"),
    ]
    for spelling in (url, *(url.replace(*change) for change in changes)):
        assert error_of(preview(site, spelling)) == "not_found"
    assert error_of(preview(site, web.serve(FEED, status=302, Location=url))) == "not_found"
    assert [request.url for request in web.requests] == [FEED]


@pytest.mark.parametrize("restriction", [("article", "https://bbc.co.uk/tides"), ("publisher", "bbc.co.uk")])
def test_a_hidden_article_stays_hidden_in_every_feed(site, web, ada, alice, restriction):
    copy = "<item><title>Tides</title><link>https://bbc.co.uk/tides/</link></item>"
    ada.follow(web.serve(FEED, rss(copy, post("other"))))
    site.restrict(*restriction)
    assert ada.headlines() == [item["title"] for item in preview(site, FEED).json["items"]] == ["other"]
    assert preview(site, alice.feed_url("alice")).json["items"] == []


def bulletin(guid, title, at):
    head = f"<guid>{guid}</guid><title>{title}</title><link>{NEWS}/warnings</link>"
    return f"<item>{head}<pubDate>{at.isoformat()}</pubDate><description>Act now.</description></item>"


@pytest.mark.parametrize("title", ["Unwetter", "Tornado"])
@pytest.mark.parametrize("hours", [2, 240])
def test_a_new_id_with_a_later_date_is_new_and_on_top(site, web, ada, title, hours):
    ada.follow(web.serve(FEED, rss(bulletin("w1", "Unwetter", site.now))))
    ada.catch_up()
    web.serve(FEED, rss(bulletin("w2", title, site.now + timedelta(hours=hours))))
    read_after(site, hours=hours)
    assert (ada.new(), [item["id"] for item in ada.items()]) == ([title], ["w2", "w1"])


@pytest.mark.parametrize("extra", ["", '<enclosure url="https://news.test/now.mp3" type="audio/mpeg"/>'])
def test_so_it_is_when_both_arrive_at_once(site, web, ada, extra):
    items = (
        bulletin(f"w{n}", "Unwetter", site.ago(days=n)).replace("</item>", f"{extra}</item>") for n in (0, 9)
    )
    ada.follow(web.serve(FEED, rss(*items)))
    assert [item["id"] for item in ada.items()] == ["w0", "w9"]


@pytest.mark.parametrize(("days", "new"), [(0, []), (10, ["Unwetter"])])
def test_an_item_that_returns_to_its_feed_is_new_if_its_date_is(site, web, ada, days, new):
    first = site.now
    ada.follow(web.serve(FEED, rss(bulletin("", "Unwetter", first))))
    for items in ([], [bulletin("", "Unwetter", first + timedelta(days=days))]):
        web.serve(FEED, rss(*items))
        read_after(site, days=5)
    assert ada.new() == new


def test_an_aggregators_new_link_and_id_make_no_second_card(site, web, ada):
    at = site.ago(hours=1).replace(minute=7)
    ada.follow(web.serve(FEED, rss(post("Tides", at))))
    web.serve(FEED, rss(post("Tides", at, "<description>3 sources</description>").replace("/Tides", "/x9")))
    read_after(site, hours=1)
    assert (ada.new(), [item["url"] for item in ada.items()]) == ([], [f"{NEWS}/x9"])
