"""From whatever a person typed to an address that the hub may read. Pure functions.

Feeds of the large platforms, whose pages name none or may not be searched.
"""

import re
from urllib.parse import unquote

from ada_url import URL

from app.feeds.errors import ErrorCode, FeedError
from app.feeds.official import is_weather_feed_host
from app.fetch.errors import AddressRefusedError
from app.fetch.policy import target_of
from app.protocol.fields import quoted
from app.protocol.urls import host_of, origin_of, parse_address

USUAL_PATHS = ("feed", "rss", "feed.xml", "rss.xml", "atom.xml", "index.xml", "feed.json")
USUAL_ENDINGS = ("/.rss", ".rss", ".atom")  # of a section's path

_FEED_SCHEME = re.compile(
    r"^(?:feeds?|rss|itpc|pcast|podcast):(?://)?(?=https?:)|^(?:feeds?|rss|itpc|pcast|podcast):", re.I
)
_HAS_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.I)  # "host:443/" has none
# A whole segment, as in /feed, /atom.php or /WarningsRSS; an extension; or a parameter, as in ?format=rss.
_FEED_SIGN = re.compile(
    r"""
    ^[^?]*?/(?:feeds?|atom|rdf|xml|json|(?:atom|json|news)_?feeds?|rss\w*+|\w*?rss\d?)
        (?:\.(?:php|aspx?|ashx|cgi|cfm|cms|jsp))?(?:[/?]|$)
    | ^[^?]*?\.(?:rss2?|atom|rdf|xml|json)/?(?:\?|$)
    | [?&](?:(?:feed|rss|atom)(?:[=&]|$)|(?!(?:q|s|query|search|tag)=)\w++=(?:feed|rss\d*+|atom)(?:&|$))
    """,
    re.I | re.VERBOSE,
)
_PAGE_NUMBER = re.compile(r"(?<=/)page/\d++/?$")
_PAGE_FILE = re.compile(r"\.(?:[sx]?html?|php|aspx?|jsp|cfm|cgi)$", re.I)


def feed_address(typed: str) -> str:
    """The scheme may be missing; `http:` and `feed:` become https."""
    if parse_address(typed.strip()):
        mend = "Follow it as it is, or search for it to find their page."
        raise FeedError(ErrorCode.BAD_REQUEST, f"{quoted(typed)} names a person, not a site or feed. {mend}")
    text = _FEED_SCHEME.sub("", typed.strip().removeprefix("<").removesuffix(">"))
    if not _HAS_SCHEME.match(text):
        text = f"https://{text.lstrip('/')}"
    try:
        href = target_of(URL(text).href, upgrade=True).href
    except ValueError:
        raise FeedError(ErrorCode.BAD_REQUEST, f"{quoted(typed)} is not a web address.") from None
    except AddressRefusedError as error:
        raise FeedError(ErrorCode.BAD_REQUEST, f"{quoted(typed)} cannot be read: {error}.") from error
    return href


def readable(href: str | None) -> str | None:
    """As `feed_address`, for an address that a document names; None when the hub may not read it."""
    try:
        return target_of(href, upgrade=True).href if href else None
    except AddressRefusedError:
        return None


def looks_like_feed(href: str) -> bool:
    """Whether its path or query says so, or it lies on a host that serves a weather service's feeds."""
    return is_weather_feed_host(host_of(href)) or bool(_FEED_SIGN.search(href.removeprefix(origin_of(href))))


def may_be_shared(href: str) -> bool:
    """Whether it could lie in a person's folder on some reader server."""
    return "/shares/" in unquote(href)


def usual_addresses(page: str) -> list[str]:
    """Where a page's feed is likely to be: under the page's own path, then at the top of its site."""
    return [*addresses_under(page), *(f"{origin_of(page)}/{path}" for path in USUAL_PATHS)]


def addresses_under(page: str) -> list[str]:
    address = _PAGE_NUMBER.sub("", page.partition("?")[0])
    names_a_file = _PAGE_FILE.search(address, len(origin_of(page)))
    folder = address.rpartition("/")[0] if names_a_file else address.rstrip("/")
    if folder == origin_of(page):
        return []
    return [*(f"{folder}/{path}" for path in USUAL_PATHS), *(folder + ending for ending in USUAL_ENDINGS)]


_YOUTUBE = r"(?:www\.|m\.|music\.)?youtube\.com"
_VIDEOS = "www.youtube.com/feeds/videos.xml"
_REDDIT = r"(?:www\.|old\.|new\.|m\.)?reddit\.com"
_GITHUB = r"(?:www\.)?github\.com/([\w.-]++/[\w.-]++)"
_END = r"/?(?:\?.*)?"

# An address that people paste, less its scheme, and its feed.
_FEEDS = {
    # A list whose id starts with RD is a mix, made up for one viewer.
    rf"{_YOUTUBE}/(?:playlist|watch)\?(?:.*&)?list=(?!RD)([\w-]++)(?:&.*)?": rf"{_VIDEOS}?playlist_id=\1",
    rf"{_YOUTUBE}/channel/([\w-]++)(?:/\w++)?{_END}": rf"{_VIDEOS}?channel_id=\1",
    rf"{_REDDIT}/r/([\w+]++)/top/?\?(?:.*&)?t=(\w++)(?:&.*)?": r"www.reddit.com/r/\1/top/.rss?t=\2",
    rf"{_REDDIT}/r/([\w+]++(?:/(?:hot|new|rising|top))?){_END}": r"www.reddit.com/r/\1/.rss",
    rf"{_REDDIT}/u(?:ser)?/([\w-]++){_END}": r"www.reddit.com/user/\1/.rss",
    rf"{_GITHUB}/releases(?:/latest|/tag/[^?]++)?{_END}": r"github.com/\1/releases.atom",
    rf"{_GITHUB}/tags{_END}": r"github.com/\1/tags.atom",
    rf"(?:www\.)?medium\.com/(?!feed\b)(tag/[\w%-]++|@[\w.-]++|[\w-]++){_END}": r"medium.com/feed/\1",
    rf"(?!www\.)([\w-]++)\.medium\.com{_END}": r"\1.medium.com/feed",
    rf"bsky\.app/profile/([\w.:-]++){_END}": r"bsky.app/profile/\1/rss",
}


def platform_feed(href: str) -> str:
    """The feed that an address stands for, else the address itself."""
    for pasted, feed in _FEEDS.items():
        if match := re.fullmatch(f"https://{pasted}", href):
            return match.expand(f"https://{feed}")
    return href
