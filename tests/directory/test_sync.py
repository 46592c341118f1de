"""What a crawl keeps of a server's people, feeds and shares."""

import pytest
from sqlalchemy import select

from app.demo.reader_server import Shared
from app.directory.aggregate import aggregate
from app.directory.dirty import mark_articles_dirty
from app.directory.trends import articles
from app.models.directory import Article
from tests.directory.inspection import STORY, article, during_next_read, health, read_after, shared_at

OTHER = "https://news.test/other"


def serve_items(reader, *items):
    opening = '<rss version="2.0" xmlns:r="https://gghc.tools/ns/reader/1"><channel><title>Saved</title>'
    body = "".join(f"<item><title>Tides</title>{item}</item>" for item in items)
    reader.web.serve(reader.feed_url("alice"), f"{opening}{body}</channel></rss>")


@pytest.mark.parametrize(
    "remove",
    [
        lambda reader: reader.share("alice"),
        lambda reader: (reader.person("alice")["feeds"].clear(), reader.publish()),
        lambda reader: (reader.roster["users"].clear(), reader.publish()),
        lambda reader: reader.web.serve(reader.feed_url("alice"), status=410),
        lambda reader: reader.web.serve(reader.roster_url, status=404),
    ],
    ids=["item", "feed", "person", "feed at 410", "roster at 404"],
)
def test_what_is_no_longer_published_is_erased_and_can_return(site, web, listed, remove):
    before = dict(web.resources)
    remove(listed)
    read_after(site, days=1)
    assert (article(site), health(site, listed)) == (None, "ok")
    web.resources.update(before)
    read_after(site, days=1)
    assert article(site)["peopleCount"] == 1


def test_a_failing_feed_keeps_its_last_good_items(site, web, listed):
    url, away = listed.feed_url("alice"), web.serve("https://away.test/feed", "<rss><channel/></rss>")
    failures = [
        ("", 500),
        ("", 403),
        ("", 301),
        ("", 200),
        ("<html>Oops", 200),
        ("<rss><channel><item><ti", 200),
    ]
    for body, status in failures:
        web.serve(url, body, status, Location=away)
        assert away not in read_after(site, days=1)
        assert article(site), (body, status)
    assert health(site, listed) == "ok"


def test_a_feed_caught_half_written_erases_nothing_unless_it_is_always_so(site, web, listed):
    def serve_cut(title):
        listed.write_feed("alice", Shared(OTHER, title=title), Shared(STORY))
        web.serve(listed.feed_url("alice"), web.resources[listed.feed_url("alice")].body[:-60])
        read_after(site, days=1)

    serve_cut("First")
    assert (article(site, OTHER)["title"], bool(article(site))) == ("First", True)
    serve_cut("Second")
    assert (article(site, OTHER)["title"], article(site)) == ("Second", None)


def test_a_shared_feed_never_moves_and_sets_no_pace(site, web, listed):
    url = listed.feed_url("alice")
    quiet = f"<ttl>99999</ttl><skipHours><hour>{site.now.hour}</hour></skipHours>"
    new = web.serve(f"{url}?new", f"<rss><channel>{quiet}</channel></rss>", Cache_Control="max-age=999999")
    web.serve(url, status=301, Location=new)
    assert [read_after(site, days=1)[-2:] for _ in range(2)] == [[url, new]] * 2


def test_the_original_is_the_article_and_an_item_with_no_key_is_skipped(site, reader):
    serve_items(
        reader,
        "<r:original>http://me:pw@www.news.test/story/?b=2&amp;utm_source=x&amp;a=1</r:original>",
        f"<link>{OTHER}</link><r:original>javascript:go()</r:original>",
        "<link>https://news.test/linked</link>",
    )
    site.admit(reader)
    assert article(site, f"{STORY}?a=1&b=2")["url"] == "http://www.news.test/story/?b=2&a=1"
    assert (article(site, OTHER), article(site, "https://news.test/linked")["title"]) == (None, "Tides")


def test_the_time_of_a_share(site, reader):
    first_seen, earlier, earliest = site.now, site.ago(hours=1), site.ago(hours=2)
    dated = f"<pubDate>{earliest:%a, %d %b %Y %H:%M:%S} GMT</pubDate>"
    future = "<r:sharedAt>2999-01-01T00:00:00Z</r:sharedAt>"
    items = [f"{dated}<r:sharedAt>{earlier.isoformat()}</r:sharedAt>", dated, "", future]
    for version in range(2):  # a changed file is read afresh, and that moves nothing
        serve_items(reader, *(f"<link>{STORY}{n}#{version}</link>{item}" for n, item in enumerate(items)))
        read_after(site, days=1) if version else site.admit(reader)
        assert [shared_at(site, f"{STORY}{n}") for n in range(4)] == [
            earlier,
            earliest,
            first_seen,
            first_seen,
        ]


def test_a_time_never_moves_forward_while_the_article_stays_shared(site, listed):
    original = shared_at(site)
    listed.share("alice", Shared(STORY, site.now)).share("alice", Shared(STORY, site.now), basename="tag-a")
    read_after(site, days=1)
    assert shared_at(site) == original

    listed.person("alice")["feeds"].clear()
    listed.share("alice", Shared(STORY, site.now), basename="tag-b")
    during_next_read(listed.web, listed.feed_url("alice", "tag-b"), lambda: aggregate(site.hub))
    read_after(site, days=1)
    assert shared_at(site) == original

    listed.share("alice", basename="tag-b")
    read_after(site, days=1)
    listed.share("alice", Shared(STORY, again := site.now), basename="tag-b")
    read_after(site, days=1)
    assert shared_at(site) == again


def test_only_the_first_two_thousand_items_are_kept(site, reader):
    serve_items(reader, *(f"<link>{STORY}{n}</link>" for n in range(2001)))
    site.admit(reader)
    assert (bool(article(site, f"{STORY}1999")), article(site, f"{STORY}2000")) == (True, None)


def test_articles_that_keep_changing_are_recomputed_once_a_pass(site, monkeypatch):
    site.admit(site.reader().share("ann", *(Shared(f"https://news.test/{n}", site.now) for n in range(3))))
    recompute, batches = articles._recompute, []

    def while_a_crawl_runs(session, ids):
        recompute(session, ids)
        batches.append(ids)
        mark_articles_dirty(session, select(Article.id))

    monkeypatch.setattr(articles, "_recompute", while_a_crawl_runs)
    monkeypatch.setattr(articles, "_SHARES_PER_BATCH", 1)
    with site.hub.db.write() as session:
        mark_articles_dirty(session, select(Article.id))
    articles.recompute_articles(site.hub)
    assert batches == [[1], [2], [3]]


def test_a_crawl_finishes_the_totals_that_it_had_no_time_for_midway(site, monkeypatch):
    monkeypatch.setattr("app.directory.aggregate._MID_CRAWL_SECONDS", 0)
    monkeypatch.setattr("app.directory.crawl.crawler._MIN_PAUSE_SECONDS", 0)
    monkeypatch.setattr("app.directory.crawl.writer._IDLE_SECONDS", -1)
    monkeypatch.setattr(articles, "_SHARES_PER_BATCH", 1)
    shares = [Shared(f"https://news.test/{n}", site.now) for n in range(9)]
    site.admit(*(site.reader(f"s{n}.test").share("ann", *shares) for n in range(3)))
    assert [each["peopleCount"] for each in site.trending()] == [3] * 9
