"""Detects a document's type from its first bytes, since Content-Type is often wrong."""

import re

from app.parsing.model import FeedFormat, ParseError, WebPageError
from app.parsing.text import HTML_TAGS

_SIGNATURES = {
    "a PNG image": rb"\x89PNG",
    "a JPEG image": rb"\xff\xd8\xff",
    "a GIF image": rb"GIF8[79]a",
    "a WebP image": rb"RIFF....WEBP",
    "an AVIF or HEIC image": rb"....ftyp(?:avi|hei)",
    "an icon": rb"\0\0\x01\0",
    "a PDF document": rb"%PDF-",
    "a ZIP archive": rb"PK\x03\x04",
    "a gzip archive": rb"\x1f\x8b",
    "an audio file": rb"ID3|OggS|fLaC|RIFF....WAVE|\xff[\xfb\xf3\xf2]|....ftypM4A",
    "a video file": rb"....ftyp|\x1aE\xdf\xa3",
    "a calendar": rb"BEGIN:VCALENDAR",
    "a playlist": rb"#EXTM3U",
}
_SIGNATURE = re.compile(b"|".join(b"(%s)" % pattern for pattern in _SIGNATURES.values()), re.S)

_FORMATS: dict[str, FeedFormat] = {"rss": "rss", "channel": "rss", "rdf": "rdf", "feed": "atom"}
_OTHER_ROOTS = {
    "opml": "an OPML list of feeds",
    "urlset": "a sitemap",
    "sitemapindex": "a sitemap",
    "svg": "an SVG image",
    "alert": "a single CAP alert",
    "entry": "a single Atom entry",
    "error": "an error message in XML",
}
_PAGE_ROOTS = frozenset(("html", "head", "body"))
_PAGE_TAGS = (HTML_TAGS | {"title"}) - {"svg"}

# Declarations are passed over one by one, so a DOCTYPE and its entities never reach a parser.
_PROLOG = re.compile(
    r"""<(?:!--.*?(?:-->|\Z)
        | (!doctype\s++html)
        | !(?:entity|attlist)(?>[^>"']++|"[^"]*+"|'[^']*+')*+
        | (?>[a-z_][\w.-]*+:)?+([a-z_][\w.-]*+)(?![^\s/>]))""",
    re.I | re.S | re.VERBOSE,
)
_MAX_STRAY_TAGS = 200
_CONTROL = re.compile("[\0-\x08\x0e-\x1a]")


def refuse_binary(body: bytes, wanted: str) -> None:
    """Raise ParseError if the body has the signature of a known file type, such as an image."""
    if (signature := _SIGNATURE.match(body)) and signature.lastindex:
        raise ParseError(f"it is {list(_SIGNATURES)[signature.lastindex - 1]}, not {wanted}")


def find_root(text: str) -> tuple[FeedFormat, int]:
    """The format of an XML feed and where its root element starts. Raises for anything else."""
    first = None
    for count, token in enumerate(_PROLOG.finditer(text)):
        name = "html" if token[1] else (token[2] or "").lower()
        if name in _FORMATS:
            return _FORMATS[name], token.start()
        first = first or name
        # Servers print their warnings ahead of a feed, in scraps of HTML. Anything else is another document.
        if name in _PAGE_ROOTS or (first and (first not in _PAGE_TAGS or count > _MAX_STRAY_TAGS)):
            break
    error = WebPageError if first in _PAGE_TAGS else ParseError
    raise error(wrong_type_reason(text, "a feed"))


def wrong_type_reason(text: str, wanted: str) -> str:
    """An error message that says what the document is instead of `wanted`."""
    opening = text.lstrip()[:1000]
    if not opening:
        return "it is empty"
    root = next((token[2] or "html" for token in _PROLOG.finditer(text) if token.lastindex), "").lower()
    if _CONTROL.search(opening):
        kind = "binary data"
    elif opening.startswith(("{", "[")):
        kind = "JSON"
    elif root in _PAGE_TAGS:
        kind = "a web page"
    elif root in _FORMATS:
        kind = "a feed"
    elif root or opening.startswith("<?xml"):
        kind = _OTHER_ROOTS.get(root, "some other kind of XML")
    else:
        kind = "plain text"
    return f"it is {kind}, not {wanted}"
