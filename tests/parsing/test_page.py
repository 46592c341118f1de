import pytest

from app.parsing.page import MAX_FEED_LINKS, FeedLink, read_page

PAGE = "https://journal.example/about/"


def alternate(href, kind="application/rss+xml", title=""):
    return f'<link rel="alternate" type="{kind}" title="{title}" href="{href}">'


def paths(html):
    return [link.url.removeprefix("https://journal.example") for link in read_page(html.encode(), PAGE).links]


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
    assert read_page(html.encode("koi8-r"), PAGE).links == [
        FeedLink("https://journal.example/a", "Новости & всё")
    ]


def test_the_number_is_bounded():
    assert len(paths("".join(alternate(f"/{n}") for n in range(50)))) == MAX_FEED_LINKS


@pytest.mark.parametrize(
    ("anchor", "is_feed"),
    [
        ('<a href="/ComicRSS.xml">Subscribe</a>', True),
        ('<a href="/blog/feed/"><svg></svg></a>', True),
        ('<a href="/latest.php"> <b>RSS</b> feed</a>', True),
        ('<a href="/latest.php"><img src="/i.png" alt="Atom feed"></a>', True),
        ('<a href="/latest.php" aria-label="RSS"><i></i></a>', True),
        ('<a href="https://feeds.burner.example/Journal">Subscribe</a>', True),
        ('<a href="/latest.php">Latest</a> RSS', False),
        ('<a href="/cats">Feed your cat</a>', False),
        ('<a href="/7">Why I still read RSS every day</a>', False),
        ('<a href="/sitemap.xml">Sitemap</a>', False),
        ('<a href="https://reader.example/add?url=https://journal.example/rss">RSS</a>', False),
        ('<a href="#">RSS</a>', False),
    ],
)
def test_links_that_people_can_see(anchor, is_feed):
    assert len(read_page(anchor.encode(), PAGE).visible) == is_feed


@pytest.mark.parametrize(
    ("html", "target"),
    [
        ('<meta http-equiv="refresh" content="0;url=/new">', "https://journal.example/new"),
        ("<META HTTP-EQUIV=Refresh CONTENT=\"5; URL='new'\">", "https://journal.example/about/new"),
        ('<meta http-equiv="refresh" content="600;url=/new">', None),
        ('<meta http-equiv="refresh" content="5">', None),
        ('<meta http-equiv="refresh" content="0;url=javascript:go()">', None),
        ('<noscript><meta http-equiv="refresh" content="0;url=/no-script"></noscript>', None),
    ],
)
def test_where_a_stub_sends_its_visitors(html, target):
    assert read_page(html.encode(), PAGE).refresh == target


def test_the_icon_is_the_first_that_can_be_shown():
    icons = ("data:,", "http://cdn.example/a.png", "/b.png", "/c.png")
    html = "".join(f'<link rel="Shortcut Icon" href="{href}">' for href in icons)
    assert read_page(html.encode(), PAGE).icon == "https://journal.example/b.png"
