"""Where each program keeps the address of an item's article, and what it adds to the article's text."""

import re
from dataclasses import replace

from lxml import html

from app.parsing.html_text import plain_text
from app.parsing.raw import RawEntry
from app.parsing.text import unescape, xml_safe

# Its words are translated, so it is known by its shape.
_SHAARLI_FOOTER = re.compile(r"""<br ?/?>\s*(?:&#8212;|&mdash;|—) <a href="([^"]*)"[^<>]*>[^<>]*</a>\s*$""")
_SHAARLI_PAGE = re.compile(r"/shaare/[\w-]+/?$")
_WALLABAG_PAGE = re.compile(r"/view/\d+$")
# Such as "estimated reading time: 3 min", in any language. It runs straight into the article.
_WALLABAG_READING_TIME = re.compile(
    r"^[^<>:：。]{1,60}[:：。]\D{0,7}\d+ ?(?:min\.?|мин|хв|perc|λεπτ[όά]|분|分[钟鐘]?)"
    r"|^\s*+(?:[^<]|<[ \d]){0,70}(?=<[a-zA-Z!]|\s*$)"  # in any other words, all before the first tag
)
_WALLABAG_NO_TITLE, _WALLABAG_NO_TEXT = "No title found", "wallabag can't retrieve contents"
_TTRSS_NOTE = re.compile(r"\s*<div[^>]*>\s*Article note:")
_NO_ARTICLE = {"mention", "hashtag"}


def linked(entry: RawEntry) -> RawEntry:
    return entry


def external(entry: RawEntry) -> RawEntry:
    """A link blog's item has a page of its own, and names the article beside it."""
    return replace(entry, links=[*entry.external, *entry.links])


def in_plain_text(entry: RawEntry) -> RawEntry:
    """linkding's words are plain text, though RSS's are taken for HTML."""
    titles, bodies = (
        [(text, "text", base) for text, _, base in each] for each in (entry.titles, entry.bodies)
    )
    return replace(entry, titles=titles, bodies=bodies)  # type: ignore[arg-type]


def without_note(entry: RawEntry) -> RawEntry:
    """Tiny Tiny RSS gives 100 characters as a summary, and then the article behind the person's own note.

    A note may hold any HTML, so its end is where the words of the summary begin.
    """
    if not entry.bodies:
        return entry
    *summaries, (content, markup, base) = entry.bodies
    if _TTRSS_NOTE.match(content):
        opening = _letters(summaries[0][0].removesuffix("...")) if summaries else ""
        rests = (content[end.end() :] for end in re.finditer("</div>", content))
        content = next((rest for rest in rests if opening and _letters(rest).startswith(opening)), "")
    return replace(entry, bodies=[(content, markup, base), *summaries])


def _letters(html: str) -> str:
    return "".join(filter(str.isalnum, plain_text(html, "html", 200)))[:40]


def bookmarked(entry: RawEntry) -> RawEntry:
    """Shaarli links to the article and footnotes its own page, or the other way round. A note has none."""
    footers = (_SHAARLI_FOOTER.search(text) for text, _, _ in entry.bodies)
    links = [*entry.links, *((unescape(footer[1]), None) for footer in footers if footer)]
    # Before 0.12, its own pages were addressed as /?AbC123.
    own = entry.id if entry.id and "/?" in entry.id else None
    elsewhere = [link for link in links if link[0] != own and not _SHAARLI_PAGE.search(link[0])]
    bodies = [(_SHAARLI_FOOTER.sub("", text), markup, base) for text, markup, base in entry.bodies]
    return replace(entry, links=elsewhere, permalink=None, bodies=bodies)


def saved_from(entry: RawEntry) -> RawEntry:
    """Wallabag links to the article and to its own copy, under relations that differ between versions."""
    links = sorted([*entry.links, *entry.via], key=lambda link: bool(_WALLABAG_PAGE.search(link[0])))
    titles = [title for title in entry.titles if title[0].strip() != _WALLABAG_NO_TITLE]
    bodies = [
        (_WALLABAG_READING_TIME.sub("", text), markup, base)
        for text, markup, base in entry.bodies
        if _WALLABAG_NO_TEXT not in text[:200]
    ]
    return replace(entry, links=links, titles=titles, bodies=bodies)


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
