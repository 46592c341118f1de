"""Cards from feeds as real sites serve them."""

from datetime import UTC, datetime, timedelta
from html import escape

import pytest

from app.parsing.model import MAX_ITEMS, card_from_json, card_to_json
from tests.parsing.documents import atom, card, described, item, read, rss
from tests.parsing.test_formats import json_feed

SITE = "https://journal.example"
PHOTO = f"{SITE}/photo.jpg"
ABOUT_TAGS = "Close each <p> with </p> in time."


def day(number):
    return (datetime(2015, 1, 1, tzinfo=UTC) + timedelta(days=number)).isoformat()


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_the_item_limit_drops_the_oldest_and_keeps_the_documents_order(step):
    days = list(range(MAX_ITEMS + 7))[::step]
    feed = read(rss("".join(item(f"<pubDate>{day(n)}</pubDate>", str(n), f"/{n}") for n in days)))
    assert ([int(each.title) for each in feed.cards], feed.surplus) == ([n for n in days if n >= 7], 7)


def test_a_pinned_old_post_does_not_turn_a_feed_round():
    days = [0, *range(MAX_ITEMS + 7, 0, -1)]
    feed = read(json_feed(*({"id": n, "title": str(n), "date_published": day(n)} for n in days)))
    assert [int(each.title) for each in feed.cards] == days[:MAX_ITEMS]


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 2, 1), (1, 3, 2)])
@pytest.mark.parametrize("published", ["", f"<published>{day(0)}</published>"])
def test_of_atom_entries_with_one_id_the_latest_update_wins(order, published):
    revisions = (
        f'<entry><id>a</id><link href="/a"/><title>Draft {n}</title><summary>Text {n}</summary>'
        f"{published}<updated>{day(n)}</updated></entry>"
        for n in order
    )
    post = card(atom("".join(revisions)))
    assert (post.id, post.title) == ("a", "Draft 3")


@pytest.mark.parametrize(
    "text", [ABOUT_TAGS, "Write &lt;div&gt; to show <div>", '<b>Bold</b> and <a href="/">a link</a> are tags']
)
@pytest.mark.parametrize(
    "frame",
    [
        lambda text: atom(f'<entry><title>T</title><summary type="text">{escape(text)}</summary></entry>'),
        lambda text: atom(f'<entry><title>T</title><content type="text">{escape(text)}</content></entry>'),
        lambda text: rss(item(f'<media:description type="plain">{escape(text)}</media:description>')),
        lambda text: json_feed({"id": 1, "title": "T", "summary": text}),
    ],
)
def test_plain_text_keeps_its_angle_brackets(frame, text):
    assert card(frame(text)).excerpt == text


@pytest.mark.parametrize(("text", "shown"), [(ABOUT_TAGS, ABOUT_TAGS), ("<p> High </p>", "High")])
def test_an_unlabelled_atom_summary_is_html_only_when_it_clearly_is(text, shown):
    assert card(atom(f"<entry><title>T</title><summary>{escape(text)}</summary></entry>")).excerpt == shown


@pytest.mark.parametrize(
    "html",
    [
        "Comments",
        "12 comments",
        '<p><a href="/7">Komentarze (3)</a></p>',
        "<p>HIGH TIDES, the Journal.</p>",
        '<a href="/7">High tides</a>&nbsp;&nbsp;<font>The Journal</font>',
        "High tides – The Jour…",
        'High tides – The Journal <a href="/7">[Comments]</a>',
        "<p>Article URL: https://a.example/</p><p>Comments URL: https://b.example/7</p><p>Points: 3</p>",
    ],
)
def test_what_says_nothing_is_no_excerpt(html):
    title, summary = "High tides – The Journal", f"<description>{escape(html)}</description>"
    assert card(rss(item(summary, title))).excerpt is None
    assert card(rss(item(f"{summary}<content:encoded>More</content:encoded>", title))).excerpt == "More"


@pytest.mark.parametrize("text", ["Comments are closed.", "Tides turn.", "🌊", "Tide"])
def test_a_few_words_may_still_say_something(text):
    assert card(described(text)).excerpt == text


def test_a_headline_longer_than_an_excerpt_is_not_repeated():
    title = "sea " * 72 + "end"
    assert card(rss(item(f"<description>{title}</description>", title))).excerpt is None


@pytest.mark.parametrize(
    "html",
    [
        '<iframe src="/a"/>Text',
        "<div hidden><div>a</div>b</div>Text",
        "<svg/>Text<script />",
        "<head><title>a</title><body>Text",
    ],
)
def test_what_is_passed_over_ends_where_its_element_does(html):
    assert card(described(html)).excerpt == "Text"


