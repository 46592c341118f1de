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
    article: Callable[[RawEntry], RawEntry] = articles.linked  # puts the article's address in `links`
    dated: bool = False  # an item's date is when it was shared, and not the article's
    own_tags: bool = False  # categories are the person's own words, and not the publisher's
    # What follows the program's own address in `url`. Nothing under that address is published.
    path: str | None = None
    proxied: re.Pattern[str] | None = None  # images that the program serves itself, under any name
    boilerplate: re.Pattern[str] | None = None  # what it adds to an item's text

    # Paging. A feed's own link to its next page is followed only where `follows_next` says so.
    size_parameter: str | None = None
    default_size: int | None = None  # None where it is not known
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
        " as RSS. API access must be on.",
        path="/api/query.php",
        size_parameter="nb",
        default_size=20,
        offset_parameter="offset",
    ),
    "ttrss": Kind(
        "Tiny Tiny RSS",
        "https://rss.example.org/public.php?op=rss&id=-2&key=KEY",
        "Open Published articles, or Starred articles, and press the feed icon above the headlines.",
        path="/public.php",
        proxied=re.compile(r"/public\.php\?op=cached"),
        boilerplate=re.compile(r"<div[^>]*>\s*Article note:.*", re.S),  # a note's end cannot be told
        size_parameter="limit",
        default_size=60,
        offset_parameter="offset",
    ),
    "linkding": Kind(
        "linkding",
        "https://links.example.org/feeds/shared?user=ada",
        "This is the feed of publicly shared bookmarks. Older versions ignore user= and give everyone’s.",
        dated=True,
        own_tags=True,
        path="/feeds/",
        size_parameter="limit",
        default_size=100,
        size=2000,
    ),
    "shaarli": Kind(
        "Shaarli",
        "https://links.example.org/feed/rss",
        "This is the public RSS feed. Add ?searchtags=TAG to share one tag only.",
        articles.bookmarked,
        dated=True,
        own_tags=True,
        path="/feed/",
        boilerplate=articles.SHAARLI_FOOTER,
        size_parameter="nb",
        default_size=50,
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
        boilerplate=re.compile(r"^[^<>:]{1,40}: ?(?:&lt;|<)? ?\d+ ?min\.?", re.I),  # the reading time
        default_size=50,
        follows_next=True,
    ),
    "mastodon": Kind(
        "Mastodon",
        "https://social.example.org/@ada.rss",
        "Add .rss to a profile’s address, or /tagged/TAG.rss for one hashtag. Posts with a link are shared.",
        articles.mentioned,
        dated=True,
        own_tags=True,
        size_parameter="limit",
        default_size=20,
        size=200,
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
