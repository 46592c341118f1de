"""Small feeds for the parsing tests to vary."""

from app.parsing.feed import parse_feed
from app.parsing.model import Card, Feed

ADDRESS = "https://journal.example/posts/feed.xml"
NAMESPACES = {
    "atom": "http://www.w3.org/2005/Atom",
    "cap": "urn:oasis:names:tc:emergency:cap:1.2",
    "content": "http://purl.org/rss/1.0/modules/content/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "itunes": "http://www.itunes.com/dtds/podcast-1.0.dtd",
    "media": "http://search.yahoo.com/mrss/",
    "reader": "https://gghc.tools/ns/reader/1",
}
DECLARED = " ".join(f'xmlns:{prefix}="{namespace}"' for prefix, namespace in NAMESPACES.items())


def rss(inside: str) -> str:
    return f'<rss version="2.0" {DECLARED}><channel><title>Journal</title>{inside}</channel></rss>'


def atom(inside: str, attributes: str = "") -> str:
    return f'<feed xmlns="{NAMESPACES["atom"]}" {DECLARED} {attributes}><title>Journal</title>{inside}</feed>'


def item(extra: str = "", title: str = "Tides", link: str = "https://journal.example/tides") -> str:
    return f"<item><title>{title}</title><link>{link}</link>{extra}</item>"


def described(html: str) -> str:
    return rss(item(f"<description><![CDATA[{html}]]></description>"))


def read(document: str | bytes, content_type: str | None = None, cut: bool = False) -> Feed:
    body = document.encode() if isinstance(document, str) else document
    return parse_feed(body, ADDRESS, content_type, cut=cut)


def card(document: str | bytes) -> Card:
    [only] = read(document).cards
    return only
