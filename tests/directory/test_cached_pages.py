"""When a crawl outdates cached pages."""

import pytest

from app.demo.reader_server import Shared
from app.directory.aggregate import aggregate
from app.directory.trends import articles
from app.models.state import hub_state
from app.protocol.article_key import article_key
from tests.directory.inspection import STORY

ALICE = "/people/reader.one.test/alice"


def generation(site):
    with site.hub.db.read() as session:
        return hub_state(session).generation


def crawl_without_publishing(site, monkeypatch):
    with monkeypatch.context() as patches:
        patches.setattr("app.directory.crawl.crawler.aggregate", lambda *_, **__: None)
        site.crawl(force=True)


def stories(site, count):
    return [Shared(f"{STORY}/{number}", site.ago(hours=2), f"Story {number}") for number in range(count)]


def test_the_cache_is_emptied_no_more_often_for_more_batches(site, monkeypatch):
    monkeypatch.setattr("app.directory.crawl.writer._BATCH_FEEDS", 1)
    monkeypatch.setattr("app.directory.crawl.crawler._MIN_PAUSE_SECONDS", 600)
    monkeypatch.setattr("app.directory.trends.articles._SHARES_PER_BATCH", 1)
    monkeypatch.setattr("app.directory.trends.topics._INTERESTS_PER_WRITE", 1)
    server = site.reader()
    for number in range(8):
        server.share(f"p{number}")
    site.admit(server)
    rises = []
    for count in (2, 8):
        for number in range(count):
            server.share(f"p{number}", *stories(site, count))
        before = generation(site)
        assert site.crawl(force=True).feeds_changed == count
        rises.append(generation(site) - before)
    assert rises == [3, 3]  # articles, people and the rankings


def test_new_shares_wait_for_the_publish_step_and_the_tag_follows_the_page(site, listed, monkeypatch):
    old = site.client.get(ALICE)
    listed.share("alice", Shared(STORY, site.ago(hours=1)), *stories(site, 1))
    crawl_without_publishing(site, monkeypatch)
    held = site.client.get(ALICE)
    assert (held.data, held.headers["ETag"]) == (old.data, old.headers["ETag"])
    aggregate(site.hub, keep_a_recent_ranking=True)
    new = site.client.get(ALICE, headers={"If-None-Match": old.headers["ETag"]})
    assert new.status_code == 200
    assert "Story 0" in new.text


def test_a_finished_crawl_shows_at_once(site, listed):
    assert site.trending() == []
    site.client.get(ALICE)
    listed.share("bo", Shared(STORY, site.ago(hours=1)))
    site.crawl(force=True)
    listed.share("alice", Shared(STORY, site.ago(hours=1)), *stories(site, 1))
    listed.share("bo", Shared(STORY, site.ago(hours=1)), *stories(site, 1))
    assert len(site.trending()) == 1
    assert "Story 0" not in site.client.get(ALICE).text
    site.crawl(force=True)
    assert len(site.trending()) == 2
    assert "Story 0" in site.client.get(ALICE).text


@pytest.mark.parametrize("titles", [[], ["Reworded"]])
def test_an_erased_or_reworded_share_goes_at_the_publish_step(site, listed, monkeypatch, titles):
    path = f"/articles/{article_key(STORY)}.json"
    assert "A story" in site.client.get(path).text
    listed.share("alice", *(Shared(STORY, site.ago(hours=1), title) for title in titles))
    before = generation(site)
    crawl_without_publishing(site, monkeypatch)
    assert generation(site) == before
    aggregate(site.hub, keep_a_recent_ranking=True)
    assert "A story" not in site.client.get(path).text


def test_a_hidden_article_does_not_wait_for_the_rest_of_the_queue(site, monkeypatch):
    site.admit(site.reader().share("alice", *stories(site, 2)))
    monkeypatch.setattr(articles, "_SHARES_PER_BATCH", 1)
    next_batch, seen = articles.next_batch, []

    def watched(session, *arguments):
        seen.append(hub_state(session).generation)
        return next_batch(session, *arguments)

    monkeypatch.setattr(articles, "next_batch", watched)
    site.restrict("publisher", "news.test")
    first, second = seen
    assert second > first
