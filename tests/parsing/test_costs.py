"""Work that a large, odd document must not cause."""

import dateutil.parser
import feedparser
import ftfy
import pytest

from app.parsing import feed, json_feed, page, xml_feed
from app.parsing.budget import MAX_CHARACTERS
from app.parsing.feed import read_raw
from app.parsing.model import MAX_ITEMS
from tests.parsing.documents import ADDRESS, atom, card, item, read, rss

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


def test_feedparser_is_given_neither_people_nor_categories(monkeypatch):
    calls = calls_to(monkeypatch, feedparser, "parse")
    inside = "<category>a</category><itunes:keywords>b,c</itunes:keywords><author>Ada</author>"
    assert card(atom(item(inside))).author == "Ada"
    assert {"tags", "author"}.isdisjoint(feedparser.parse(calls[0][0].getvalue()).entries[0])


def test_feedparser_is_not_given_a_large_document(monkeypatch):
    calls = calls_to(monkeypatch, feedparser, "parse")
    assert (read(atom(item("<x></x>" * 15_000))).cards, calls) == ([], [])


def test_namespaces_are_not_written_out_again_for_each_item():
    declared = " ".join(f'xmlns:n{n}="urn:{n}"' for n in range(500))
    raw, _ = read_raw(atom("<entry><content><b>High</b></content></entry>", declared).encode(), ADDRESS)
    assert [len(entry.bodies[0][0]) < 100 for entry in raw.entries] == [True]


def test_ftfy_is_given_only_suspect_text_and_only_so_much(monkeypatch):
    calls = calls_to(monkeypatch, ftfy, "fix_encoding")
    assert (card(rss(item(title="Marée « haute » à Łódź, прилив, 潮"))).title[:5], calls) == ("Marée", [])
    garbled = "".join(item(title="cafÃ© " * 200, link=f"/{n}") for n in range(600))
    assert read(rss(garbled)).cards[0].title.startswith("café café")
    assert sum(len(text) for (text,) in calls) <= MAX_CHARACTERS
    assert card(rss(item(title="cafÃ©"))).title == "café"


def test_dateutil_is_given_only_so_much_but_enough_for_a_full_feed(monkeypatch):
    dated = (
        item("<pubDate>Tuesday, 3 March 2026 at 2:30 p.m.</pubDate>", link=f"/{n}") for n in range(MAX_ITEMS)
    )
    assert all(each.published_at for each in read(rss("".join(dated))).cards)
    calls = calls_to(monkeypatch, dateutil.parser, "parse")
    junk = "".join(f"<{name}>Mar {'1,' * 45}</{name}>" for name in ("pubDate", "date", "updated"))
    read(rss("".join(item(junk, link=f"/{n}") for n in range(1000))))
    assert 0 < sum(len(text) for (text,) in calls) <= MAX_CHARACTERS


def test_a_crowd_of_namespaces_never_reaches_lxml(monkeypatch):
    calls = calls_to(monkeypatch, feed, "read_xml")
    declared = " ".join(f'xmlns:n{n}="urn:{n}"' for n in range(100))
    assert card(atom(f"<entry><title>Tides</title></entry>{f'<x {declared}/>' * 11}")).title == "Tides"
    assert [source.count("xmlns") < 20 for source, *_ in calls] == [True]


def test_a_pages_links_are_read_only_so_far():
    assert page.read_page(b"<link >" * 5000 + b"<link rel=feed href=/late>", ADDRESS).links == []
