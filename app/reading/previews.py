"""A feed as a Preview, for people and agents who have not followed it yet."""

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from app.directory.browse.shared_feeds import feeds_with_owners, newest_cards
from app.directory.visibility import load_hidden
from app.hub import Hub
from app.models.reading import WebFeed, WebItem
from app.parsing.alerts import in_force
from app.protocol.fields import JsonObject, present
from app.reading.discovery import discover
from app.reading.errors import NOT_SHOWN, Fault, ReadingError
from app.reading.official import official_mark as official_mark
from app.reading.official import served_by
from app.reading.sections import SITE_WIDE
from app.reading.stories import is_hidden, shown_share

PREVIEW_ITEMS = 20


def preview(hub: Hub, typed: str, limit: int | None = PREVIEW_ITEMS) -> JsonObject:
    found = discover(hub, typed)
    with hub.db.read() as session:
        if found.copy:
            about, items = _of_web_feed(session, hub, found.copy, limit)
        else:
            about, items = _of_shared_feed(session, hub, found.shared_feed_id or 0, limit)
    about["iconUrl"] = about.get("iconUrl") or found.icon
    notice = SITE_WIDE if found.site_wide else None
    return present(feedUrl=found.url, **about, notice=notice, otherFeeds=found.others or None, items=items)


def _of_web_feed(
    session: Session, hub: Hub, copy: WebFeed, limit: int | None
) -> tuple[JsonObject, list[JsonObject]]:
    current = select(WebItem.card).where(WebItem.feed_id == copy.id, WebItem.position >= 0)
    lasting = or_(WebItem.expires_at.is_(None), WebItem.expires_at > hub.now())
    # With a limit, the newest items; without one, all of them in document order.
    undated = WebItem.card["publishedAt"].as_string().is_(None)
    order = [WebItem.position] if limit is None else [undated, WebItem.sort_at.desc(), WebItem.position]
    stored, hidden = (
        session.scalars(current.where(lasting).order_by(*order).limit(limit)),
        load_hidden(session),
    )
    cards = (in_force(card, hub.now()) for card in stored if not is_hidden(card, hidden))
    official = official_mark(served_by(copy.read_url or copy.url), hub.settings.official_domains)
    return copy.about | {"official": official}, list(filter(None, cards))


def _of_shared_feed(
    session: Session, hub: Hub, feed_id: int, limit: int | None
) -> tuple[JsonObject, list[JsonObject]]:
    for feed, person in feeds_with_owners(session, [feed_id]).values():
        about = {"format": "rss", "title": feed.title, "siteUrl": feed.html_url, "iconUrl": person.avatar_url}
        cards = [shown_share(card, hub.now()) for card in newest_cards(session, feed_id, limit)]
        return about | {"description": feed.description, "language": feed.language}, cards
    raise ReadingError(Fault.NOT_FOUND, NOT_SHOWN)
