"""The latest articles, publishers, people's pages, and counts that agree from one page to the next."""

from app.demo.reader_server import Shared
from app.parsing.opml import read_opml
from tests.web.sample_site import TIDES, page, small_network, texts, words


def walk(client, path):
    """Every headline, following the pager."""
    found = []
    while path:
        document = page(client, path)
        found += texts(document, "headline")
        path = next(iter(document.xpath("//a[@rel='next']/@href")), None)
    return found


def test_every_article_can_be_reached_once(site):
    shares = [
        Shared(f"https://www.news.test/{n}", site.ago(days=n // 20 * 40), f"Story {n}") for n in range(60)
    ]
    server = site.reader().share("alice", *shares).share("bob", shares[-1])
    site.admit(server)
    for path in (
        "/latest",
        "/publishers/news.test",
        "/publishers/WWW.news.test?order=latest",
        f"/people/{server.name}/alice",
    ):
        assert sorted(walk(site.client, path)) == sorted(share.title for share in shares), path
    publisher = page(site.client, "/publishers/news.test")
    assert texts(publisher, "headline")[0] == "Story 59"
    assert sorted(publisher.xpath("//*[@class='tile-name']/a//text()")) == ["Alice", "Bob"]
    assert publisher.xpath("//a[.='Follow its own feed']/@href") == [
        "/search?q=https%3A%2F%2Fwww.news.test%2F"
    ]
    site.restrict("publisher", "news.test")
    assert site.client.get("/publishers/news.test").status_code == 404
    assert "news.test" not in site.client.get("/people").text


def test_a_publishers_articles_go_by_sharers_and_then_by_time(site):
    shares = [Shared(f"https://news.test/{n}", site.ago(hours=n + 1), f"Story {n}") for n in range(60)]
    server = site.reader().share("alice", *shares).share("bob", *shares[1::2]).share("cy", shares[59])
    site.admit(server)
    order = [59, *range(1, 59, 2), *range(0, 60, 2)]
    assert walk(site.client, "/publishers/news.test") == [f"Story {n}" for n in order]


def test_a_card_and_its_page_both_give_the_window_and_the_total(site):
    network = small_network(site)
    network.two.share("erin", Shared(TIDES, site.ago(days=9), "Why the tide is late"))
    site.crawl(force=True)
    assert "on 3 servers this week 5 people in all" in texts(page(site.client, "/trending"), "card-foot")[0]
    answer = words(site.client.get(f"/articles/{network.key}"))
    assert "Shared by 5 people on 3 servers" in answer and "This week: 4 people on 3 servers" in answer


def test_articles_in_common_are_all_counted(site):
    shares = [Shared(f"https://news.test/{number}") for number in range(40)]
    server = (
        site.reader().share("alice", *shares).share("bob", *shares).share("bob", *shares, basename="tag-1")
    )
    site.admit(server)
    assert "40 articles in common" in words(site.client.get(f"/people/{server.name}/alice"))


def test_someone_with_no_feeds_cannot_be_followed(site):
    server = site.reader().share("alice")
    server.person("mute")
    site.admit(server.publish())
    for client in (site.client, site.signed_in()):
        assert [text for text in texts(page(client, "/people"), "small") if "Follow" in text] == [
            "Follow Alice"
        ]


def test_opml_says_whose_each_feed_is(site):
    server = site.reader()
    for number, title in enumerate(["Saved", "al · Space", "Al’s stories", "Algebra"]):
        server.write_feed("al", basename=f"tag-{number}", title=title)
    site.admit(server.publish())
    titles = [each.title for each in read_opml(site.client.get("/people.opml").data)]
    assert titles == ["Al · Saved", "al · Space", "Al’s stories", "Al · Algebra"]
