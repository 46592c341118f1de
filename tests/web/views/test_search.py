import pytest

from app.demo.reader_server import Shared
from app.directory.browse import search
from app.protocol.article_key import article_key
from tests.web.sample_site import page, small_network, texts, words

FEED = "<rss><channel><title>Notes</title><item><title>First post</title></item></channel></rss>"


def found(site, query):
    results = page(site.client, f"/search?q={query}")
    return [link.text_content() for link in results.xpath("//*[@class='tile-name']/a")] + texts(
        results, "headline"
    )


@pytest.fixture(params=["few matches", pytest.param("many matches", marks=pytest.mark.postgres_only)])
def either_way(request, monkeypatch):
    """PostgreSQL finds many matches in another way than few."""
    if request.param == "many matches":
        monkeypatch.setattr("app.models.fulltext._MANY_MATCHES", 1)


def test_it_forgives_case_accents_half_words_punctuation_and_cjk(site, either_way):
    network = small_network(site)
    network.two.person("haruka").update(displayName="佐藤はるか", bio="東京都の古本屋")
    network.two.profile["name"] = "L’Écluse"
    network.two.publish()
    site.crawl(force=True)
    expected = {
        "AKESS": ["Alice Åkesson"],
        "kelp, alice!": ["Alice Åkesson"],
        "ecluse": ["L’Écluse"],
        '"night" (train*': ["Alice Åkesson", "Carol", "Night trains are back"],
        "moon": ["Alice Åkesson", "Bob", "Carol", "Dan", "Why the tide is late"],
        "古本": ["佐藤はるか"],
        "藤": ["佐藤はるか"],
        "京都 NOT": [],
        "***": [],
    }
    assert {query: found(site, query) for query in expected} == expected


def test_a_half_word_with_many_endings_finds_them_all(site, either_way):
    shares = [Shared(f"https://news.test/{number}", title=f"comet{number}") for number in range(15)]
    site.admit(site.reader().share("alice", *shares))
    assert [len(found(site, f"{word}&kind=articles")) for word in ("comet", "comet1")] == [15, 6]


def test_a_name_comes_before_a_mention(site):
    server = site.reader()
    server.person("a").update(displayName="Ann", bio="Friend of Robin")
    server.person("b").update(displayName="Robin")
    site.admit(server.publish())
    assert found(site, "robin") == ["Robin", "Ann"]


@pytest.mark.parametrize(
    "typed",
    [
        "http://www.news.test/tides/?utm_source=x#top",
        "https://news.test/tides?wt_mc=rss&mc_cid=1&_hsenc=2&token=mine#xtor=RSS-1",
        "news.test/tides",
        "{copy}",
        "“https://news.test/tides”",
        "Read <https://news.test/tides>, it is good.",
        "(see news.test/tides)",
        "{copy}?utm_source=x#top",
        "{plain_copy}",
        "https://hub.test/articles/{key}",
    ],
)
def test_any_copy_of_an_address_opens_the_article(site, typed):
    network = small_network(site)
    copy = f"{network.two.shares_url}/shares/carol/story/{network.key}.html"
    response = site.client.get(
        "/search",
        query_string={
            "q": typed.format(copy=copy, plain_copy=copy.replace("https://", "http://WWW."), key=network.key)
        },
    )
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


def test_people_are_found_by_feed_title_topic_and_server(site, either_way):
    one, two = site.reader("beta.test"), site.reader("gamma.test")
    one.write_feed("carol", basename="tag-1", title="carol · Biology")
    two.share("carol", Shared("https://news.test/1", categories=("Knitting",)))
    site.admit(one.publish(), two)
    for query, server in {"biolog": "beta", "carol beta": "beta", "knitting": "gamma"}.items():
        links = page(site.client, f"/search?q={query}").xpath("//*[@class='tile-name']/a/@href")
        assert links == [f"/people/{server}.test/carol"]
    assert found(site, "saved") == []


def test_results_have_totals_and_pages_and_keep_what_is_old_but_much_shared(site, monkeypatch, either_way):
    old = Shared("https://news.test/old", site.ago(days=40), "An old story", "On a comet.")
    site.admit(*(site.reader(f"reader.{name}.test").share("p", old) for name in "abcde"))
    newer = [Shared(f"https://news.test/{number}", title=f"Comet {number}") for number in range(40)]
    site.admit(site.reader().share("alice", *newer))
    pages = [page(site.client, f"/search?q=comet&kind=articles&page={number}") for number in (1, 2, 99)]
    first, second, last = (texts(each, "headline") for each in pages)
    assert (first[0], len({*first, *second}), last) == ("An old story", 41, second)
    assert texts(pages[0], "section-head")[0].startswith("Articles 41 ")
    monkeypatch.setattr(search, "CANDIDATES", 10)
    capped = page(site.client, "/search?q=comet")
    assert texts(capped, "headline")[0] == "An old story"
    assert "Articles 11+" in texts(capped, "section-head")


