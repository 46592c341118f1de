import json

import pytest
from sqlalchemy import select

from app.accounts.credentials import create_token, digest_of
from app.demo.reader_server import Shared
from app.directory.aggregate import aggregate
from app.directory.browse.servers import find_server, public_warnings
from app.directory.crawl.tasks import count_due
from app.models.directory import Article, Server, SharedFeed
from app.moderation.lists import audit_entries
from tests.db.released import RELEASED, as_released, upgrade_from_release
from tests.follower import Account, read_after, rss
from tests.harness import present_second
from tests.maintenance.populated import rows
from tests.web.sample_site import page, texts


def test_the_directory_opens_whole_less_the_profiles_of_those_who_left(site):
    upgrade_from_release(site)
    assert site.handles() == ["alice", "bob"]
    assert [article["title"] for article in site.trending()] == ["Why the tide is late"]
    assert site.json("/status/reader.gone.test.json")["status"] == "delisted"
    servers = str(rows(site.hub.db)["servers"])
    assert [word in servers for word in ("Wim", "Greta", "greta", "lake", "https://gone.test")] == [True] + [
        False
    ] * 4


def test_stored_shares_gain_topics_and_languages_though_nothing_has_changed(site, monkeypatch):
    tides = Shared("https://news.test/tides", None, "Why the tide is late", categories=("Moon",))
    server = site.reader()
    server.write_feed("alice", tides, basename="tag-1", title="alice · The Sea")
    site.admit(server.share("bob", tides))
    # What the release would have stored for these very files, validators and all.
    stored = as_released(site)
    monkeypatch.setitem(RELEASED, "tables", stored)
    upgrade_from_release(site)
    assert site.json("/topics.json")["topics"] == []
    site.now = present_second()
    site.crawl(force=True)
    assert [site.json(f"/topics/{name}.json")["peopleCount"] for name in ("moon", "the-sea")] == [2, 1]
    assert [each["language"] for each in site.json("/topics/the-sea.json")["articles"]] == ["en"]


def test_stored_articles_are_found_by_their_words_until_they_are_hidden(site):
    upgrade_from_release(site)
    assert texts(page(site.client, "/search?q=tid+late"), "headline") == ["Why the tide is late"]
    site.restrict("article", site.trending()[0]["articleKey"])
    assert texts(page(site.client, "/search?q=tid+late"), "headline") == []


def test_stored_articles_gain_languages_without_a_crawl(site):
    upgrade_from_release(site)
    aggregate(site.hub)
    assert [each["title"] for each in site.json("/trending.json?language=en")["articles"]] == [
        "Why the tide is late"
    ]
    with site.hub.db.read() as session:
        assert None not in session.scalars(select(Article.language)).all()


def test_a_listing_that_is_built_again_is_the_same(site):
    upgrade_from_release(site)
    before = site.json("/people.json")
    site.restrict("person", "nobody@reader.one.test")  # which builds the listing again
    assert site.json("/people.json") == before


def test_every_follow_title_folder_and_item_is_kept(site):
    upgrade_from_release(site)
    saw, ada = RELEASED["adaSaw"], {"Authorization": f"Bearer {create_token(site.hub, 1, 'tests')}"}
    feeds = {feed["id"]: feed for feed in site.json("/v1/me/web-feeds", headers=ada)["feeds"]}
    assert feeds.keys() == {feed["id"] for feed in saw["follows"]}
    for old in saw["follows"]:
        kept = old if old["state"] == "ok" else {"feedUrl": old["feedUrl"], "state": "gone"}
        assert kept.items() <= feeds[old["id"]].items()
    # She followed all of Alice's feeds, and one of Bob's.
    assert [feeds[id].get("person") for id in (4, 5, 6)] == ["alice@reader.one.test"] * 2 + [None]
    assert site.json("/v1/me/web-feeds/items", headers=ada)["items"] == saw["items"]


def test_a_token_made_by_the_release_keeps_its_rights(site, monkeypatch):
    token = {"id": 99, "user_id": 1, "kind": "token", "digest": digest_of("rsn_old"), "created_at": 0}
    monkeypatch.setitem(RELEASED["tables"], "credentials", [token | {"name": "Old", "expires_at": None}])
    upgrade_from_release(site)
    answer = site.client.delete("/v1/me/web-feeds?feed=1", headers={"Authorization": "Bearer rsn_old"})
    assert answer.json["unfollowed"]["id"] == 1


