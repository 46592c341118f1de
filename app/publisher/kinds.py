"""The programs that shares can be read from, and how to find the article in each one's entries.

To add a program, add a row to KINDS, a reader to the table in `api_sources`, and a fixture to its test.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from lxml import html

from app.parsing.cards import first_line
from app.parsing.model import MAX_REMARK, RawEntry
from app.parsing.text import plain_text, unescape, xml_safe

MINIFLUX = "miniflux"

# The footer's text is translated, so it is matched by its markup.
_SHAARLI_FOOTER = re.compile(r"""<br ?/?>\s*(?:&#8212;|&mdash;|—) <a href="([^"]*)"[^<>]*>[^<>]*</a>\s*$""")
_SHAARLI_PAGE = re.compile(r"/shaare/[\w-]+/?$")
_WALLABAG_PAGE = re.compile(r"/view/\d+$")
# Such as "estimated reading time: 3 min", in any language. It runs straight into the article.
_WALLABAG_READING_TIME = re.compile(
    r"^[^<>:：。]{1,60}[:：。]\D{0,7}\d+ ?(?:min\.?|мин|хв|perc|λεπτ[όά]|분|分[钟鐘]?)"
    r"|^\s*+(?:[^<]|<[ \d]){0,70}(?=<[a-zA-Z!]|\s*$)"  # other wordings: all before the first tag
)
_WALLABAG_NO_TITLE, _WALLABAG_NO_TEXT = "No title found", "wallabag can't retrieve contents"
_TTRSS_NOTE = re.compile(r"\s*<div[^>]*>\s*Article note:")
_NON_ARTICLE_CLASSES = {"mention", "hashtag"}


def _unchanged(entry: RawEntry) -> RawEntry:
    return entry


def body_as_remark(entry: RawEntry) -> RawEntry:
    """Take an entry's body for the person's own words, which must not pass for the article's."""
    return replace(entry, remark=first_line(entry.bodies, MAX_REMARK), bodies=())


def _link_blog_article(entry: RawEntry) -> RawEntry:
    """Prefer the external link: a link blog's item has its own page, and names the article separately."""
    return replace(entry, links=[*entry.external, *entry.links])


def _linkding_article(entry: RawEntry) -> RawEntry:
    """Mark titles and bodies as plain text. linkding writes that, though RSS is assumed to hold HTML."""
    titles, bodies = (
        [(text, "text", base) for text, _, base in each] for each in (entry.titles, entry.bodies)
    )
    return replace(entry, titles=titles, bodies=bodies)  # type: ignore[arg-type]


def _ttrss_article(entry: RawEntry) -> RawEntry:
    """Separate the person's own note, which Tiny Tiny RSS puts before the article.

    A note may hold any HTML, so its end is found by looking for the text of the 100-character summary.
    """
    if not entry.bodies:
        return entry
    *summaries, (content, markup, base) = entry.bodies
    note = None
    if start := _TTRSS_NOTE.match(content):
        opening = _letters(summaries[0][0].removesuffix("...")) if summaries else ""
        tails = (content[end.end() :] for end in re.finditer("</div>", content))
        article = next((tail for tail in tails if opening and _letters(tail).startswith(opening)), "")
        words = content.removesuffix(article) if article else content.partition("</div>")[0]
        note, content = plain_text(words[start.end() :], "html", MAX_REMARK), article
    return replace(entry, bodies=[(content, markup, base), *summaries], remark=note)


def _letters(source: str) -> str:
    return "".join(filter(str.isalnum, plain_text(source, "html", 200)))[:40]


def _shaarli_article(entry: RawEntry) -> RawEntry:
    """Remove Shaarli's footer and the link to its own page. A note is left with no link.

    Shaarli links to the article and puts its own page in the footer, or the other way round.
    """
    footers = (_SHAARLI_FOOTER.search(text) for text, _, _ in entry.bodies)
    links = [*entry.links, *((unescape(footer[1]), None) for footer in footers if footer)]
    # Before 0.12, its own pages were addressed as /?AbC123.
    own = entry.id if entry.id and "/?" in entry.id else None
    elsewhere = [link for link in links if link[0] != own and not _SHAARLI_PAGE.search(link[0])]
    bodies = [(_SHAARLI_FOOTER.sub("", text), markup, base) for text, markup, base in entry.bodies]
    return replace(entry, links=elsewhere, permalink=None, bodies=bodies)


def _wallabag_article(entry: RawEntry) -> RawEntry:
    """Prefer the original article to Wallabag's copy, and remove Wallabag's own text.

    The link relations of the two differ between versions.
    """
    links = sorted([*entry.links, *entry.via], key=lambda link: bool(_WALLABAG_PAGE.search(link[0])))
    titles = [title for title in entry.titles if title[0].strip() != _WALLABAG_NO_TITLE]
    bodies = [
        (_WALLABAG_READING_TIME.sub("", text), markup, base)
        for text, markup, base in entry.bodies
        if _WALLABAG_NO_TEXT not in text[:200]
    ]
    return replace(entry, links=links, titles=titles, bodies=bodies)


def _mastodon_article(entry: RawEntry) -> RawEntry:
    """Take a post's first link that is not a mention, hashtag or quote. The rest is the remark."""
    page = html.document_fromstring(f"<body><div>{xml_safe(entry.bodies[0][0]) if entry.bodies else ''}")
    post: html.HtmlElement = page.find("body")
    for quote in post.find_class("quote-inline"):
        quote.drop_tree()
    for anchor in post.iterfind(".//a[@href]"):
        if _NON_ARTICLE_CLASSES.isdisjoint(anchor.classes) and not anchor.text_content().startswith(
            ("@", "#")
        ):
            if anchor.find_class("invisible") or anchor.text_content().startswith("http"):
                anchor.drop_tree()  # it only spells out the address
            text = html.tostring(post[0], encoding="unicode")
            links = [(anchor.get("href"), None)]
            remark = plain_text(text, "html", MAX_REMARK)
            return replace(entry, links=links, bodies=entry.bodies[1:], media=(), remark=remark)
    return replace(entry, links=(), permalink=None)


@dataclass(frozen=True)
class Kind:
    """A program that shares can be read from."""

    label: str
    example: str  # of `url`
    where: str  # instructions for finding the `url`
    # Puts the article's address in `links`, and takes out what the program added to its text.
    extract_article: Callable[[RawEntry], RawEntry] = _unchanged
    has_notes: bool = False  # an item that names no article is usual, and not worth reporting
    body_is_note: bool = False  # an item's text is the person's own, and not the article's
    public_remarks: bool = False  # their words were written for the public, so `notes` is not needed
    dated: bool = False  # an item's date is when it was shared, and not the article's
    own_tags: bool = False  # categories are the person's own words, and not the publisher's
    # What follows the program's own address in `url`. Nothing under that address is published.
    path: str | None = None
    proxied: re.Pattern[str] | None = None  # images that the program serves itself, under any name
    address: re.Pattern[str] | None = None  # recognises the program when the config says `feed`

    # Paging. A feed's own link to its next page is followed only where `follows_next` says so.
    size_parameter: str | None = None
    default_size: int | None = None  # for a server that may ignore the requested size
    size: int | str = 100  # the page size to request, unless `url` sets one
    offset_parameter: str | None = None
    follows_next: bool = False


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
        _ttrss_article,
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
        _linkding_article,
        body_is_note=True,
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
        _shaarli_article,
        body_is_note=True,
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
        _wallabag_article,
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
        _mastodon_article,
        public_remarks=True,
        has_notes=True,
        dated=True,
        own_tags=True,
    ),
    "feed": Kind(
        "Any feed",
        "https://blog.example.org/links.xml",
        "Any RSS, Atom or JSON Feed, such as a link blog or Feedbin’s starred feed.",
        _link_blog_article,
        public_remarks=True,
        dated=True,
        own_tags=True,
        follows_next=True,
    ),
}
