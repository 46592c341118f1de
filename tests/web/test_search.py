import pytest

from app.demo.reader_server import Shared
from tests.web.scenery import page, small_network, texts, words

FEED = "<rss><channel><title>Notes</title><item><title>First post</title></item></channel></rss>"


def found(site, query):
    results = page(site.client, f"/search?q={query}")
    return [link.text_content() for link in results.xpath("//*[@class='tile-name']/a")] + texts(
        results, "headline"
    )


def test_it_forgives_case_accents_half_words_punctuation_and_cjk(site):
    network = small_network(site)
    network.two.person("haruka").update(displayName="佐藤はるか", bio="東京都の古本屋")
    network.two.profile["name"] = "L’Écluse"
    network.two.publish()
    site.crawl(force=True)
    expected = {
        "AKESS": ["Alice Åkesson"],
        "kelp, alice!": ["Alice Åkesson"],
        "ecluse": ["L’Écluse"],
        '"night" (train*': ["Night trains are back"],
        "moon": ["Why the tide is late"],
        "古本": ["佐藤はるか"],
        "藤": ["佐藤はるか"],
        "京都 NOT": [],
        "***": [],
    }
    assert {query: found(site, query) for query in expected} == expected


def test_a_half_word_with_many_endings_finds_them_all(site):
    shares = [Shared(f"https://news.test/{number}", title=f"comet{number}") for number in range(15)]
    site.admit(site.reader().share("alice", *shares))
    assert (len(found(site, "comet")), len(found(site, "comet1"))) == (15, 6)


def test_a_name_comes_before_a_mention(site):
    server = site.reader()
    server.person("a").update(displayName="Ann", bio="Friend of Robin")
    server.person("b").update(displayName="Robin")
    site.admit(server.publish())
    assert found(site, "robin") == ["Robin", "Ann"]


@pytest.mark.parametrize(
    "typed", ["http://www.news.test/tides/?utm_source=x#top", "news.test/tides", "{copy}"]
)
def test_any_copy_of_an_address_opens_the_article(site, typed):
    network = small_network(site)
    copy = f"{network.two.shares_url}/shares/carol/story/{network.key}.html"
    response = site.client.get("/search", query_string={"q": typed.format(copy=copy)})
    assert response.location == f"/articles/{network.key}"


def test_a_handle_opens_the_person(site):
    small_network(site)
    assert site.client.get("/search?q=@Alice@reader.one.test").location == "/people/reader.one.test/alice"


def test_a_site_is_previewed_when_sent_but_never_while_typed(site, web):
    web.serve("https://blog.test/feed", FEED)
    assert "Press Enter" in site.client.get("/search/results?q=blog.test/feed").text
    assert web.requests == []
    preview = page(site.client, "/search?q=blog.test/feed")
    assert texts(preview, "headline") == ["First post"]
    assert preview.find_class("preview")[0].xpath(".//a/@href") == [
        "/login?next=%2Fsearch%3Fq%3Dblog.test%2Ffeed&follow=https%3A%2F%2Fblog.test%2Ffeed"
    ]


def test_a_site_that_cannot_be_read_says_why(site):
    assert "answered 404" in words(site.client.get("/search?q=blog.test/feed"))
