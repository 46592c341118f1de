import json
from concurrent.futures import ThreadPoolExecutor
from html import escape

from hypothesis import given, settings
from hypothesis import strategies as st

from app.parsing.cards import assemble
from app.parsing.xml_feed import read_xml
from app.parsing.xml_repair import repair
from tests.parsing.documents import ADDRESS, atom, card, described, item, read, rss
from tests.parsing.promises import check_everything

ELEMENTS = (
    *("item", "entry", "title", "link", "guid", "description", "content", "pubDate", "author", "enclosure"),
    *("media:content", "reader:original", "cap:event", "channel", "outline", "p", "script", "img", "x:y"),
)
SCRAPS = (
    *(
        tag
        for name in ELEMENTS
        for tag in (f"<{name}>", f"</{name}>", f'<{name} url="/a.png" src="b" href="c">')
    ),
    *("<![CDATA[", "]]>", "<!--", "-->", "<", ">", '"', "&", "&amp;", "&lt;", "&#0;", "&#xD800;", "&#x85;"),
    *("\0", "\x7f", " ", "é", "word", "javascript:go()", "https://a.example/", "3 Mar 2026"),
)
soup = st.lists(st.sampled_from(SCRAPS), max_size=30).map("".join)


@given(
    st.binary(), st.sampled_from([b"", b"<rss><channel><item><title>", b"\xff\xfe<\0", b"<opml><outline "])
)
def test_any_bytes(body, opening):
    check_everything(opening + body + b"</title></item>")


@settings(max_examples=200)
@given(soup, st.sampled_from([rss, atom, described, lambda inside: rss(item(inside))]))
def test_any_markup(inside, frame):
    check_everything(frame(inside).encode())


KEYS = (
    "id",
    "url",
    "title",
    "content_html",
    "content_text",
    "image",
    "date_published",
    "authors",
    "attachments",
)
values = (
    st.none() | st.floats() | soup | st.text(st.characters()) | st.just([{"url": "/a", "name": "\ud800"}])
)


@given(st.lists(st.dictionaries(st.sampled_from(KEYS), values), max_size=3))
def test_any_json(items):
    check_everything(json.dumps({"version": "https://jsonfeed.org/version/1", "items": items}).encode())


TAGS = (
    "<p>",
    "</p>",
    "<b>",
    "</b>",
    "<br/>",
    "<a href=\"/?a>b\" onclick='go()'>",
    "<script>1<2</script>",
    "<!--<i>-->",
)


@given(st.lists(st.sampled_from((*TAGS, "word ", "x" * 70)), max_size=40).map("".join))
def test_html_leaves_no_markup(html):
    html = f"<i>Lead</i>{html}"
    post = card(rss(item(f"<description>{escape(html)}.</description>", title=escape(html))))
    assert not set("<>") & set(f"{post.title}{post.excerpt}")


words = st.lists(st.sampled_from(["tide", "é", "潮", "R&amp;D", "1 &lt; 2", "&amp;rsquo;"]), min_size=1).map(
    " ".join
)


def some_of(*elements):
    chosen = st.lists(st.sampled_from(elements), unique=True).map("".join)
    return st.builds(str.format, chosen, words)


rss_items = some_of(
    "<title>{0}</title>",
    "<link>https://journal.example/?a=1&amp;copy=2</link>",
    '<guid isPermaLink="false">id {0}</guid>',
    "<description>&lt;p>On {0}&lt;/p>&lt;img src='/a.jpg'></description>",
    "<content:encoded>&lt;p>All {0}&lt;/p></content:encoded>",
    "<pubDate>Tue, 03 Mar 2026 09:30:00 EST</pubDate>",
    "<dc:creator>Ada</dc:creator>",
    '<enclosure url="/1.mp3" type="audio/mpeg"/><itunes:duration>1:02</itunes:duration>',
    '<media:thumbnail url="https://journal.example/t.jpg"/>',
    "<reader:original>https://news.example/?b=1&amp;a=2</reader:original>",
    "<reader:sharedAt>2026-03-04T00:00:00Z</reader:sharedAt>",
).map("<item>{}</item>".format)
atom_entries = some_of(
    "<title>{0}</title>",
    '<link href="tides"/><link rel="replies" href="/c"/>',
    "<id>urn:{0}</id>",
    '<summary type="html">&lt;b>On&lt;/b> {0}</summary>',
    '<content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><p>All</p>{0}</div></content>',
    "<published>2026-03-03T00:00:00+01:00</published>",
    "<updated>2026-03-04T00:00:00Z</updated>",
    "<author><name>Ada</name></author>",
    "<cap:event>Gale</cap:event><cap:areaDesc>Sole</cap:areaDesc>",
).map("<entry>{}</entry>".format)
PACE = "<link>/</link><ttl>60</ttl><skipHours><hour>1</hour><hour>2</hour></skipHours>"


@given(
    st.lists(rss_items, max_size=3).map(lambda items: ("rss", rss(PACE + "".join(items))))
    | st.lists(atom_entries, max_size=3).map(lambda entries: ("atom", atom("".join(entries))))
)
def test_mending_changes_no_card_and_undoes_unclosed_elements(document):
    format, source = document
    mended, _ = repair(source, format)
    direct = assemble(read_xml(source, format, ADDRESS), ADDRESS)
    assert assemble(read_xml(mended, format, ADDRESS), ADDRESS) == direct
    unclosed = source.replace("<item>", "<item><wrapper>").replace("</author>", "")
    assert read(unclosed) == direct


def test_threads_do_not_disturb_each_other():
    documents = [rss(item(title=f"{n} {'&' * (n % 2)}") * 20) for n in range(40)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, documents)) == [read(document) for document in documents]
