import gzip
import socket
import tracemalloc
import zlib
from functools import cache

import brotli
import pytest
from urllib3.response import zstd

from app import __version__
from app.demo.loopback import Resource
from app.fetch.errors import FetchError
from app.fetch.fetcher import MAX_FEED_BYTES, Fetcher
from app.fetch.response import Validators
from app.settings import PREFIX, load_settings
from tests.follower import post, rss

URL = "https://a.test/feed"


def test_what_a_request_says(web, fetcher):
    web.serve(URL, status=302, Location="/there")
    web.serve("https://a.test/there", "hello")
    assert fetcher.get(URL, 100).body == b"hello"
    headers = web.requests[1].headers
    assert headers["User-Agent"] == f"RSSNetworkHub/{__version__} (+http://127.0.0.1:8000/docs/web-feeds)"
    assert "Cookie" not in headers


def test_validators_are_sent_back_as_they_came(web, fetcher):
    date = "Tue, 14 Jul 2026 09:30:00 GMT"
    known = fetcher.get(web.serve(URL, "x", ETag='W/"é"', Last_Modified=date), 9).validators(Validators())
    again = fetcher.get(URL, 9, known=known)
    assert (again.status, again.is_unchanged(known), again.validators(known)) == (304, True, known)
    assert web.requests[1].headers["If-Modified-Since"] == date


PACKERS = {
    "": bytes,
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli.compress,
    "zstd": zstd.compress,
}


@pytest.mark.parametrize(("encoding", "pack"), PACKERS.items())
@pytest.mark.parametrize(("size", "cut"), [(5000, False), (5001, True)])
def test_the_limit_is_counted_after_decompression(web, fetcher, encoding, pack, size, cut):
    reply = fetcher.get(web.serve(URL, pack(b"x" * size), Content_Encoding=encoding), 5000)
    assert (reply.body, reply.cut) == (b"x" * 5000, cut)


@pytest.mark.parametrize("status", [200, 302, 500])
def test_a_small_body_that_inflates_hugely_is_not_inflated(web, fetcher, status):
    web.serve(URL, gzip.compress(bytes(1 << 20)) * 100, status, Content_Encoding="gzip", Location="/next")
    tracemalloc.start()
    try:
        fetcher.get(URL, 1000)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


@cache
def bomb(encoding):
    """256 MB of zeros, as one stream."""
    if encoding == "br":
        packer = brotli.Compressor(quality=2, lgwin=24)
        return b"".join(packer.process(bytes(1 << 20)) for _ in range(256)) + packer.finish()
    packer = zstd.ZstdCompressor()
    return b"".join(packer.compress(bytes(1 << 20)) for _ in range(256)) + packer.flush()


@pytest.mark.parametrize("status", [200, 500])
@pytest.mark.parametrize("encodings", ["br", "zstd", "br, zstd", "zstd, br"])
def test_brotli_and_zstandard_bombs_are_bounded_in_memory(web, fetcher, encodings, status):
    inner, _, outer = encodings.partition(", ")
    web.serve(URL, PACKERS[outer](bomb(inner)), status, Content_Encoding=encodings)
    tracemalloc.start()
    try:
        reply = fetcher.get(URL, MAX_FEED_BYTES)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()
    assert (len(reply.body), reply.cut) == ((MAX_FEED_BYTES, True) if status == 200 else (0, False))


@pytest.mark.parametrize("encoding", ["br", "zstd"])
def test_a_body_that_packs_very_small_is_read_to_its_end(web, fetcher, encoding):
    body = b"tide " * 300_000 + b"end"
    web.serve(URL, PACKERS[encoding](body), Content_Encoding=encoding)
    assert fetcher.get(URL, MAX_FEED_BYTES).body == body


def test_html_is_named_only_to_a_site_that_insists(site, web):
    page = web.resources[web.serve(URL, rss(post("a")))]
    page.before = lambda: setattr(
        page, "status", 200 if "text/html" in web.requests[-1].headers["Accept"] else 406
    )
    assert site.preview(URL)["items"][0]["title"] == "a"
    assert ["text/html" in request.headers["Accept"] for request in web.requests_for(URL)] == [False, True]


def test_a_406_is_asked_again_only_once(web, fetcher):
    assert (fetcher.get(web.serve(URL, status=406), 9).status, len(web.requests)) == (406, 2)


@pytest.mark.parametrize(
    ("statuses", "moved"),
    [([], False), ([301], True), ([308, 301] * 2 + [301], True), ([301, 302], False), ([307, 301], False)],
)
def test_only_a_wholly_permanent_chain_is_a_move(web, fetcher, statuses, moved):
    for hop, status in enumerate(statuses):
        web.serve(f"{URL}{hop}", status=status, Location=f"feed{hop + 1}#top")
    last = web.serve(f"{URL}{len(statuses)}", "here")
    reply = fetcher.get(f"{URL}0", 100)
    assert (reply.url, reply.body, reply.moved) == (last, b"here", moved)


