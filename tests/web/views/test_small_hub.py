"""A hub of a few people looks alive."""

import pytest
from lxml import html

from app.demo.reader_server import Shared
from app.maintenance.export import Exporter
from app.protocol.article_key import article_key

TIDES = "https://news.test/tides"


@pytest.fixture
def one(site):
    both = Shared(TIDES, site.ago(hours=5), "Tides", categories=("Seas",))
    own = Shared("https://news.test/rye", site.ago(hours=1), "Rye", categories=("Bread",))
    site.admit(
        one := site.reader("one.test").share("ann", both, own), site.reader("two.test").share("bea", both)
    )
    return one


def page(site, path):
    return html.fromstring(site.client.get(path).text)


def headlines(site, path):
    return page(site, path).xpath("//*[@class='headline']/a/text()")


def test_the_front_page_has_the_latest_shares_and_names_a_feed_that_is_not_empty(site, one):
    assert headlines(site, "/") == ["Tides", "Rye"]
    site.wait(days=9)
    site.crawl()
    assert (headlines(site, "/"), page(site, "/").xpath("//link[@rel='alternate']/@href")) == (
        ["Rye", "Tides"],
        ["/latest.rss"],
    )


def test_one_persons_topic_is_on_the_page_and_not_in_the_document(site, one):
    assert page(site, "/topics").xpath("//main//a[starts-with(@href, '/topics/')]/bdi/text()") == [
        "Seas",
        "Bread",
    ]
    assert [each["name"] for each in site.json("/topics.json")["topics"]] == ["Seas"]


def test_a_server_has_articles_and_a_feed_and_its_exported_page_follows_them(site, one, tmp_path):
    assert (
        headlines(site, "/servers/one.test") == headlines(site, "/servers/one.test.html") == ["Rye", "Tides"]
    )
    assert "<title>Rye</title>" in site.client.get("/servers/one.test.rss").text
    exporter = Exporter(site.app, tmp_path / "out")
    exporter.update()
    site.restrict("article", article_key("https://news.test/rye"))
    exporter.update()
    assert "Rye" not in (tmp_path / "out/servers/one.test.html").read_text()


@pytest.mark.parametrize(
    "path",
    ["/", "/servers", "/people/one.test/ann", "/status/one.test.html", "/register/done?server=one.test"],
)
def test_the_sites_links_lead_to_a_server_page_that_browsers_do_not_keep(site, one, path):
    [link] = set(page(site, path).xpath("//a[starts-with(@href, '/servers/one.test')]/@href"))
    assert site.client.get(link).headers["Cache-Control"] == "public, max-age=0"


def test_the_owner_is_told_when_lost_passwords_have_nobody_to_ask(make_site):
    for contact in ("", "owner@hub.test"):
        site = make_site(CONTACT=contact)
        assert ("RSSNETWORK_CONTACT" in site.signed_in("mo", True).get("/admin").text) != bool(contact)
        assert ("mailto:owner@hub.test" in site.client.get("/login").text) == bool(contact)


def test_a_status_does_not_vouch_for_feeds_that_have_not_been_read(site):
    server = site.reader("one.test").share("ann")
    site.nudge(server)
    assert "not read until it is approved" in site.client.get("/status/one.test.html").text
    site.rule("approve", server)
    assert "Nothing went wrong" not in site.client.get("/status/one.test.html").text
    site.crawl()
    assert "Nothing went wrong" in site.client.get("/status/one.test.html").text


def test_links_keep_the_page_and_its_language(site):
    text = "Das ist es, was sie darüber gesagt haben, und warum wir wissen müssen, dass es nicht dabei bleibt"
    site.admit(site.reader("one.test").share("ann", Shared(TIDES, site.now, text, categories=("Meer",))))
    assert page(site, "/people?language=de").xpath("//*[@class='chips']//@href") == [
        "/topics/meer?language=de"
    ]
    [follow] = page(site, "/topics/meer").xpath("//a[contains(@href, 'follow=')]/@href")
    assert follow.startswith("/login?next=%2Ftopics%2Fmeer%23follow-")
    assert "trending today" in site.client.get("/trending.rss?window=day").text


def test_their_copy_is_offered_only_if_it_is_one(site, web):
    copier, linker = (
        site.reader("one.test").share("ann", Shared(TIDES, site.now)),
        site.reader("two.test").share("bea"),
    )
    web.serve(
        linker.feed_url("bea"),
        f"<rss><channel><item><link>{TIDES}?utm_source=x</link></item></channel></rss>",
    )
    site.admit(copier, linker)
    shown = page(site, f"/articles/{article_key(TIDES)}")
    assert ("2 people" in shown.text_content(), len(shown.xpath("//a[.='their copy']"))) == (True, 1)
