"""A reader server's side of the protocol: the documents and feeds that it publishes."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self
from xml.sax.saxutils import escape, quoteattr

from app.demo.loopback import LoopbackWeb
from app.protocol.article_key import article_key
from app.protocol.profile import profile_url
from app.protocol.record import record_url
from app.protocol.roster import roster_url
from app.protocol.times import timestamp

_NAMESPACES = 'xmlns:reader="https://gghc.tools/ns/reader/1" xmlns:media="http://search.yahoo.com/mrss/"'


@dataclass(frozen=True)
class Shared:
    url: str
    at: datetime | None = None
    title: str = "A story"
    excerpt: str | None = None
    image_url: str | None = None

    def as_item(self, folder: str) -> str:
        parts = [
            f"<title>{escape(self.title)}</title>",
            f"<link>{folder}/story/{article_key(self.url)}.html</link>",
            f"<reader:original>{escape(self.url)}</reader:original>",
            f"<reader:sharedAt>{timestamp(self.at)}</reader:sharedAt>" if self.at else None,
            self.excerpt and f"<description>{escape(f'<p>{escape(self.excerpt)}</p>')}</description>",
            self.image_url and f"<media:thumbnail url={quoteattr(self.image_url)}/>",
        ]
        return f"<item>{''.join(filter(None, parts))}</item>"


class ReaderServer:
    """Edit `record`, `profile` or `roster` freely, then `publish`."""

    def __init__(self, web: LoopbackWeb, name: str, shares_url: str | None = None) -> None:
        self.web, self.name = web, name
        self.shares_url = shares_url or f"https://shares.{name}"
        common = {"version": 1, "server": name}
        asking = {"listed": True, "sharesUrl": self.shares_url, "requestedAt": "2026-10-12T00:00:00.000Z"}
        self.record: dict[str, Any] = common | asking
        self.profile: dict[str, Any] = common | {"name": name.partition(".")[0].title()}
        self.roster: dict[str, Any] = common | {"users": {}}
        self.record_url = record_url(name)
        self.profile_url, self.roster_url = profile_url(self.shares_url), roster_url(self.shares_url)
        self.publish()

    def publish(self) -> Self:
        self.web.serve(self.record_url, self.record)
        self.web.serve(self.profile_url, self.profile)
        self.web.serve(self.roster_url, self.roster)
        return self

    def go_down(self) -> None:
        for url in (self.record_url, self.profile_url, self.roster_url):
            self.web.serve(url, status=502)

    def person(self, handle: str) -> dict[str, Any]:
        entry: dict[str, Any] = self.roster["users"].setdefault(
            handle, {"displayName": handle.title(), "feeds": []}
        )
        return entry

    def feed_url(self, handle: str, basename: str = "saved") -> str:
        return f"{self.shares_url}/shares/{handle}/{basename}.xml"

    def write_feed(
        self, handle: str, *shares: Shared, basename: str = "saved", title: str | None = None
    ) -> None:
        """Serve a feed and add it to the roster, which is not published again."""
        url, person = self.feed_url(handle, basename), self.person(handle)
        title = title or f"{person['displayName']}’s {basename} stories"
        if all(feed["basename"] != basename for feed in person["feeds"]):
            person["feeds"].append({"basename": basename, "title": title, "xml": url})
        items = "".join(share.as_item(url.rpartition("/")[0]) for share in shares)
        channel = f"<channel><title>{escape(title)}</title>{items}</channel>"
        self.web.serve(url, f'<rss version="2.0" {_NAMESPACES}>{channel}</rss>')

    def share(self, handle: str, *shares: Shared, basename: str = "saved") -> Self:
        self.write_feed(handle, *shares, basename=basename)
        return self.publish()
