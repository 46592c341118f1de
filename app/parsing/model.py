"""What parsing hands to the rest of the hub. All text is plain, and all times are aware and in UTC."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

MAX_HEADLINE = 300
MAX_EXCERPT = 280
MAX_RIGHTS = 300
MAX_ITEMS = 2000
MAX_STORED_BYTES = 4 * 1024 * 1024  # of one feed's cards

FeedFormat = Literal["rss", "rdf", "atom", "json"]


class ParseError(Exception):
    """The bytes are not what was asked for. The message says what they were, in plain words."""


class WebPageError(ParseError):
    """The bytes are an HTML page, which may name a feed."""


@dataclass(slots=True)
class Enclosure:
    url: str
    type: str | None = None
    seconds: int | None = None


@dataclass(slots=True)
class Alert:
    event: str | None = None
    severity: str | None = None
    urgency: str | None = None
    certainty: str | None = None
    area: str | None = None
    expires: datetime | None = None
    status: str | None = None  # unless it is Actual
    msg_type: str | None = None  # only ever Cancel
    then: "Alert | None" = None  # a milder `info` block of the same alert, which outlasts this one


@dataclass(slots=True)
class Card:
    """An item, whether it comes from a web feed or as a share. Its JSON is derived from these fields."""

    id: str
    title: str
    url: str | None = None
    excerpt: str | None = None
    image_url: str | None = None
    author: str | None = None
    published_at: datetime | None = None
    enclosure: Enclosure | None = None
    alert: Alert | None = None
    language: str | None = None  # as the item or its feed declares
    # The article that the card stands for: `reader:original` when the item has one, else `url`.
    # Both are None when that address is not http(s).
    article_url: str | None = None
    article_key: str | None = None
    shared_at: datetime | None = None
    categories: Sequence[str] = ()  # as written
    rights: str | None = None  # its own copyright line


@dataclass(slots=True)
class Feed:
    format: FeedFormat
    title: str
    cards: list[Card] = field(default_factory=list)
    site_url: str | None = None
    icon_url: str | None = None
    description: str | None = None
    language: str | None = None
    rights: str | None = None
    ttl_minutes: int | None = None
    skip_hours: frozenset[int] = frozenset()
    skip_days: frozenset[int] = frozenset()  # Monday is 0
    truncated: bool = False  # the document ended early, so there may be more items
    surplus: int = 0  # items dropped for being past MAX_ITEMS
    moved_to: str | None = None  # `itunes:new-feed-url`
    expired: bool = False  # JSON Feed: it will never change again