@pytest.mark.parametrize("frame", [described, lambda html: rss(item(f"<description>{html}</description>"))])
@pytest.mark.parametrize(
    "html",
    [
        '<img srcset="/s.jpg 320w, /photo.jpg 800w, /huge.jpg 3200w"/>',
        '<img srcset="/s.jpg 100w,/photo.jpg 400w"/>',
        '<img srcset="/photo.jpg, /double.jpg 2x"/>',
        '<img src="/wait.png" data-srcset="/photo.jpg 800w"/>',
        '<picture><source srcset="/photo.jpg 1x"/><img src="data:image/gif;base64,R0lG"/></picture>',
        '<picture><source data-srcset="/photo.jpg"/><img src="/wait.png"/></picture>',
        '<picture><source srcset="/photo.jpg"/></picture>',
        '<picture><source srcset="/icon.png"/><img width="16"/></picture><img src="/photo.jpg"/>',
        '<img data-unknown="/a.jpg"/><noscript><img src="/photo.jpg"/></noscript>',
        '<img src="http://journal.example/photo.jpg"/>',
    ],
)
def test_where_an_articles_picture_is(frame, html):
    assert card(frame(html)).image_url == PHOTO


def test_an_address_in_a_srcset_may_hold_commas():
    html = '<img srcset="/w_100,c_fill/a.jpg 100w, /w_900,c_fill/a.jpg 900w">'
    assert card(described(html)).image_url == f"{SITE}/w_900,c_fill/a.jpg"


@pytest.mark.parametrize(
    ("host", "image"),
    [("journal.example", PHOTO), ("journal.example:8080", None), ("img.journal.example", None)],
)
def test_only_the_feeds_own_host_is_known_to_serve_https(host, image):
    assert card(rss(item(f'<media:thumbnail url="http://{host}/photo.jpg"/>'))).image_url == image


@pytest.mark.parametrize(
    "address",
    ["p.gif", "t.png?u=7", "e/o/AbC123", "open?id=7", "log.php?post=7", "views.gif?id=7", "track/7.png"],
)
def test_an_unsized_tracking_pixel_is_never_the_picture(address):
    pixel = f'<p>Text</p><img src="https://mail.example/{address}" alt="">'
    assert card(described(pixel)).image_url is None
    assert card(described(f'{pixel}<img src="{PHOTO}">')).image_url == PHOTO


@pytest.mark.parametrize(
    ("address", "attributes"),
    [("photo-12?w=800", ""), ("x/AbC?format=jpg", ""), ("wave.gif", ""), ("x/AbC", 'alt="A wave"')],
)
def test_an_unsized_picture_is_still_one(address, attributes):
    url = f"https://files.example/{address}"
    assert card(described(f'<img src="{url}" {attributes}>')).image_url == url


def test_an_episode_without_a_link_gets_the_shows_but_does_not_stand_for_it():
    episodes = [f'<item><title>{n}</title><enclosure url="/{n}.mp3" type="audio/mpeg"/></item>' for n in "ab"]
    bare = read(rss("".join(episodes))).cards
    *linked, note = read(rss(f"<link>/show</link>{''.join(episodes)}<item><title>c</title></item>")).cards
    assert [(each.id, each.url, each.article_key) for each in linked] == [
        (each.id, f"{SITE}/show", None) for each in bare
    ]
    assert note.url is None


@pytest.mark.parametrize(
    "document",
    [
        atom('<entry><title>T</title><rights type="html">&amp;copy; Ada</rights></entry>'),
        rss(item("<dc:rights>© Ada</dc:rights>")),
        rss(item('<media:content url="/a.jpg"><media:copyright>© Ada</media:copyright></media:content>')),
    ],
)
def test_an_entrys_own_copyright_line(document):
    assert card_from_json(card_to_json(card(document))).rights == "© Ada"


@pytest.mark.parametrize("fault", ["", "&nbsp;"], ids=["well-formed", "mended"])
def test_the_default_of_a_media_group_and_its_player(fault):
    files = (
        '<media:content url="/1.mp4"/><media:content url="/2.mp4" isDefault="true"/>'
        '<media:content url="/1.jpg" width="900"/><media:content url="/2.jpg" width="400" isDefault="true"/>'
    )
    group = f'<media:group>{files}<media:player url="/watch"/></media:group>'
    video = card(rss(f"<item><title>T{fault}</title>{group}</item>"))
    assert (video.enclosure.url, video.image_url) == (f"{SITE}/2.mp4", f"{SITE}/2.jpg")
    assert (video.url, card(rss(item(group))).url) == (f"{SITE}/watch", f"{SITE}/tides")


def test_a_feed_says_that_it_has_moved_or_ended():
    moved = read(rss("<itunes:new-feed-url> https://new.example/feed </itunes:new-feed-url>"))
    assert (moved.moved_to, moved.expired) == ("https://new.example/feed", False)
    assert [read(json_feed(expired=value)).expired for value in (True, False, "false")] == [
        True,
        False,
        False,
    ]


def test_a_photo_may_lie_in_a_folder_called_track():
    photo = f"{SITE}/sport/track/final.jpg"
    assert card(described(f'<p>Text</p><img src="{photo}">')).image_url == photo
