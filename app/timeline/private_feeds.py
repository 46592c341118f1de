"""Private feeds: secret addresses at which any reader app can read a timeline, or one folder of it."""

import secrets
from collections.abc import Sequence

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.feeds.errors import ErrorCode, FeedError
from app.hub import Hub
from app.models.accounts import User
from app.models.timeline import PrivateFeed
from app.timeline.folders import clean_folder
from app.timeline.pages import MAX_ITEMS, Entry, last_arrivals, read_timeline
from app.timeline.query import TimelineFilter

MAX_PRIVATE_FEEDS = 100


def list_private_feeds(session: Session, user_id: int) -> Sequence[PrivateFeed]:
    return session.scalars(
        select(PrivateFeed).where(PrivateFeed.user_id == user_id).order_by(PrivateFeed.id)
    ).all()


def find_private_feed(session: Session, secret: str) -> PrivateFeed | None:
    return session.scalar(select(PrivateFeed).join(User).where(PrivateFeed.secret == secret, ~User.disabled))


def private_entries(hub: Hub, user_id: int, folder: list[str]) -> list[Entry]:
    """A private feed's entries: the newest by date, plus the last to arrive.

    An app sees only one page, and a share can be a day old when it arrives.
    """
    filter = TimelineFilter(folder=folder)
    entries = read_timeline(hub, user_id, filter, MAX_ITEMS).entries + last_arrivals(hub, user_id, filter)
    distinct = {entry.identity: entry for entry in reversed(entries)}
    return sorted(distinct.values(), key=lambda entry: entry.position, reverse=True)


def make_private_feed(hub: Hub, user_id: int, folder: Sequence[str], popular_in: str | None = None) -> None:
    """Create the folder's private feed, unless it already has one."""
    with hub.db.write() as session:
        existing, path = list_private_feeds(session, user_id), clean_folder(folder)
        if any((feed.folder, feed.popular_in) == (path, popular_in) for feed in existing):
            return
        if len(existing) >= MAX_PRIVATE_FEEDS:
            raise FeedError(
                ErrorCode.BAD_REQUEST, f"An account can have {MAX_PRIVATE_FEEDS} addresses; revoke one first."
            )
        session.add(
            PrivateFeed(
                user_id=user_id,
                folder=path,
                popular_in=popular_in,
                secret=secrets.token_urlsafe(24),
                created_at=hub.now(),
            )
        )


def revoke_private_feed(hub: Hub, user_id: int, feed_id: int) -> None:
    with hub.db.write() as session:
        session.execute(delete(PrivateFeed).where(PrivateFeed.id == feed_id, PrivateFeed.user_id == user_id))
