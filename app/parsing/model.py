"""What parsing hands to the rest of the hub. All text is plain, and all times are aware and in UTC."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, field

from app.protocol.json_types import (
    UNDOCUMENTED,
    Address,
    ArticleKey,
    Count,
    Shape,
    about,
    promised,
)

MAX_HEADLINE = 300
MAX_EXCERPT = 280
MAX_RIGHTS = 300
MAX_ITEMS = 2000
MAX_STORED_BYTES = 4 * 1024 * 1024  # of one feed's cards

FeedFormat = Literal["rss", "rdf", "atom", "json"]
Title = Annotated[str, promised(maxLength=MAX_HEADLINE)]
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
    expires: _Time | None = None
    # These three are stored, and `alerts.in_force` keeps them from the API.
    status: Annotated[str | None, UNDOCUMENTED] = None  # unless it is Actual
    msg_type: Annotated[str | None, UNDOCUMENTED] = None  # only ever Cancel
    then: "Annotated[Alert | None, UNDOCUMENTED]" = None  # a milder `info` block, which outlasts this one


# Whether it comes from a web feed or as a share. `card_json` drops the undocumented fields.
class Card(Shape):
    """One item. All text is plain."""

    id: Annotated[str, about("The publisher's id for the item, else its address.")]
    title: Title
    url: Address | None = None
    excerpt: Annotated[str, promised(maxLength=MAX_EXCERPT)] | None = None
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
