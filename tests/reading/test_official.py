from app.reading.official import official_domain
from app.reading.previews import preview
from tests.reading.follower import FEED, rss


def test_whole_labels_are_matched():
    for domain in ("bbc.co.uk", "nytimes.com", "weather.gov", "metoffice.gov.uk"):
        assert official_domain(domain) == official_domain(f"a.feeds.{domain}") == domain
        assert official_domain(f"not{domain}") is official_domain(f"{domain}.fake.test") is None


def test_the_mark_is_for_the_address_finally_read(make_site, web):
    hub = make_site(OFFICIAL_DOMAINS="gazette.test").hub
    web.serve(FEED, status=302, Location=web.serve("https://rss.gazette.test/feed", rss()))
    elsewhere = web.serve("https://other.test/feed", rss("<link>https://gazette.test/</link>"))
    leaving = web.serve("https://gazette.test/feed", status=302, Location=elsewhere)
    assert preview(hub, FEED)["official"] == {"domain": "gazette.test"}
    assert "official" not in preview(hub, leaving)
