"""feedparser, for feeds whose elements are nested wrongly: it reads a field wherever it stands.

It is given only mended XML, so it sees no DOCTYPE, and every prefix is the one it expects.
"""

import io
import re
from typing import Any

from app.parsing.html_text import Markup
from app.parsing.links import link
from app.parsing.model import FeedFormat
from app.parsing.raw import Link, Media, RawEntry, RawFeed, Text
from app.parsing.rescue_limits import is_too_costly, without_categories
from app.parsing.xml_alert import FIELDS

# feedparser keeps only the last of these.
_SKIPPED_HOUR = re.compile(r"<hour>([^<]*+)")
_SKIPPED_DAY = re.compile(r"<day>([^<]*+)")


def rescue(source: str, format: FeedFormat, url: str) -> RawFeed | None:
    """None when the document is too large for feedparser, or defeats it."""
    if is_too_costly(source):
        return None
    import feedparser  # slow to import, and seldom needed

    try:
        # A stream, since feedparser would open a file or an address named by plain bytes. It is not
        # told the feed's address, against which it would resolve ids as well as links.
        parsed = feedparser.parse(
            io.BytesIO(without_categories(source).encode()),
            response_headers={"content-type": "application/xml; charset=utf-8"},
            sanitize_html=False,
            resolve_relative_uris=False,
        )
    except Exception:  # it documents none, and raises many kinds
        return None
    feed = dict(parsed.feed)
    image = feed["image"] if isinstance(feed.get("image"), dict) else {}
    icons = _string(feed, "icon"), _string(image, "href"), _string(feed, "logo")
    return RawFeed(
        format,
        entries=[_entry(dict(entry), format, url) for entry in parsed.entries],
        titles=_texts([feed.get("title_detail")], "unknown", format, url),
        descriptions=_texts([feed.get("subtitle_detail"), feed.get("summary_detail")], "html", format, url),
        rights=_texts([feed.get("rights_detail")], "html", format, url),
        links=_pages(feed),
        icons=[(icon, None) for icon in icons if icon],
        authors=_authors(feed) if format == "atom" else [],
        moved_to=_string(feed, "itunes_new-feed-url"),
        language=_string(feed, "language"),
        ttl=_string(feed, "ttl"),
        skip_hours=_SKIPPED_HOUR.findall(source),
        skip_days=_SKIPPED_DAY.findall(source),
    )


def _entry(entry: dict[str, Any], format: FeedFormat, url: str) -> RawEntry:
    alert = {field: text for field in (*FIELDS, "areadesc") if (text := _string(entry, f"cap_{field}"))}
    return RawEntry(
        id=_string(entry, "id"),
        titles=_texts([entry.get("title_detail")], "unknown", format, url),
        links=_pages(entry),
        permalink=entry.get("link") if entry.get("guidislink") or format == "rdf" else None,
        bodies=_texts([entry.get("summary_detail"), *entry.get("content", ())], "html", format, url),
        dates=[date for key in ("published", "created", "updated") if (date := _string(entry, key))],
        rights=_texts([entry.get("rights_detail")], "html", format, url),
        authors=_authors(entry),
        media=_media(entry),
        duration=_string(entry, "itunes_duration"),
        alert=[alert] if alert else (),
        original=(_string(entry, "reader_original") or "").strip(),
        shared_at=_string(entry, "reader_sharedat"),
    )


def _string(found: dict[str, Any], key: str) -> str | None:
    """An unknown element's text. feedparser gives its attributes instead, when it has any."""
    value = found.get(key)
    return value if isinstance(value, str) else None


def _texts(details: list[Any], markup: Markup, format: FeedFormat, url: str) -> list[Text]:
    texts: list[Text] = []
    for detail in filter(None, details):
        if format == "atom":
            markup = "html" if "html" in (detail.get("type") or "") else "unknown"
        texts.append((detail.get("value") or "", markup, link(detail.get("base"), url)))
    return texts


def _pages(found: dict[str, Any]) -> list[Link]:
    pages = [each for each in found.get("links", ()) if each.get("rel") == "alternate"]
    pages.sort(key=lambda each: "html" not in (each.get("type") or "html"))
    return [(each.get("href") or "", None) for each in pages]


def _authors(found: dict[str, Any]) -> list[str]:
    return [author.get("name") or "" for author in found.get("authors", ())]


def _media(entry: dict[str, Any]) -> list[Media]:
    attached = [each for each in entry.get("links", ()) if each.get("rel") == "enclosure"]
    found = [Media(each.get("href") or "", each.get("type"), attached=True) for each in attached]
    for key, medium in (("media_content", None), ("media_thumbnail", "image")):
        for file in entry.get(key, ()):
            details = (file.get(name) for name in ("duration", "width", "height"))
            found.append(
                Media(file.get("url") or "", file.get("type"), medium or file.get("medium"), *details)
            )
    if isinstance(image := entry.get("image"), dict):
        found.append(Media(image.get("href") or "", medium="image"))
    return found
