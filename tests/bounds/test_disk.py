"""The quotas: for a feed, a server, an account, feeds that nobody follows, and all web feeds."""

import shutil
from datetime import timedelta
from urllib.parse import urljoin

import pytest
from sqlalchemy import Text, cast, func, select, update

from app.demo.reader_server import Shared
from app.feeds import poller, robots
from app.feeds.previews import preview
from app.feeds.quotas import measure_accounts, measure_storage, trim_total
from app.models.accounts import User
from app.models.directory import Share
from app.models.feeds import RobotsFile, WebFeed, WebItem
from app.timeline.follow import follow, unfollow
from app.timeline.opml import import_opml
from tests.directory.inspection import article
from tests.follower import FEED, Account, opml
from tests.web.sample_site import page, words


def swollen(tag, count):
    """Each short link resolves to 2,000 characters, and is stored two or three times."""
    entries = "".join(
        f'<entry><title>{tag} {n}</title><link href="{tag}-{n}"/>'
        f"<updated>{1_700_000_000 + tag * 10_000 - n}</updated></entry>"
        for n in range(count)
    )
    return (
        f'<feed xmlns="http://www.w3.org/2005/Atom" xml:base="https://x.test/{"a" * 1980}/">{entries}</feed>'
    )


def stored(site, column, *where):
    with site.hub.db.read() as session:
        return session.scalar(select(func.sum(func.length(column))).where(*where)) or 0


def titles(site, url):
    with site.hub.db.read() as session:
        return {
            card["title"]
            for card in session.scalars(select(WebItem.card).join(WebFeed).where(WebFeed.url == url))
        }


def test_a_followed_feed_that_rotates_stops_at_four_megabytes(site, web):
    url = web.serve("https://blog.test/feed.xml", swollen(0, 600))
    follow(site.hub, site.account().id, url)
    web.serve(url, swollen(1, 600))
    site.wait(hours=1)
    site.crawl()
    kept = titles(site, url)
    assert (900 < len(kept) < 1050, {"1 0", "1 599", "0 0"} <= kept, "0 599" in kept) == (True, True, False)


def test_a_shared_feed_keeps_its_newest_four_megabytes(site, web):
    server = site.reader().share("alice")
    web.serve(server.feed_url("alice"), swollen(0, 1200))
    site.admit(server)
    assert 4_000_000 < stored(site, Share.url + Share.copy_url) < 4 << 20
    assert [bool(article(site, f"https://x.test/{'a' * 1980}/0-{n}")) for n in (0, 1199)] == [True, False]
    assert "past 4 MB" in words(site.client.get(f"/status/{server.name}.html"))


def test_a_server_over_its_quota_loses_its_oldest_and_is_told(make_site):
    site = make_site(SERVER_QUOTA_MB="1", ACCOUNT_QUOTA_MB="1", UNFOLLOWED_QUOTA_MB="1")
    urls = [f"https://news.test/{n}/{'a' * 1900}" for n in range(400)]
    shares = [Shared(url, site.ago(hours=n + 1)) for n, url in enumerate(urls)]
    server, other = (
        site.reader().share("alice", *shares[::2]).share("bob", *shares[1::2]),
        site.reader("b.test"),
    )
    site.admit(server, other.share("carol", Shared("https://news.test/old", site.ago(days=900))))
    assert [bool(article(site, url)) for url in (*urls[:2], urls[300], "https://news.test/old")] == [
        True,
        True,
        False,
        True,
    ]
    assert 400_000 < stored(site, Share.url) < 500_000
    assert "quota of 1.0 MB" in words(site.client.get(f"/status/{server.name}.html"))
    assert "trimmed just now" in words(site.signed_in(moderator=True).get("/admin/health"))


def test_an_account_over_its_quota_costs_no_other_account_an_item(make_site, web):
    site = make_site(SERVER_QUOTA_MB="1", ACCOUNT_QUOTA_MB="1", UNFOLLOWED_QUOTA_MB="1")
    ada, bo = site.signed_in(moderator=True), site.account("bo")
    common, older, newer = (web.serve(f"https://blog.test/{n}.xml", swollen(n, 100)) for n in range(3))
    follow(site.hub, bo.id, common)
    for url in (common, older, newer):
        follow(site.hub, 1, url)
    counts = [len(titles(site, url)) for url in (common, older, newer)]
    assert (counts[0], 0 < counts[1] < 50, counts[2]) == (100, True, 100)
    assert "quota of 1.0 MB" in words(ada.get("/reading/feeds"))
    measure_accounts(site.hub)
    assert page(ada, "/admin/health").xpath("//td/a/text()") == ["ada", "bo"]


