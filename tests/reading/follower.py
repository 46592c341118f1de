"""Someone who follows feeds, and feeds to follow."""

from xml.sax.saxutils import quoteattr

import pytest

from app.models.accounts import User
from app.reading.errors import ReadingError
from app.reading.followed import list_follows
from app.reading.follows import follow
from app.reading.opml_transfer import import_opml
from app.reading.rounds import refresh_feeds
from app.reading.timeline import read_timeline

FEED = "https://blog.test/feed"


def post(name, at=None, extra=""):
    date = f"<pubDate>{at.isoformat()}</pubDate>" if at else ""
    return f"<item><title>{name}</title><link>https://news.test/{name}</link>{date}{extra}</item>"


def rss(*parts):
    return f'<rss version="2.0"><channel><title>Notes</title>{"".join(parts)}</channel></rss>'


def opml(*urls):
    outlines = "".join(f"<outline xmlUrl={quoteattr(url)}/>" for url in urls)
    return f"<opml><body>{outlines}</body></opml>"


def fault_of(function, *arguments, **options):
    with pytest.raises(ReadingError) as caught:
        function(*arguments, **options)
    return caught.value.fault


def read_after(site, **length):
    """The addresses that a round asks for after a wait, in order."""
    site.wait(**length)
    site.web.requests.clear()
    refresh_feeds(site.hub)
    return [request.url for request in site.web.requests]


class Follower:
    def __init__(self, site, name):
        self.hub = site.hub
        user = User(name=name, password_hash="never used, and slow to make", created_at=site.now)
        with self.hub.db.write() as session:
            session.add(user)
        self.id = user.id

    def follow(self, url, title=None):
        return follow(self.hub, self.id, url, title)

    def take_up(self, *urls):
        """Follow by OPML, which reads nothing."""
        return import_opml(self.hub, self.id, opml(*urls))

    def follows(self):
        with self.hub.db.read() as session:
            return list_follows(session, self.id)

    def states(self):
        return {each.url: each.state for each in self.follows()}

    def entries(self, limit=100, **filters):
        entries, cursor = read_timeline(self.hub, self.id, limit, **filters)
        while cursor:
            page, cursor = read_timeline(self.hub, self.id, limit, cursor, **filters)
            assert len(page) <= limit
            entries += page
        return entries

    def headlines(self, **options):
        return [entry.card["title"] for entry in self.entries(**options)]
