"""Heuristics that tell a section's own feed from the whole site's. Pure functions."""

import re
from urllib.parse import unquote

from app.parsing.page import FeedLink, Page
from app.parsing.text import word_set
from app.protocol.urls import host_of, origin_of, publisher_of

SITE_WIDE = "The hub found no feed for just the page that was given. This one seems to be the whole site’s."

_GENERIC_SEGMENTS = word_set("atom default feed feeds home index rss rss2")
_LISTING_SEGMENTS = word_set(
    "author authors c categories category collection collections label r releases section sections series t "
    "tag tags topic topics u user"
)
_ENDING = re.compile(r"(?:/page/\d++/?|\.[a-z]{3,5}+)$")
_PARAMETER = re.compile(r"[?&]((?:author|cat|category|category_name|tag)=[^&]++)")


def rank_links(links: list[FeedLink], page: str) -> list[FeedLink]:
    """Sort feed links: the section's own, then the nearest by path, then in page order. Comments go last."""
    path = _path(page)

    def distance(link: FeedLink) -> tuple[bool, bool, bool, int]:
        folder = _folder(link.url)
        depth = len(folder) if folder == path[: len(folder)] else 0
        in_url, in_title = url_names_section(link.url, page), title_names_section(link, page)
        return link.is_comments, not in_url, not in_title, -depth

    return sorted(links, key=distance)


def visible_on_site(page: Page) -> list[FeedLink]:
    """The page's visible feed links to its own site, ranked. Links to other sites may be a blogroll."""
    site = f".{publisher_of(page.url)}"
    links = [link for link in page.visible if f".{host_of(link.url)}".endswith(site) and not link.is_comments]
    return rank_links(links, page.url)


def named_feed(page: Page) -> str | None:
    """The address of the best feed that the page links to."""
    links = [link for link in rank_links(page.links, page.url) if not link.is_comments] or visible_on_site(
        page
    )
    return links[0].url if links else None


def is_listing(page: str) -> bool:
    """Whether the page is clearly a category, tag or similar listing, and not an article."""
    return not _LISTING_SEGMENTS.isdisjoint(_path(page)[-3:])


def may_be_section(page: str) -> bool:
    """Whether the path is like /sport/, in any language. An article's is longer, or has a number."""
    path = _path(page)
    return 0 < len(path) <= 2 and all(name.isalpha() for name in path)


def title_names_section(link: FeedLink, page: str) -> bool:
    """Whether the link's text contains the section's name."""
    path = _path(page)
    return bool(path) and _contains_words(link.title or "", path[-1])


def url_names_section(feed: str, page: str) -> bool:
    """Whether the feed's address contains the section's name."""
    path = _path(page)
    return bool(path) and _contains_words(unquote(feed.removeprefix(origin_of(feed))), path[-1])


def is_site_wide(asked: str, page: str, feed: str, site_url: str | None) -> bool:
    """Whether the feed covers more than the section that was asked for.

    `asked` led to `page`. They differ when a removed section redirects to the front page.
    """
    return is_wider(page, feed, site_url) or (is_listing(asked) and is_wider(asked, feed, site_url))


def is_wider(page: str, feed: str, site_url: str | None) -> bool:
    """Whether the feed covers more of the site than the page, judged by its site link, else its address."""
    if url_names_section(feed, page):
        return False
    if site_url and publisher_of(site_url) == publisher_of(page):
        home = _path(site_url)
    elif publisher_of(feed) == publisher_of(page):
        home = _folder(feed)
    else:
        return False
    path = _path(page)
    return len(home) < len(path) and (home == path[: len(home)] or bool(site_url and is_listing(page)))


def _path(url: str) -> list[str]:
    """The significant path segments, as in ["category", "bread"]."""
    address = unquote(url.removeprefix(origin_of(url))).lower()
    names = _ENDING.sub("", address.partition("?")[0]).split("/")
    return [name for name in names if name and name not in _GENERIC_SEGMENTS] + _PARAMETER.findall(address)


def _folder(feed: str) -> list[str]:
    folder, _, name = feed.partition("?")[0].rpartition("/")
    return _path(f"{folder}/" if "." in name else feed)


def _contains_words(text: str, name: str) -> bool:
    return f" {_words(name)} " in f" {_words(text)} "


def _words(text: str) -> str:
    return " ".join("".join(each if each.isalnum() else " " for each in text.lower()).split())
