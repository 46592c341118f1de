import pytest

from app.demo.loopback import Resource
from app.fetch.cookies import MAX_BYTES, MAX_COOKIES
from tests.follower import FEED, Account, post, rss


def redirect(web, url, to, *cookies):
    lines = [
        f"Location: {to}",
        "Content-Length: 0",
        "Connection: close",
        *(f"Set-Cookie: {c}" for c in cookies),
    ]
    answer = "\r\n".join(["HTTP/1.1 302 Found", *lines, "", ""]).encode("latin-1")
    web.resources[url] = Resource(raw=lambda: [answer])
    return url


def sent(web):
    return [request.headers.get("Cookie") for request in web.requests]


@pytest.mark.parametrize(
    ("setter", "attributes", "target", "is_sent"),
    [
        ("a.test", "", "a.test/x", True),
        (
            "a.test",
            "; Secure; HttpOnly; SameSite=Lax; Expires=Fri, 01 Jan 2100 00:00:00 GMT",
            "a.test/x",
            True,
        ),
        ("a.test", "", "b.test/x", False),
        ("a.test", "", "www.a.test/x", False),
        ("a.test", "; Domain=a.test", "www.a.test/x", True),
        ("id.eu.a.test", "; Domain=.A.test", "a.test/x", True),
        ("a.test", "; Domain=a.test", "nota.test/x", False),
        ("a.test", "; Domain=b.test", "b.test/x", False),
        ("id.a.test", "; Domain=www.a.test", "www.a.test/x", False),
        ("a.test", "; Domain=test", "b.test/x", False),
        ("a.co.uk", "; Domain=co.uk", "b.co.uk/x", False),
        ("a.github.io", "; Domain=github.io", "b.github.io/x", False),
        ("a.s3.amazonaws.com", "; Domain=amazonaws.com", "b.s3.amazonaws.com/x", False),
        ("a.test", "; Path=/news", "a.test/news/x", True),
        ("a.test", "; Path=/news", "a.test/newsletter", False),
        ("a.test", "; Max-Age=0", "a.test/x", False),
        ("a.test", "; Max-Age=soon", "b.test/x", False),
    ],
)
def test_a_cookie_goes_only_where_its_rules_say(web, fetcher, setter, attributes, target, is_sent):
    fetcher.get(redirect(web, f"https://{setter}/", f"https://{target}", f"seen=1{attributes}"), 9)
    assert sent(web) == [None, "seen=1" if is_sent else None]


def test_cookies_are_replaced_and_removed_and_end_with_the_read(web, fetcher):
    start = redirect(web, "https://a.test/0", "/1", "a=1", "b=caf\xe9", "c=3")
    redirect(web, "https://a.test/1", "/2", "a=2", "c=; Max-Age=0")
    for _ in range(2):
        fetcher.get(start, 9)
    assert sent(web) == [None, "a=1; b=caf\xe9; c=3", "a=2; b=caf\xe9"] * 2


@pytest.mark.parametrize("size", [1, 3000])
def test_cookies_are_bounded(web, fetcher, size):
    many = (f"c{n}={'x' * size}" for n in range(80))
    fetcher.get(redirect(web, "https://a.test/", "/x", "huge=" + "x" * 5000, "bad=\x01", *many), 9)
    header = sent(web)[1]
    assert header.startswith("c0=")
    assert (header.count("=") <= MAX_COOKIES, len(header) <= MAX_BYTES) == (True, True)


@pytest.mark.parametrize("status", [301, 302])
@pytest.mark.parametrize("check", ["https://blog.test/check", FEED, FEED.replace("https", "http")])
def test_a_feed_behind_a_cookie_check_is_followed_at_its_own_address(site, web, status, check):
    web.serve("https://blog.test/check", status=302, Location=FEED)
    feed = web.resources[web.serve(FEED, ETag="", Location=check, Set_Cookie="seen=1")]
    feed.before = lambda: setattr(feed, "status", 200 if sent(web)[-1] else status)
    feed.body, ada = rss(post("a")).encode(), Account(site, "ada")
    ada.follow(FEED)
    feed.body = rss(post("b"), post("a")).encode()
    site.requests_after(hours=1)
    assert (ada.states(), ada.headlines(), sent(web)[0]) == ({FEED: "ok"}, ["b", "a"], None)
