"""The data types of parsing, and their JSON form for storage and the API.

`RawFeed` and `RawEntry` hold what a format's reader finds, as the publisher wrote it. `Feed` and `Card` are
made from them for the rest of the hub: all their text is plain, and all times are aware and in UTC.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from app.parsing.text import Markup
from app.protocol.fields import JsonObject
from app.protocol.json_types import (
    UNDOCUMENTED,
    Address,
    ArticleKey,
    Count,
    Shape,
    about,
    fields_of,
    schema_only,
    timestamp,
)

MAX_HEADLINE = 300
MAX_EXCERPT = 280
MAX_REMARK = 500
MAX_RIGHTS = 300
MAX_ITEMS = 2000
MAX_STORED_BYTES = 4 * 1024 * 1024  # of one feed's cards
ALERT_TIMES = ("expires", "starts", "ends")

FeedFormat = Literal["rss", "rdf", "atom", "json"]
Title = Annotated[str, schema_only(maxLength=MAX_HEADLINE)]
_Time = Annotated[datetime, Meta(tz=True)]


class ParseError(Exception):
    """The bytes are not what was asked for. The message says what they were, in plain words."""


class WebPageError(ParseError):
    """The bytes are an HTML page, which may name a feed."""


class Enclosure(Shape):
    """An episode's audio or video."""

    url: Address
    type: Annotated[str, about("A media type.")] | None = None
    seconds: Count | None = None


class Alert(Shape):
    """Fields of the Common Alerting Protocol."""

    event: str | None = None
    severity: str | None = None
    urgency: str | None = None
    certainty: str | None = None
    area: str | None = None
    expires: Annotated[_Time, about("When the message lapses, which the event may outlast.")] | None = None
    starts: Annotated[_Time, about("When the event begins.")] | None = None
    ends: Annotated[_Time, about("When the event ends.")] | None = None
    # For pages, and `alerts.in_utc` keeps it from the API: the alert's own clock for each time, in minutes.
    utc_offsets: Annotated[dict[str, int] | None, UNDOCUMENTED] = None
    # The rest are stored, and `alerts.in_force` keeps them from the API.
    status: Annotated[str | None, UNDOCUMENTED] = None  # unless it is Actual
    msg_type: Annotated[str | None, UNDOCUMENTED] = None  # Cancel, if it is one or one names it
    area_digest: Annotated[str | None, UNDOCUMENTED] = None  # of the whole list, if `area` is clipped
    then: "Annotated[Alert | None, UNDOCUMENTED]" = None  # a milder `info` block, which outlasts this one


# Whether it comes from a web feed or as a share. `card_json` drops the undocumented fields.
class Card(Shape):
    """One item. All text is plain."""

    id: Annotated[str, about("The publisher's id for the item, else its address.")]
    title: Title
    url: Address | None = None
    excerpt: Annotated[str, schema_only(maxLength=MAX_EXCERPT)] | None = None
    image_url: Address | None = None
    author: str | None = None
    published_at: _Time | None = None
    enclosure: Enclosure | None = None
    alert: Alert | None = None
    language: Annotated[str, about("As the item or its feed declares it.")] | None = None
    # The article that the card stands for: `reader:original` when the item has one, else `url`.
    # Both are None when that address is not http(s).
    article_url: Annotated[str | None, UNDOCUMENTED] = None
    article_key: ArticleKey | None = None
    shared_at: Annotated[datetime | None, UNDOCUMENTED] = None
    categories: Annotated[Sequence[str], UNDOCUMENTED] = ()  # as written
    remark: Annotated[str | None, UNDOCUMENTED] = None  # its sharer's own words
    rights: Annotated[str, about("The item's own copyright line.")] | None = None


# The part of a feed that is stored, and shown in a preview.
class FeedInfo(Shape, kw_only=True):
    format: FeedFormat
    title: str
    site_url: Address | None = None
    icon_url: Address | None = None
    description: str | None = None
    language: str | None = None
    rights: Annotated[str, about("The feed's copyright line.")] | None = None
    truncated: Annotated[bool, about("The feed was cut short, so items may be missing.")] = False


