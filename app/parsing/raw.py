"""What a format's reader finds, as the publisher wrote it. One step then makes cards from any format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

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
    is_default: bool = False  # among the versions in a Media RSS group


@dataclass(slots=True)
class RawEntry:
    """Sequences hold the candidates for a field, best first."""

    id: str | None = None
    titles: Sequence[Text] = ()
    links: Sequence[Link] = ()
    permalink: str | None = None
    player: str | None = None  # a page that plays its media
    external: Sequence[Link] = ()  # the page that it is about: JSON Feed's `external_url`
    via: Sequence[Link] = ()
    feed_urls: Sequence[str] = ()  # of the feed that it was copied from
    categories: Sequence[str] = ()
    bodies: Sequence[Text] = ()
    dates: Sequence[str] = ()
    updated: str | None = None  # Atom's
    rights: Sequence[Text] = ()
    authors: Sequence[str] = ()
    media: Sequence[Media] = ()
    duration: str | None = None
    alert: Sequence[dict[str, str]] = ()  # its `info` blocks, by CAP's element names in lower case
    documents: Sequence[Link] = ()  # those of `links` that are said to be XML, and so no page
    language: str | None = None
    original: str | None = None
    shared_at: str | None = None


@dataclass(slots=True)
class RawFeed:
    format: FeedFormat
    items: Sequence[Any]  # in its format's own form, so that those past the limit cost nothing
    read: Callable[[Any], RawEntry]
    titles: Sequence[Text] = ()
    descriptions: Sequence[Text] = ()
    rights: Sequence[Text] = ()
    links: Sequence[Link] = ()
    icons: Sequence[Link] = ()
    authors: Sequence[str] = ()  # for entries that name none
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
