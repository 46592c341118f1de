"""What REST and the MCP tools take and give for web feeds."""

from typing import Annotated, NotRequired, TypedDict

from msgspec import Meta

from app.models.reading import MAX_SUBSCRIPTIONS
from app.parsing.model import MAX_EXCERPT, MAX_HEADLINE, FeedFormat
from app.reading.copies import FeedState
from app.reading.filing import MAX_TITLE
from app.reading.previews import PREVIEW_ITEMS
from app.reading.timeline import MAX_ITEMS
from app.web.schema_parts import Address, ArticleKey, Count, Moment, NonEmpty, Positive, about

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

_Notice = Annotated[str, about("Present when a section's page led only to the feed of the whole site.")]
_Title = Annotated[str, Meta(max_length=MAX_HEADLINE)]
_Sharers = Annotated[Positive, about("How many people on the network shared the article.")]


class Official(TypedDict):
    """The feed is served from a major news outlet's or weather service's domain."""

    domain: str


class Enclosure(TypedDict):
    """An episode's audio or video."""

    url: Address
    type: NotRequired[Annotated[str, about("A media type.")]]
    seconds: NotRequired[Count]


class Alert(TypedDict, total=False):
    """Fields of the Common Alerting Protocol."""

    event: str
    severity: str
    urgency: str
    certainty: str
    area: str
    expires: Moment


class Card(TypedDict):
    """One item. All text is plain."""

    id: Annotated[str, about("The publisher's id for the item, else its address.")]
    title: _Title
    url: NotRequired[Address]
    articleKey: NotRequired[ArticleKey]
    excerpt: NotRequired[Annotated[str, Meta(max_length=MAX_EXCERPT)]]
    imageUrl: NotRequired[Address]
    author: NotRequired[str]
    publishedAt: NotRequired[Moment]
    language: NotRequired[Annotated[str, about("As the item or its feed declares it.")]]
    rights: NotRequired[Annotated[str, about("The item's own copyright line.")]]
    enclosure: NotRequired[Enclosure]
    alert: NotRequired[Alert]


class OtherFeed(TypedDict):
    feedUrl: Address
    title: NotRequired[str]


class Preview(TypedDict):
    feedUrl: Annotated[Address, about("The feed that was found; this is the address to follow.")]
    format: FeedFormat
    title: str
    siteUrl: NotRequired[Address]
    iconUrl: NotRequired[Address]
    description: NotRequired[str]
    language: NotRequired[str]
    rights: NotRequired[Annotated[str, about("The feed's copyright line.")]]
    official: NotRequired[Official]
    truncated: NotRequired[Annotated[bool, about("The feed was cut short, so items may be missing.")]]
    notice: NotRequired[_Notice]
    otherFeeds: NotRequired[Annotated[list[OtherFeed], about("The page's other feeds.")]]
    items: Annotated[list[Card], Meta(max_length=PREVIEW_ITEMS)]


class Feed(TypedDict):
    id: Annotated[Positive, about("Belongs to this account's follow.")]
    feedUrl: Address
    title: str


class Follow(Feed):
    state: Annotated[FeedState, about("unread: not fetched yet; failing: being retried; gone: given up.")]
    folder: NotRequired[Annotated[list[str], about("The folders that it is filed in, outermost first.")]]
    error: NotRequired[Annotated[str, about("Why the last read failed.")]]
    notice: NotRequired[_Notice]
    person: NotRequired[Annotated[str, about("As handle@server, if its owner is followed as a whole.")]]
    muted: NotRequired[Annotated[bool, about("Its items come only with its folder or itself.")]]


class FollowList(TypedDict):
    feeds: Annotated[
        list[Follow], Meta(description="By folder, then by title.", max_length=MAX_SUBSCRIPTIONS)
    ]


class FollowResult(TypedDict):
    followed: Follow


class UnfollowResult(TypedDict):
    unfollowed: Follow


class Item(Card):
    """A Card, with the followed feed that it came from."""

    feed: Feed
    official: NotRequired[Official]
    peopleCount: NotRequired[_Sharers]


class Headline(TypedDict):
    """As much of an Item as it takes to choose what to read."""

    title: _Title
    url: NotRequired[Address]
    feedTitle: str
    publishedAt: NotRequired[Moment]
    peopleCount: NotRequired[_Sharers]


class Paging(TypedDict):
    cursor: NotRequired[Annotated[str, about("Present when there may be older items.")]]
    latest: Annotated[str, about("Pass it as since next time. It is the same on every page of one listing.")]


class ItemPage(Paging):
    items: Annotated[list[Item], Meta(description="Newest first.", max_length=MAX_ITEMS)]


class HeadlinePage(Paging):
    headlines: Annotated[list[Headline], Meta(description="Newest first.", max_length=MAX_ITEMS)]


class SkippedFeed(TypedDict):
    url: Annotated[str, about("As the file has it.")]
    reason: str


class ImportResult(TypedDict):
    added: Count
    skipped: list[SkippedFeed]


class ExportResult(TypedDict):
    opml: Annotated[str, about("The file's text.")]
