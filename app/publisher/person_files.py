"""Builds one person's feeds and HTML page."""

import re
import time
import unicodedata
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from app.protocol.documents import MAX_FEEDS
from app.protocol.urls import publisher_of
from app.publisher.config import Config, Person
from app.publisher.documents import FeedListing, rss_feed, rss_item
from app.publisher.history import History, source_ids
from app.publisher.shares import MAX_CATEGORIES, Share, public_tags, without_private_notes

SAVED = "saved"
SHARES_ON_PAGE = 100

Topics = dict[str, tuple[str, set[str]]]  # by basename, each as its name and its articles' keys


@dataclass
class Feed:
    listing: FeedListing
    shares: list[Share] = field(default_factory=list)  # newest first, and only those that fit
    content: bytes = b""


def build_feeds(config: Config, person: Person, history: History) -> list[Feed]:
    shares, topics = _gather(person, history)
    newest_first = sorted(shares.values(), key=lambda share: -(share.shared_at or 0))
    folder = f"{config.shares_url}/shares/{person.handle}"
    feeds = list_feeds(folder, person.about.name, newest_first, topics)
    write_feeds(folder, feeds)
    return feeds


def list_feeds(folder: str, name: str, newest_first: list[Share], topics: Topics) -> list[Feed]:
    """A person's feeds, under the address `folder`: `saved` first, and then one per topic, by name."""
    page_url = f"{folder}/{SAVED}.html"
    feeds = [
        Feed(FeedListing(SAVED, f"{name}’s saved stories", f"{folder}/{SAVED}.xml", page_url), newest_first)
    ]
    for basename, (topic, keys) in sorted(topics.items(), key=lambda pair: pair[1][0].casefold())[
        : MAX_FEEDS - 1
    ]:
        listing = FeedListing(basename, f"{name} · {topic}", f"{folder}/{basename}.xml")
        feeds.append(Feed(listing, [share for share in newest_first if share.key in keys]))
    return feeds


def write_feeds(folder: str, feeds: list[Feed]) -> None:
    """Give the feeds their content, and drop the shares that do not fit."""
    item = cache(rss_item)
    for feed in feeds:
        feed.content, count = rss_feed(feed.listing, f"{folder}/{SAVED}.html", map(item, feed.shares))
        feed.shares = feed.shares[:count]


def render_page(config: Config, person: Person, feeds: list[Feed], avatar_url: str | None) -> bytes:
    shares = feeds[0].shares
    return (
        _template()
        .render(
            server=config.about.name,
            person=person,
            avatar_url=avatar_url,
            feeds=[feed.listing for feed in feeds],
            shares=shares[:SHARES_ON_PAGE],
            older=len(shares[SHARES_ON_PAGE:]),
        )
        .encode()
    )


def day_of(share: Share) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(share.shared_at))


def _gather(person: Person, history: History) -> tuple[dict[str, Share], Topics]:
    """The shares by articleKey, and their topics."""
    shares: dict[str, Share] = {}
    topics: Topics = {}
    suffixes: dict[str, str] = {}  # a suffix per Miniflux server, since their category ids can collide
    sources = source_ids(person)
    for id, source in sources.items():
        source_shares = history.sources[id].shares if id in history.sources else []
        if source.topic:
            topics.setdefault(topic_basename(source.topic), (source.topic, set()))[1].update(
                share.key for share in source_shares
            )
        suffix = (
            suffixes.setdefault(source.url, f"-{len(suffixes) + 1}" if suffixes else "")
            if source.share
            else ""
        )
        for stored in source_shares:
            # Filtered here, so that a config change also applies to a failing source's items.
            tags = public_tags(source, stored.categories)[:MAX_CATEGORIES]
            share = without_private_notes(source, stored)._replace(categories=tags)
            if share.category_id is not None and share.categories:
                topics.setdefault(f"cat-{share.category_id}{suffix}", (share.categories[0], set()))[1].add(
                    share.key
                )
            first = shares.setdefault(share.key, share)
            if source.topic or first is not share:
                names = dict.fromkeys(filter(None, (source.topic, *first.categories, *share.categories)))
                shares[share.key] = first._replace(
                    categories=tuple(names)[:MAX_CATEGORIES], remark=first.remark or share.remark
                )
    # Fallback shares, for sources that have never been read.
    fallbacks = (snapshot.shares for id, snapshot in history.sources.items() if id not in sources)
    shares = {
        share.key: share._replace(categories=(), remark=None) for each in fallbacks for share in each
    } | shares
    return shares, topics


def topic_basename(topic: str) -> str:
    """A topic's basename. A name that a-z and digits cannot spell gets a hash, so C++ differs from C#."""
    name = unicodedata.normalize("NFC", topic).casefold()
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    words = re.findall("[a-z0-9]+", plain)
    mark = [] if words == name.split() else [sha256(name.encode()).hexdigest()[:6]]
    return "-".join(["tag", *words, *mark])


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("app.publisher", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    environment.filters.update(day=day_of, publisher=publisher_of)
    return environment.get_template("person.html")
