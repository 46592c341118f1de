"""From whatever a person typed to an address that the hub may read. Pure functions."""

import re

from ada_url import URL

from app.fetch.errors import AddressRefusedError
from app.fetch.policy import target_of
from app.protocol.fields import quoted
from app.protocol.names import parse_address
from app.protocol.urls import MAX_URL_LENGTH, origin_of
from app.reading.errors import Fault, ReadingError

USUAL_PATHS = ("feed", "rss", "feed.xml", "rss.xml", "atom.xml", "index.xml", "feed.json")

_FEED_SCHEME = re.compile(
    r"^(?:feeds?|rss|itpc|pcast|podcast):(?://)?(?=https?:)|^(?:feeds?|rss|itpc|pcast|podcast):", re.I
)
_HAS_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.I)  # "host:443/" has none
_FEED_WORD = re.compile(r"(?<![a-z])(?:feeds?|rss2?|atom|rdf|xml|json)(?![a-z])|(?:rss|news|json)feed", re.I)
_SITE = re.compile(
    r"(?:[a-z]+:/*)*[^\s/@:.]+(?:\.[^\s/@:.]+)*\.[^\W\d_][\w-]+\.?(?::\d+)?(?:[/?#]\S*)?", re.I
)


def feed_address(typed: str) -> str:
    """The scheme may be missing; `http:` and `feed:` become https."""
    if parse_address(typed.strip()):
        mend = "Follow it as it is, or search for it to find their page."
        raise ReadingError(Fault.BAD_REQUEST, f"{quoted(typed)} names a person, not a site or feed. {mend}")
    text = _FEED_SCHEME.sub("", typed.strip().removeprefix("<").removesuffix(">"))
    if not _HAS_SCHEME.match(text):
        text = f"https://{text.lstrip('/')}"
    try:
        url = URL(text)
        if url.protocol == "http:":
            url.protocol = "https:"
        href = target_of(url.href).href
    except ValueError:
        raise ReadingError(Fault.BAD_REQUEST, f"{quoted(typed)} is not a web address.") from None
    except AddressRefusedError as error:
        raise ReadingError(Fault.BAD_REQUEST, f"{quoted(typed)} cannot be read: {error}.") from error
    return href


def looks_like_feed(href: str) -> bool:
    """Whether its path or query says so, as in /feed, /index.xml or ?format=rss."""
    return bool(_FEED_WORD.search(href.split("/", 3)[3]))


def usual_addresses(page: str) -> list[str]:
    """Where a page's feed is likely to be: in the page's own folder, then at the top of its site."""
    address = page.partition("?")[0]
    names_a_file = "." in address.split("/", 3)[3].rpartition("/")[2]
    folder = address.rpartition("/")[0] if names_a_file else address.rstrip("/")
    return [f"{base}/{path}" for base in dict.fromkeys((folder, origin_of(page))) for path in USUAL_PATHS]


def looks_like_address(typed: str) -> bool:
    """Whether a search is for a site rather than for words."""
    return len(typed) <= MAX_URL_LENGTH and bool(_SITE.fullmatch(typed))
