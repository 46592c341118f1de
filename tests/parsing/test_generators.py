"""Habits of the programs that write real feeds."""

from html import escape

import pytest

from app.parsing.model import Enclosure
from tests.parsing.documents import atom, card, described, item, read, rss

PHOTO = "https://journal.example/photo.jpg"


@pytest.mark.parametrize("text", ["For n<a and m>1 it holds.", "If 0<p <1 then x = 2."])
def test_mathematics_in_an_abstract_is_no_tag(text):
    assert card(described(text)).excerpt == text


@pytest.mark.parametrize("html", ["Text<br >", 'Text <img alt src="a">', 'Text <a href="https://cut'])
def test_a_lone_tag_is_still_one(html):
    assert card(described(html)).excerpt == "Text"


@pytest.mark.parametrize(
    ("kind", "text", "excerpt"),
    [
        ("", "The <script> tag, explained", "The <script> tag, explained"),
        ("", "<b>Bold</b> all the same", "Bold all the same"),
        ('type="html"', "<b>Bold", "Bold"),
    ],
)
def test_a_videos_description_is_plain_by_default(kind, text, excerpt):
    assert card(rss(item(f"<media:description {kind}>{escape(text)}</media:description>"))).excerpt == excerpt


@pytest.mark.parametrize(
    "aside",
    [
        '<sup id="fnref:1"><a href="#fn:1">1</a></sup>',
        '<a class="footnote-anchor" href="#footnote-1">1</a>',
        '<a class="headerlink" href="#tides">¶</a>',
        r'<math><annotation encoding="application/x-tex">\alpha</annotation></math>',
    ],
)
def test_markers_stay_out_of_an_excerpt(aside):
    assert card(described(f"<p>High{aside} at 4 m<sup>2</sup></p>")).excerpt == "High at 4 m2"


def test_reddits_footer_is_not_left_half_clipped():
    words = "sea " * 63 + "end."
    footer = 'submitted by <a href="/u"> /u/ada </a> <a>[link]</a> <span><a href="/c">[comments]</a></span>'
    assert card(described(f"<div><p>{words}</p></div> &#32; {footer}")).excerpt == words


def test_cdata_that_was_escaped_with_its_value():
    title, url, html = (escape(f"<![CDATA[{value}]]>") for value in ("Tides", "/7", "<p>High</p>"))
    post = card(rss(item(f"<description>{html}</description>", title, url)))
    assert (post.title, post.url, post.excerpt) == ("Tides", "https://journal.example/7", "High")


@pytest.mark.parametrize(
    ("written", "shown"), [("“MAÇÃ” AMANHÃ…", "“MAÇÃ” AMANHÃ…"), ("CAFÃ‰ HÃ”TEL", "CAFÉ HÔTEL")]
)
def test_portuguese_capitals_are_not_taken_for_garbled_text(written, shown):
    assert card(rss(item(title=written))).title == shown


def test_an_untitled_post_is_not_named_after_its_authors_portrait():
    portrait = '<media:content url="/ada"><media:title>ada</media:title></media:content>'
    assert card(rss(f"<item><description>A note</description>{portrait}</item>")).title == "A note"


@pytest.mark.parametrize(
    ("inside", "author"),
    [
        ("<author>ada@journal.example - Ada L.</author>", "Ada L."),
        ("<author>Ada ada@journal.example</author>", "Ada"),
        ("<author>Science@Home team</author>", "Science@Home team"),
        ("<author>ada@journal.example</author><itunes:author>Ada</itunes:author>", "Ada"),
    ],
)
def test_a_byline_has_the_name_and_no_email_address(inside, author):
    assert card(rss(item(inside))).author == author


@pytest.mark.parametrize(
    ("written", "url"), [("journal.example/7", "https://journal.example/7"), ("#", None)]
)
def test_links_that_are_not_relative(written, url):
    assert card(rss(item(link=written))).url == url


def test_an_entry_whose_content_is_a_page_links_to_it():
    entry = '<entry><title>Tides</title><content type="text/html" src="/7"/></entry>'
    assert card(atom(entry)).url == "https://journal.example/7"


@pytest.mark.parametrize(
    ("name", "size", "is_shown"),
    [
        ("race-track.png", "", True),
        ("logo-transparent.png", "", True),
        ("google-pixel.png", 'width="800"', True),
        ("open-pixel.png", "", False),
        ("transparent.png", "", False),
    ],
)
def test_a_picture_may_be_named_like_a_tracking_pixel(name, size, is_shown):
    url = f"https://journal.example/{name}"
    assert card(described(f'<img src="{url}" {size}>')).image_url == (url if is_shown else None)


@pytest.mark.parametrize(
    ("html", "image"), [(f'<img src="{PHOTO}">', PHOTO), ("Text", "https://journal.example/s72.jpg")]
)
def test_a_tiny_thumbnail_gives_way_to_the_articles_picture(html, image):
    inside = f'<media:thumbnail url="/s72.jpg" width="72"/><description>{escape(html)}</description>'
    assert card(rss(item(inside))).image_url == image


def test_a_media_file_need_not_state_its_type():
    episode = card(rss(item('<media:content url="/1.mp3" duration="60"/>')))
    assert episode.enclosure == Enclosure("https://journal.example/1.mp3", None, 60)


@pytest.mark.parametrize("opener", ["<![CDATA[", "<!--"])
def test_a_section_left_open_in_one_item_costs_no_others(opener):
    clipped = f"<description>High {opener}</description>"
    feed = read(rss("".join(item(clipped, title, f"/{title}") for title in "abc")))
    assert [(each.title, each.excerpt) for each in feed.cards] == [(title, "High") for title in "abc"]
    assert not feed.truncated
