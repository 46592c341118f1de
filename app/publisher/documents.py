"""Builds the protocol's three JSON documents, and shared feeds: RSS 2.0 with the protocol's two elements."""

import json
import time
from collections.abc import Iterable
from html import escape
from typing import NamedTuple

from app.fetch.fetcher import MAX_FEED_BYTES
from app.parsing.model import MAX_ITEMS
from app.parsing.text import xml_safe
from app.parsing.xml_tree import ATOM, NET, READER, VOCABULARIES
from app.protocol.fields import VERSION, JsonObject, without_none
from app.publisher.config import About
from app.publisher.shares import Share

_NAMESPACES = f'xmlns:atom="{ATOM}" xmlns:media="{VOCABULARIES["media"][0]}" xmlns:reader="{READER}"'
# The names are English, as RSS requires, because Python leaves the locale for times as "C".
_DATES = "<pubDate>%a, %d %b %Y %H:%M:%S GMT</pubDate><reader:sharedAt>%Y-%m-%dT%H:%M:%SZ</reader:sharedAt>"
_END = b"</channel>\n</rss>\n"


class FeedListing(NamedTuple):
    """A feed as the roster lists it."""

    basename: str
    title: str
    xml_url: str
    html_url: str | None = None


def encode_document(document: JsonObject) -> bytes:
    return json.dumps(document, ensure_ascii=False, indent=2).encode() + b"\n"


def record_document(
    server: str, shares_url: str | None, requested_at: str | None, listed: bool = True
) -> JsonObject:
    return without_none(
        version=VERSION, server=server, listed=listed, sharesUrl=shares_url, requestedAt=requested_at
    )


def profile_document(
    server: str,
    about: About,
    description: str | None = None,
    operator: str | None = None,
    avatar_url: str | None = None,
) -> JsonObject:
    own = without_none(name=about.name, description=description, operator=operator)
    return {"version": VERSION, "server": server} | own | _link_fields(about, avatar_url)


def roster_document(server: str, people: dict[str, JsonObject]) -> JsonObject:
    return {"version": VERSION, "server": server, "users": people}


def person_entry(
    about: About, feeds: list[FeedListing], bio: str | None = None, avatar_url: str | None = None
) -> JsonObject:
    own = without_none(displayName=about.name, bio=bio)
    return own | _link_fields(about, avatar_url) | {"feeds": list(map(feed_entry, feeds))}


def feed_entry(feed: FeedListing) -> JsonObject:
    return without_none(basename=feed.basename, title=feed.title, xml=feed.xml_url, html=feed.html_url)


def with_updated_at(document: JsonObject, updated_at: str) -> JsonObject:
    return {"version": VERSION, "server": document["server"], "updatedAt": updated_at} | document


def rss_item(share: Share, link: str | None = None) -> bytes:
    """One `<item>`. `link` is the address of the server's own copy of the article, if it keeps one."""
    url = escape(share.url, False)
    parts = [
        f"<title>{escape(share.title, False)}</title><link>{escape(link, False) if link else url}</link>",
        f'<guid isPermaLink="false">{share.key}</guid><reader:original>{url}</reader:original>',
    ]
    if share.shared_at is not None:
        parts.append(time.strftime(_DATES, time.gmtime(share.shared_at)))
    if share.excerpt:
        # Readers take a description for HTML, so its text is escaped for that and again for XML.
        parts.append(f"<description>&lt;p>{escape(escape(share.excerpt, False), False)}&lt;/p></description>")
    if share.remark:  # declared here, so that a feed with none is unchanged
        parts.append(f'<net:remark xmlns:net="{NET}">{escape(share.remark, False)}</net:remark>')
    if share.image_url:
        parts.append(f'<media:thumbnail url="{escape(share.image_url)}"/>')
    parts += [f"<category>{escape(name, False)}</category>" for name in share.categories]
    return f"<item>{xml_safe(''.join(parts))}</item>\n".encode()


def rss_feed(feed: FeedListing, page_url: str, items: Iterable[bytes]) -> tuple[bytes, int]:
    """The feed, with as many of `items` as a hub will read, and the number included."""
    title = escape(xml_safe(feed.title), False)
    head = (
        f'<?xml version="1.0" encoding="utf-8"?>\n<rss version="2.0" {_NAMESPACES}>\n<channel>\n'
        f"<title>{title}</title><link>{escape(page_url)}</link><description>{title}</description>\n"
        f'<atom:link rel="self" type="application/rss+xml" href="{escape(feed.xml_url)}"/>\n'
    ).encode()
    kept: list[bytes] = []
    bytes_left = MAX_FEED_BYTES - len(head) - len(_END)
    for item in items:
        bytes_left -= len(item)
        if bytes_left < 0 or len(kept) == MAX_ITEMS:
            break
        kept.append(item)
    return b"".join((head, *kept, _END)), len(kept)


def _link_fields(about: About, avatar_url: str | None) -> JsonObject:
    return without_none(website=about.website, links=list(about.links) or None, avatarUrl=avatar_url)
