"""Writing a list of cards as RSS or JSON Feed."""

from dataclasses import dataclass
from datetime import datetime
from email.utils import format_datetime

from flask import Response, render_template

from app.directory.shapes import to_json
from app.protocol.fields import JsonObject, present
from app.protocol.times import timestamp
from app.web.context import absolute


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
        feed = {
            "version": "https://jsonfeed.org/version/1.1",
            "title": self.title,
            "description": self.description,
            "home_page_url": absolute(self.page_path),
            "feed_url": absolute(self.own_path),
            "items": list(map(_json_item, self.items)),
        }
        return Response(to_json(feed), mimetype="application/feed+json")


def _json_item(item: Item) -> JsonObject:
    card, file = item.card, item.card.get("enclosure")
    attachment = file and present(
        url=file["url"], mime_type=file.get("type", "audio/mpeg"), duration_in_seconds=file.get("seconds")
    )
    return present(
        id=item.id,
        url=card.get("url"),
        title=card["title"],
        content_text=card.get("excerpt") or card["title"],
        image=card.get("imageUrl"),
        date_published=timestamp(item.at),
        authors=[{"name": card["author"]}] if card.get("author") else None,
        language=card.get("language"),
        attachments=attachment and [attachment],
    )
