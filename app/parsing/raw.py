"""What a format's reader finds, as the publisher wrote it. One step then makes cards from any format."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from app.parsing.html_text import Markup
from app.parsing.model import FeedFormat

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


@dataclass(slots=True)
class RawEntry:
    """Lists hold the candidates for a field, best first."""

    id: str | None = None
    titles: list[Text] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    permalink: str | None = None
    bodies: list[Text] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    authors: list[str] = field(default_factory=list)
    media: list[Media] = field(default_factory=list)
    duration: str | None = None
    alert: dict[str, str] | None = None  # by CAP's element names, in lower case
    original: str | None = None
    shared_at: str | None = None


@dataclass(slots=True)
class RawFeed:
    format: FeedFormat
    entries: Iterable[RawEntry]
    titles: list[Text] = field(default_factory=list)
    descriptions: list[Text] = field(default_factory=list)
    rights: list[Text] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    icons: list[Link] = field(default_factory=list)
    authors: list[str] = field(default_factory=list)  # for entries that name none
    language: str | None = None
    ttl: str | None = None
    skip_hours: list[str] = field(default_factory=list)
    skip_days: list[str] = field(default_factory=list)
