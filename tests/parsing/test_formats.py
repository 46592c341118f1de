import json
from datetime import UTC, datetime

import pytest

from app.parsing.model import Alert, Enclosure, card_to_json, feed_to_json
from app.protocol.article_key import article_key
from tests.parsing.documents import NAMESPACES, atom, card, item, read, rss

PAGE = "https://journal.example/tides"
RDF = 'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:dc="http://purl.org/dc/elements/1.1/"'
FIELDS = (
    f"<title>Tides</title><link>{PAGE}</link><description>High at noon.</description>"
    "<dc:creator>Ada</dc:creator><dc:date>2026-03-04T05:06:07Z</dc:date>"
)
JSON_ITEM = {"id": PAGE, "url": PAGE, "title": "Tides", "date_published": "2026-03-04T05:06:07Z"}


def json_feed(*items, version="1.1", **fields):
    return json.dumps({"version": f"https://jsonfeed.org/version/{version}", "items": items, **fields})


ONE_POST = {
    "RSS 0.90": f'<rdf:RDF {RDF} xmlns="http://my.netscape.com/rdf/simple/0.9/">'
    f"<channel><title>Journal</title></channel><item>{FIELDS}</item></rdf:RDF>",
    "RSS 1.0": f'<rdf:RDF {RDF} xmlns="http://purl.org/rss/1.0/"><channel><title>Journal</title>'
    f'<items><rdf:Seq/></items></channel><item rdf:about="{PAGE}">{FIELDS}</item></rdf:RDF>',
    "RSS 2.0": rss(f"<item>{FIELDS}</item>"),
    "RSS in a namespace": rss(f"<item>{FIELDS}</item>").replace("<rss ", '<rss xmlns="urn:their-own" '),
    "RSS with items beside the channel": rss("").replace("</rss>", f"<item>{FIELDS}</item></rss>"),
    "Atom 0.3": '<feed version="0.3" xmlns="http://purl.org/atom/ns#"><title>Journal</title><entry>'
    f'<title>Tides</title><link rel="alternate" href="{PAGE}"/><issued>2026-03-04T05:06:07Z</issued>'
    '<author><name>Ada</name></author><content type="text/html" mode="escaped">&lt;p>High at noon.</content>'
    "</entry></feed>",
    "Atom 1.0": atom(
        f'<author><name>Ada</name></author><entry><title>Tides</title><link rel="edit" href="/edit"/>'
        f'<link href="{PAGE}"/><updated>2026-05-05T00:00:00Z</updated>'
        "<published>2026-03-04T05:06:07Z</published>"
        '<content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><p>High</p>at <b>noon</b>.</div>'
        "</content></entry>"
    ),
    "JSON Feed 1.0": json_feed(
        JSON_ITEM | {"content_html": "<p>High at noon."}, version="1", title="Journal", author={"name": "Ada"}
    ),
    "JSON Feed 1.1": json_feed(
        JSON_ITEM | {"summary": "High at noon.", "content_text": "All", "authors": [{"name": "Ada"}]},
        title="Journal",
    ),
}


@pytest.mark.parametrize("name", ONE_POST)
@pytest.mark.parametrize("tail", ["", "\n<b>cached & served</b>"], ids=["clean", "mended"])
def test_every_format_gives_the_same_card(name, tail):
    feed = read(ONE_POST[name] + tail)
    assert (feed.title, feed.truncated) == ("Journal", False)
    assert [card_to_json(each) for each in feed.cards] == [
        {
            "id": PAGE,
            "title": "Tides",
            "url": PAGE,
            "articleKey": article_key(PAGE),
            "excerpt": "High at noon.",
            "author": "Ada",
            "publishedAt": "2026-03-04T05:06:07.000Z",
        }
    ]


def test_a_feed_describes_its_site():
    feed = read(
        rss(
            '<atom:link rel="self" href="/feed.xml"/><link>/</link>'
            "<description>&lt;b>Sea&lt;/b> notes</description>"
            "<language>en_GB</language><copyright>&amp;copy; Ada</copyright>"
            "<image><url>/logo.png</url></image>"
        )
    )
    assert feed_to_json(feed) == {
        "format": "rss",
        "title": "Journal",
        "siteUrl": "https://journal.example/",
        "iconUrl": "https://journal.example/logo.png",
        "description": "Sea notes",
        "language": "en-GB",
        "rights": "© Ada",
    }


