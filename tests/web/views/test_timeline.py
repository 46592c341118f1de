import io
from email.utils import format_datetime

import pytest
from sqlalchemy import func, select

from app.demo.reader_server import Shared
from app.models.accounts import Credential, User
from app.models.timeline import PersonFollow, PrivateFeed, Subscription
from app.parsing.opml import read_opml
from app.timeline.opml import import_opml
from tests.follower import opml
from tests.harness import PASSWORD
from tests.web.sample_site import TIDES, page, small_network, submit, texts, words


def serve_blog(site, *items, url="https://blog.test/feed"):
    body = "".join(
        f"<item><title>{title}</title><link>{link}</link><pubDate>{format_datetime(at)}</pubDate></item>"
        for title, link, at in items
    )
    return site.web.serve(
        url, f"<rss><channel><title>Notes</title><copyright>© Notes</copyright>{body}</channel></rss>"
    )


def test_a_card_has_its_source_mark_count_and_reason(site):
    small_network(site)
    ada = site.signed_in()
    ada.post(
        "/reading/follow",
        url=serve_blog(site, ("Tides", TIDES, site.now), url="https://feeds.bbci.co.uk/rss"),
    )
    [card] = page(ada, "/reading").find_class("card")
    assert (texts(card, "from"), texts(card, "official")) == (["Notes"], ["Official feed from bbci.co.uk"])
    assert "Shared by 4 people" in texts(card, "card-foot")[0]
    assert texts(card, "why") == ["Why this? You follow Notes, which is read about every 30 minutes. © Notes"]


def test_following_a_person_reads_nothing_and_can_be_undone(site, web):
    network, ada = small_network(site), site.signed_in()
    web.requests.clear()
    person = f"/people/{network.one.name}/alice"
    assert "Unfollow Alice" in words(ada.post(f"/reading{person}/follow", next=person, follow_redirects=True))
    site.crawl()
    assert texts(page(ada, "/reading"), "headline") == ["Why the tide is late", "Night trains are back"]
    assert web.requests == []
    ada.post(f"/reading{person}/unfollow")
    assert texts(page(ada, "/reading"), "headline") == []


def test_renaming_filing_and_filtering_touch_only_ones_own(site):
    ada, bo = site.signed_in(), site.signed_in("bo")
    for name in ("a", "b"):
        ada.post(
            "/reading/follow",
            url=serve_blog(site, (name, f"https://{name}.test/1", site.now), url=f"https://{name}.test/feed"),
        )
    edit = page(ada, "/reading/feeds").xpath("//li//details//form/@action")[0]
    follow_id = edit.rpartition("/")[2]
    ada.post(edit, title="My own name", folder="News / Local")
    for query in ("folder=News", "folder=News&folder=Local", f"feed={follow_id}"):
        assert texts(page(ada, f"/reading?{query}"), "from") == ["My own name"]

    assert [
        bo.post(edit, title="Mine").status_code,
        bo.post("/reading/unfollow", feed=follow_id).status_code,
    ] == [303, 303]
    assert texts(page(ada, f"/reading?feed={follow_id}"), "from") == ["My own name"]
    assert "My own name" not in bo.get(f"/reading?feed={follow_id}").text


def test_an_import_reports_at_once_and_shows_progress(site, web):
    ada = site.signed_in()
    serve_blog(site)
    outlines = '<outline xmlUrl="http://blog.test/feed"/><outline xmlUrl="https://dead.test/feed"/>'
    outlines += '<outline xmlUrl="mailto:a@b.test"/>'
    opml = f"<opml><body>{outlines}<!--{' ' * 600_000}--></body></opml>"
    text = words(
        ada.get(ada.post("/reading/import", opml=(io.BytesIO(opml.encode()), "feeds.opml")).location)
    )
    assert "Added 2 feeds, and skipped 1" in text
    assert "1 address with http: became https" in text
    assert "2 feeds waiting" in text
    assert web.requests == []
    site.crawl()
    assert "Every feed has had its first read" in words(ada.get("/reading/progress"))
    assert texts(page(ada, "/reading/feeds?only=troubled"), "state") == [
        "Failing: the server answered 404 Not Found"
    ]


def test_bad_files_and_addresses_are_explained(site):
    ada = site.signed_in()
    assert "cannot be read" in words(ada.post("/reading/import", opml=(io.BytesIO(b"%PDF-1.4"), "a.pdf")))
    too_large = ada.post("/reading/import", opml=(io.BytesIO(b" " * 6_000_000), "a.opml"))
    assert (too_large.status_code, "5 MB" in words(too_large)) == (413, True)
    refusal = ada.post("/reading/follow", url="ftp://blog.test/")
    assert (refusal.status_code, 'value="ftp://blog.test/"' in refusal.text) == (400, True)


def test_deleting_the_account_erases_all_its_data(site):
    ada = site.signed_in()
    ada.post("/reading/follow", url=serve_blog(site, ("Post", "https://blog.test/1", site.now)))
    ada.post("/account/tokens", name="Agent")
    ada.post("/reading/addresses")
    assert ada.post("/account/delete", current="wrong").status_code == 422
    assert "is deleted" in words(ada.post("/account/delete", current=PASSWORD, follow_redirects=True))
    with site.hub.db.read() as session:
        assert [
            session.scalar(select(func.count()).select_from(table))
            for table in (User, Credential, Subscription, PersonFollow, PrivateFeed)
        ] == [0] * 5


def test_a_share_that_the_crawl_brings_late_is_still_new(site):
    network, ada = small_network(site), site.signed_in()
    ada.post(f"/reading/people/{network.two.name}/carol/follow")
    ada.get("/reading")
    network.two.share("carol", Shared(TIDES), Shared("https://news.test/late", site.ago(hours=5), "Late"))
    site.wait(days=1)
    site.crawl()
    cards = page(ada, "/reading").find_class("card")
    assert [texts(card, "headline") for card in cards if texts(card, "badge") == ["new"]] == [["Late"]]


