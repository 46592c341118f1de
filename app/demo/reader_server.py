"""A fake reader server, which publishes the protocol's documents and feeds on a `LoopbackWeb`."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from app.demo.loopback import LoopbackWeb
from app.protocol.article_key import article_key
from app.protocol.documents import profile_url, record_url, roster_url
from app.publisher import documents
from app.publisher.config import About
from app.publisher.documents import rss_feed, rss_item
from app.publisher.shares import Share


@dataclass(frozen=True)
class Shared:
    """An article that a person shares."""

    url: str
    at: datetime | None = None
    title: str = "A story"
    excerpt: str | None = None
    image_url: str | None = None
    categories: tuple[str, ...] = ()
    remark: str | None = None

    def as_item(self, folder: str) -> bytes:
        key, at = article_key(self.url) or "", int(self.at.timestamp()) if self.at else None
        share = Share(
            key, self.url, self.title, self.excerpt, self.image_url, self.categories, at, remark=self.remark
        )
        return rss_item(share, link=f"{folder}/story/{key}.html")


class ReaderServer:
    """Edit `record`, `profile` or `roster` freely, then call `publish`."""

    def __init__(self, web: LoopbackWeb, name: str, shares_url: str | None = None) -> None:
        self.web, self.name = web, name
        self.shares_url = shares_url or f"https://shares.{name}"
        self.record = documents.record_document(name, self.shares_url, "2026-10-12T00:00:00.000Z")
        self.profile = documents.profile_document(name, About(name.partition(".")[0].title()))
        self.roster = documents.roster_document(name, {})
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
        """The person's roster entry, created if it is missing."""
        entry: dict[str, Any] = self.roster["users"].setdefault(
            handle, documents.person_entry(About(handle.title()), [])
        )
        return entry

    def feed_url(self, handle: str, basename: str = "saved") -> str:
        return f"{self.shares_url}/shares/{handle}/{basename}.xml"

    def write_feed(
        self, handle: str, *shares: Shared, basename: str = "saved", title: str | None = None
    ) -> None:
        """Serve a feed and add it to the roster, without republishing the roster."""
        url, person = self.feed_url(handle, basename), self.person(handle)
        listing = documents.FeedListing(
            basename, title or f"{person['displayName']}’s {basename} stories", url
        )
        if all(feed["basename"] != basename for feed in person["feeds"]):
            person["feeds"].append(documents.feed_entry(listing))
        folder = url.rpartition("/")[0]
        self.web.serve(url, rss_feed(listing, f"{folder}/", (share.as_item(folder) for share in shares))[0])

    def share(self, handle: str, *shares: Shared, basename: str = "saved") -> Self:
        """Serve a feed and republish the roster."""
        self.write_feed(handle, *shares, basename=basename)
        return self.publish()
