import pytest
from lxml import etree

from app.parsing.feed import parse_feed
from app.parsing.opml import read_opml
from tests.web.sample_site import TIDES, small_network


@pytest.mark.parametrize("path", ["/trending.rss", "/trending.feed.json"])
def test_trending_reads_back_as_a_feed(site, path):
    small_network(site)

    def cards(query):
        return parse_feed(site.client.get(path + query).data, "https://hub.test/").cards

    assert [card.title for card in cards("")] == ["Why the tide is late", "Night trains are back"]
    [card] = cards("?window=day")
    assert (card.url, card.excerpt) == (TIDES, "The moon is to blame.")


def test_opml_for_a_person_a_server_and_the_network(site):
    network = small_network(site)

    def feeds(path):
        return [outline.url for outline in read_opml(site.client.get(path).data)]

    assert feeds(f"/people/{network.one.name}/bob.opml") == [network.one.feed_url("bob")]
    assert feeds(f"/servers/{network.one.name}.opml") == [
        network.one.feed_url(each) for each in ("alice", "bob")
    ]
    assert len(feeds("/people.opml")) == 4


def test_the_sitemap_uses_the_base_url_whatever_the_host_header(make_site):
    site = make_site(BASE_URL="https://hub.test")
    network = small_network(site)
    addresses = etree.fromstring(site.client.get("/sitemap.xml", headers={"Host": "evil.test"}).data).xpath(
        "//*[local-name()='loc']/text()"
    )
    assert {
        f"https://hub.test/articles/{network.key}",
        "https://hub.test/people/reader.two.test/carol",
    } < set(addresses)
    assert "Sitemap: https://hub.test/sitemap.xml" in site.client.get("/robots.txt").text


def test_a_malformed_filter_on_a_feed_is_refused_and_on_a_page_ignored(site):
    small_network(site)
    feeds = ("/trending.rss?window=year", "/trending.feed.json?order=best", "/trending.rss?publisher=a b")
    feeds += ("/latest.rss?language=german", "/topics/sea.rss?language=german")
    assert {site.client.get(path).status_code for path in feeds} == {400}
    assert site.client.get("/trending?window=year&language=german").status_code == 200


def test_an_empty_document_is_dated_by_the_hub(site):
    paths = ("/trending.json?order=shared", "/trending.json?publisher=a.test", "/trending.json?language=de")
    dates = [site.json(path)["updatedAt"] for path in (*paths, "/topics.json", "/topics.json?language=de")]
    assert (
        min(dates)
        >= min(site.json(f"/{name}.json")["updatedAt"] for name in ("servers", "trending"))
        > "2026"
    )
