"""Writing a list of cards as RSS or JSON Feed."""

from dataclasses import dataclass
from datetime import datetime
from email.utils import format_datetime
from typing import Annotated, Literal

from flask import Response, render_template
from msgspec import UNSET

from app.directory.shapes import Language
from app.protocol.fields import JsonObject, present
from app.protocol.json_types import UNDOCUMENTED, Address, ArticleKey, Shape, Timestamp, about, to_json
from app.protocol.times import timestamp
from app.web.context import absolute


# The schemas are those of /trending.feed.json. A private feed's items can have more fields, and no url.
class JsonFeedItem(Shape, kw_only=True, rename=None):
    id: ArticleKey
    url: Address
    title: str
    content_text: str
    image: Address | None = None
    date_published: Annotated[Timestamp, about("When it was last shared.")]
    authors: Annotated[list[JsonObject] | None, UNDOCUMENTED] = None
    language: Language | None = None
    attachments: Annotated[list[JsonObject] | None, UNDOCUMENTED] = None


class JsonFeed(Shape, rename=None):
    version: Literal["https://jsonfeed.org/version/1.1"]
    title: str
    description: str
    home_page_url: Address
    feed_url: Address
    items: Annotated[list[JsonFeedItem], about("Best first.")]


@dataclass(frozen=True)
class Item:
    id: str
    at: datetime
    card: JsonObject
    sharers_path: str | None = None  # of the hub's page about the article


@dataclass(frozen=True)
class Channel:
    title: str
    description: str
    page_path: str
    own_path: str
    items: list[Item]

    def as_rss(self) -> Response:
        xml = render_template("feeds/rss.xml", channel=self, date=format_datetime)
        # JSON can carry these two noncharacters, and XML cannot.
        return Response(xml.replace("\ufffe", "").replace("\uffff", ""), mimetype="application/rss+xml")

    def as_json_feed(self) -> Response:
        feed = JsonFeed(
            version="https://jsonfeed.org/version/1.1",
            title=self.title,
            description=self.description,
            home_page_url=absolute(self.page_path),
            feed_url=absolute(self.own_path),
            items=list(map(_json_item, self.items)),
        )
        return Response(to_json(feed), mimetype="application/feed+json")


def _json_item(item: Item) -> JsonFeedItem:
    card, file = item.card, item.card.get("enclosure")
    attachment = file and present(
        url=file["url"], mime_type=file.get("type", "audio/mpeg"), duration_in_seconds=file.get("seconds")
    )
    return JsonFeedItem(
        id=item.id,
        url=card.get("url", UNSET),
        title=card["title"],
        content_text=card.get("excerpt") or card["title"],
        image=card.get("imageUrl"),
        date_published=timestamp(item.at),
        authors=[{"name": card["author"]}] if card.get("author") else None,
        language=card.get("language"),
        attachments=[attachment] if attachment else None,
    )
