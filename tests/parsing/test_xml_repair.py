import pytest

from app.parsing.model import ParseError, WebPageError
from app.protocol.article_key import article_key
from tests.parsing.documents import NAMESPACES, atom, card, item, read, rss

ARTICLE = "https://news.example/?a=1&copy=2"
FIRST = item(
    '<guid>1</guid><enclosure url="https://journal.example/1.mp3" type="audio/mpeg"/>'
    "<description>&lt;p>Salt &amp;amp; sand&lt;br>at 3 &amp;lt; 4&lt;/p></description>"
    "<dc:creator>Zoë</dc:creator><pubDate>Wed, 04 Mar 2026 05:06:07 GMT</pubDate>"
    "<reader:original>https://news.example/?a=1&amp;copy=2</reader:original>"
    "<reader:sharedAt>2026-03-05T00:00:00Z</reader:sharedAt>",
    title="Ebb &amp; flow — 🌊",
)
CLEAN = rss(FIRST + item(title="Second", link="https://journal.example/2"))
DESCRIPTION = "&lt;p>Salt &amp;amp; sand&lt;br>at 3 &amp;lt; 4&lt;/p>"

# name: (what is replaced, by what)
FAULTS = {
    "space before the declaration": ("<rss", '\n \ufeff<?xml version="1.0"?><rss'),
    "a server's warning first": (
        "<rss",
        '<br />\n<b>Warning</b>: in <b>feed.php</b><?xml version="1.0"?><rss',
    ),
    "a DOCTYPE": ("<rss", '<!DOCTYPE rss PUBLIC "-//x" "https://dtd.example/rss.dtd"><rss'),
    "a feed's name in a comment": ("<rss", "<!-- <feed> --><rss"),
    "a second document after": (
        "</rss>",
        "</rss><rss><channel><item><title>x</title></item></channel></rss>",
    ),
    "HTML entities": ("—", "&mdash;"),
    "Windows references": ("—", "&#151;"),
    "surrogate references": ("🌊", "&#55356;&#57098;&#xD800;"),
    "bare ampersands": ("&amp; flow", "& flow"),
    "a bare ampersand in an address": ("1&amp;copy", "1&copy"),
    "control characters": ("Ebb", "E\0b\x08b&#1;"),
    "an undeclared prefix": (f'xmlns:dc="{NAMESPACES["dc"]}"', ""),
    "an unknown undeclared prefix": ("<guid", "<x:title>Other</x:title><guid"),
    "unescaped HTML": (DESCRIPTION, "<p>Salt & sand<br>at 3 < 4"),
    "unquoted attributes": ('type="audio/mpeg"', "type=audio/mpeg "),
    "repeated attributes": ('type="audio/mpeg"', 'type="audio/mpeg" type="x"'),
    "an end tag in another case": ("</pubDate>", "</pubdate>"),
    "a stray end tag": ("<guid", "</p><guid"),
    "an unclosed enclosure": ('mpeg"/>', 'mpeg">'),
    "an unclosed title": ("🌊</title>", "🌊"),
    "an unclosed item": ("</item><item>", "<item>"),
    "an unclosed unknown element": ("<item>", "<item><wrapper>"),
    "an unclosed element in the channel": ("<channel>", "<channel><wrapper>"),
    "two unclosed unknown elements": ("<guid", "<outer>a<inner>b<guid"),
    "a foreign element with a familiar name": ("<item>", '<item><title xmlns="urn:x">No</title>'),
    "a huge namespace": ("<item>", f'<item xmlns:x="urn:{"x" * 500}"><x:link>/no</x:link>'),
    "deep nesting": ("<guid", f"{'<x>' * 3000}{'</x>' * 3000}<guid"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_feed_reads_as_the_clean_one(fault):
    assert FAULTS[fault][0] in CLEAN
    assert read(CLEAN.replace(*FAULTS[fault], 1)) == read(CLEAN)


@pytest.mark.parametrize(
    "document",
    [
        atom(FIRST),
        rss(FIRST.replace("item>", "entry>")),
        rss(f"<list>{FIRST}</list>"),
    ],
    ids=["an item in Atom", "an entry in RSS", "inside an unknown element"],
)
def test_items_that_stand_where_their_format_has_none(document):
    assert card(document) == read(CLEAN).cards[0]


@pytest.mark.parametrize(
    "body",
    [
        "<description>&lt;p>High&lt;/p><br/>&lt;p>tide</description>",
        "<description><p>High</p><code>tide</code></description>",
        '<atom:content type="xhtml" xmlns:h="http://www.w3.org/1999/xhtml">'
        "<h:div>H<h:b>igh</h:b><h:style>p{}</h:style> tide</h:div></atom:content>",
    ],
)
def test_html_that_is_part_of_the_xml(body):
    assert card(rss(item(body))).excerpt == "High tide"


def test_the_clean_one():
    first = read(CLEAN).cards[0]
    assert (first.title, first.excerpt) == ("Ebb & flow — 🌊", "Salt & sand at 3 < 4")
    assert (first.article_url, first.article_key) == (ARTICLE, article_key(ARTICLE))
    assert first.shared_at.isoformat() == "2026-03-05T00:00:00+00:00"


@pytest.mark.parametrize("fault", ["", "&nbsp;", "<wrapper>"], ids=["well-formed", "mended", "misnested"])
@pytest.mark.parametrize(
    ("element", "article"),
    [
        (
            f'<r:original xmlns:r="{NAMESPACES["reader"]}">https://a.example/</r:original>',
            "https://a.example/",
        ),
        (f'<original xmlns="{NAMESPACES["reader"]}"> https://a.example/ </original>', "https://a.example/"),
        (
            '<reader:original xmlns:reader="urn:x">https://a.example/</reader:original>',
            "https://own.example/",
        ),
        ("<reader:original> </reader:original>", "https://own.example/"),
        ("<reader:original>/relative</reader:original>", None),
        ("<reader:original>mailto:a@a.example</reader:original>", None),
    ],
)
def test_the_shared_article_is_found_by_namespace(fault, element, article):
    shared = card(rss(item(fault + element, link="https://own.example/")))
    assert (shared.article_url, shared.article_key) == (article, article and article_key(article))


def test_an_undeclared_reader_prefix_is_not_the_protocols():
    shared = item("<reader:original>https://a.example/</reader:original>", link="https://own.example/")
    assert card(f"<rss><channel>{shared}</channel></rss>").article_url == "https://own.example/"


def test_entities_are_never_expanded_or_fetched(tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("private")
    doctype = f'<!DOCTYPE rss [<!ENTITY a "<feed>big"><!ENTITY b SYSTEM "{secret.as_uri()}">]>'
    assert card(doctype + rss(item(title="&a; &b;"))).title == "&a; &b;"


def test_a_feed_cut_anywhere_gives_its_complete_items():
    body, whole = CLEAN.encode(), read(CLEAN).cards
    for end in range(body.index(b"<channel>") + len("<channel>"), len(body)):
        feed = read(body[:end])
        assert feed.truncated
        assert feed.cards == whole[: body[:end].count(b"</item>")]


def test_a_cut_atom_feed():
    entries = "<entry><title>One</title></entry><entry><title>Two</title><summary><![CDATA[</entry> and"
    feed = read(atom(entries).removesuffix("</feed>"), cut=True)
    assert ([each.title for each in feed.cards], feed.truncated) == (["One"], True)


def test_a_cut_json_feed_fails():
    with pytest.raises(ParseError, match="too large"):
        read('{"version": "https://jsonfeed.org/version/1.1", "items": [', cut=True)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b" \n", "it is empty"),
        (b"\x89PNG\r\n\x1a\n", "it is a PNG image, not a feed"),
        (b"%PDF-1.7", "it is a PDF document, not a feed"),
        (b"\x01\x02\x03", "it is binary data, not a feed"),
        (b"Too many requests", "it is plain text, not a feed"),
        (
            b'// made today\n{"version": "https://jsonfeed.org/version/1", "title": "<b>"}',
            "it is a JSON Feed with other text ahead of its opening brace",
        ),
        (b'{"error": "gone"}', "it is JSON, but not a JSON Feed"),
        (b'{"items": ' + b"[" * 50_000, "it is JSON that is broken or cut off"),
        (b'<?xml version="1.0"?><urlset/>', "it is a sitemap, not a feed"),
        (b"<opml><body/></opml>", "it is an OPML list of feeds, not a feed"),
        (b"<invoice><feed/></invoice>", "it is some other kind of XML, not a feed"),
        (b'<RDF xmlns="http://www.w3.org/1999/02/22-rdf-syntax-ns#"/>', "it is RDF data, not a feed"),
        (b"<rss/>", "it is RSS with no channel in it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_feed_is_named(body, reason):
    with pytest.raises(ParseError) as refusal:
        read(body)
    assert (type(refusal.value), str(refusal.value)) == (ParseError, reason)


@pytest.mark.parametrize(
    "page",
    [
        "<!DOCTYPE html><p>Try <rss>",
        '<?xml version="1.0"?><html/>',
        "<!-- hi --><link rel=x>",
        "<nav>Home</nav>",
    ],
)
def test_a_web_page_is_told_apart(page):
    with pytest.raises(WebPageError, match="it is a web page"):
        read(page, "application/rss+xml")