def test_following_from_live_results_comes_back_to_the_whole_page(site):
    small_network(site)
    [back] = page(site.signed_in(), "/search/results?q=carol").xpath("//input[@name='next']/@value")
    assert back.startswith("/search?q=carol#")


def posts(site, count):
    return [(f"Post {n}", f"https://blog.test/{n}", site.ago(minutes=n)) for n in range(count)]


def test_new_marks_outlast_reloads_until_seen_or_caught_up(site):
    ada = site.signed_in()
    ada.post("/reading/follow", url=serve_blog(site))
    site.wait(hours=1)
    serve_blog(site, *posts(site, 45))
    site.crawl()
    for _ in range(2):
        first = page(ada, "/reading?only=new")
        assert (texts(first, "tally"), len(first.find_class("new"))) == (["45 new"], 30)
    second = submit(ada, first, "Mark these 30")
    assert (texts(second, "tally"), texts(second, "headline")[0]) == (["15 new"], "Post 30")
    serve_blog(site, ("Meanwhile", "https://blog.test/m", site.ago(days=2)))
    site.wait(hours=1)
    site.crawl()
    assert texts(submit(ada, second, "I’m caught up"), "headline") == ["Meanwhile"]


def test_many_feeds_are_found_filed_muted_and_unfollowed_at_once(site, web):
    ada = site.signed_in()
    import_opml(site.hub, 1, opml(*(f"https://dead.test/{n}" for n in range(60))))
    ada.post("/reading/follow", url=serve_blog(site, *posts(site, 1)))
    with site.hub.fetcher.keep_alive("dead.test"):
        site.crawl()

    def to_all(path, label, **more):
        listing = page(ada, path)
        after = submit(ada, listing, label, feeds=listing.xpath("//input[@data-all]/@value"), **more)
        return texts(after, "notice")

    assert to_all("/reading/feeds?q=NOTES", "Mute") == ["Left 1 feed out of Everything."]
    assert texts(page(ada, "/reading"), "headline") == []
    assert to_all("/reading/feeds?only=troubled", "Unfollow the ticked") == ["You no longer follow 60 feeds."]
    ada.post("/reading/feeds/file", feeds="61 x 99", folder="Kept")
    assert texts(page(ada, "/reading?folder=Kept"), "headline") == ["Post 0"]
    assert "0 feeds" in words(
        site.signed_in("bo").post("/reading/feeds/unfollow", feeds="61", follow_redirects=True)
    )


def test_renaming_does_not_split_an_imported_folder(site):
    ada = site.signed_in()
    opml = (
        b'<opml><body><outline text="Mac / iOS"><outline xmlUrl="https://a.test/f"/></outline></body></opml>'
    )
    ada.post("/reading/import", opml=(io.BytesIO(opml), "feeds.opml"))
    submit(ada, page(ada, "/reading/feeds"), "Save")
    assert [outline.folder for outline in read_opml(ada.get("/reading/export").data)] == [("Mac / iOS",)]


@pytest.mark.parametrize(("status", "offered"), [(500, True), (429, False)])
def test_a_feed_that_failed_once_can_be_tried_after_a_minute_unless_resting(site, web, status, offered):
    ada, url = site.signed_in(), web.serve("https://blog.test/feed", status=status)
    import_opml(site.hub, 1, opml(url))
    site.crawl()
    serve_blog(site)
    assert "cannot be read" in words(ada.post("/reading/follow", url=url, follow_redirects=True))
    site.wait(minutes=1)
    assert ("Try again" in words(ada.get("/reading/feeds"))) == offered
    ada.post("/reading/follow", url=url)
    assert len(web.requests_for(url)) == 1 + offered


def test_a_follow_begun_while_signed_out_needs_the_form_and_not_just_a_link(site):
    ada, url = site.signed_in(), serve_blog(site)
    ada.get(f"/login?follow={url}")
    assert site.web.requests == []
    ada.post("/logout")
    form = page(ada, f"/login?follow={url}&next=/about")
    assert texts(form, "notice")[-1] == f"Signing in also follows {url}."
    after = submit(ada, form, "Sign in", name="ada", password=PASSWORD)
    assert texts(after, "notice") == ["You are following Notes."]


def test_a_follow_link_in_a_tab_from_before_signing_in_asks_and_then_follows(site):
    ada, url = site.signed_in(), serve_blog(site)
    question = page(ada, f"/login?follow={url}&next=/about")
    assert texts(question, "lede") == [f"You are signed in now, and can follow {url}."]
    assert question.xpath("//a[.='Not now']/@href") == ["/about"]
    assert site.web.requests == []
    assert texts(submit(ada, question, "Follow"), "notice") == ["You are following Notes."]


def test_a_follow_link_does_not_ask_about_nothing_or_what_is_already_followed(site):
    server = site.reader()
    server.write_feed("carol")
    site.admit(server.publish())
    ada, wanted = site.signed_in(), (serve_blog(site), f"carol@{server.name}")
    for each in wanted:
        submit(ada, page(ada, f"/login?follow={each}"), "Follow")
    for each in (*wanted, "%20"):
        assert ada.get(f"/login?follow={each}&next=/about").location == "/about"


def test_a_sign_in_lasts_while_it_is_used(site):
    ada = site.signed_in()
    for _ in range(3):
        site.wait(days=20)
        browser, session = ada.get("/reading").headers.getlist("Set-Cookie")
        assert "Expires" in browser and "Expires" in session
    site.wait(days=31)
    assert ada.get("/reading").status_code == 302