def test_feeds_that_come_by_import_or_are_left_by_another_follower_count_too(make_site, web):
    site = make_site(ACCOUNT_QUOTA_MB="1")
    ada, bo = site.account(), site.account("bo")
    urls = [web.serve(f"https://blog.test/{n}.xml", swollen(n, 100)) for n in range(4)]
    for url in urls[2:]:
        preview(site.hub, url)
    for url in urls[:2]:
        follow(site.hub, bo.id, url)
    import_opml(site.hub, ada.id, opml(*urls))
    assert [len(titles(site, url)) for url in urls] == [
        100,
        100,
        pytest.approx(0, abs=50),
        pytest.approx(0, abs=50),
    ]
    for url in urls[:2]:
        unfollow(site.hub, bo.id, url)
    import_opml(site.hub, ada.id, opml(preview(site.hub, web.serve(FEED, swollen(9, 100)))["feedUrl"]))
    measure_accounts(site.hub)
    with site.hub.db.read() as session:
        assert 900_000 < session.get(User, ada.id).stored_bytes <= 1_000_000


def test_previews_push_out_the_oldest_copy_that_nobody_follows(make_site, web):
    site = make_site(SERVER_QUOTA_MB="1", ACCOUNT_QUOTA_MB="1", UNFOLLOWED_QUOTA_MB="1")
    urls = [web.serve(f"https://blog.test/{n}.xml", swollen(n, 100)) for n in range(4)]
    follow(site.hub, site.account().id, urls[0])
    for url in urls[1:]:
        site.wait(seconds=1)
        assert len(preview(site.hub, url)["items"]) == 20
    assert [len(titles(site, url)) for url in urls] == [100, 0, 100, 100]


def all_items(site):
    with site.hub.db.read() as session:
        return session.scalar(select(func.sum(WebItem.size))) or 0


@pytest.mark.parametrize("way", ["follow", "import"])
def test_many_accounts_cannot_pass_the_total_and_the_largest_give_way(make_site, web, way):
    site = make_site(WEB_FEEDS_QUOTA_MB="2")
    ada = Account(site, "ada", moderator=True)
    hers = ada.follow(web.serve(FEED, swollen(0, 30)))["feedUrl"]
    strangers = [Account(site, f"stranger{number}") for number in range(6)]
    for number, stranger in enumerate(strangers, 1):
        url = web.serve(f"{FEED}/{number}", swollen(number, 200))
        stranger.take_up(hers)
        if way == "follow":
            stranger.follow(url)
        else:
            stranger.take_up(url)
            site.crawl()
        assert all_items(site) < 2_000_000
    counts = [len(titles(site, f"{FEED}/{number}")) for number in range(1, 7)]
    assert (len(ada.headlines()), min(counts) > 30, "6 0" in stranger.headlines()) == (30, True, True)
    told = ["were dropped" in words(each.browser.get("/reading/feeds")) for each in (ada, strangers[0])]
    assert told == [False, True]
    health = words(ada.browser.get("/admin/health"))
    assert ("of 2.0 MB" in health, "running out of room" in health) == (True, True)


def test_previews_give_way_before_followed_feeds_and_still_work(make_site, web):
    site = make_site(WEB_FEEDS_QUOTA_MB="2")
    ada = Account(site, "ada")
    ada.follow(web.serve(FEED, swollen(0, 200)))
    for number in range(1, 6):
        url = web.serve(f"{FEED}/{number}", swollen(number, 100))
        assert len(site.json(f"/v1/web-feeds/preview?url={url}")["items"]) == 20
        assert all_items(site) < 2_000_000
    assert len(titles(site, FEED)) == 200


def test_follows_that_store_no_items_are_bounded_too(make_site, web):
    site = make_site(WEB_FEEDS_QUOTA_MB="2")
    ada, urls = Account(site, "ada", moderator=True), [f"{FEED}/{number}" for number in range(200)]
    result = ada.take_up(*urls)
    assert (result["added"], "no room" in result["skipped"][0]["reason"]) == (166, True)
    refusal = ada.request("POST", json={"url": web.serve(FEED, swollen(0, 1))})
    assert (refusal.status_code, "no room" in refusal.json["reason"]) == (400, True)
    assert "New follows are refused" in words(ada.browser.get("/admin/health"))
    ada.request("DELETE", query_string={"feed": urls[0]})
    assert ada.follow(FEED)["state"] == "ok"