def test_an_item_stored_by_the_release_is_known_at_the_next_read(site, web):
    upgrade_from_release(site)
    ada = Account(site, "ada", exists=True)
    ada.catch_up()
    posts = [
        f"<item><guid isPermaLink='false'>post-{n}</guid><title>Post {n}</title>"
        f"<link>https://blog.test/{n}</link><description>Text {n}.</description>"
        f"<pubDate>2026-12-01T0{n}:00:00Z</pubDate></item>"
        for n in (4, 3, 2, 1)
    ]
    web.serve("https://blog.test/feed.xml", rss(*posts))
    assert not [url for url in read_after(site, hours=1) if "/shares/" in url]
    assert [bool(card.unseen_identity) for card in ada.cards(feed=1)] == [True, False, False, False]


def test_old_audit_entries_are_found_by_domain_and_name_their_articles(site, monkeypatch):
    tables, tides, unshared = RELEASED["tables"], "23e407946e5bb41a", "0123456789abcdef"
    hid, restriction = tables["audit_log"][5], tables["restrictions"][0]
    entries = [
        hid | {"id": 8, "target": tides, "reason": "An older headline"},
        hid | {"id": 9, "target": tides, "action": "unhid"},
        hid | {"id": 10, "target": unshared},
        hid | {"id": 11, "target": "news.test", "action": "disabled"},
    ]
    by_address = {"id": 2, "kind": "article", "target": unshared, "label": "https://www.a.news.test/1"}
    monkeypatch.setitem(tables, "audit_log", tables["audit_log"] + entries)
    monkeypatch.setitem(tables, "restrictions", [restriction, restriction | by_address])
    upgrade_from_release(site)
    with site.hub.db.read() as session:
        assert [each.id for each in audit_entries(session, {"target": "one.test"}, None, 9)] == [6, 2, 1]
        found = audit_entries(session, {"target": "news.test"}, None, 9)
        assert [(each.label, each.host, each.reason) for each in found] == [
            (None, None, None),
            (by_address["label"], "a.news.test", None),
            *[("An older headline", "news.test", None)] * 2,
        ]


def with_changes(monkeypatch, table, *changes):
    """Each change is for the next of the table's released rows."""
    old = RELEASED["tables"][table]
    new = [row | change for row, change in zip(old, changes, strict=False)]
    monkeypatch.setitem(RELEASED["tables"], table, new + old[len(new) :])


def test_a_feed_that_was_truncated_is_still_known_to_be(site, monkeypatch):
    warnings = [
        f"items dropped: 1; {cause}, so only its first complete items were read"
        for cause in ("the file ends early", "the file is larger than 5 MB")
    ]
    with_changes(monkeypatch, "shared_feeds", *({"warning": each} for each in warnings))
    upgrade_from_release(site)
    with site.hub.db.read() as session:
        assert session.scalars(select(SharedFeed.id).where(SharedFeed.ends_early)).all() == [1]


def test_stored_warnings_still_leave_out_hidden_people(site, monkeypatch):
    places = ["users.hidden.bio", 'users["hidden"]', "users.hidden-not.bio", 'users["Bad"]']
    texts = [f"shares.json: {place} was dropped." for place in places]
    stored = {"server.json": ["server.json: website was dropped."], "shares.json": texts}
    with_changes(monkeypatch, "servers", {"warnings": json.dumps(stored)})
    upgrade_from_release(site)
    with site.hub.db.read() as session:
        shown = public_warnings(session, find_server(session, "reader.one.test"))
    assert shown == stored["server.json"] + texts[2:]


@pytest.mark.parametrize(("due_at", "priority"), [(0, "waiting"), (1, "claimed"), (1796212800000, None)])
def test_a_server_keeps_its_place_in_the_queue(site, monkeypatch, due_at, priority):
    with_changes(monkeypatch, "servers", {"next_crawl_at": due_at})
    upgrade_from_release(site)
    with site.hub.db.read() as session:
        server = session.get(Server, 1)
    assert (server.crawl_priority, server.next_crawl_at.year) == (priority, 2026)
    assert count_due(site.hub) == bool(priority)


def test_only_listed_servers_must_store_their_rosters_again(site):
    upgrade_from_release(site)
    with site.hub.db.read() as session:
        servers = [find_server(session, f"reader.{name}.test") for name in ("one", "waiting")]
    found = [(bool(each.staging_token), "shares.json" in each.validators) for each in servers]
    assert found == [(True, False), (False, True)]
