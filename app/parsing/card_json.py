"""Cards and feeds in the shape that the API gives them. Absent fields are left out."""

from app.parsing.model import Alert, Card, Enclosure, Feed
from app.protocol.fields import JsonObject, present
from app.protocol.times import timestamp


def card_to_json(card: Card) -> JsonObject:
    return present(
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


def _enclosure(enclosure: Enclosure) -> JsonObject:
    return present(url=enclosure.url, type=enclosure.type, seconds=enclosure.seconds)


def _alert(alert: Alert) -> JsonObject:
    return present(
        event=alert.event,
        severity=alert.severity,
        urgency=alert.urgency,
        certainty=alert.certainty,
        area=alert.area,
        expires=alert.expires and timestamp(alert.expires),
    )
