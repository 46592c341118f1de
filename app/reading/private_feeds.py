"""Secret addresses at which an account's timeline, or a folder of it, can be read by any reader app."""

import secrets
from collections.abc import Sequence
from heapq import nlargest

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.hub import Hub
from app.models.accounts import User
from app.models.reading import PrivateFeed
from app.reading.errors import Fault, ReadingError
from app.reading.filing import tidy_folder
from app.reading.marks import Latest
from app.reading.sources import sources_of
from app.reading.streams import STREAMS, highest_ids
from app.reading.timeline import MAX_ITEMS, Entry, read_timeline

MAX_PRIVATE_FEEDS = 100


def list_private_feeds(session: Session, user_id: int) -> Sequence[PrivateFeed]:
    return session.scalars(
        select(PrivateFeed).where(PrivateFeed.user_id == user_id).order_by(PrivateFeed.id)
    ).all()


def find_private_feed(session: Session, secret: str) -> PrivateFeed | None:
    return session.scalar(select(PrivateFeed).join(User).where(PrivateFeed.secret == secret, ~User.disabled))


def private_entries(hub: Hub, user_id: int, folder: list[str]) -> list[Entry]:
    """The newest, and the last to arrive: an app sees one page, and a share can be a day old on arrival."""
    with hub.db.read() as session:
        sources, highest, floors = sources_of(session, user_id), highest_ids(session), []
        for stream, feeds in zip(STREAMS, sources.select(None, folder).feeds, strict=True):
            heads = sources.heads(session, stream.number, highest[stream.number])
            last_to_grow = nlargest(MAX_ITEMS + 1, feeds.keys() & heads.keys(), key=lambda id: heads[id].id)
            floors.append(stream.before_arrivals(session, last_to_grow, MAX_ITEMS, sources.viewer(hub.now())))
    since = str(Latest(floors[0], floors[1], sources.last_follow))
    entries, cursor = read_timeline(hub, user_id, MAX_ITEMS, folder=folder).entries, None
    for _ in STREAMS:
        arrivals, cursor = read_timeline(hub, user_id, MAX_ITEMS, cursor, folder=folder, since=since)
        entries += arrivals
        if not cursor:
            break
    distinct = {entry.identity: entry for entry in reversed(entries)}
    return sorted(distinct.values(), key=lambda entry: entry.place, reverse=True)


def make_private_feed(hub: Hub, user_id: int, folder: Sequence[str], popular_in: str | None = None) -> None:
    """A folder has one address, so asking twice makes no second."""
    with hub.db.write() as session:
        existing, path = list_private_feeds(session, user_id), tidy_folder(folder)
        if any((feed.folder, feed.popular_in) == (path, popular_in) for feed in existing):
            return
        if len(existing) >= MAX_PRIVATE_FEEDS:
            raise ReadingError(
                Fault.BAD_REQUEST, f"An account can have {MAX_PRIVATE_FEEDS} addresses; revoke one first."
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