def test_a_common_word_finds_the_most_shared_however_they_are_stored(site, monkeypatch):
    monkeypatch.setattr(search, "CANDIDATES", 2)
    monkeypatch.setattr(search, "_MAX_SCAN_MATCHES", 2)
    shares = [Shared(f"https://news.test/{n}", site.ago(hours=n + 1), f"Comet {n}") for n in range(40)]
    site.admit(site.reader().share("ann", *shares).share("bob", *shares).share("cy", shares[20]))
    if not site.hub.db.is_sqlite:  # force a join that changes the order, as a large hub gets by itself
        monkeypatch.setenv("PGOPTIONS", "-c enable_nestloop=off -c enable_hashjoin=off")
        site.hub.db.close()
    assert texts(page(site.client, "/search?q=comet"), "headline")[0] == "Comet 20"


def test_a_dotted_word_is_searched_for_before_it_is_fetched(site, web):
    site.admit(site.reader().share("alice", Shared("https://news.test/1", title="Node.js and Socket.test")))
    web.requests.clear()
    for word in ("Node.js", "socket.test"):
        assert found(site, word)[-1] == "Node.js and Socket.test"
    assert "Nothing matches" in words(site.client.get("/search?q=Vue.js"))
    assert "look for the feed of socket.test" in words(site.client.get("/search?q=socket.test"))
    assert web.requests == []


def test_it_says_when_nobody_has_shared_an_address_or_has_a_handle(site):
    small_network(site)
    answer = words(site.client.get("/search?q=https://news.test/unheard"))
    assert "Nobody here has shared that address" in answer and "what people share from news.test" in answer
    assert "Nobody is listed here as zed@reader.one.test" in words(
        site.client.get("/search?q=zed@reader.one.test")
    )


def test_every_sharer_of_a_match_is_counted(site):
    server = site.reader()
    for number in range(25):
        server.write_feed(f"p{number}", Shared("https://news.test/1", title="Octopus dreams"))
    site.admit(server.publish())
    assert texts(page(site.client, "/search?q=octopus"), "section-head")[1].startswith("People 25 ")


def test_a_moderator_can_hide_an_article_by_a_sharers_copy(site):
    network = small_network(site)
    site.restrict("article", f"{network.two.shares_url}/shares/carol/story/{network.key}.html")
    assert site.client.get(f"/articles/{network.key}").status_code == 404


def test_a_name_is_not_lost_behind_newer_mentions(site, monkeypatch):
    monkeypatch.setattr(search, "CANDIDATES", 3)
    server = site.reader()
    server.person("robin")
    site.admit(server.publish())
    for number in range(5):
        server.person(f"p{number}").update(bio="Friend of Robin")
    site.nudge(server.publish())
    assert found(site, "robin")[0] == "Robin"


@pytest.mark.parametrize("theirs", ["", "?wt_mc=rss", "?xtor=RSS-1&smid=url"])
@pytest.mark.parametrize("pasted", ["", "?mc_cid=1&mc_eid=2", "?_hsenc=p2A", "?igshid=x#xtor=AD"])
def test_campaign_parameters_on_either_side_do_not_hide_an_article(site, theirs, pasted):
    site.admit(site.reader().share("ann", Shared(url := f"https://news.test/tides{theirs}", site.now)))
    found = site.client.get("/search", query_string={"q": f"https://news.test/tides{pasted}"})
    assert found.location == f"/articles/{article_key(url)}"


def test_the_hubs_own_addresses_open_their_pages(site):
    site.admit(
        site.reader("one.test").share("ann", Shared("https://news.test/a", site.now, categories=("C#",)))
    )
    base = site.hub.settings.base_url
    for pasted, path in {
        f"{base}/servers/one.test.html": "/servers/one.test",
        "https://another-hub.test/servers/one.test.opml?per=person": "/servers/one.test",
        f"{base}/topics/c%23.rss": "/topics/c%23",
        f"{base}/publishers/news.test?order=latest": "/publishers/news.test",
        f"{base}/people/one.test/ann.rss": "/people/one.test/ann",
        "https://code.test/topics/c%23": None,
    }.items():
        assert site.client.get("/search", query_string={"q": pasted}).location == path
    for host in ("shares.one.test", "https://shares.one.test/shares/shares.json"):
        assert 'href="/servers/one.test"' in site.client.get("/search", query_string={"q": host}).text


def test_the_kind_with_the_best_match_comes_first(site):
    server = site.reader("harbour.test").share(
        "ann", Shared("https://news.test/a", site.now, "Müller on tides")
    )
    server.person("ann")["bio"] = "Tidesman at the harbour"
    site.admit(server.publish())
    for query, first in {"mueller on tides": "Articles", "harbour": "Servers", "ann": "People"}.items():
        assert (
            page(site.client, f"/search?q={query}").xpath("//*[@data-found]//h2/text()")[0].strip() == first
        )
