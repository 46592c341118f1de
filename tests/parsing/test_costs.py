"""Work that a large, odd document must not cause."""

import feedparser
import pytest

from app.parsing import json_feed, page, xml_feed
from app.parsing.model import MAX_ITEMS
from app.parsing.rescue_limits import is_too_costly
from tests.parsing.documents import ADDRESS, card, item, read, rss

MANY = MAX_ITEMS + 500


def calls_to(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args, **more: calls.append(args) or real(*args, **more))
    return calls


@pytest.mark.parametrize(
    ("module", "reader", "frame", "each"),
    [
        (xml_feed, "read_entry", rss("%s"), "<item><guid>%d</guid></item>"),
        (json_feed, "_entry", '{"version": "jsonfeed.org", "items": [%s]}', '{"id": %d},'),
    ],
    ids=["xml", "json"],
)
def test_surplus_items_are_counted_without_being_read(monkeypatch, module, reader, frame, each):
    calls = calls_to(monkeypatch, module, reader)
    assert read(frame % "".join(each % number for number in range(MANY))).surplus == 500
    assert len(calls) == MAX_ITEMS + 10  # five from each end show which way it runs


@pytest.mark.parametrize("name", ["a" * 20_000, f"{'a' * 50}<x> </x>" * 400], ids=["whole", "in pieces"])
def test_feedparser_is_not_given_an_endless_name(monkeypatch, name):
    calls = calls_to(monkeypatch, feedparser, "parse")
    assert card(rss(item(f"<wrapper><author>{name}</author>"))).title == "Tides"
    assert calls == []


def test_an_article_inside_an_unclosed_author_is_no_name():
    assert not is_too_costly(f"<author>Ada<description>{'a' * 20_000}</description></author>")


def test_feedparser_is_not_given_categories(monkeypatch):
    calls = calls_to(monkeypatch, feedparser, "parse")
    inside = "<category>a</category><itunes:keywords>b,c</itunes:keywords><description>High</description>"
    assert card(rss(item(f"<wrapper>{inside}"))).excerpt == "High"
    assert "tags" not in feedparser.parse(calls[0][0].getvalue()).entries[0]


def test_unescaped_html_is_read_only_so_far():
    post = card(rss(item(f'<description>High{"<b/>" * 6000} late<img src="/a.jpg"/></description>')))
    assert (post.excerpt, post.image_url) == ("High", "https://journal.example/a.jpg")


def test_a_pages_links_are_read_only_so_far():
    assert page.feed_links(b"<link >" * 5000 + b"<link rel=feed href=/late>", ADDRESS) == []
