"""feedparser, for a feed whose items stand where its format has none, such as Atom's entries in RSS.

It is given only mended XML, so it sees no DOCTYPE, and every prefix is the one it expects.
"""

import io
import re
from typing import Any

from app.parsing.raw import Media, RawEntry

# These keep it to about a second. The crawl shares a process with visitors.
_MOST_ELEMENTS, _MOST_REFERENCES = 15_000, 150_000
# It takes quadratic time over people and categories, unless they come under names that it does not know.
_COSTLY = re.compile(
    r"<(/?)(?>\w++:)?+(?=(?:author|category|contributor|creator|email|keywords|managingeditor|name|owner"
    r"|publisher|subject|tags|webmaster)[ >])"
)


def rescued_entries(source: str) -> list[RawEntry]:
    """There are none when the document is too large for feedparser, or defeats it."""
    if source.count("</") > _MOST_ELEMENTS or source.count("&") > _MOST_REFERENCES:
        return []
    import feedparser  # slow to import, and seldom needed

    try:
        # A stream, since feedparser would open a file or an address named by plain bytes.
        stream = io.BytesIO(_COSTLY.sub(r"<\1x-", source).encode())
        parsed = feedparser.parse(stream, sanitize_html=False, resolve_relative_uris=False)
    except Exception:  # it documents none, and raises many kinds
        return []
    return [_entry(dict(entry)) for entry in parsed.entries]


def _entry(entry: dict[str, Any]) -> RawEntry:
    def strings(*keys: str) -> list[str]:
        return [value.strip() for key in keys if isinstance(value := entry.get(key), str) and value]

    files = [each for each in entry.get("links", ()) if each.get("rel") == "enclosure"]
    return RawEntry(
        id="".join(strings("id")),
        titles=[(title, "unknown", None) for title in strings("title")],
        links=[(url, None) for url in strings("link")],
        bodies=[(text, "html", None) for text in strings("summary")],
        dates=strings("published", "updated"),
        authors=strings("x-creator", "x-name", "x-author")[:1],
        media=[Media(each.get("href") or "", each.get("type"), attached=True) for each in files],
        original="".join(strings("reader_original")),
        shared_at="".join(strings("reader_sharedat")),
    )