class Feed(FeedInfo, kw_only=True):
    cards: list[Card] = field(default_factory=list)
    ttl_minutes: int | None = None
    skip_hours: frozenset[int] = frozenset()
    skip_days: frozenset[int] = frozenset()  # Monday is 0
    surplus: int = 0  # items dropped for being past MAX_ITEMS
    moved_to: str | None = None  # `itunes:new-feed-url`
    expired: bool = False  # JSON Feed: it will never change again


# A value, how it is marked up, and the `xml:base` in force, if any.
Text = tuple[str, Markup, str | None]
# An address, and the `xml:base` in force.
Link = tuple[str, str | None]


@dataclass(slots=True)
class Media:
    url: str
    type: str | None = None
    medium: str | None = None  # Media RSS's "image", "audio" or "video"
    duration: str | None = None
    width: str | None = None
    height: str | None = None
    base: str | None = None
    attached: bool = False  # an enclosure, which counts whatever its kind
    is_default: bool = False  # among the versions in a Media RSS group


@dataclass(slots=True)
class RawEntry:
    """An entry as its publisher wrote it. Sequences hold the candidates for a field, best first."""

    id: str | None = None
    titles: Sequence[Text] = ()
    links: Sequence[Link] = ()
    permalink: str | None = None
    player: str | None = None  # a page that plays its media
    external: Sequence[Link] = ()  # the page that it is about: JSON Feed's `external_url`
    via: Sequence[Link] = ()
    related: Sequence[Link] = ()
    feed_urls: Sequence[str] = ()  # of the feed that it came from
    categories: Sequence[str] = ()
    bodies: Sequence[Text] = ()
    dates: Sequence[str] = ()
    updated: str | None = None  # Atom's
    rights: Sequence[Text] = ()
    authors: Sequence[str] = ()
    media: Sequence[Media] = ()
    duration: str | None = None
    alert: Sequence[dict[str, str]] = ()  # its `info` blocks, by CAP's element names in lower case
    documents: Sequence[Link] = ()  # the `links` that are typed as XML, and so are not pages
    language: str | None = None
    original: str | None = None
    shared_at: str | None = None
    remark: str | None = None  # plain text


@dataclass(slots=True)
class RawFeed:
    """A feed as its publisher wrote it. `read` converts one of `items` to an entry."""

    format: FeedFormat
    items: Sequence[Any]  # in its format's own form, so that those past the limit cost nothing
    read: Callable[[Any], RawEntry]
    titles: Sequence[Text] = ()
    descriptions: Sequence[Text] = ()
    rights: Sequence[Text] = ()
    links: Sequence[Link] = ()
    icons: Sequence[Link] = ()
    authors: Sequence[str] = ()  # for entries that name none
    dates: Sequence[str] = ()  # the feed's own
    next_page: Sequence[Link] = ()  # RFC 5005, or JSON Feed's `next_url`
    moved_to: str | None = None
    expired: bool = False
    language: str | None = None
    ttl: str | None = None
    skip_hours: Sequence[str] = ()
    skip_days: Sequence[str] = ()

    @property
    def entries(self) -> Iterator[RawEntry]:
        return map(self.read, self.items)

    @property
    def entry_count(self) -> int:
        return len(self.items)


_CRAWL_ONLY_KEYS = ("articleUrl", "sharedAt", "categories", "remark")


def card_to_json(card: Card) -> JsonObject:
    shape: JsonObject = msgspec.to_builtins(card)
    for key in _CRAWL_ONLY_KEYS:
        shape.pop(key, None)
    # msgspec writes a time to the second or the microsecond, and the protocol to the millisecond.
    if card.published_at:
        shape["publishedAt"] = timestamp(card.published_at)
    alert, alert_json = card.alert, shape.get("alert", {})
    while alert:
        for name in ALERT_TIMES:
            if moment := getattr(alert, name):
                alert_json[name] = timestamp(moment)
        alert, alert_json = alert.then, alert_json.get("then")
    return shape


def card_from_json(shape: JsonObject) -> Card:
    return msgspec.convert(shape, Card)


def feed_to_json(feed: Feed) -> JsonObject:
    """The feed's own fields, without its items."""
    shape: JsonObject = msgspec.to_builtins(FeedInfo(**fields_of(feed, FeedInfo)))
    return shape


def feed_from_json(shape: JsonObject, cards: list[Card]) -> Feed:
    feed = msgspec.convert(shape, Feed)
    feed.cards = cards
    return feed
