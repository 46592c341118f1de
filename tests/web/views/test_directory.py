import gzip
import re

import pytest

from app.demo.reader_server import Shared
from tests.web.sample_site import TIDES, page, public_paths, small_network, texts, words


def names(document):
    return [link.text_content() for link in document.xpath("//*[@class='tile-name']/a")]


def test_an_empty_hub_says_how_to_get_the_first_server_in(site):
    assert page(site.client, "/").find_class("empty")[0].xpath(".//a/@href") == ["/register"]


def test_a_young_network_shows_its_latest_shares(site):
    site.admit(site.reader().share("alice", Shared(TIDES, title="The only share")))
    home = page(site.client, "/")
    assert home.xpath("//h2/text()")[0] == "Latest shares"
    assert texts(home, "headline") == ["The only share"]


def test_a_trending_card_says_who_shared_it_and_why_it_is_there(site):
    small_network(site)
    first = page(site.client, "/trending").find_class("card")[0]
    assert texts(first, "excerpt") == ["The moon is to blame."]
    assert first.find_class("publisher")[0].get("href") == TIDES
    assert texts(first, "sharers")[0].endswith("and 2 others on 3 servers this week")
    assert "number 1 because 4 people shared it in the past week" in texts(first, "why")[0]


def test_trending_by_window_order_and_publisher(site):
    small_network(site)
    crowd = site.reader("reader.crowd.test")
    for number in range(5):
        crowd.write_feed(f"p{number}", Shared("https://ads.test/", site.ago(days=5), "Five on one server"))
    site.admit(crowd.publish())

    def headlines(query):
        return [
            headline.split()[0] for headline in texts(page(site.client, f"/trending?{query}"), "headline")
        ]

    assert headlines("") == ["Why", "Night", "Five"]
    assert headlines("window=day") == ["Why"]
    assert headlines("order=shared") == ["Five", "Why", "Night"]
    assert headlines("publisher=WWW.Rail.test") == ["Night"]


def test_an_articles_page_lists_each_sharer_once_with_their_own_copy(site):
    network = small_network(site)
    network.one.share("bob", Shared(TIDES, site.ago(hours=50), "Why the tide is late"), basename="tag-sea")
    site.crawl(force=True)
    article = page(site.client, f"/articles/{network.key}")
    assert sorted(names(article)) == ["Alice Åkesson", "Bob", "Carol", "Dan"]
    assert f"{network.two.shares_url}/shares/carol/story/{network.key}.html" in article.xpath(
        "//a[.='their copy']/@href"
    )
    assert [title.rpartition(" ")[2] for title in article.xpath("//rect/title/text()")] == ["1", "3"]


def test_people_are_ordered_filtered_and_paged(site):
    network = small_network(site)
    assert names(page(site.client, "/people"))[0] == "Dan"
    assert names(page(site.client, "/people?order=name")) == ["Alice Åkesson", "Bob", "Carol", "Dan"]
    assert names(page(site.client, f"/people?server={network.two.name}")) == ["Carol"]

    for number in range(40):
        network.two.person(f"z{number:02}")
    site.nudge(network.two.publish())
    assert names(page(site.client, "/people?order=newest"))[0] == "Z39"
    pages = [names(page(site.client, f"/people?order=name&page={number}")) for number in (1, 2, 99)]
    assert [len(each) for each in pages] == [30, 14, 14]
    assert len({*pages[0], *pages[1]}) == 44


def test_a_persons_page_has_shares_feeds_and_kindred(site):
    network = small_network(site)
    person = page(site.client, f"/people/{network.one.name}/alice")
    assert texts(person, "headline") == ["Why the tide is late", "Night trains are back"]
    assert person.xpath("//link[@rel='alternate']/@href") == [network.one.feed_url("alice")]
    assert person.xpath("//@data-copy") == [network.one.feed_url("alice")]
    assert texts(person, "tile-name")[0] == "Carol 2 articles in common"


def test_servers_show_their_health_in_words(site):
    network = small_network(site)
    network.two.go_down()
    site.wait(days=3)
    site.crawl()
    servers = page(site.client, "/servers?order=people")
    assert texts(servers, "tile-foot")[0] == "Healthy2 peopleread just now"
    assert "Stale1 personread 3 days ago" in texts(servers, "tile-foot")


def test_a_servers_page_is_a_public_document_only_for_the_anonymous(site):
    path = f"/servers/{small_network(site).one.name}.html"
    headers = site.client.get(path).headers
    assert (headers["Cache-Control"], headers["Access-Control-Allow-Origin"]) == ("public, max-age=300", "*")
    assert site.signed_in().get(path).headers["Cache-Control"].startswith("private")


def test_reading_sets_no_cookie_and_every_answer_has_the_csp(site):
    for path in public_paths(small_network(site)):
        response = site.client.get(path)
        assert (response.status_code, response.headers.get("Set-Cookie")) == (200, None), path
        assert "unsafe" not in response.headers["Content-Security-Policy"]


def test_every_link_leads_somewhere_and_outbound_ones_are_marked(site):
    paths = public_paths(small_network(site))
    documents = [page(site.client, path) for path in paths if site.client.get(path).mimetype == "text/html"]
    links = [link for document in documents for link in document.iter("a")]
    for href in {link.get("href") for link in links if link.get("href").startswith("/")}:
        assert site.app.test_client().get(href, follow_redirects=True).status_code == 200, href
    assert {link.get("rel") for link in links if "://" in link.get("href")} == {"nofollow ugc noopener"}


@pytest.mark.parametrize("value", ["-1", "9" * 40, "²", "%00", "%ff%fe", "'\"<", "x" * 3000])
def test_a_nonsense_parameter_gets_a_default_or_a_400(site, value):
    query = "&".join(f"{name}={value}" for name in ("page", "order", "window", "server", "publisher", "q"))
    for path in public_paths(small_network(site)):
        assert site.client.get(f"{path.partition('?')[0]}?{query}").status_code in (200, 400), path


def test_a_first_visit_moves_under_50_kb(site):
    small_network(site)
    headers = {"Accept-Encoding": "gzip"}
    home = site.client.get("/", headers=headers).data
    assets = re.findall(r'"(/static/[^"]+)"', gzip.decompress(home).decode())
    assert len(assets) >= 3
    assert len(home) + sum(len(site.client.get(path, headers=headers).data) for path in assets) < 50_000


def test_error_pages_help(site, monkeypatch):
    missing = site.client.get("/people/nowhere.test/nobody")
    assert missing.status_code == 404
    assert "No such person" in words(missing)
    assert 'role="search"' in missing.text
    monkeypatch.setattr("app.web.views.directory.network_totals", lambda session: 1 / 0)
    crash = site.client.get("/")
    assert crash.status_code == 500
    assert "on our side" in words(crash)
    assert "ZeroDivision" not in crash.text


def test_the_publishers_page_takes_its_numbers_from_the_code(make_site, monkeypatch):
    monkeypatch.setattr("app.fetch.fetcher.DEADLINE_SECONDS", 77)
    text = words(make_site(CONTACT="owner@hub.test").client.get("/docs/web-feeds"))
    assert "77 seconds" in text
    assert "at least 30 minutes" in text
    assert "To be added, write to owner@hub.test" in text
