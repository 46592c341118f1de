import pytest

from tests.follower import FEED, Account, error_of, opml, rss

EXPORTED_ELSEWHERE = """<?xml version="1.0" encoding="ISO-8859-1"?><opml><body>
<outline text="Café & bar"><outline text="A/B">
  <outline text="Pears &lt;3" XMLURL="http://pears.test/feed?a=1&copy=2"/>
</outline><outline xmlUrl="feed://plums.test/rss"/></outline>
<outline xmlUrl="https://plums.test/rss#again"/><outline xmlUrl="ftp://figs.test/"/>
</body></opml>""".encode("latin-1")


@pytest.fixture
def ada(site):
    return Account(site, "ada")


@pytest.fixture
def bo(site):
    return Account(site, "bo")


def send(account, file):
    return account.request("POST", "/opml", data=file)


def listing(account):
    return [(each.get("folder"), each["title"], each["feedUrl"], each["state"]) for each in account.feeds()]


def test_an_export_imports_back_to_the_same_list(web, ada, bo):
    result = send(ada, EXPORTED_ELSEWHERE).json
    assert [each["url"] for each in result["skipped"]] == ["https://plums.test/rss#again", "ftp://figs.test/"]
    assert (result["added"], web.requests) == (2, [])
    assert listing(ada) == [
        (["Café & bar"], "plums.test", "https://plums.test/rss", "unread"),
        (["Café & bar", "A/B"], "Pears <3", "https://pears.test/feed?a=1&copy=2", "unread"),
    ]
    ada.follow(web.serve(FEED, rss()), title='R&amp;D <b>"notes"</b>')
    exported = ada.request("GET", "/opml").data
    assert [send(account, exported).json["added"] for account in (ada, bo)] == [0, 3]
    assert listing(bo) == listing(ada)


def test_limits(web, ada):
    result = ada.take_up(*(f"{FEED}{n}" for n in range(2001)))
    [skipped] = result["skipped"]
    assert (result["added"], skipped["url"], "2,000" in skipped["reason"]) == (2000, f"{FEED}2000", True)
    assert error_of(ada.request("POST", json={"url": web.serve(FEED, rss())})) == "bad_request"
    assert error_of(send(ada, opml().ljust((5 << 20) + 1))) == "too_large"
    assert error_of(send(ada, rss())) == "bad_request"
