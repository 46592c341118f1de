import pytest

from app.feeds.official import OFFICIAL_DOMAINS, Official
from app.feeds.previews import preview
from app.protocol.urls import with_parents
from tests.follower import FEED, post, rss


@pytest.mark.parametrize(
    ("address", "domain"),
    [
        ("feeds.bbci.co.uk/news/rss.xml", "bbci.co.uk"),
        ("rss.nytimes.com/services/xml/rss/nyt/World.xml", "nytimes.com"),
        ("news.web.nhk/n-data/conf/na/rss/cat0.xml", "news.web.nhk"),
        ("www.theguardian.com/commentisfree/rss", "theguardian.com"),
        ("weather.gov/rss", "weather.gov"),
        ("ada.blog.lemonde.fr/feed", None),
        ("a.feeds.bbci.co.uk/rss.xml", None),
        ("www.lemonde.fr/blog/ada/feed", None),
        ("www.nrk.no/comments/feed/", None),
        ("www.nrk.no/%63omments/feed/", None),
        ("www.nrk.no/?feed=comments-rss2", None),
        ("www.reuters.com/rss", None),
        ("notbbc.co.uk/rss", None),
        ("bbc.co.uk.fake.test/rss", None),
    ],
)
def test_only_an_outlets_own_feeds_have_the_mark(site, web, ada, address, domain):
    ada.follow(url := web.serve(f"https://{address}", rss(post("a"))))
    assert preview(site.hub, url).get("official") == (domain and {"domain": domain})
    assert ada.entries()[0].official == (domain and Official(domain))


def test_every_listed_host_lies_under_its_domain():
    assert [host for host, domain in OFFICIAL_DOMAINS.items() if domain not in with_parents(host)] == []


def test_the_mark_is_for_the_address_finally_read(make_site, web):
    hub = make_site(OFFICIAL_DOMAINS="gazette.test").hub
    web.serve(FEED, status=302, Location=web.serve("https://rss.gazette.test/feed", rss()))
    elsewhere = web.serve("https://other.test/feed", rss("<link>https://gazette.test/</link>"))
    leaving = web.serve("https://gazette.test/feed", status=302, Location=elsewhere)
    assert preview(hub, FEED)["official"] == {"domain": "gazette.test"}
    assert "official" not in preview(hub, leaving)