def test_the_largest_accounts_are_refused_first(make_site, web):
    site = make_site(WEB_FEEDS_QUOTA_MB="6")
    stranger, ada, bo, cy = (Account(site, name) for name in ("stranger", "ada", "bo", "cy"))

    def added(account):
        return account.take_up(*(f"{FEED}/{account.name}/{number}" for number in range(600)))["added"]

    assert added(stranger) == 500
    assert ada.follow(web.serve(FEED, swollen(0, 1)))["state"] == "ok"
    assert stranger.request("POST", json={"url": FEED}).status_code == 400
    assert [added(account) for account in (ada, bo, cy)] == [99, 100, 49]
    assert (cy.request("POST", json={"url": FEED}).status_code, len(ada.headlines())) == (400, 1)


@pytest.mark.parametrize("scan_seconds", [0, 1000])
def test_followed_pages_count_towards_the_total(make_site, web, monkeypatch, scan_seconds):
    monkeypatch.setattr(poller, "_SCAN_SECONDS", scan_seconds)  # it decides which read comes next
    site = make_site(WEB_FEEDS_QUOTA_MB="2")
    link = f'<link rel="alternate" type="application/rss+xml" href="/{"a" * 1900}/{{}}.xml">'
    document = "<html>" + "".join(map(link.format, range(20)))
    urls = [web.serve(f"{FEED}/{number}", document) for number in range(60)]
    Account(site, "ada").take_up(*urls)
    site.crawl()
    assert 1_400_000 < stored(site, cast(WebFeed.page, Text)) < 1_700_000
    assert sorted(url for url, *_ in web.requests if url in urls) == sorted(urls)


def test_items_are_not_dropped_for_pages_that_are_being_read(make_site, web):
    site = make_site(WEB_FEEDS_QUOTA_MB="2")
    ada = Account(site, "ada")
    ada.follow(web.serve(FEED, swollen(0, 20)))
    ada.take_up(*(f"{FEED}/{number}" for number in range(8)))
    with site.hub.db.write() as session:
        lease = {"holder": 5, "held_until": site.now + timedelta(minutes=5)}
        session.execute(
            update(WebFeed).where(WebFeed.url != FEED).values(page={"url": "a" * 260_000}, **lease)
        )
    assert (trim_total(site.hub) < 0, len(titles(site, FEED))) == (True, 20)
    site.wait(minutes=6)
    assert (trim_total(site.hub) > 0, len(titles(site, FEED))) == (True, 20)


def test_a_feed_that_a_large_page_leads_to_counts_at_once(make_site, web):
    site = make_site(WEB_FEEDS_QUOTA_MB="2")
    link = '<link rel="alternate" type="application/rss+xml" href="/{}.xml">'
    document = "<html>" + "".join(map(link.format, ["feed", *(f"{'a' * 1900}{n}" for n in range(19))]))
    pages = {f"{FEED}/{n}": document.replace("/feed.xml", f"/{n}/feed.xml") for n in range(40)}
    Account(site, "ada").take_up(*(web.serve(url, text) for url, text in pages.items()))
    site.crawl()
    for number in range(40):
        web.serve(urljoin(FEED, f"/{number}/feed.xml"), swollen(number, 5))
    site.wait(days=1)
    site.crawl()
    assert (all_items(site) > 500_000, measure_storage(site.hub).used <= 2_000_000) == (True, True)


@pytest.mark.sqlite_only
def test_web_feeds_give_way_when_the_disk_runs_short(site, web, monkeypatch):
    ada = Account(site, "ada", moderator=True)
    for number in range(4):
        ada.follow(web.serve(f"{FEED}/{number}", swollen(number, 200)))
    before, usage = all_items(site), shutil.disk_usage(site.folder)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(total=30_000_000, free=2_000_000))
    for _ in range(3):  # the pages that it frees count as room, so it stops there
        measure_accounts(site.hub)
        assert before - 1_300_000 < all_items(site) < before - 800_000
    assert "to fit the disk" in words(ada.browser.get("/admin/health"))
    site.admit(site.reader().share("alice", Shared("https://news.test/tides")))
    assert (site.handles(), Account(site, "bo").states()) == (["alice"], {})


def test_only_our_rules_of_only_a_few_robots_files_are_kept(site, web, monkeypatch):
    monkeypatch.setattr(robots, "MAX_STORED", 2)
    others = "".join(f"User-agent: *{n}\n" for n in range(2000)) + "Disallow: /\n" * 2000
    for name in "abc":
        web.serve(f"https://{name}.test/robots.txt", f"{others}User-agent: *\nDisallow: /no")
        assert [robots.Robots(site.hub).allows(f"https://{name}.test/{path}") for path in ("yes", "no")] == [
            True,
            False,
        ]
    assert stored(site, RobotsFile.text) == 2 * len("User-agent: *\nDisallow: /no")
