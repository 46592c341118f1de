"""The one stored copy of each address, and the lease that lets one reader at a time refresh it."""

from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from app.fetch.fetcher import MAX_REDIRECTS
from app.hub import Hub
from app.models.due import is_past
from app.models.reading import Follow, WebFeed
from app.reading.pace import LONGEST_WAIT, Pace, first_allowed

_LEASE = timedelta(minutes=3)


class FeedState(StrEnum):
    UNREAD = "unread"
    OK = "ok"
    FAILING = "failing"
    GONE = "gone"


def find_copy(session: Session, url: str, now: datetime) -> WebFeed | None:
    """The row for an address, or for where it has lately been seen to move."""
    feed = session.scalar(select(WebFeed).where(WebFeed.url == url))
    for _ in range(MAX_REDIRECTS):
        if feed is None or feed.moved_to is None or is_due(feed, now):
            break
        feed = session.scalar(select(WebFeed).where(WebFeed.url == feed.moved_to)) or feed
    return feed


def ensure_copy(session: Session, url: str, now: datetime) -> WebFeed:
    feed = find_copy(session, url, now)
    if feed is None:
        feed = WebFeed(url=url, created_at=now, next_read_at=now)
        session.add(feed)
        session.flush()
    return feed


def is_due(feed: WebFeed, now: datetime) -> bool:
    """An overdue feed still waits out the hours and days that it skips."""
    overdue = feed.next_read_at is not None and is_past(feed.next_read_at, now, LONGEST_WAIT)
    return overdue and first_allowed(Pace(**feed.pace), now) == now


def is_followed(session: Session, feed: WebFeed) -> bool:
    return bool(session.scalar(select(exists().where(Follow.feed_id == feed.id))))


def is_held(feed: WebFeed, now: datetime) -> bool:
    return feed.holder is not None and feed.held_until is not None and feed.held_until >= now


def claim(feed: WebFeed, holder: int, now: datetime) -> bool:
    """Call in a write transaction."""
    if not is_due(feed, now) or is_held(feed, now):
        return False
    feed.holder, feed.held_until = holder, now + _LEASE
    return True


def release(hub: Hub, feed_ids: list[int]) -> None:
    """Give up leases with nothing learnt, leaving the feeds due."""
    mine = (WebFeed.id.in_(feed_ids), WebFeed.holder == hub.leases.holder())
    with hub.db.write() as session:
        session.execute(update(WebFeed).where(*mine).values(holder=None))
