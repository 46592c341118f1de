"""A real Miniflux as the reader of an account's private feed, and of the hub's OPML."""

import pytest

from app.demo.reader_server import Shared
from app.timeline.follow import follow
from app.timeline.private_feeds import list_private_feeds, make_private_feed
from tests import follower
from tests.publisher.programs import Miniflux
from tests.publisher.recordings import real_program


@pytest.fixture
def miniflux():
    with real_program(Miniflux, "MINIFLUX") as program:
        yield program


@pytest.mark.parametrize("ending", ["rss", "json"])
def test_miniflux_reads_a_private_feed(site, web, miniflux, ending):
    episode = (
        '<enclosure url="https://cdn.test/1.mp3" type="audio/mpeg"/><description>a &amp;lt; b</description>'
    )
    follow(
        site.hub,
        site.account().id,
        web.serve(follower.FEED, follower.rss(follower.post("one", extra=episode))),
    )
    make_private_feed(site.hub, 1, [])
    with site.hub.db.read() as session:
        url = f"{site.url}/feeds/{list_private_feeds(session, 1)[0].secret}.{ending}"
    miniflux.call("POST", "feeds", feed_url=url, category_id=1)
    web.serve(follower.FEED, follower.rss(follower.post("two"), follower.post("one", extra=episode)))
    follower.read_after(site, hours=1)
    miniflux.call("PUT", "feeds/1/refresh")
    one, two = miniflux.call("GET", "entries?order=id&direction=asc")["entries"]
    assert (one["url"], one["author"], two["title"]) == ("https://news.test/one", "Notes", "two")
    assert (one["content"], one["enclosures"][0]["url"]) == ("a &lt; b", "https://cdn.test/1.mp3")


def test_miniflux_imports_a_line_a_person_and_gets_each_article_once(site, miniflux):
    both, only = (
        Shared(f"https://news.test/{name}", site.now, name, remark="Good") for name in ("both", "only")
    )
    site.admit(site.reader().share("ann", both).share("ann", both, only, basename="tag-1"))
    file = site.client.get("/people.opml?per=person").text.replace(site.hub.settings.base_url, site.url)
    miniflux.ask("POST", "/v1/import", data=file.encode())
    [feed] = miniflux.call("GET", "feeds")
    miniflux.call("PUT", f"feeds/{feed['id']}/refresh")
    entries = miniflux.call("GET", "entries")["entries"]
    assert (feed["title"], sorted(each["title"] for each in entries)) == ("Ann", ["both", "only"])
    assert entries[0]["content"] == "<blockquote>Good</blockquote>"
