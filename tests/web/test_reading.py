import io
from email.utils import format_datetime

from sqlalchemy import func, select

from app.demo.reader_server import Shared
from app.models.accounts import Credential, User
from app.models.reading import Follow, Visit
from tests.harness import PASSWORD
from tests.web.scenery import TIDES, page, small_network, texts, words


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


def test_the_marker_stands_at_the_last_visit(site):
    ada, old = site.signed_in(), ("Old", "https://blog.test/1", site.ago(hours=1))
    ada.post("/reading/follow", url=serve_blog(site, old))
    assert page(ada, "/reading").find_class("marker") == []
    site.wait(hours=2)
    serve_blog(site, ("New", "https://blog.test/2", site.ago(minutes=5)), old)
    site.crawl()
    for _ in range(2):
        assert [item.get("class") for item in page(ada, "/reading").find_class("cards")[0]] == [
            "card",
            "marker",
            "card",
        ]


def test_renaming_filing_and_filtering_touch_only_ones_own(site):
    ada, bo = site.signed_in(), site.signed_in("bo")
    for name in ("a", "b"):
        ada.post(
            "/reading/follow",
            url=serve_blog(site, (name, f"https://{name}.test/1", site.now), url=f"https://{name}.test/feed"),
        )
    edit = page(ada, "/reading/feeds").xpath("//details//form/@action")[0]
    follow_id = edit.rpartition("/")[2]
    ada.post(edit, title="My own name", folder="News / Local")
    for query in ("folder=News", "folder=News&folder=Local", f"feed={follow_id}"):
        assert texts(page(ada, f"/reading?{query}"), "from") == ["My own name"]

    assert [
        bo.post(edit, title="Mine").status_code,
        bo.post("/reading/unfollow", feed=follow_id).status_code,
    ] == [404, 404]
    assert "My own name" not in bo.get(f"/reading?feed={follow_id}").text


def test_an_import_reports_at_once_and_shows_progress(site, web):
    ada = site.signed_in()
    serve_blog(site)
    outlines = '<outline xmlUrl="http://blog.test/feed"/><outline xmlUrl="https://dead.test/feed"/>'
    outlines += '<outline xmlUrl="mailto:a@b.test"/>'
    opml = f"<opml><body>{outlines}<!--{' ' * 600_000}--></body></opml>"
    text = words(ada.post("/reading/import", opml=(io.BytesIO(opml.encode()), "feeds.opml")))
    assert "Added 2 feeds, and skipped 1" in text
    assert "2 feeds waiting" in text
    assert web.requests == []
    site.crawl()
    assert "Every feed has had its first read" in words(ada.get("/reading/progress"))
    assert texts(page(ada, "/reading/feeds?only=troubled"), "state") == [
        "Failing: the server answered 404 Not Found"
    ]


def test_bad_files_and_addresses_are_explained(site):
    ada = site.signed_in()
    assert "cannot be imported" in words(ada.post("/reading/import", opml=(io.BytesIO(b"%PDF-1.4"), "a.pdf")))
    too_large = ada.post("/reading/import", opml=(io.BytesIO(b" " * 6_000_000), "a.opml"))
    assert (too_large.status_code, "5 MB" in words(too_large)) == (413, True)
    refusal = ada.post("/reading/follow", url="ftp://blog.test/")
    assert (refusal.status_code, 'value="ftp://blog.test/"' in refusal.text) == (400, True)


def test_deleting_the_account_erases_all_its_data(site):
    ada = site.signed_in()
    ada.post("/reading/follow", url=serve_blog(site, ("Post", "https://blog.test/1", site.now)))
    ada.post("/account/tokens", name="Agent")
    ada.get("/reading")
    assert ada.post("/account/delete", current="wrong").status_code == 422
    assert "is deleted" in words(ada.post("/account/delete", current=PASSWORD))
    with site.hub.db.read() as session:
        assert [
            session.scalar(select(func.count()).select_from(table))
            for table in (User, Credential, Follow, Visit)
        ] == [0] * 4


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
