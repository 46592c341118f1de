"""Choosing a card's picture: https, and no tracking pixel, emoji or share button."""

import re
from collections.abc import Sequence
from itertools import islice

from app.parsing.html_tags import TagFinder
from app.parsing.links import link
from app.parsing.raw import Media
from app.parsing.values import whole_number

_SMALLEST = 49  # pixels a side; below that are counters, bullets and emoji
_THUMBNAIL = 150  # pixels wide, at most
_WIDE_ENOUGH = 600
_MOST_TRIED = 50

_NO_PICTURE = re.compile(
    r"""
    //(?:pixel|pixels|stats?|track|tracker|tracking|beacon|counter|analytics|ads?|pi)\.[^/.]++\.
    | feedburner\.com/~|feedproxy\.google\.com/~|feedsportal\.com/|feedblitz\.com/[~_]|feedpress\.(?:me|it)/
    | doubleclick\.net/|google-analytics\.com/|scorecardresearch\.com/|vgwort\.de/|pheedo\.com/
    | amazon-adsystem\.com/|assoc-amazon\.|statcounter\.com/|addtoany\.com/|cpx\.golem\.de/
    | medium\.com/_/stat|/tracker/|/emoji/|/smilies/|/emoticons?/|gravatar\.com/avatar|/flattr-badge
    | /favicon|/(?:twitter|facebook|linkedin|reddit|email|share|rss)[_-]?(?:icon|button|btn)|/share-?buttons?/
    | /(?:1x1|pixel|beacon|track|tracker)(?:[?]|$)|/(?:piwik|matomo)\.php|/paypal[^/]*+/.{0,30}/btn
    """,
    re.VERBOSE,
)
# Names that a real picture may have too, as "google-pixel.png" does. A stated width settles it.
_PIXEL_NAME = re.compile(
    r"[/_-](?:pixel|spacer|beacon|tracking|1x1|1px)\.(?:gif|png|php)"
    r"|[/_-](?:blank|clear|transparent|track|count)\.(?:gif|php)|/(?:blank|clear|transparent|track|count)\.png"
)
_IMAGE_FILE = re.compile(r"\.(?:jpe?g|png|gif|webp|avif)(?:[?#]|$)", re.I)
_STYLED_AWAY = re.compile(
    r"display\s*+:\s*+none|visibility\s*+:\s*+hidden|(?<![\w-])(?:width|height)\s*+:\s*+[01]px"
)
_DECORATION = re.compile(r"emoji|smiley|emoticon|avatar|latex")
# Lazy-loading scripts keep the real address aside, and a placeholder in `src`.
_SOURCES = ("data-src", "data-lazy-src", "data-original", "src")

_find_images = TagFinder("img", "video")


def is_image(media: Media) -> bool:
    kind = (media.medium or media.type or "").strip().lower()
    if kind.startswith(("image", "audio", "video")):
        return kind.startswith("image")
    return _IMAGE_FILE.search(media.url) is not None


def declared_image(media: Sequence[Media], base: str) -> tuple[str | None, bool]:
    """The first image that the feed names, or a later one where that is too small for a card.

    With it, whether it is larger than a thumbnail.
    """
    best, best_width = None, 0
    for candidate in islice(filter(is_image, media), _MOST_TRIED):
        url = _picture(candidate.url, candidate.base or base, candidate.width, candidate.height)
        width = whole_number(candidate.width) or _WIDE_ENOUGH
        if url and width > best_width:
            best, best_width = url, width
            if width >= _WIDE_ENOUGH:
                break
    return best, best_width > _THUMBNAIL


def inline_image(html: str, base: str) -> str | None:
    """The first picture in an article."""
    for name, tag in islice(_find_images(html), _MOST_TRIED):
        if _STYLED_AWAY.search(tag.get("style", "").lower()) or _DECORATION.search(tag.get("class", "")):
            continue
        sources = [tag.get("poster", "")] if name == "video" else [tag.get(key, "") for key in _SOURCES]
        sources += [first.rstrip(",") for first in tag.get("srcset", "").split(None, 1)[:1]]
        for source in sources:
            if source and (url := _picture(source, base, tag.get("width"), tag.get("height"))):
                return url
    return None


def https_image(source: str | None, base: str) -> str | None:
    if source and source.startswith("//"):
        source = f"https:{source}"
    url = link(source, base)
    return url if url and url.startswith("https:") else None


def _picture(source: str, base: str, width: str | None, height: str | None) -> str | None:
    for side in (width, height):
        pixels = whole_number(side and side.removesuffix("px"))
        if pixels is not None and pixels < _SMALLEST:
            return None
    url = https_image(source, base)
    if not url or _NO_PICTURE.search(url.lower()):
        return None
    return url if (whole_number(width) or 0) > _THUMBNAIL or not _PIXEL_NAME.search(url.lower()) else None
