import pytest

from app.demo.reader_server import Shared
from app.directory.languages import detect_language, language_code
from app.directory.trends import articles
from tests.web.sample_site import page, texts

ENGLISH = "The harbour opens again", "Ships are coming back after the storm."
GERMAN = "Der Hafen ist wieder geöffnet", "Nach dem Sturm kehren die ersten Schiffe zurück."


@pytest.mark.parametrize(
    ("title", "excerpt", "code"),
    [
        (*ENGLISH, "en"),
        (*GERMAN, "de"),
        ("LE PORT ROUVRE APRÈS LA TEMPÊTE", None, "fr"),
        ("嵐のあと、港が再開した", None, "ja"),
        ("首相、衆院解散を表明", None, "ja"),
        ("v2.1.0", None, None),
        ("news.test/2026/a-b-c", None, None),
    ],
)
def test_telling_a_language(title, excerpt, code):
    assert detect_language(title, excerpt) == code


def test_declared_tags_become_two_letters():
    assert list(map(language_code, ["de-AT", "pt_BR", "nb", "fil", "", "x1"])) == [
        "de",
        "pt",
        "no",
        None,
        None,
        None,
    ]


def test_an_unclear_article_takes_its_feeds_word_and_a_clear_one_does_not(site, web):
    server = site.reader().share("ann")
    items = "".join(
        f"<item><title>{title}</title><link>https://news.test/{number}</link></item>"
        for number, title in enumerate(["v2.1.0", " ".join(ENGLISH)])
    )
    web.serve(server.feed_url("ann"), f"<rss><channel><language>sv-SE</language>{items}</channel></rss>")
    site.admit(server)
    assert sorted(page(site.client, "/latest").xpath("//h2/@lang")) == ["en", "sv"]


def test_an_unclear_article_takes_a_language_that_its_feed_declares_later(site, web):
    server, item = (
        site.reader().share("ann"),
        "<item><title>v2.1.0</title><link>https://news.test/1</link></item>",
    )
    web.serve(server.feed_url("ann"), f"<rss><channel>{item}</channel></rss>")
    site.admit(server)
    web.serve(server.feed_url("ann"), f"<rss><channel><language>sv</language>{item}</channel></rss>")
    site.crawl(force=True)
    assert page(site.client, "/latest").xpath("//h2/@lang") == ["sv"]


def test_each_list_narrows_to_a_language_and_each_article_is_told_once(site, monkeypatch):
    told = []
    monkeypatch.setattr(
        articles, "detect_language", lambda *text: told.append(text) or detect_language(*text)
    )
    english = [Shared(f"https://news.test/{n}", None, *ENGLISH, categories=("Ports",)) for n in range(110)]
    german = Shared("https://zeitung.test/1", site.ago(days=2), *GERMAN, categories=("Ports",))
    for number in range(3):
        reader = site.reader(f"reader.site{number}.test").share("ann", *english)
        site.admit(reader.share("udo", german) if number < 2 else reader)
    assert len(told) == 111
    assert [each["language"] for each in site.json("/trending.json?language=de")["articles"]] == ["de"]
    for path in (
        "/trending?",
        "/trending?order=shared&",
        "/latest?",
        "/topics/ports?",
        "/topics/ports?show=latest&",
    ):
        assert texts(page(site.client, f"{path}language=de"), "headline") == [GERMAN[0]]
    for order in ("active", "name", "newest"):
        people = page(site.client, f"/people?language=de&order={order}")
        assert people.xpath("//*[@class='tile-name']/a//text()") == ["Udo", "Udo"]
    assert [
        site.json(f"/topics.json{query}")["topics"][0]["peopleCount"] for query in ("", "?language=de")
    ] == [5, 2]
    assert [
        site.client.get(f"/people.opml{query}").text.count("xmlUrl") for query in ("", "?language=de")
    ] == [5, 2]
    taken = page(site.client, "/trending?language=de&order=shared").xpath("//main//a[.='RSS']/@href")[0]
    assert site.client.get(taken).text.count("<item>") == 1
    assert site.client.get("/trending.json?language=german").status_code == 400
    assert "Accept-Language" not in site.client.get("/trending").headers["Vary"]


@pytest.mark.parametrize("ending", ["", " im Mai"])
def test_capitals_make_no_difference(ending):
    assert detect_language(f"DIE REGIERUNG WILL DIE STEUERN NICHT WEITER ERHÖHEN{ending}", None) == "de"
