"""The entry point for parsing a feed: detects its format, and repairs its XML if needed.

feedparser is the last resort, for items in the wrong place for their format, such as Atom entries in RSS.
"""

import io
import re
from typing import Any

from app.parsing.budget import start_document
from app.parsing.cards import assemble
from app.parsing.date_order import DateSettler
from app.parsing.json_feed import read_json
from app.parsing.model import Feed, Media, ParseError, RawEntry, RawFeed
from app.parsing.sniffing import find_root, refuse_binary
from app.parsing.text import decode
from app.parsing.xml_feed import read_xml
from app.parsing.xml_repair import repair
from app.parsing.xml_tree import has_costly_namespaces

_JSON_START = re.compile(r"""[\s\ufeff]*+(?=\{\s*+["}]|\[\s*+[\[{"\]])""")

# These limits keep feedparser to about a second. The crawl shares a process with visitors.
_MAX_ELEMENTS, _MAX_REFERENCES = 15_000, 150_000
# feedparser takes quadratic time over people and categories, so these elements are renamed to unknown ones.
_COSTLY_TAG = re.compile(
    r"<(/?)(?>\w++:)?+(?=(?:author|category|contributor|creator|email|keywords|managingeditor|name|owner"
    r"|publisher|subject|tags|webmaster)[ >])"
)


def parse_feed(body: bytes, url: str, content_type: str | None = None, *, cut: bool = False) -> Feed:
    """Parse the feed from `url`, a serialised address. `cut` says that reading stopped at the size limit.

    Raises WebPageError for an HTML page, and ParseError for anything else that is not a feed.
    """
    raw, truncated = read_raw(body, url, content_type, cut=cut)
    feed = assemble(raw, url)
    feed.truncated = truncated
    return feed


def read_raw(
    body: bytes, url: str, content_type: str | None = None, *, cut: bool = False
) -> tuple[RawFeed, bool]:
    """The feed as its publisher wrote it, and whether it is truncated. Raises as `parse_feed` does."""
    refuse_binary(body, "a feed")
    start_document()
    text = decode(body, content_type)
    if opening := _JSON_START.match(text):
        if cut:
            raise ParseError("it is JSON too large to read")
        raw, ended_early = read_json(text[opening.end() :]), False
    elif '"https://jsonfeed.org/version/' in text[:200] and not text.lstrip().startswith("<"):
        raise ParseError("it is a JSON Feed with other text ahead of its opening brace")
    else:
        raw, ended_early = _read_any_xml(text, url)
    raw.read = DateSettler(raw).read
    return raw, cut or ended_early


def _read_any_xml(text: str, url: str) -> tuple[RawFeed, bool]:
    format, start = find_root(text)
    source = text[start:]
    raw = None if has_costly_namespaces(source) else read_xml(source, format, url)
    if raw and (raw.items or not _has_items(source)):
        return raw, False
    repaired, truncated = repair(source, format)
    if not repaired:
        raise ParseError("it is a feed that breaks off in its first tag")
    if (raw := read_xml(repaired, format, url)) is None:
        raise ParseError("it is XML too broken to read")
    if not raw.items and _has_items(repaired):
        raw.items, raw.read = _entries_by_feedparser(repaired), lambda entry: entry
    return raw, truncated


def _has_items(source: str) -> bool:
    return "</item>" in source or "</entry>" in source


def _entries_by_feedparser(source: str) -> list[RawEntry]:
    """The entries that feedparser finds; none if the document is too large or it fails.

    `source` must be repaired XML, so that feedparser sees no DOCTYPE and only the prefixes it expects.
    """
    if source.count("</") > _MAX_ELEMENTS or source.count("&") > _MAX_REFERENCES:
        return []
    import feedparser  # slow to import, and seldom needed

    try:
        # A stream, since feedparser would open a file or an address named by plain bytes.
        stream = io.BytesIO(_COSTLY_TAG.sub(r"<\1x-", source).encode())
        parsed = feedparser.parse(stream, sanitize_html=False, resolve_relative_uris=False)
    except Exception:  # it documents none, and raises many kinds
        return []
    return [_from_feedparser(dict(entry)) for entry in parsed.entries]


def _from_feedparser(entry: dict[str, Any]) -> RawEntry:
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
