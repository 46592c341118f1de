"""Moving a web feed, with its followers and its history, to another address."""

from bisect import bisect_right
from datetime import datetime
from itertools import accumulate

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from app.models.bulk import update_rows
from app.models.reading import Follow, WebFeed, WebItem
from app.protocol.urls import host_of
from app.reading.copies import FeedState, find_copy, is_followed
from app.reading.official import official_domain, served_by
from app.reading.outcomes import Success
from app.reading.pace import LONGEST_INTERVAL
from app.reading.sources import follows_changed
from app.reading.streams import WEB_ITEMS, highest_ids


def change_follows(session: Session, of_feed: int, **values: int) -> None:
    change = update(Follow).where(Follow.feed_id == of_feed).values(values).returning(Follow.user_id)
    follows_changed(session, session.connection().scalars(change).all())


def move(
    session: Session, old: WebFeed, url: str, read: Success, official: tuple[str, ...], now: datetime
) -> tuple[WebFeed, bool]:
    """The row at the new address, and whether the read should be stored in it.

    A feed already there keeps its own items and schedule: it was requested only if it was due.
    """
    new = session.scalar(select(WebFeed).where(WebFeed.url == url))
    if read.borrowed and (further := find_copy(session, url, now)) not in (None, old):
        new = further  # the new address has itself moved recently
    if new is None:
        new = WebFeed(url=url, created_at=now)
        session.add(new)
        session.flush()
    # Anyone can redirect to any feed, and must not plant items among its followers or under an official name.
    host = host_of(new.url)
    trusted = host == host_of(old.url) or not (is_followed(session, new) or official_domain(host, official))
    both = select(Follow.user_id).where(Follow.feed_id == new.id).correlate(None)
    session.execute(delete(Follow).where(Follow.feed_id == old.id, Follow.user_id.in_(both)))
    if new.read_url:
        _carry_marks(session, old.id, new.id)
    follows_changed(session, session.scalars(both))
    change_follows(session, old.id, feed_id=new.id)

    should_store = new.read_url is None or (not read.borrowed and bool(read.feed or new.digest == old.digest))
    if new.read_url is None:
        carried = update(WebItem).where(WebItem.feed_id == old.id).values(feed_id=new.id)
        session.execute(carried if trusted else carried.where(WebItem.read_from == served_by(read.url)))
        new.about, new.read_url, new.item_count = old.about, old.read_url, old.item_count
    if should_store:
        new.page = {}
    session.execute(delete(WebItem).where(WebItem.feed_id == old.id))

    session.execute(update(WebFeed).where(WebFeed.moved_to == old.url).values(moved_to=new.url))
    old.state, old.about, old.read_url, old.pace = FeedState.UNREAD, {}, None, {}
    old.etag = old.last_modified = old.digest = old.error = old.error_code = old.successor = None
    old.stored_bytes = old.item_count = old.failures = 0
    old.moved_to, old.read_at, old.next_read_at = new.url, now, now + LONGEST_INTERVAL
    return new, should_store


def _carry_marks(session: Session, old_id: int, new_id: int) -> None:
    """The feed that is already there has the same stories under other ids. What was new stays new."""
    connection, items = session.connection(), select(WebItem.story, WebItem.id)
    old, new = (dict(connection.execute(items.where(WebItem.feed_id == id)).all()) for id in (old_id, new_id))
    both = sorted((old[story], new[story]) for story in old.keys() & new.keys())
    marks_there = (
        [0, *accumulate((id for _, id in both), max)] if both else [highest_ids(session)[WEB_ITEMS.number]]
    )
    follows = select(Follow.id, Follow.backlog_through, Follow.seen_through).where(Follow.feed_id == old_id)
    rows = [
        (marks_there[bisect_right(both, max(marks), key=lambda ids: ids[0])], 0, id)
        for id, *marks in connection.execute(follows).all()
    ]
    update_rows(connection, Follow, ("backlog_through", "seen_through"), rows)
