import pytest

from app.parsing.page import MAX_FEED_LINKS, FeedLink, feed_links

PAGE = "https://journal.example/about/"


def alternate(href, kind="application/rss+xml", title=""):
    return f'<link rel="alternate" type="{kind}" title="{title}" href="{href}">'


def paths(html):
    return [link.url.removeprefix("https://journal.example") for link in feed_links(html.encode(), PAGE)]


def test_the_main_feed_comes_first_and_once():
    html = (
        alternate("/comments/feed/")
        + alternate("/7/feed", title="Journal » Tides Comments Feed")
        + alternate("/commentary.xml") * 2
        + alternate("/feed.json", "application/json")
    )
    assert paths(html) == ["/commentary.xml", "/feed.json", "/comments/feed/", "/7/feed"]


def test_the_first_base_governs_every_link():
    assert paths(alternate("a.xml") + '<base target=_top><base href="/blog/"><base href="/no/">') == [
        "/blog/a.xml"
    ]


def test_any_spelling_of_the_tag():
    html = "<LINK HREF='?feed=1&amp;x=2&copy=3' TYPE='Application/Atom+XML; x=y' REL='home ALTERNATE'/>"
    assert paths(html + alternate("feed:https://journal.example/b")) == ["/about/?feed=1&x=2&copy=3", "/b"]


@pytest.mark.parametrize(
    "html",
    [
        alternate("/wp-json/wp/v2/pages/feed", "application/json"),
        alternate("/embed?url=feed", "text/xml+oembed"),
        alternate("/sitemap.xml", "application/xml"),
        alternate("javascript:go()"),
        alternate(""),
        '<link rel="alternate" hreflang="fr" href="/fr/feed">',
        '<link rel="stylesheet" type="application/rss+xml" href="/a">',
        f"<!-- {alternate('/old')} --><script>'{alternate('/js')}'</script>",
    ],
)
def test_what_is_no_feed(html):
    assert paths(html) == []


def test_titles_are_read_in_the_pages_encoding():
    html = f'<meta charset="koi8-r">{alternate("/a", title="Новости &amp; всё")}'
    assert feed_links(html.encode("koi8-r"), PAGE) == [FeedLink("https://journal.example/a", "Новости & всё")]


def test_the_number_is_bounded():
    assert len(paths("".join(alternate(f"/{n}") for n in range(50)))) == MAX_FEED_LINKS