@pytest.mark.parametrize(
    ("host", "icon"), [("cdn.example", {}), ("journal.example", {"iconUrl": "https://journal.example/i.png"})]
)
def test_a_nameless_feed_is_called_by_its_host_and_only_its_own_http_icon_is_upgraded(host, icon):
    feed = read(f"<rss><channel><image><url>http://{host}/i.png</url></image></channel></rss>")
    assert feed_to_json(feed) == {"format": "rss", "title": "journal.example"} | icon


def test_the_publishers_pace():
    feed = read(
        rss(
            "<ttl> 90 </ttl><skipHours><hour>3</hour><hour>24</hour><hour>99</hour><hour>x</hour></skipHours>"
            "<skipDays><day>Monday</day><day>sunday</day><day>Never</day></skipDays>"
        )
    )
    assert (feed.ttl_minutes, feed.skip_hours, feed.skip_days) == (90, {0, 3}, {0, 6})


def test_a_media_group_gives_the_text_and_the_image():
    video = card(
        atom(
            '<entry><title>Waves</title><media:group><media:content url="https://v.example/1" '
            'type="application/x-shockwave-flash"/><media:thumbnail url="https://v.example/1.jpg"/>'
            "<media:description>Filmed at dawn</media:description></media:group></entry>"
        )
    )
    assert video.excerpt == "Filmed at dawn"
    assert video.image_url == "https://v.example/1.jpg"
    assert video.enclosure is None


@pytest.mark.parametrize(
    ("written", "seconds"),
    [("95", 95), ("01:35", 95), ("1:00:05.5", 3605), ("75:00", 4500), ("1h 5 min", 3900), ("PT2M", 120),
     ("", None), ("0:00", None), ("soon", None), ("9" * 30, None)],
)  # fmt: skip
def test_an_episodes_length(written, seconds):
    episode = item(f'<enclosure url="1.mp3" type="Audio/MPEG"/><itunes:duration>{written}</itunes:duration>')
    assert card(rss(episode)).enclosure == Enclosure(
        "https://journal.example/posts/1.mp3", "audio/mpeg", seconds
    )


def test_a_json_attachment_is_an_enclosure():
    file = {"url": "https://journal.example/1.m4a", "mime_type": "audio/mp4", "duration_in_seconds": 61.5}
    episode = card(json_feed({"id": 7, "title": "One", "attachments": [file]}))
    assert card_to_json(episode) == {
        "id": "7",
        "title": "One",
        "enclosure": {"url": file["url"], "type": "audio/mp4", "seconds": 61},
    }


def test_json_values_of_the_wrong_type_count_as_absent():
    odd = {"id": [], "title": {}, "url": True, "authors": 3, "attachments": "x", "content_text": "Still here"}
    assert card(json_feed(odd, None, "text", title=[])).title == "Still here"


def test_json_from_a_careless_template():
    source = '{"version": "https://jsonfeed.org/version/1", "items": [{"id": 1, "title": "a,]\nb",}, ],}'
    assert card(source).title == "a,] b"


def test_an_embedded_alert_fills_in_its_entry():
    warning = card(
        atom(
            f'<entry><id>a</id><content type="text/xml"><alert xmlns="{NAMESPACES["cap"]}"><info>'
            "<event>Gale</event><severity>Severe</severity><expires>2026-03-04T12:00:00+01:00</expires>"
            "<headline>Gale tonight</headline><description>Stay ashore.</description>"
            "<web>https://met.example/gale</web><area><areaDesc>Sole</areaDesc></area>"
            "<area><areaDesc>Lundy</areaDesc></area></info><info><event>Coup de vent</event></info></alert>"
            "</content></entry>"
        )
    )
    assert warning.title == "Gale tonight"
    assert warning.excerpt == "Stay ashore."
    assert warning.url == "https://met.example/gale"
    assert warning.alert == Alert(
        "Gale",
        "Severe",
        area="Sole; Lundy",
        expires=datetime(2026, 3, 4, 11, tzinfo=UTC),
        utc_offsets={"expires": 60},
        then=Alert("Coup de vent"),
    )


def test_inline_alert_fields_of_cap_1_1():
    fields = '<x:urgency xmlns:x="urn:oasis:names:tc:emergency:cap:1.1">Immediate</x:urgency>'
    assert card_to_json(card(rss(item(fields))))["alert"] == {"urgency": "Immediate"}
