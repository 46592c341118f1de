"""Reads a web page's feed links, icon and meta refresh."""

import re
from dataclasses import dataclass, field
from itertools import islice

from app.parsing.budget import start_document
from app.parsing.images import https_image
from app.parsing.model import MAX_HEADLINE
from app.parsing.text import END_TAG, TEXT, decode, line, tokens, word_set
from app.parsing.values import link, media_type

MAX_FEED_LINKS = 20
_MAX_TOKENS, _MAX_TAGS = 300_000, 5000

_FEED_TYPES = word_set("rss+xml atom+xml rdf+xml feed+json x-rss+xml x-atom+xml x.atom+xml rss")
# These also label APIs, sitemaps and translations, so the link must look like a feed besides.
_GENERIC_TYPES = ("json", "xml", "")
_FEED_WORD = re.compile(r"(?<![a-z])(?:feeds?|rss|atom|jsonfeed)(?![a-z])", re.I)
_FEED_ADDRESS = re.compile(r"^feed:|//feeds2?\.|(?:rss2?|[/.=](?:atom|feed))(?:/|\.\w{3,4})?(?:[?&]|$)", re.I)
_NO_FEED = re.compile(r"/wp-json/|[?&]rest_route=|oembed|=https?(?::|%3a)", re.I)
_COMMENTS_ADDRESS = re.compile(r"(?<![a-z])comments?(?:[/.?]|-?(?:feed|rss|atom)|$)", re.I)
_COMMENTS_TITLE = re.compile(
    r"\b(?:[ck]omm?ent(?!ary|ator)|reacties|yorum|hozzászól)|коммент|комент|σχολί|コメント|评论|留言|댓글",
    re.I,
)
_REFRESH = re.compile(r"""\s*+(\d{1,2})(?:\.\d*+)?[;,\s]++(?:url\s*+=\s*+)?["']?([^"']++)""", re.I)
# A video's page links to no feed, but its data names the channel.
_YOUTUBE_PAGE = re.compile(r"https://(?:\w++\.)?youtube\.com/")
_YOUTUBE_CHANNEL = re.compile(
    r'(?:"externalChannelId":|itemprop="channelId" content=)"(UC[\w-]{22})"', re.ASCII
)

Tag = dict[str, str]


@dataclass(frozen=True, slots=True)
class FeedLink:
    url: str
    title: str | None = None

    @property
    def is_comments(self) -> bool:
        path = self.url.split("/", 3)[3]
        return bool(_COMMENTS_ADDRESS.search(path) or _COMMENTS_TITLE.search(self.title or ""))


@dataclass(frozen=True, slots=True)
class Page:
    url: str
    links: list[FeedLink] = field(default_factory=list)  # named by `<link>`, with comment feeds last
    visible: list[FeedLink] = field(default_factory=list)  # `<a>` links that seem to lead to feeds
    icon: str | None = None
    refresh: str | None = None  # the target of a `<meta>` refresh


def read_page(body: bytes, url: str, content_type: str | None = None) -> Page:
    start_document()
    tags = _tags(html := decode(body, content_type))
    if _YOUTUBE_PAGE.match(url) and (channel := _YOUTUBE_CHANNEL.search(html)):
        feed = f"https://www.youtube.com/feeds/videos.xml?channel_id={channel[1]}"
        tags["link"].append({"rel": "alternate", "type": "application/atom+xml", "href": feed})
    # The first `<base>` governs the whole page, links above it included.
    base = link(next((tag["href"] for tag in tags["base"] if "href" in tag), None), url) or url
    icons = (tag.get("href") for tag in tags["link"] if {"icon", "apple-touch-icon"} & _relations(tag))
    refreshes = (tag for tag in tags["meta"] if tag.get("http-equiv", "").lower() == "refresh")
    refresh = _REFRESH.match(next(refreshes, {}).get("content", ""))
    return Page(
        url,
        _distinct(list(filter(_is_feed_link, tags["link"])), base),
        _distinct(list(filter(_is_feed_anchor, tags["a"])), base),
        next(filter(None, (https_image(icon, base, url) for icon in icons)), None),
        refresh and link(refresh[2], base),
    )


def _tags(html: str) -> dict[str, list[Tag]]:
    """The attributes of the relevant tags, by tag name. An `<a>` gets its text or alt text as its title."""
    tags: dict[str, list[Tag]] = {"a": [], "base": [], "link": [], "meta": []}
    anchor: Tag | None = None
    for token in islice(tokens(html), _MAX_TOKENS):
        if token.type == END_TAG:
            anchor = None if token.tag == "a" else anchor
        elif token.tag in tags and len(tags[token.tag]) < _MAX_TAGS:
            tags[token.tag].append(tag := dict(token.attrs or ()))
            anchor = tag if token.tag == "a" else anchor
        elif anchor is not None and not anchor.get("title"):
            words = token.data if token.type == TEXT else token.attr("alt")
            anchor["title"] = (words or "").strip() or anchor.get("aria-label", "")
    return tags


def _distinct(tags: list[Tag], base: str) -> list[FeedLink]:
    found: dict[str, FeedLink] = {}
    for tag in tags:
        address = link(tag.get("href", "").strip().removeprefix("feed:").partition("#")[0], base)
        if address and address not in found and not _NO_FEED.search(address):
            found[address] = FeedLink(address, line(tag.get("title"), MAX_HEADLINE))
    return sorted(found.values(), key=lambda feed: feed.is_comments)[:MAX_FEED_LINKS]


def _relations(tag: Tag) -> set[str]:
    return set(tag.get("rel", "").lower().split())


def _subtype(tag: Tag) -> str:
    return (media_type(tag.get("type")) or "").partition("/")[2]


def _is_feed_link(tag: Tag) -> bool:
    relations, kind = _relations(tag), _subtype(tag)
    if "feed" in relations:
        return kind in _FEED_TYPES or kind in _GENERIC_TYPES
    if "alternate" not in relations or "stylesheet" in relations:
        return False
    if kind in _GENERIC_TYPES and (kind or not ("hreflang" in tag or "media" in tag)):
        return _FEED_WORD.search(f"{tag.get('href', '')} {tag.get('title', '')}") is not None
    return kind in _FEED_TYPES


def _is_feed_anchor(tag: Tag) -> bool:
    label = tag.get("title", "").lower()
    # A longer label is a headline, and "feed" alone may be a verb.
    is_labelled = len(label.split()) <= 3 and _FEED_WORD.search(label) and not label.startswith("feed ")
    return bool(is_labelled or _subtype(tag) in _FEED_TYPES or _FEED_ADDRESS.search(tag.get("href", "")))
