"""A feed as a Preview, for people and agents who have not followed it yet."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.directory.browse.shared_feeds import feeds_with_owners, newest_cards
from app.directory.visibility import Hidden, load_hidden
from app.hub import Hub
from app.models.reading import WebFeed, WebItem
from app.protocol.fields import JsonObject, present
from app.protocol.urls import host_of
from app.reading.discovery import discover
from app.reading.errors import Fault, ReadingError
from app.reading.official import official_domain

PREVIEW_ITEMS = 20


def preview(hub: Hub, typed: str, limit: int | None = PREVIEW_ITEMS) -> JsonObject:
    found = discover(hub, typed)
    with hub.db.read() as session:
        if found.copy:
            about, items = _of_web_feed(session, hub, found.copy, limit)
        else:
            about, items = _of_shared_feed(session, found.shared_feed_id or 0, limit)
    return present(feedUrl=found.url, **about, otherFeeds=found.others or None, items=items)


def official_mark(host: str, extra: tuple[str, ...]) -> JsonObject | None:
    domain = official_domain(host, extra)
    return {"domain": domain} if domain else None


def is_hidden(card: JsonObject, hidden: Hidden) -> bool:
    return hidden.covers_article(card.get("articleKey"), host_of(card["url"]) if "url" in card else None)


def _of_web_feed(
    session: Session, hub: Hub, copy: WebFeed, limit: int | None
) -> tuple[JsonObject, list[JsonObject]]:
    current = select(WebItem.card).where(WebItem.feed_id == copy.id, WebItem.position >= 0)
    cards, hidden = session.scalars(current.order_by(WebItem.position).limit(limit)), load_hidden(session)
    official = official_mark(host_of(copy.read_url or copy.url), hub.settings.official_domains)
    return copy.about | {"official": official}, [card for card in cards if not is_hidden(card, hidden)]


def _of_shared_feed(session: Session, feed_id: int, limit: int | None) -> tuple[JsonObject, list[JsonObject]]:
    for feed, person in feeds_with_owners(session, [feed_id]).values():
        about = {"format": "rss", "title": feed.title, "siteUrl": feed.html_url, "iconUrl": person.avatar_url}
        return about | {"description": feed.description}, newest_cards(session, feed_id, limit)
    raise ReadingError(Fault.NOT_FOUND, "That feed is not shown on this hub.")
