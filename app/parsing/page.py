"""The feeds that a web page names with `<link rel="alternate">`."""

import re
from dataclasses import dataclass
from itertools import islice

from app.parsing.decoding import decode
from app.parsing.html_tags import TagFinder
from app.parsing.links import link
from app.parsing.model import MAX_HEADLINE
from app.parsing.text import line
from app.parsing.values import media_type

MAX_FEED_LINKS = 20
_MOST_TAGS = 5000

_FEED_TYPES = frozenset(
    f"application/{name}"
    for name in (
        "rss+xml",
        "atom+xml",
        "rdf+xml",
        "feed+json",
        "x-rss+xml",
        "x-atom+xml",
        "x.atom+xml",
        "rss",
    )
)
# These also label APIs, sitemaps and translations, so the link must look like a feed besides.
_VAGUE_TYPES = frozenset(("application/json", "application/xml", "text/xml", None))
_LOOKS_LIKE_FEED = re.compile(r"(?<![a-z])(?:feeds?|rss|atom|jsonfeed)(?![a-z])", re.I)
_NO_FEED = re.compile(r"/wp-json/|[?&]rest_route=|oembed", re.I)
_COMMENTS_ADDRESS = re.compile(r"(?<![a-z])comments?(?:[/.?]|-?(?:feed|rss|atom)|$)", re.I)
_COMMENTS_TITLE = re.compile(
    r"\bcomments?\b|\bkommentar(?:e|er|flöde)?\b|\bcommentaires\b|\bcoment[aá]rios\b|\bcommenti\b"
    r"|\breacties\b|комментари|コメント|评论",
    re.I,
)
_FEED_SCHEME = re.compile(r"^\s*+feed:(?:(?=https?:)|(?=//))", re.I)

_find_tags = TagFinder("link", "base")


@dataclass(frozen=True, slots=True)
class FeedLink:
    url: str
    title: str | None = None


def feed_links(body: bytes, url: str, content_type: str | None = None) -> list[FeedLink]:
    """The page's feeds in its own order, which puts the main one first, but with comment feeds last."""
    tags = list(islice(_find_tags(decode(body, content_type)), _MOST_TAGS))
    # The first `<base>` governs the whole page, links above it included.
    base = link(next((tag["href"] for name, tag in tags if name == "base" and "href" in tag), None), url)
    found: dict[str, FeedLink] = {}
    for name, tag in tags:
        if name == "link" and _names_a_feed(tag):
            address = link(_FEED_SCHEME.sub("", tag.get("href", "")), base or url)
            if address and not _NO_FEED.search(address):
                address = address.partition("#")[0]
                found.setdefault(address, FeedLink(address, line(tag.get("title"), MAX_HEADLINE)))
    return sorted(found.values(), key=_is_comments)[:MAX_FEED_LINKS]


def _names_a_feed(tag: dict[str, str]) -> bool:
    relations, kind = tag.get("rel", "").lower().split(), media_type(tag.get("type"))
    if "feed" in relations:
        return kind in _FEED_TYPES or kind in _VAGUE_TYPES
    if "alternate" not in relations or "stylesheet" in relations:
        return False
    if kind in _VAGUE_TYPES and not (kind is None and ("hreflang" in tag or "media" in tag)):
        return _LOOKS_LIKE_FEED.search(f"{tag.get('href', '')} {tag.get('title', '')}") is not None
    return kind in _FEED_TYPES


def _is_comments(feed: FeedLink) -> bool:
    path = feed.url.split("/", 3)[3]
    return bool(_COMMENTS_ADDRESS.search(path) or _COMMENTS_TITLE.search(feed.title or ""))
