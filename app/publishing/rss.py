"""Writing a shared feed: ordinary RSS 2.0, with the protocol's two elements."""

import time
from collections.abc import Iterable
from html import escape

from app.fetch.fetcher import MAX_FEED_BYTES
from app.parsing.model import MAX_ITEMS
from app.parsing.namespaces import ATOM, READER, VOCABULARIES
from app.parsing.text import xml_safe
from app.publishing.documents import FeedListing
from app.publishing.shares import Share

_NAMESPACES = f'xmlns:atom="{ATOM}" xmlns:media="{VOCABULARIES["media"][0]}" xmlns:reader="{READER}"'
# The names are English, as RSS requires, because Python leaves the locale for times as "C".
_DATES = "<pubDate>%a, %d %b %Y %H:%M:%S GMT</pubDate><reader:sharedAt>%Y-%m-%dT%H:%M:%SZ</reader:sharedAt>"
_END = b"</channel>\n</rss>\n"


def rss_item(share: Share, link: str | None = None) -> bytes:
    """`link` is the server's own copy of the article, if it keeps one."""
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
    if share.image_url:
        parts.append(f'<media:thumbnail url="{escape(share.image_url)}"/>')
    parts += [f"<category>{escape(name, False)}</category>" for name in share.categories]
    return f"<item>{xml_safe(''.join(parts))}</item>\n".encode()


def rss_feed(feed: FeedListing, page_url: str, items: Iterable[bytes]) -> tuple[bytes, int]:
    """The feed with as many of its first items as a hub will read, and how many those are."""
    title = escape(xml_safe(feed.title), False)
    head = (
        f'<?xml version="1.0" encoding="utf-8"?>\n<rss version="2.0" {_NAMESPACES}>\n<channel>\n'
        f"<title>{title}</title><link>{escape(page_url)}</link><description>{title}</description>\n"
        f'<atom:link rel="self" type="application/rss+xml" href="{escape(feed.xml_url)}"/>\n'
    ).encode()
    kept: list[bytes] = []
    room = MAX_FEED_BYTES - len(head) - len(_END)
    for item in items:
        room -= len(item)
        if room < 0 or len(kept) == MAX_ITEMS:
            break
        kept.append(item)
    return b"".join((head, *kept, _END)), len(kept)
