import pytest

from app.feeds.addresses import feed_address, looks_like_feed
from app.feeds.errors import FeedError
from tests.follower import fault_of


@pytest.mark.parametrize(
    "start",
    ["", " //", "http://", "HTTP://", "feed://", "feed:https://", "feed://http://", "feed:", "itpc://"],
)
def test_any_usual_beginning_becomes_https(start):
    assert feed_address(f"{start}Blog.test/Feed?a=1#top") == "https://blog.test/Feed?a=1"


def test_default_ports_go():
    assert feed_address("blog.test:443") == feed_address("http://blog.test:80") == "https://blog.test/"


def test_what_may_not_be_fetched_is_a_bad_request():
    refused = ["", "two words", "localhost", "ftp://a.test", "mailto:a@b.test", "a.test:8080", "me:pw@a.test"]
    for typed in [*refused, "127.0.0.1", "[::1]", "a.test/" + "x" * 2048, "a.test/\ud800"]:
        assert fault_of(feed_address, typed) == "bad_request"


@pytest.mark.parametrize("typed", ["ada@reader.test", " @Ada@reader.test"])
def test_a_persons_address_is_called_one(typed):
    with pytest.raises(FeedError, match="names a person"):
        feed_address(typed)


def test_what_looks_like_a_feed():
    feeds = ["feed/", "blog/RSS", "atom", "index.xml", "?format=rss", "show.rss", "feeds/posts/default"]
    feeds += ["WarningsRSS/Region/UK", "rss.php?id=1", "?feed=rss2&cat=3", "r/bread/.rss", "rssfeeds/1.cms"]
    pages = ["", "feedback", "anatomy", "atomic-age", "about.html", "how-to-feed-a-cat", "what-is-rss/"]
    pages += ["search?q=feed", "atom-bomb.html", "feed.html", "json-parsing", "go?to=/feed/cats"]
    assert [path for path in feeds + pages if looks_like_feed(f"https://feeds.test/{path}")] == feeds
