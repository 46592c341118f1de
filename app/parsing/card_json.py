"""Cards and feeds as JSON, which is how they are stored and how the API gives them."""

import msgspec

from app.parsing.model import Card, Feed, FeedInfo
from app.protocol.fields import JsonObject
from app.protocol.json_types import fields_of
from app.protocol.times import timestamp

_ONLY_FOR_THE_CRAWL = ("articleUrl", "sharedAt", "categories")


def card_to_json(card: Card) -> JsonObject:
    shape: JsonObject = msgspec.to_builtins(card)
    for key in _ONLY_FOR_THE_CRAWL:
        shape.pop(key, None)
    # msgspec writes a time to the second or the microsecond, and the protocol to the millisecond.
    if card.published_at:
        shape["publishedAt"] = timestamp(card.published_at)
    alert, terms = card.alert, shape.get("alert", {})
    while alert:
        if alert.expires:
            terms["expires"] = timestamp(alert.expires)
        alert, terms = alert.then, terms.get("then")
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
