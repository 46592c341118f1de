"""Reads JSON Feed 1.0 and 1.1. A value of the wrong type counts as absent."""

import json
import re
from typing import Any

from app.parsing.model import Link, Media, ParseError, RawEntry, RawFeed, Text
from app.parsing.text import Markup
from app.protocol.fields import has_more_values

Object = dict[str, Any]

_MAX_VALUES = 400_000

# Feeds made from templates often end a list with a comma. Strings are matched only to pass over them.
_STRING_OR_LAST_COMMA = re.compile(r"""("(?>[^"\\]++|\\.)*+"?)|,(?=\s*+[\]}])""", re.S)


def read_json(source: str) -> RawFeed:
    if has_more_values(source, _MAX_VALUES):
        raise ParseError("it is JSON with far more values than a feed needs")
    try:
        feed = _load(source)
    except (ValueError, RecursionError) as error:
        raise ParseError("it is JSON that is broken or cut off") from error
    if not isinstance(feed, dict) or not _is_feed(feed):
        raise ParseError("it is JSON, but not a JSON Feed")
    return RawFeed(
        "json",
        items=_objects(feed, "items"),
        read=_entry,
        titles=_texts(feed, title="text"),
        descriptions=_texts(feed, description="text"),
        links=_links(feed, "home_page_url"),
        icons=_links(feed, "favicon", "icon"),
        authors=_authors(feed),
        next_page=_links(feed, "next_url"),
        expired=feed.get("expired") is True,
        language=_string(feed, "language"),
    )


def _load(source: str) -> object:
    # Numbers stay as written, since ids are often numeric; raw line breaks in strings are allowed.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
    try:
        return decoder.raw_decode(source)[0]
    except ValueError:
        return decoder.raw_decode(_STRING_OR_LAST_COMMA.sub(r"\1", source))[0]


def _is_feed(feed: Object) -> bool:
    if "jsonfeed.org" in (_string(feed, "version") or ""):
        return True
    return any("content_html" in item or "content_text" in item for item in _objects(feed, "items"))


def _entry(item: Object) -> RawEntry:
    media = [Media(url, medium="image") for url, _ in _links(item, "image", "banner_image")]
    for file in _objects(item, "attachments"):
        url, duration = _string(file, "url") or "", _string(file, "duration_in_seconds")
        media.append(Media(url, _string(file, "mime_type"), duration=duration, attached=True))
    tags = item.get("tags")
    return RawEntry(
        id=_string(item, "id"),
        titles=_texts(item, title="text"),
        links=_links(item, "url", "external_url"),
        permalink=_string(item, "id"),
        external=_links(item, "external_url"),
        categories=[tag for tag in tags if isinstance(tag, str)] if isinstance(tags, list) else (),
        bodies=_texts(item, summary="text", content_text="text", content_html="html"),
        dates=[date for key in ("date_published", "date_modified") if (date := _string(item, key))],
        authors=_authors(item),
        language=_string(item, "language"),
        media=media,
    )


def _string(parent: Object, key: str) -> str | None:
    value = parent.get(key)
    return value if isinstance(value, str) else None


def _objects(parent: Object, key: str) -> list[Object]:
    value = parent.get(key)
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def _texts(parent: Object, **keys: Markup) -> list[Text]:
    return [(text, markup, None) for key, markup in keys.items() if (text := _string(parent, key))]


def _links(parent: Object, *keys: str) -> list[Link]:
    return [(url, None) for key in keys if (url := _string(parent, key))]


def _authors(parent: Object) -> list[str]:
    people = _objects(parent, "authors") or _objects(parent, "author")
    names = [_string(person, "name") for person in people] or [_string(parent, "author")]
    return [name for name in names if name]
