import pytest

from app.directory.addresses import recognise
from app.directory.visibility import TargetKind
from app.moderation.actions import parse_target
from app.protocol.article_key import article_key


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("news.test/a", "https://news.test/a"),
        ("'http://news.test/a'", "http://news.test/a"),
        ("see [this](https://news.test/a?b=1).", "https://news.test/a?b=1"),
        ("(https://wiki.test/Mercury_(planet))", "https://wiki.test/Mercury_(planet)"),
        ("記事「https://news.test/a」です", "https://news.test/a"),
        ("Link:https://news.test/a\nSent from my phone", "https://news.test/a"),
        ("[https://news.test/a](https://news.test/a)", "https://news.test/a"),
        ("请看https://news.test/a！", "https://news.test/a"),
        ("https://news.test/a—good", "https://news.test/a"),
        ("via bob@mail.test https://news.test/a", "https://news.test/a"),
        ("feed://blog.test/rss", "https://blog.test/rss"),
        ("feed:https://blog.test/rss", "https://blog.test/rss"),
        ("https://social.test/@ann", "https://social.test/@ann"),
        ("archive.test/web/https://news.test/a", "https://archive.test/web/https://news.test/a"),
        ("try www.example.org today", "https://www.example.org/"),
        ("example.org", "https://example.org/"),
        ("about example.org", None),
        ("Node.js", None),
        ("and/or", None),
        ("3.14", None),
        ("/etc.test/a", None),
        ("https://", None),
        ("", None),
    ],
)
def test_the_web_address_in_a_text(typed, url):
    found = recognise(typed)
    assert (found and found.url) == url


@pytest.mark.parametrize(
    "typed", ["Ann@One.test", "ask <@ann@one.test>.", "https://hub.test/people/one.test/ann"]
)
def test_a_person(typed):
    assert recognise(typed).person == ("ann", "one.test")


@pytest.mark.parametrize(
    "url", ["https://wiki.test/Acme_Inc.", "https://ja.test/記事、です", "https://a.test/?b=1&c=2"]
)
def test_what_looks_like_punctuation_may_belong_to_the_address(url):
    assert article_key(url) in recognise(url.replace("&", "&amp;")).keys


@pytest.mark.parametrize("path", ["publishers/a.test", "servers/a.test.html", "admin/servers/a.test?x=1"])
def test_a_page_about_a_host(path):
    assert parse_target(TargetKind.BLOCK, f"https://hub.test/{path}") == "a.test"
