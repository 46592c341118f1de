"""Someone who follows feeds, and feeds to follow."""

from typing import NamedTuple
from xml.sax.saxutils import quoteattr

import pytest
from lxml import html
from sqlalchemy import select

from app.accounts.credentials import create_token
from app.accounts.passwords import hash_password
from app.feeds.errors import FeedError
from app.feeds.poller import Poller
from app.fetch.pool import FetchPool
from app.models.accounts import User
from app.timeline.follow import follow
from app.timeline.opml import import_opml
from app.timeline.pages import read_timeline
from app.timeline.private_feeds import list_private_feeds, make_private_feed
from app.timeline.query import TimelineFilter
from app.timeline.subscriptions import list_follows
from tests.harness import PASSWORD, Visitor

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
    with pytest.raises(FeedError) as caught:
        function(*arguments, **options)
    return caught.value.code


def read_after(site, **length):
    """The addresses that the poller asks for after a wait, in order."""
    site.wait(**length)
    site.web.requests.clear()
    FetchPool([Poller(site.hub)]).run()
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

    def entries(self, **filters):
        pages = [read_timeline(self.hub, self.id, TimelineFilter(**filters))]
        while pages[-1].cursor:
            pages.append(read_timeline(self.hub, self.id, TimelineFilter(**filters), cursor=pages[-1].cursor))
        return [entry for page in pages for entry in page.entries]

    def headlines(self, **options):
        return [entry.card["title"] for entry in self.entries(**options)]


class Card(NamedTuple):
    """One entry of the timeline's page."""

    title: str
    url: str
    unseen_identity: str | None  # the name by which it is marked as seen, if it is new


def error_of(response):
    return response.json["error"]


class Account:
    """A follower who goes through HTTP."""

    def __init__(self, site, name, moderator=False, exists=False):
        self.site, self.name, self.browser = site, name, Visitor(site.app.test_client())
        if not exists:
            site.account(name, moderator)
        with site.hub.db.write() as session:
            user = session.scalar(select(User).where(User.name == name))
            self.id, user.password_hash = user.id, hash_password(PASSWORD, name)
        self.sign_in()
        self.headers = {"Authorization": f"Bearer {create_token(site.hub, self.id, 'tests')}"}

    def sign_in(self):
        self.browser.post("/login", name=self.name, password=PASSWORD)

    def request(self, method, path="", **options):
        path = f"/v1/me/web-feeds{path}"
        return self.site.client.open(path, method=method, headers=self.headers, buffered=True, **options)

    def follow(self, url, **title):
        response = self.request("POST", json={"url": url, **title})
        assert response.status_code == 200, response.text
        return response.json["followed"]

    def take_up(self, *urls):
        return self.request("POST", "/opml", data=opml(*urls)).json

    def unfollow(self, feed):
        return self.request("DELETE", query_string={"feed": feed})

    def feeds(self):
        return self.request("GET").json["feeds"]

    def states(self):
        return {feed["feedUrl"]: feed["state"] for feed in self.feeds()}

    def page(self, **query):
        response = self.request("GET", "/items", query_string=query)
        assert response.status_code == 200, response.text
        return response.json

    def items(self, limit=100, **query):
        """Those of every page."""
        page = self.page(limit=limit, **query)
        assert len(page["items"]) <= limit
        if "cursor" not in page:
            return page["items"]
        return page["items"] + self.items(limit, **query | {"cursor": page["cursor"]})

    def headlines(self, **query):
        return [item["title"] for item in self.items(**query)]

    def cards(self, **query):
        """Those of /reading and of all its older pages."""
        cards, page = [], self._html("/reading", query_string=query)
        while True:
            for card in page.find_class("card"):
                [link] = card.xpath(".//h2/a")
                cards.append(Card(link.text, link.get("href"), card.get("data-story")))
            if not (older := page.xpath("//a[@rel='next']/@href")):
                return cards
            page = self._html(older[0])

    def new(self, **query):
        return [card.title for card in self.cards(only="new", **query)]

    def counts(self, **query):
        """The number of new stories on each tab of /reading that shows one."""
        tallies = self._html("/reading", query_string=query).find_class("tally")
        return {each.getparent().text_content().rsplit(" ", 2)[0]: each.text for each in tallies}

    def submit(self, path, **fields):
        response = self.browser.post(f"/reading/{path}", **fields)
        assert response.status_code in (204, 303), response.text

    def catch_up(self, latest=None, **filters):
        self.submit("caught-up", latest=latest or self.page()["latest"], **filters)

    def _html(self, path, **options):
        response = self.browser.get(path, **options)
        assert response.status_code == 200, response.text
        return html.fromstring(response.text)

    def everything_shown(self, previewed):
        """The text of every page, document and tool that draws on its feeds, and of one preview."""
        hub, client = self.site.hub, self.site.client
        make_private_feed(hub, self.id, [])
        with hub.db.read() as session:
            secret = list_private_feeds(session, self.id)[0].secret
        answers = [self.request("GET", path) for path in ("", "/items", "/headlines", "/opml")]
        answers += [self.browser.get(f"/reading{path}") for path in ("", "/feeds", "/popular", "/export")]
        answers.append(client.get(f"/feeds/{secret}.rss"))
        for tool in ("list_web_feeds", "get_web_feed_items", "export_opml"):
            call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool}}
            answers.append(client.post("/me/mcp", json=call, headers=self.headers))
        assert {answer.status_code for answer in answers} == {200}, answers
        assert not any(answer.json["result"].get("isError") for answer in answers[-3:])
        answers.append(client.get("/v1/web-feeds/preview", query_string={"url": previewed}))
        answers.append(client.get("/search", query_string={"q": previewed}, follow_redirects=True))
        return "".join(answer.text for answer in answers)