@pytest.mark.parametrize(("statuses", "reached"), [([301, 308, 302, 301], "2"), ([302, 301], None)])
def test_a_chain_moves_as_far_as_it_is_permanent(web, fetcher, statuses, reached):
    for hop, status in enumerate(statuses):
        web.serve(f"{URL}{hop}", status=status, Location=f"feed{hop + 1}")
    assert fetcher.get(f"{URL}0", 100).moved_to == (reached and URL + reached)


def test_a_redirect_to_http_is_upgraded_only_on_request(web, fetcher):
    web.serve(URL, status=301, Location="HTTP://a.test:80/feed/")
    assert fetcher.get(URL, 100, upgrade=True).moved_to == f"{URL}/"
    with pytest.raises(FetchError, match="only https"):
        fetcher.get(URL, 100)


@pytest.mark.parametrize(
    ("location", "reason"),
    [
        ("http://a.test/feed", "its own http: address"),
        ("http://a.test:8080/", "only to port 443"),
        ("http://wrong.test/", "redirects to http:, and over https the TLS certificate"),
    ],
)
def test_a_redirect_to_http_that_https_cannot_serve(web, fetcher, location, reason):
    web.certified_as["wrong.test"] = "a.test"
    with pytest.raises(FetchError, match=reason):
        fetcher.get(web.serve(URL, status=301, Location=location), 100, upgrade=True)
    assert len(web.requests) == 1


def test_a_sixth_redirect_is_not_followed(web, fetcher):
    with pytest.raises(FetchError, match="more than 5"):
        fetcher.get(web.serve(URL, status=302, Location=URL), 100)
    assert len(web.requests) == 6


def test_a_location_in_raw_utf_8(web, fetcher):
    web.serve(URL, status=301, Location="/café".encode().decode("latin-1"))
    assert fetcher.get(URL, 100).url == "https://a.test/caf%C3%A9"


def test_a_stray_percent_sign_does_not_spoil_the_escapes_beside_it(web, fetcher):
    web.serve("https://a.test/new%20tea%25?q=100%25%20green", "found")
    assert fetcher.get("https://a.test/new tea%?q=100% green", 100).body == b"found"


def test_early_hints_are_not_the_answer(web, fetcher):
    hints = b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>; rel=preload\r\n\r\n"
    web.resources[URL] = Resource(raw=lambda: [hints, b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"])
    reply = fetcher.get(URL, 100)
    assert (reply.status, reply.body) == (200, b"hi")


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (b"", "closed the connection"),
        (b"220 mail ready\r\n", "not valid HTTP"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort", "closed the connection"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\nshort", "closed the connection"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 1, 2\r\n\r\nxx", "not valid HTTP"),
        (b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\nplain text", "not compressed as"),
        (b"HTTP/1.1 200 OK\r\nContent-Encoding: br\r\n\r\n<rss>plain text</rss>", "not compressed as"),
        (b"HTTP/1.1 200 OK\r\nContent-Encoding: zstd\r\n\r\nplain text", "not compressed as"),
        (b"HTTP/1.1 302 Found\r\nContent-Length: 0\r\n\r\n", "without saying where"),
        (b"HTTP/1.1 302 Found\r\nLocation: https://[\r\n\r\n", "not a valid web address"),
    ],
)
def test_a_broken_answer_is_put_into_words(web, fetcher, answer, why):
    web.resources[URL] = Resource(raw=lambda: [answer])
    with pytest.raises(FetchError, match=why):
        fetcher.get(URL, 100)


def test_the_certificate_is_checked_even_when_rerouted(web, fetcher):
    untrusting = Fetcher(load_settings(web.environ | {f"{PREFIX}CA_BUNDLE": ""}))
    with pytest.raises(FetchError, match="is not trusted"):
        untrusting.get(URL, 100)
    web.certified_as["a.test"] = "b.test"
    with pytest.raises(FetchError, match="for another host name"):
        fetcher.get(URL, 100)
    assert web.requests == []


def test_an_unknown_name():
    def resolve(host):
        raise socket.gaierror

    with pytest.raises(FetchError, match="not found in DNS"):
        Fetcher(load_settings({}), resolve).get(URL, 100)


def test_a_kept_connection_is_reused_and_replaced_once_closed(web, fetcher):
    web.serve(URL, "hi")
    closing = "https://a.test/closing"
    web.resources[closing] = Resource(raw=lambda: [b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"])
    with fetcher.keep_alive("a.test"):
        statuses = [fetcher.get(url, 9).status for url in (URL, URL, f"{URL}/no", closing, URL)]
    assert statuses == [200, 200, 404, 200, 200]
    assert len({request.client_port for request in web.requests[:4]}) == 1
