"""Feed previews, for people and agents who have not followed the feed yet."""

from typing import Annotated, Any

import msgspec
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from app.directory.browse.people import feeds_with_owners, newest_cards, shown_share
from app.directory.visibility import is_card_hidden, load_hidden
from app.feeds.discovery import OtherFeed, discover
from app.feeds.errors import NOT_SHOWN, ErrorCode, FeedError
from app.feeds.official import Official, official_mark, served_by
from app.feeds.sections import SITE_WIDE
from app.hub import Hub
from app.models.feeds import WebFeed, WebItem
from app.parsing.alerts import in_force, in_utc
from app.parsing.model import Card, FeedInfo
from app.protocol.fields import JsonObject
from app.protocol.json_types import Address, about, fields_of, schema_only

PREVIEW_ITEMS = 20

Notice = Annotated[str, about("Present when a section's page led only to the feed of the whole site.")]


class _FoundFeed(FeedInfo):  # not kw_only, so that this field comes first
    feed_url: Annotated[Address, about("The feed that was found; this is the address to follow.")]


class Preview(_FoundFeed, kw_only=True):
    official: Official | None = None
    notice: Notice | None = None
    other_feeds: Annotated[list[OtherFeed], about("The page's other feeds.")] | None = None
    items: Annotated[list[Card], schema_only(maxItems=PREVIEW_ITEMS)]


def preview(hub: Hub, typed: str, limit: int | None = PREVIEW_ITEMS) -> JsonObject:
    """Discover the feed for an address, and return its Preview as JSON."""
    found, official = discover(hub, typed), None
    with hub.db.read() as session:
        if feed := found.web_feed:
            info, cards = _load_web_feed(session, hub, feed, limit)
            official = official_mark(served_by(feed.read_url or feed.url), hub.settings.official_domains)
        else:
            info, cards = _load_shared_feed(session, hub, found.shared_feed_id or 0, limit)
    info.icon_url = info.icon_url or found.icon
    return preview_json(
        found.url,
        info,
        cards,
        official=official,
        notice=SITE_WIDE if found.site_wide else None,
        other_feeds=found.others or None,
    )


def preview_json(url: str, info: FeedInfo, cards: list[JsonObject], **more: Any) -> JsonObject:
    """Build a Preview's JSON. Stored cards pass through undecoded. `more` are further Preview fields."""
    shape: JsonObject = msgspec.to_builtins(Preview(url, **fields_of(info, FeedInfo), **more, items=[]))
    return shape | {"items": cards}


def for_programs(found: JsonObject) -> JsonObject:
    """A preview without what only pages use."""
    return found | {"items": list(map(in_utc, found["items"]))}


def _load_web_feed(
    session: Session, hub: Hub, feed: WebFeed, limit: int | None
) -> tuple[FeedInfo, list[JsonObject]]:
    current = select(WebItem.card).where(WebItem.feed_id == feed.id, WebItem.position >= 0)
    unexpired = or_(WebItem.expires_at.is_(None), WebItem.expires_at > hub.now())
    # With a limit, the newest items; without one, all of them in document order.
    undated = WebItem.card["publishedAt"].as_string().is_(None)
    order = [WebItem.position] if limit is None else [undated, WebItem.sort_at.desc(), WebItem.position]
    stored = session.scalars(current.where(unexpired).order_by(*order).limit(limit))
    hidden = load_hidden(session)
    cards = (in_force(card, hub.now()) for card in stored if not is_card_hidden(card, hidden))
    return msgspec.convert(feed.about, FeedInfo), list(filter(None, cards))


def _load_shared_feed(
    session: Session, hub: Hub, feed_id: int, limit: int | None
) -> tuple[FeedInfo, list[JsonObject]]:
    for feed, person in feeds_with_owners(session, [feed_id]).values():
        info = FeedInfo(
            format="rss",
            title=feed.title,
            site_url=feed.html_url,
            icon_url=person.avatar_url,
            description=feed.description,
            language=feed.language,
        )
        return info, [shown_share(card, hub.now()) for card in newest_cards(session, feed_id, limit)]
    raise FeedError(ErrorCode.NOT_FOUND, NOT_SHOWN)
