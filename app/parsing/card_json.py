"""Cards and feeds as the API gives them, and as they are stored. Absent fields are left out."""

import re
from collections.abc import Callable
from dataclasses import fields
from datetime import datetime
from typing import Any

from app.parsing.model import Alert, Card, Enclosure, Feed
from app.protocol.fields import JsonObject, present
from app.protocol.times import timestamp

_ONLY_FOR_THE_CRAWL = ("article_url", "shared_at", "categories")
# Each type's fields, by their names in JSON.
_FIELDS: dict[type, dict[str, str]] = {
    kind: {
        re.sub("_(.)", lambda letter: letter[1].upper(), field.name): field.name
        for field in fields(kind)
        if field.name not in _ONLY_FOR_THE_CRAWL
    }
    for kind in (Card, Enclosure, Alert, Feed)
}
_READERS: dict[str, Callable[[Any], Any]] = {
    "publishedAt": datetime.fromisoformat,
    "expires": datetime.fromisoformat,
    "enclosure": lambda shape: _read(Enclosure, shape),
    "alert": lambda shape: _read(Alert, shape),
    "then": lambda shape: _read(Alert, shape),
}


def card_to_json(card: Card | Enclosure | Alert) -> JsonObject:
    shape = {}
    for key, name in _FIELDS[type(card)].items():
        if (value := getattr(card, name)) is not None:
            if key in _READERS:
                value = timestamp(value) if isinstance(value, datetime) else card_to_json(value)
            shape[key] = value
    return shape


def card_from_json(shape: JsonObject) -> Card:
    card: Card = _read(Card, shape)
    return card


def feed_to_json(feed: Feed) -> JsonObject:
    """The feed's own fields, without its items."""
    return present(
        format=feed.format,
        title=feed.title,
        siteUrl=feed.site_url,
        iconUrl=feed.icon_url,
        description=feed.description,
        language=feed.language,
        rights=feed.rights,
        truncated=feed.truncated or None,
    )


def feed_from_json(shape: JsonObject, cards: list[Card]) -> Feed:
    return Feed(cards=cards, **{_FIELDS[Feed][key]: value for key, value in shape.items()})


def _read(kind: type, shape: JsonObject) -> Any:
    names = _FIELDS[kind]
    return kind(
        **{names[key]: _READERS[key](value) if key in _READERS else value for key, value in shape.items()}
    )
