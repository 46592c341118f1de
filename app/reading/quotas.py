"""Bounding what web feeds store: for one feed, for one account, and for all that nobody follows."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Text, cast, delete, exists, func, select, update
from sqlalchemy.orm import Session, aliased

from app.hub import Hub
from app.models.accounts import User
from app.models.bulk import update_rows
from app.models.in_list import among
from app.models.leases import is_free
from app.models.reading import Follow, WebFeed, WebItem
from app.parsing.model import MAX_STORED_BYTES

_BYTES_PER_COPY = 5000  # for its own row, which has room for two long addresses
_ITEMS_PER_WRITE = 4000
_BYTES_PER_WRITE = 10_000_000


def trim_feed(session: Session, feed: WebFeed, account_quota_mb: int, now: datetime) -> None:
    """Call after storing its items."""
    before = feed.stored_bytes
    measure_feeds(session, [feed.id])
    session.refresh(feed, ["stored_bytes"])
    if feed.stored_bytes > MAX_STORED_BYTES:
        _remove_oldest(session, [feed.id], feed.stored_bytes - MAX_STORED_BYTES)
    if feed.stored_bytes > before:
        trim_followers(session, feed.id, account_quota_mb, now)


def trim_followers(session: Session, feed_id: int, account_quota_mb: int, now: datetime) -> None:
    """When a feed grows or is followed. Nothing is trimmed while any follower is under quota."""
    excess = Counter[int]()
    for user_id in session.scalars(select(Follow.user_id).where(Follow.feed_id == feed_id)).all():
        excess[user_id] = _used_by(session, user_id) - account_quota_mb * 10**6
        if excess[user_id] <= 0:
            return
    if excess:
        user_id, least = excess.most_common()[-1]
        other = aliased(Follow)
        alone = ~exists().where(other.feed_id == Follow.feed_id, other.user_id != user_id)
        theirs = session.scalars(select(WebFeed.id).join(Follow).where(Follow.user_id == user_id, alone))
        _remove_oldest(session, [feed_id, *theirs], least)
        session.execute(update(User).where(User.id.in_(excess)).values(trimmed_at=now))


def trim_account(hub: Hub, user_id: int) -> None:
    """For what no read has trimmed: feeds that came by import, or that another follower has left."""
    quota, other = hub.settings.account_quota_mb * 10**6, aliased(Follow)
    has_room = select(other.id).join(User).where(User.id != user_id, User.stored_bytes <= quota)
    theirs = select(WebFeed.id).join(Follow).where(Follow.user_id == user_id, WebFeed.stored_bytes > 0)
    theirs = theirs.where(~has_room.where(other.feed_id == WebFeed.id).exists())
    while True:
        with hub.db.read() as session:
            excess, feed_ids = _used_by(session, user_id) - quota, list(session.scalars(theirs))
        if excess <= 0 or not feed_ids:
            return
        with hub.db.write() as session:
            _remove_oldest(session, feed_ids, min(excess, _BYTES_PER_WRITE))
            used = _used_by(session, user_id)
            trimmed = update(User).where(User.id == user_id).values(stored_bytes=used, trimmed_at=hub.now())
            session.execute(trimmed)
        if used - quota >= excess:
            return


def trim_unfollowed(hub: Hub) -> None:
    """Deletes whole copies, least recently read first."""
    size = WebFeed.stored_bytes + func.length(cast(WebFeed.page, Text)) + _BYTES_PER_COPY
    while True:
        with hub.db.read() as session:
            excess = int(session.scalar(select(func.sum(size)).where(_is_unfollowed())) or 0)
            excess -= hub.settings.unfollowed_quota_mb * 10**6
            if excess <= 0:
                return
            copies = select(WebFeed.id, size).where(_is_unfollowed(), is_free(WebFeed, hub.now()))
            oldest = copies.order_by(func.coalesce(WebFeed.read_at, WebFeed.created_at), WebFeed.id)
            ids = _first_to_reach(
                session.execute(oldest.limit(_ITEMS_PER_WRITE)).all(), min(excess, _BYTES_PER_WRITE)
            )
        if not ids:
            return
        with hub.db.write() as session:
            session.connection().execute(delete(WebFeed).where(WebFeed.id.in_(ids), _is_unfollowed()))


def measure_accounts(hub: Hub) -> None:
    """A feed counts in full for each of its followers. Accounts over their quota are then trimmed."""
    used = (
        select(func.coalesce(func.sum(WebFeed.stored_bytes), 0)).join(Follow).where(Follow.user_id == User.id)
    )
    with hub.db.read() as session:
        rows = session.execute(select(used.scalar_subquery(), User.id, User.stored_bytes))
        changed = [(int(size), id) for size, id, known in rows if size != known]
    for start in range(0, len(changed), _ITEMS_PER_WRITE):
        with hub.db.write() as session:
            update_rows(
                session.connection(), User, ["stored_bytes"], changed[start : start + _ITEMS_PER_WRITE]
            )
    with hub.db.read() as session:
        over = select(User.id).where(User.stored_bytes > hub.settings.account_quota_mb * 10**6)
        user_ids = session.scalars(over).all()
    for user_id in user_ids:
        trim_account(hub, user_id)


def _is_unfollowed() -> ColumnElement[bool]:
    return ~exists().where(Follow.feed_id == WebFeed.id)


def _used_by(session: Session, user_id: int) -> int:
    return int(
        session.scalar(select(func.sum(WebFeed.stored_bytes)).join(Follow).where(Follow.user_id == user_id))
        or 0
    )


def _remove_oldest(session: Session, feed_ids: list[int], excess: int) -> None:
    """Histories go first, so that a move cannot push out a feed's own items; then those that have left."""
    connection = session.connection()
    items = select(WebItem.id, WebItem.size, WebItem.feed_id).where(among(WebItem.feed_id, feed_ids))
    order = WebItem.history.is_(None), WebItem.left_at.is_(None), WebItem.sort_at, WebItem.id
    oldest = connection.execute(items.order_by(*order).limit(_ITEMS_PER_WRITE)).all()
    ids = _first_to_reach([(id, size) for id, size, _ in oldest], excess)
    connection.execute(delete(WebItem).where(among(WebItem.id, ids)))
    measure_feeds(session, list({feed_id for _, _, feed_id in oldest[: len(ids)]}))


def _first_to_reach(sizes: Sequence[Sequence[int]], total: int) -> list[int]:
    """The ids of the first (id, size) pairs whose sizes add up to a total."""
    ids = []
    for id, size in sizes:
        if total <= 0:
            break
        ids.append(id)
        total -= size
    return ids


def measure_feeds(session: Session, feed_ids: list[int]) -> None:
    total = select(func.coalesce(func.sum(WebItem.size), 0)).where(WebItem.feed_id == WebFeed.id)
    connection = session.connection()
    connection.execute(
        update(WebFeed).where(among(WebFeed.id, feed_ids)).values(stored_bytes=total.scalar_subquery())
    )
