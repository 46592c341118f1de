"""Input and output types of the REST routes and MCP tools for web feeds.

Cards and previews are defined beside the code that makes them.
"""

from typing import Annotated

from msgspec import Meta

from app.directory.shapes import Remark
from app.feeds.official import Official
from app.feeds.previews import Notice
from app.feeds.store import FeedState
from app.models.timeline import MAX_SUBSCRIPTIONS
from app.parsing.model import Card, Title
from app.protocol.json_types import Address, Count, NonEmpty, Positive, Shape, Timestamp, about, schema_only
from app.timeline.folders import MAX_TITLE
from app.timeline.pages import MAX_ITEMS

_URL = "The address of a site, a page or a feed. The scheme may be left out; http: and feed: become https."
_Url = Annotated[NonEmpty, Meta(examples=["https://blog.example.org/feed.xml"])]

TypedUrl = Annotated[_Url, about(_URL)]
FollowTarget = Annotated[
    _Url,
    about(f"{_URL} handle@server follows a listed person, with every feed that they have now or add later."),
]
OwnTitle = Annotated[
    str, about(f"A name to show in place of the feed's own, clipped to {MAX_TITLE} characters.")
]
WhichFeed = Annotated[
    NonEmpty | Positive,
    about("The id or feedUrl of a followed feed, or handle@server for all of a person's."),
]
ItemLimit = Annotated[Positive, about(f"How many items, at most; above {MAX_ITEMS} counts as {MAX_ITEMS}.")]
Cursor = Annotated[
    str, about("The cursor that came with the previous page. Leave it out for the newest items.")
]
Since = Annotated[
    str, about("An earlier answer's latest. Only what has arrived since is given, whatever its date.")
]
Folder = Annotated[
    str, about('Only this folder and those inside it. Join nested names with " / ", as in "News / Local".')
]
OneFeed = Annotated[NonEmpty | Positive, about("Only this feed: the id or feedUrl of a followed one.")]

_Sharers = Annotated[Positive, about("How many people on the network shared the article.")]
_NextCursor = Annotated[str, about("Present when there may be older items.")]
_Latest = Annotated[str, about("Pass it as since next time. It is the same on every page of one listing.")]


class Feed(Shape):
    id: Annotated[Positive, about("Belongs to this account's follow.")]
    feed_url: Address
    title: str


class Follow(Feed):
    state: Annotated[FeedState, about("unread: not fetched yet; failing: being retried; gone: given up.")]
    folder: Annotated[list[str], about("The folders that it is filed in, outermost first.")] | None = None
    error: Annotated[str, about("Why the last read failed.")] | None = None
    notice: Notice | None = None
    person: Annotated[str, about("As handle@server, if its owner is followed as a whole.")] | None = None
    muted: Annotated[bool, about("Its items come only with its folder or itself.")] = False


class FollowList(Shape):
    feeds: Annotated[
        list[Follow], about("By folder, then by title."), schema_only(maxItems=MAX_SUBSCRIPTIONS)
    ]


class FollowResult(Shape):
    followed: Follow


class UnfollowResult(Shape):
    unfollowed: Follow


class ItemRemark(Shape):
    server: str
    handle: str
    display_name: str
    remark: Remark


class Item(Card, kw_only=True):
    """A Card, with the followed feed that it came from."""

    feed: Feed
    official: Official | None = None
    people_count: _Sharers | None = None
    remarks: Annotated[list[ItemRemark], about("By followed people who shared it.")] | None = None


class Headline(Shape, kw_only=True):
    """As much of an Item as it takes to choose what to read."""

    title: Title
    url: Address | None = None
    published_at: Timestamp | None = None
    people_count: _Sharers | None = None
    feed_title: str


class ItemPage(Shape, kw_only=True):
    items: Annotated[list[Item], about("Newest first."), schema_only(maxItems=MAX_ITEMS)]
    cursor: _NextCursor | None = None
    latest: _Latest


class HeadlinePage(Shape, kw_only=True):
    headlines: Annotated[list[Headline], about("Newest first."), schema_only(maxItems=MAX_ITEMS)]
    cursor: _NextCursor | None = None
    latest: _Latest


class SkippedFeed(Shape):
    url: Annotated[str, about("As the file has it.")]
    reason: str


class ImportResult(Shape):
    added: Count
    skipped: list[SkippedFeed]


class ExportResult(Shape):
    opml: Annotated[str, about("The file's text.")]
