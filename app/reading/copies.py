"""The one stored copy of each address, and the lease that lets one reader at a time refresh it."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import Row, exists, select
from sqlalchemy.orm import Session

from app.fetch.fetcher import MAX_REDIRECTS
from app.fetch.schedule import LONGEST_WAIT, Pace, first_allowed
from app.hub import Hub
from app.models.due import is_past
from app.models.reading import Subscription, WebFeed

_LEASE = timedelta(minutes=3)
_AFTER_ONE_FAILURE = timedelta(minutes=1)


class FeedState(StrEnum):
    UNREAD = "unread"
    OK = "ok"
    FAILING = "failing"
    GONE = "gone"


def find_copy(session: Session, url: str, now: datetime) -> WebFeed | None:
    """The row for an address, following recent moves. A web page's row is returned as it is."""
    feed = session.scalar(select(WebFeed).where(WebFeed.url == url))
    for _ in range(MAX_REDIRECTS):
        if feed is None or feed.moved_to is None or feed.page or is_due(feed, now):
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
    """Even an overdue feed is not read in its skipHours and skipDays."""
    overdue = feed.next_read_at is not None and is_past(feed.next_read_at, now, LONGEST_WAIT)
    return overdue and first_allowed(Pace(**feed.pace), now) == now


def is_followed(session: Session, feed: WebFeed) -> bool:
    return bool(session.scalar(select(exists().where(Subscription.feed_id == feed.id))))


def is_held(feed: WebFeed, now: datetime) -> bool:
    return feed.holder is not None and feed.held_until is not None and feed.held_until >= now


def claim(feed: WebFeed, holder: int, now: datetime) -> bool:
    """Call in a write transaction."""
    if not is_due(feed, now) or is_held(feed, now):
        return False
    feed.holder, feed.held_until = holder, now + _LEASE
    feed.led_to = feed.led_to_due_at = None
    return True


def retry_time(feed: WebFeed | Row[Any]) -> datetime | None:
    """When a follower may first retry a failing feed ahead of its back-off; None if never."""
    if feed.state != FeedState.FAILING or feed.resting or feed.read_at is None:
        return None
    return feed.read_at + (_AFTER_ONE_FAILURE if feed.failures == 1 else Pace(**feed.pace).interval)


def allow_retry(hub: Hub, feed_id: int) -> None:
    def waits(feed: WebFeed | None) -> bool:
        return bool(feed and (at := retry_time(feed)) and at <= hub.now() and not is_due(feed, hub.now()))

    with hub.db.read() as session:
        if not waits(session.get(WebFeed, feed_id)):
            return
    with hub.db.write() as session:
        if (feed := session.get(WebFeed, feed_id)) and waits(feed):
            feed.next_read_at = hub.now()
