"""Chooses a card's image: https only, and never a tracking pixel, emoji or share button."""

import re
from collections.abc import Sequence
from itertools import islice

from app.parsing.model import Media
from app.parsing.text import START_TAG, tokens
from app.parsing.values import link, whole_number
from app.protocol.urls import origin_of

_MIN_SIDE = 49  # pixels per side; smaller images are counters, bullets and emoji
_THUMBNAIL_WIDTH = 150  # pixels wide, at most
_CARD_WIDTH = 600
_MAX_IMAGES_TRIED = 50
_MAX_SRCSET_LENGTH = 20_000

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
# Names that a real picture may have too, as "google-pixel.png" does. A stated width decides.
_PIXEL_NAME = re.compile(
    r"""
    [/_-](?:pixel|spacer|beacon|tracking|1x1|1px)\.(?:gif|png|php)
    | [/_-](?:blank|clear|transparent|track|count)\.(?:gif|php) | /[a-z]{1,2}\.gif | /[a-z]{1,2}\.png\?
    | /(?:blank|clear|transparent|track|count|counter|open|impression|hit|dot|px|trans)\.(?:png|gif)
    | /(?:pixels?|beacons?|track|tracking|opens?|impressions?|counter)(?:\?|/(?!.*\.(?:jpe?g|webp|avif)$))
    """,
    re.VERBOSE,
)
# Nearly every picture has a size, alt text, or one of these in its address. A tracking pixel has none.
_PICTURE_SIGN = re.compile(
    r"jpe?g|png|webp|avif|svg|\.gif$|giphy|im(?:age|g)|photo|pic|media|thumb|upload|asset|attach|usercontent"
)
_IMAGE_FILE = re.compile(r"\.(?:jpe?g|png|gif|webp|avif)(?:[?#]|$)", re.I)
_HIDDEN_STYLE = re.compile(
    r"display\s*+:\s*+none|visibility\s*+:\s*+hidden|(?<![\w-])(?:width|height)\s*+:\s*+[01]px"
)
_DECORATION = re.compile(r"emoji|smiley|emoticon|avatar|latex")
_IMAGE_TAGS = ("img", "source", "video")
# Lazy-loading scripts keep the real address aside, and a placeholder in `src`.
_SOURCES = ("data-src", "data-lazy-src", "data-original", "data-srcset", "data-lazy-srcset", "src", "srcset")
# An address may hold commas, so only a space ends it (HTML, "parse a srcset attribute").
_CANDIDATE = re.compile(r"([^\s,]\S*+)(?:(?<=,)|\s*+(?:(\d{1,5})w)?[^,]*+)")
IMAGE_ATTRIBUTES = (*_SOURCES, "poster", "alt", "width", "height", "class", "style")


def is_image(media: Media) -> bool:
    kind = (media.medium or media.type or "").strip().lower()
    if kind.startswith(("image", "audio", "video")):
        return kind.startswith("image")
    return _IMAGE_FILE.search(media.url) is not None


def declared_image(media: Sequence[Media], feed_url: str) -> tuple[str | None, bool]:
    """The best image among an entry's media, and whether it is larger than a thumbnail.

    That is the default or first one, or a later one if that is too small for a card.
    """
    best, best_width = None, 0
    for each in islice(filter(is_image, media), _MAX_IMAGES_TRIED):
        url = https_image(each.url, each.base or feed_url, feed_url)
        width = _CARD_WIDTH if each.is_default else whole_number(each.width) or _CARD_WIDTH
        if url and width > best_width and _is_picture(url, each.width, each.height):
            best, best_width = url, width
            if width >= _CARD_WIDTH:
                break
    return best, best_width > _THUMBNAIL_WIDTH


def inline_image(html: str, base: str, feed_url: str) -> str | None:
    """The first picture in an article."""
    # Read the fallback for a lazy-loaded image, as a browser without scripts would.
    html = html.replace("<noscript", "<div")
    if "<picture" in html:  # whose `<img>` may be missing
        html = html.replace("</picture", "<img")
    tags = (each for each in tokens(html) if each.tag in _IMAGE_TAGS)
    sources: list[dict[str, str]] = []  # the `<source>` elements of a `<picture>` come before its `<img>`
    for token in islice((each for each in tags if each.type == START_TAG), _MAX_IMAGES_TRIED):
        tag = dict(token.attrs or ())
        if token.tag == "source":
            sources.append(tag | {"src": ""})
            continue
        sources, versions = [], [{"src": tag.get("poster", "")}] if token.tag == "video" else [tag, *sources]
        if _HIDDEN_STYLE.search(tag.get("style", "").lower()) or _DECORATION.search(tag.get("class", "")):
            continue
        is_presented = tag.get("alt") or "width" in tag or "height" in tag
        for key, value in [(key, each[key]) for key in _SOURCES for each in versions if key in each]:
            url = https_image(_best_candidate(value) if key.endswith("set") else value, base, feed_url)
            is_likely = url and (is_presented or key != "src" or _PICTURE_SIGN.search(url.lower()))
            if url and is_likely and _is_picture(url, tag.get("width"), tag.get("height")):
                return url
    return None


def https_image(source: str | None, base: str, feed_url: str) -> str | None:
    """An image's https address, or None. http is upgraded only on the feed's own host."""
    url = link(f"https:{source}" if source and source.startswith("//") else source, base)
    if url and not url.startswith("https:"):
        # A host that served the feed over https serves its images that way too.
        url = f"https{url[4:]}"
        is_own = origin_of(url).replace("//www.", "//") == origin_of(feed_url).replace("//www.", "//")
        return link(url) if is_own else None
    return url


def _best_candidate(srcset: str) -> str:
    """The narrowest image in a `srcset` that fills a card, or else the widest."""
    found = [
        (url.rstrip(","), int(width or _CARD_WIDTH))
        for url, width in _CANDIDATE.findall(srcset, 0, _MAX_SRCSET_LENGTH)
    ]
    return min(found, key=lambda each: (-min(each[1], _CARD_WIDTH), each[1]), default=("", 0))[0]


def _is_picture(url: str, width: str | None, height: str | None) -> bool:
    pixels_wide, pixels_high = (whole_number(side and side.removesuffix("px")) for side in (width, height))
    if any(side is not None and side < _MIN_SIDE for side in (pixels_wide, pixels_high)):
        return False
    is_wide = (pixels_wide or 0) > _THUMBNAIL_WIDTH
    return not _NO_PICTURE.search(url.lower()) and (is_wide or not _PIXEL_NAME.search(url.lower()))
