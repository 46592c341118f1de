"""Cards and feeds in the shape that the API gives them. Absent fields are left out."""

from typing import Any

from app.parsing.model import Alert, Card, Enclosure, Feed
from app.protocol.times import timestamp


def card_to_json(card: Card) -> dict[str, Any]:
    return _present(
        id=card.id,
        title=card.title,
        url=card.url,
        articleKey=card.article_key,
        excerpt=card.excerpt,
        imageUrl=card.image_url,
        author=card.author,
        publishedAt=card.published_at and timestamp(card.published_at),
        enclosure=card.enclosure and _enclosure(card.enclosure),
        alert=card.alert and _alert(card.alert),
    )


def feed_to_json(feed: Feed) -> dict[str, Any]:
    """The feed's own fields, without its items."""
    return _present(
        format=feed.format,
        title=feed.title,
        siteUrl=feed.site_url,
        iconUrl=feed.icon_url,
        description=feed.description,
        language=feed.language,
        rights=feed.rights,
        truncated=feed.truncated or None,
    )


def _enclosure(enclosure: Enclosure) -> dict[str, Any]:
    return _present(url=enclosure.url, type=enclosure.type, seconds=enclosure.seconds)


def _alert(alert: Alert) -> dict[str, Any]:
    return _present(
        event=alert.event,
        severity=alert.severity,
        urgency=alert.urgency,
        certainty=alert.certainty,
        area=alert.area,
        expires=alert.expires and timestamp(alert.expires),
    )


def _present(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
