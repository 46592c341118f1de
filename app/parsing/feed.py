"""Bytes to cards, whatever the feed's format and however it is served."""

import re

from app.parsing.allowance import start_document
from app.parsing.assembly import assemble
from app.parsing.decoding import decode
from app.parsing.json_feed import read_json
from app.parsing.model import Feed, ParseError
from app.parsing.raw import RawFeed
from app.parsing.rescue import rescued_entries
from app.parsing.sniffing import find_root, refuse_binary
from app.parsing.xml_feed import read_xml
from app.parsing.xml_mending import mend
from app.parsing.xml_tree import has_costly_namespaces

_JSON_START = re.compile(r"""[\s\ufeff]*+(?=\{\s*+["}]|\[\s*+[\[{"\]])""")


def parse_feed(body: bytes, url: str, content_type: str | None = None, *, cut: bool = False) -> Feed:
    """The feed read from `url`, a serialised address. `cut` says that reading stopped at the size limit.

    Raises WebPageError for an HTML page, and ParseError for anything else that is no feed.
    """
    raw, truncated = read_raw(body, url, content_type, cut=cut)
    feed = assemble(raw, url)
    feed.truncated = truncated
    return feed


def read_raw(
    body: bytes, url: str, content_type: str | None = None, *, cut: bool = False
) -> tuple[RawFeed, bool]:
    """The feed as its publisher wrote it, and whether it ends early. It raises as `parse_feed` does."""
    refuse_binary(body, "a feed")
    start_document()
    text = decode(body, content_type)
    if opening := _JSON_START.match(text):
        if cut:
            raise ParseError("it is JSON too large to read")
        return read_json(text[opening.end() :]), False
    if '"https://jsonfeed.org/version/' in text[:200] and not text.lstrip().startswith("<"):
        raise ParseError("it is a JSON Feed with other text ahead of its opening brace")
    raw, ended_early = _read_any_xml(text, url)
    return raw, cut or ended_early


def _read_any_xml(text: str, url: str) -> tuple[RawFeed, bool]:
    format, start = find_root(text)
    source = text[start:]
    raw = None if has_costly_namespaces(source) else read_xml(source, format, url)
    if raw and (raw.items or not _has_items(source)):
        return raw, False
    mended, truncated = mend(source, format)
    if not mended:
        raise ParseError("it is a feed that breaks off in its first tag")
    if (raw := read_xml(mended, format, url)) is None:
        raise ParseError("it is XML too broken to read")
    if not raw.items and _has_items(mended):
        raw.items, raw.read = rescued_entries(mended), lambda entry: entry
    return raw, truncated


def _has_items(source: str) -> bool:
    return "</item>" in source or "</entry>" in source
