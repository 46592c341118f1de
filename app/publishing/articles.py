"""Where each kind of feed keeps the address of the article that an item is about."""

import re
from dataclasses import replace

from lxml import html

from app.parsing.raw import RawEntry
from app.parsing.text import unescape, xml_safe

# Its words are translated, so it is known by its shape.
SHAARLI_FOOTER = re.compile(r"""<br ?/?>\s*(?:&#8212;|&mdash;|—) <a href="([^"]*)"[^<>]*>[^<>]*</a>\s*$""")
_SHAARLI_PAGE = re.compile(r"/shaare/[\w-]+/?$")
_WALLABAG_PAGE = re.compile(r"/view/\d+$")
_NO_ARTICLE = {"mention", "hashtag"}


def linked(entry: RawEntry) -> RawEntry:
    return entry


def external(entry: RawEntry) -> RawEntry:
    """A link blog's item has a page of its own, and names the article beside it."""
    return replace(entry, links=[*entry.external, *entry.links])


def bookmarked(entry: RawEntry) -> RawEntry:
    """Shaarli links to the article and footnotes its own page, or the other way round. A note has none."""
    footers = (SHAARLI_FOOTER.search(text) for text, _, _ in entry.bodies)
    links = [*entry.links, *((unescape(footer[1]), None) for footer in footers if footer)]
    # Before 0.12, its own pages were addressed as /?AbC123.
    own = entry.id if entry.id and "/?" in entry.id else None
    elsewhere = [link for link in links if link[0] != own and not _SHAARLI_PAGE.search(link[0])]
    return replace(entry, links=elsewhere, permalink=None)


def saved_from(entry: RawEntry) -> RawEntry:
    """Wallabag links to the article and to its own copy, under relations that differ between versions."""
    links = sorted([*entry.links, *entry.via], key=lambda link: bool(_WALLABAG_PAGE.search(link[0])))
    return replace(entry, links=links)


def mentioned(entry: RawEntry) -> RawEntry:
    """A post's first link that is no mention, hashtag or quoted post. The rest of the post is its text."""
    page = html.document_fromstring(f"<body><div>{xml_safe(entry.bodies[0][0]) if entry.bodies else ''}")
    post: html.HtmlElement = page.find("body")
    for quote in post.find_class("quote-inline"):
        quote.drop_tree()
    for anchor in post.iterfind(".//a[@href]"):
        if _NO_ARTICLE.isdisjoint(anchor.classes) and not anchor.text_content().startswith(("@", "#")):
            if anchor.find_class("invisible") or anchor.text_content().startswith("http"):
                anchor.drop_tree()  # it only spells out the address
            text = html.tostring(post[0], encoding="unicode")
            links = [(anchor.get("href"), None)]
            return replace(entry, titles=(), links=links, bodies=[(text, "html", None)], media=())
    return replace(entry, links=(), permalink=None)
