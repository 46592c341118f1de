import json
from importlib.resources import files

import pytest
from ada_url import URL, URLSearchParams
from hypothesis import example, given, settings
from hypothesis import strategies as st

from app.protocol.article_key import article_key, normalise, untracked
from app.protocol.urls import host_of, serialise, web_url

VECTORS = json.loads(files("app.protocol").joinpath("article-keys.json").read_text(encoding="utf-8"))

PIECES = [*"ab1Z-._~%&=?#/\\:@'\" +;é^|[]", "..", "%2e", "%41", "utm_x", "at_", "gclid", "%5F", "😀"]
HOSTS = ["a.test", "www.a.test", "WWW.A.test", "xn--a.test", "a-.b--c.test", "1.2.3", "u:p@a.test", "a.0x1"]
addresses = st.builds(
    "{}://{}{}/{}".format,
    st.sampled_from(["http", "https"]),
    st.sampled_from(HOSTS),
    st.sampled_from(["", "", "", ":443", ":80", ":8443"]),
    st.lists(st.sampled_from(PIECES), max_size=12).map("".join),
)


def by_the_book(text):
    """The six steps of the protocol, with no shortcut."""
    try:
        url = URL(text)
    except ValueError:
        return None
    url.protocol = "https:"
    parameters = URLSearchParams(url.search)
    for name in set(parameters.keys()):
        if name.startswith(("utm_", "at_")) or name in ("fbclid", "gclid"):
            parameters.delete(name)
    parameters.sort()
    query = f"?{parameters}" if len(parameters) else ""
    return f"https://{url.host.removeprefix('www.')}{url.pathname.rstrip('/')}{query}"


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: ascii(vector["url"]))
def test_vectors(vector):
    href = serialise(vector["url"])
    assert (href and normalise(href)) == vector["normalised"]
    assert article_key(vector["url"]) == vector["key"]


@settings(max_examples=1000)
@given(addresses)
@example("https://a.test/??a=1")
def test_the_shortcuts_agree_with_the_protocols_steps(text):
    href = serialise(text)
    assert (href and normalise(href)) == by_the_book(text)
    assert href is None or URL(href).href == href


@pytest.mark.parametrize(
    ("query", "normal"),
    [("q=caf%E9", "q=caf%EF%BF%BD"), ("～=1&😀=2", "%F0%9F%98%80=2&%EF%BD%9E=1"), ("=x&%", "=x&%25=")],
)
def test_queries_are_rewritten_as_browsers_do(query, normal):
    assert normalise(serialise(f"https://a.test/?{query}")) == f"https://a.test?{normal}"


@given(addresses)
def test_removing_tracking_keeps_the_key(text):
    href = serialise(text)
    assert href is None or article_key(untracked(href)) == article_key(text)


@given(st.text(st.characters()))
def test_any_text_has_a_key_or_none(text):
    key = article_key(f"https://a.test/{text}")
    assert key is None or len(key) == 16


def test_a_shared_address_loses_only_credentials_and_tracking():
    href = serialise("http://ada:secret@www.a.test/b/?z=1&utm_source=x&a=%7e#part")
    assert untracked(href) == "http://www.a.test/b/?z=1&a=%7e#part"


def test_an_overlong_address_is_not_kept():
    assert web_url("https://a.test/" + "x" * 2033)
    assert web_url("https://a.test/" + "x" * 2034) is None


@pytest.mark.parametrize(
    ("href", "host"),
    [("https://a.test./", "a.test"), ("http://a.test:81/x:y", "a.test"), ("https://[::1]/", "[::1]")],
)
def test_host_of(href, host):
    assert host_of(href) == host
