"""Feed addresses: normalising what a person typed, and guessing where a page's feed is. Pure functions."""

import re
from urllib.parse import unquote

from ada_url import URL

from app.feeds.errors import ErrorCode, FeedError
from app.feeds.official import is_weather_feed_host
from app.fetch.errors import AddressRefusedError
from app.fetch.policy import target_of
from app.protocol.fields import quoted
from app.protocol.urls import host_of, origin_of, parse_address, web_url

USUAL_PATHS = ("feed", "rss", "feed.xml", "rss.xml", "atom.xml", "index.xml", "feed.json")
USUAL_ENDINGS = ("/.rss", ".rss", ".atom")  # appended to a section's path

_FEED_SCHEME = re.compile(
    r"^(?:feeds?|rss|itpc|pcast|podcast):(?://)?(?=https?:)|^(?:feeds?|rss|itpc|pcast|podcast):", re.I
)
_HAS_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.I)  # "host:443/" has none
# A whole segment, as in /feed, /atom.php or /WarningsRSS; an extension; or a parameter, as in ?format=rss.
_FEED_HINT = re.compile(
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

_YOUTUBE = r"(?:www\.|m\.|music\.)?youtube\.com"
_VIDEOS = "www.youtube.com/feeds/videos.xml"
# Mixes, Watch Later, liked videos and music, and queues exist for one viewer, and have no feed.
_PUBLIC_LIST = r"(?!RD|WL|LL|LM|TL|UL)([\w-]++)"
_REDDIT = r"(?:www\.|old\.|new\.|m\.)?reddit\.com"
_GITHUB = r"(?:www\.)?github\.com/([\w.-]++/[\w.-]++)"
_END = r"/?(?:\?.*)?"

# Page address patterns and their feeds, without schemes. These pages link to no feed or may not be searched.
_PLATFORM_FEEDS = {
    rf"{_YOUTUBE}/(?:playlist|watch)\?(?:.*&)?list={_PUBLIC_LIST}(?:&.*)?": rf"{_VIDEOS}?playlist_id=\1",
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


def feed_address(typed: str, own_origin: str | None = None) -> str:
    """The https address for what a person typed. The scheme may be missing, `http:` or `feed:`.

    Raises FeedError if the hub may not fetch it. The hub's own people's feeds are never fetched, so with
    `own_origin` they pass even on a hub that is not on https.
    """
    if own_origin and (url := web_url(typed.strip())) and url.startswith(f"{own_origin}/shares/"):
        return url
    if parse_address(typed.strip()):
        advice = "Follow it as it is, or search for it to find their page."
        raise FeedError(
            ErrorCode.BAD_REQUEST, f"{quoted(typed)} names a person, not a site or feed. {advice}"
        )
    text = _FEED_SCHEME.sub("", typed.strip().removeprefix("<").removesuffix(">"))
    if not _HAS_SCHEME.match(text):
        text = f"https://{text.lstrip('/')}"
    try:
        return target_of(URL(text).href, upgrade=True).href
    except ValueError:
        raise FeedError(ErrorCode.BAD_REQUEST, f"{quoted(typed)} is not a web address.") from None
    except AddressRefusedError as error:
        raise FeedError(ErrorCode.BAD_REQUEST, f"{quoted(typed)} cannot be read: {error}.") from error


def named_person(typed: str, own_origin: str) -> tuple[str, str] | None:
    """The handle and server in `handle@server`, or in the address of a person's page or feed on this hub."""
    page = re.fullmatch(rf"{re.escape(own_origin)}/people/([^/]+)/([^/.]+)(?:\.rss)?", typed.strip())
    return parse_address(f"{page[2]}@{page[1]}" if page else typed.strip())


def fetchable_url(href: str | None) -> str | None:
    """The https form of an address found in a document, or None if the hub may not fetch it."""
    try:
        return target_of(href, upgrade=True).href if href else None
    except AddressRefusedError:
        return None


def looks_like_feed(href: str) -> bool:
    """Whether the path or query suggests a feed, or the host serves a weather service's feeds."""
    return is_weather_feed_host(host_of(href)) or bool(_FEED_HINT.search(href.removeprefix(origin_of(href))))


def may_be_shared(href: str) -> bool:
    """Whether the address could be a person's shared feed on a reader server."""
    return "/shares/" in unquote(href)


def usual_addresses(page: str) -> list[str]:
    """Likely addresses of a page's feed: under the page's own path, then at the site's root."""
    return [*addresses_under(page), *(f"{origin_of(page)}/{path}" for path in USUAL_PATHS)]


def addresses_under(page: str) -> list[str]:
    """Likely feed addresses under a page's own path. Empty for a page at the site's root."""
    address = _PAGE_NUMBER.sub("", page.partition("?")[0])
    names_a_file = _PAGE_FILE.search(address, len(origin_of(page)))
    folder = address.rpartition("/")[0] if names_a_file else address.rstrip("/")
    if folder == origin_of(page):
        return []
    return [*(f"{folder}/{path}" for path in USUAL_PATHS), *(folder + ending for ending in USUAL_ENDINGS)]


def platform_feed(href: str) -> str:
    """The feed of a page on a large platform such as YouTube; any other address unchanged."""
    for pattern, feed in _PLATFORM_FEEDS.items():
        if match := re.fullmatch(f"https://{pattern}", href):
            return match.expand(f"https://{feed}")
    return href
