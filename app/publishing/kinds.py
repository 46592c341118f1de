"""The programs that shares can be read from. To add one, add a row, and a fixture to its test."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from app.parsing.raw import RawEntry
from app.publishing import articles


@dataclass(frozen=True)
class Kind:
    label: str
    example: str  # of `url`
    where: str  # how a person finds theirs
    # Puts the article's address in `links`, and takes out what the program added to its text.
    article: Callable[[RawEntry], RawEntry] = articles.linked
    has_notes: bool = False  # an item that names no article is usual, and not worth reporting
    dated: bool = False  # an item's date is when it was shared, and not the article's
    own_tags: bool = False  # categories are the person's own words, and not the publisher's
    # What follows the program's own address in `url`. Nothing under that address is published.
    path: str | None = None
    proxied: re.Pattern[str] | None = None  # images that the program serves itself, under any name
    address: re.Pattern[str] | None = None  # gives the program away when the file calls it a plain feed

    # Paging. A feed's own link to its next page is followed only where `follows_next` says so.
    size_parameter: str | None = None
    default_size: int | None = None  # for a server that may give no more, whatever is asked
    size: int | str = 100  # what to ask for, unless `url` says
    offset_parameter: str | None = None
    follows_next: bool = False


MINIFLUX = "miniflux"

KINDS = {
    MINIFLUX: Kind(
        "Miniflux",
        "http://127.0.0.1:8080",
        "The address is Miniflux’s own. Each person makes a key under Settings, API Keys.",
        own_tags=True,
        path="/v1/",
        proxied=re.compile(r"/proxy/[\w=-]+/[\w=-]+$"),
    ),
    "freshrss": Kind(
        "FreshRSS",
        "https://rss.example.org/api/query.php?user=ada&t=TOKEN&f=rss",
        "Open Favourites or a label, with read articles shown. Bookmark it as a user query, and share that"
        " as RSS. API access must be on, under Administration, Authentication.",
        path="/api/query.php",
        address=re.compile(r"/api/query\.php\?"),
        size_parameter="nb",
        default_size=20,
        offset_parameter="offset",
    ),
    "ttrss": Kind(
        "Tiny Tiny RSS",
        "https://rss.example.org/public.php?op=rss&id=-2&key=KEY",
        "Open Published articles, or Starred articles, and press the feed icon above the headlines.",
        articles.without_note,
        path="/public.php",
        proxied=re.compile(r"/public\.php\?op=cached"),
        address=re.compile(r"/public\.php\?(?:.*&)?op=rss\b"),
        size_parameter="limit",
        default_size=60,
        offset_parameter="offset",
    ),
    "linkding": Kind(
        "linkding",
        "https://links.example.org/feeds/shared?user=ada",
        "This is the feed of one person’s shared bookmarks. Under Settings, General, they turn on both"
        " Enable bookmark sharing and Enable public bookmark sharing.",
        articles.in_plain_text,
        own_tags=True,
        path="/feeds/",
        address=re.compile(r"/feeds/(?:shared|[0-9a-f]{40}/(?:all|unread|shared))(?:\?|$)"),
        size_parameter="limit",
        size=2000,
    ),
    "shaarli": Kind(
        "Shaarli",
        "https://links.example.org/feed/rss",
        "This is the public RSS feed. Add ?searchtags=TAG to share one tag only.",
        articles.bookmarked,
        has_notes=True,
        dated=True,
        own_tags=True,
        path="/feed/",
        size_parameter="nb",
        size="all",
    ),
    "wallabag": Kind(
        "Wallabag",
        "https://read.example.org/feed/ada/TOKEN/starred",
        "Make a token under Config, Feeds, and copy the link of the starred feed.",
        articles.saved_from,
        own_tags=True,
        path="/feed/",
        proxied=re.compile(r"/assets/images/\w/\w/\w{8}/"),
        address=re.compile(r"/feed/[^/]+/\w{8,}/(?:starred|unread|archive|all)$"),
        follows_next=True,
    ),
    "mastodon": Kind(
        "Mastodon",
        "https://social.example.org/@ada.rss",
        "Add .rss to a profile’s address, or /tagged/TAG.rss for one hashtag. Posts with a link are shared.",
        articles.mentioned,
        has_notes=True,
        dated=True,
        own_tags=True,
    ),
    "feed": Kind(
        "Any feed",
        "https://blog.example.org/links.xml",
        "Any RSS, Atom or JSON Feed, such as a link blog or Feedbin’s starred feed.",
        articles.external,
        dated=True,
        own_tags=True,
        follows_next=True,
    ),
}
