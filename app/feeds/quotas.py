"""Bounding what web feeds store: for one feed, for one account, for those that nobody follows, and in all."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

from sqlalchemy import ColumnElement, Text, bindparam, cast, delete, exists, func, select, text, true, update
from sqlalchemy.orm import Session, aliased

from app.db.sql import among
from app.directory.subscription_sync import add_later_feeds, later_feeds
from app.hub import Hub
from app.models.accounts import User
from app.models.feeds import WebFeed, WebItem
from app.models.leases import is_free
from app.models.state import HubState, hub_state
from app.models.timeline import Subscription
from app.parsing.model import MAX_STORED_BYTES
from app.settings import DEFAULT_WEB_FEEDS_QUOTA_MB

DEFAULT_TOTAL_BYTES = DEFAULT_WEB_FEEDS_QUOTA_MB * 10**6
KEPT_FREE_BYTES = 10**9  # of SQLite's disk, or a tenth of a smaller one, for everything but web feeds
SMALL_ACCOUNT = 100  # follows

_BYTES_PER_FOLLOW = 1000
_BYTES_PER_COPY = 5000  # for its own row, which has room for two long addresses
_BYTES_PER_SUBSCRIPTION = _BYTES_PER_COPY + _BYTES_PER_FOLLOW
_ITEMS_PER_WRITE = 4000
_BYTES_PER_WRITE = 10_000_000
# What a copy takes besides its items and its page, neither of which a follower needs it to keep.
_ROW_BYTES = func.length(cast(WebFeed.about, Text)) + _BYTES_PER_COPY
_CONTENT_BYTES = WebFeed.stored_bytes + func.length(cast(WebFeed.page, Text)) - len("{}")


class Storage(NamedTuple):
    """What all web feeds take, in bytes, and may take."""

    used: int
    subscriptions: int  # the part that cannot be trimmed: the rows of follows and of followed feeds
    limit: int
    is_disk_short: bool  # so that the limit is below the setting

    @property
    def follows_left(self) -> int:
        """Subscriptions may fill half, so that there is always room for their items."""
        return max(self.limit // 2 - self.subscriptions, 0) // _BYTES_PER_SUBSCRIPTION

    def follows_left_for(self, following: int) -> int:
        """Another quarter is kept for small accounts, so that the large ones are refused first."""
        reserved = (self.limit * 3 // 4 - self.subscriptions) // _BYTES_PER_SUBSCRIPTION
        return max(self.follows_left, min(reserved, SMALL_ACCOUNT - following))


def last_storage(session: Session, hub: Hub) -> Storage:
    """As last measured, which is after feeds have grown, and every ten minutes."""
    state = hub_state(session)
    return _with_limit(session, hub, state.web_feed_bytes, state.subscription_bytes)


def measure_storage(hub: Hub) -> Storage:
    """It scans every feed's row, so it is kept out of pages and write transactions."""
    total = select(func.sum(_ROW_BYTES + _CONTENT_BYTES), func.sum(_ROW_BYTES).filter(~_is_unfollowed()))
    with hub.db.read() as session:
        follows = (session.scalar(select(func.count(Subscription.id))) or 0) * _BYTES_PER_FOLLOW
        used, subscriptions = (int(size or 0) + follows for size in session.execute(total).one())
        storage, state = _with_limit(session, hub, used, subscriptions), hub_state(session)
        values = {
            "web_feed_bytes": used,
            "subscription_bytes": subscriptions,
            "spare_follows": storage.follows_left,
        }
        has_changed = any(getattr(state, name) != value for name, value in values.items())
    if has_changed:
        with hub.db.write() as session:
            session.execute(update(HubState).values(values))
    return storage


def measure_if_full(hub: Hub, wanted: int) -> None:
    """Call before adding follows, since others may have been removed."""
    with hub.db.read() as session:
        is_full = last_storage(session, hub).follows_left < wanted
    if is_full:
        measure_storage(hub)


def count_new_follows(session: Session, count: int) -> None:
    """Each is taken to bring a new feed, until the next measurement."""
    hub_state(session).subscription_bytes += count * _BYTES_PER_SUBSCRIPTION


def _with_limit(session: Session, hub: Hub, used: int, subscriptions: int) -> Storage:
    megabytes = hub.settings.web_feeds_quota_mb
    limit = quota = (
        megabytes * 10**6 if megabytes else max(DEFAULT_TOTAL_BYTES, hub_state(session).web_feed_allowance)
    )
    if hub.db.is_sqlite:
        disk = shutil.disk_usage(hub.db.file.parent)
        kept_free = min(KEPT_FREE_BYTES, disk.total // 10)
        # The file does not shrink, but whatever is deleted from it makes room for any other table.
        pages, page_size = (
            session.scalar(text(f"PRAGMA {name}")) for name in ("freelist_count", "page_size")
        )
        fitting = used + disk.free + pages * page_size - kept_free
        # Emptying a few small feeds would not save a disk that something else has filled.
        limit = min(quota, max(fitting, kept_free // 10))
    return Storage(used, subscriptions, limit, limit < quota)


def trim_total(hub: Hub, sparing: int | None = None) -> int:
    """Bring all web feeds within their limit, and return the room that is left.

    `sparing` is a copy that somebody is about to look at.
    """
    storage = measure_storage(hub)
    if storage.used <= storage.limit:
        return storage.limit - storage.used
    trim_unfollowed(hub, storage.limit // 10, sparing)
    target = storage.limit * 19 // 20  # so that the next read does not start this again
    before = storage.used + 1
    while True:
        used = measure_storage(hub).used
        with hub.db.read() as session:
            cuts = _fair_cuts(session, used - target) if target < used < before else []
        if not cuts:
            return storage.limit - used
        before = used
        for user_id, feed_ids, excess in cuts:
            with hub.db.write() as session:
                _trim_content(session, feed_ids, min(excess, _BYTES_PER_WRITE))
                session.execute(update(User).where(User.id == user_id).values(trimmed_at=hub.now()))


def _fair_cuts(session: Session, excess: int) -> list[tuple[int, list[int], int]]:
    """Each account to trim, its feeds, and by how much, so that the largest come down to one level.

    A feed counts for the follower who stores least, so a stranger cannot have it trimmed by following it.
    """
    usage = (
        select(Subscription.user_id, func.sum(_CONTENT_BYTES).label("size"))
        .join(WebFeed)
        .group_by(Subscription.user_id)
    )
    users = usage.subquery()
    rank = func.row_number().over(partition_by=WebFeed.id, order_by=(users.c.size, users.c.user_id))
    followers = (
        select(users.c.user_id, WebFeed.id, _CONTENT_BYTES.label("size"), rank.label("rank"))
        .join_from(WebFeed, Subscription)
        .join(users, users.c.user_id == Subscription.user_id)
        .where(_CONTENT_BYTES > 0)
        .subquery()
    )
    sizes, feeds = Counter[int](), defaultdict[int, list[int]](list)
    for user_id, feed_id, size, _ in session.execute(select(followers).where(followers.c.rank == 1)):
        sizes[user_id] += size
        feeds[user_id].append(feed_id)
    totals = accumulate(size for _, size in sizes.most_common())
    level = max([0, *((total - excess) // count for count, total in enumerate(totals, 1))])
    return [(user_id, feeds[user_id], size - level) for user_id, size in sizes.items() if size > level]


def _trim_content(session: Session, feed_ids: list[int], excess: int) -> None:
    """The links kept from web pages go first, since the next read finds them again."""
    pages = update(WebFeed).where(among(WebFeed.id, feed_ids), cast(WebFeed.page, Text) != "{}")
    if not session.connection().execute(pages.values(page={}, trying_successor=False)).rowcount:
        _remove_oldest(session, feed_ids, excess)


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
    for user_id in session.scalars(select(Subscription.user_id).where(Subscription.feed_id == feed_id)).all():
        excess[user_id] = _used_by(session, user_id) - account_quota_mb * 10**6
        if excess[user_id] <= 0:
            return
    if excess:
        user_id, least = excess.most_common()[-1]
        other = aliased(Subscription)
        alone = ~exists().where(other.feed_id == Subscription.feed_id, other.user_id != user_id)
        theirs = session.scalars(
            select(WebFeed.id).join(Subscription).where(Subscription.user_id == user_id, alone)
        )
        _remove_oldest(session, [feed_id, *theirs], least)
        session.execute(update(User).where(User.id.in_(excess)).values(trimmed_at=now))


def trim_account(hub: Hub, user_id: int) -> None:
    """For what no read has trimmed: feeds that came by import, or that another follower has left."""
    quota, other = hub.settings.account_quota_mb * 10**6, aliased(Subscription)
    has_room = select(other.id).join(User).where(User.id != user_id, User.stored_bytes <= quota)
    theirs = (
        select(WebFeed.id).join(Subscription).where(Subscription.user_id == user_id, WebFeed.stored_bytes > 0)
    )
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


def trim_unfollowed(hub: Hub, limit: int | None = None, sparing: int | None = None) -> None:
    """Deletes whole copies, least recently read first, down to their quota or the given limit."""
    size = _ROW_BYTES + _CONTENT_BYTES
    limit = hub.settings.unfollowed_quota_mb * 10**6 if limit is None else limit
    while True:
        with hub.db.read() as session:
            excess = int(session.scalar(select(func.sum(size)).where(_is_unfollowed())) or 0)
            excess -= limit
            if excess <= 0:
                return
            copies = select(WebFeed.id, size).where(
                _is_unfollowed(), is_free(WebFeed, hub.now()), WebFeed.id != sparing
            )
            oldest = copies.order_by(func.coalesce(WebFeed.read_at, WebFeed.created_at), WebFeed.id)
            ids = _first_to_reach(
                session.execute(oldest.limit(_ITEMS_PER_WRITE)).all(), min(excess, _BYTES_PER_WRITE)
            )
        if not ids:
            return
        with hub.db.write() as session:
            session.connection().execute(delete(WebFeed).where(WebFeed.id.in_(ids), _is_unfollowed()))


def measure_accounts(hub: Hub) -> None:
    """A feed counts in full for each of its followers. Whatever is over a quota is then trimmed."""
    used = (
        select(func.coalesce(func.sum(WebFeed.stored_bytes), 0))
        .join(Subscription)
        .where(Subscription.user_id == User.id)
    )
    with hub.db.read() as session:
        rows = session.execute(select(used.scalar_subquery(), User.id, User.stored_bytes))
        changed = [{"user": id, "stored_bytes": int(size)} for size, id, known in rows if size != known]
    for start in range(0, len(changed), _ITEMS_PER_WRITE):
        with hub.db.write() as session:
            users = update(User).where(User.id == bindparam("user"))
            session.connection().execute(users, changed[start : start + _ITEMS_PER_WRITE])
    with hub.db.read() as session:
        over = select(User.id).where(User.stored_bytes > hub.settings.account_quota_mb * 10**6)
        user_ids = session.scalars(over).all()
    for user_id in user_ids:
        trim_account(hub, user_id)
    trim_total(hub)
    _add_waiting_feeds(hub)


def _add_waiting_feeds(hub: Hub) -> None:
    """Followed people's later feeds, for which there was no room when they appeared."""
    with hub.db.read() as session:
        any_waiting = session.execute(later_feeds(true()).limit(1)).first() is not None
    while any_waiting:
        with hub.db.write() as session:
            any_waiting = add_later_feeds(session, true()) > 0


def _is_unfollowed() -> ColumnElement[bool]:
    return ~exists().where(Subscription.feed_id == WebFeed.id)


def _used_by(session: Session, user_id: int) -> int:
    return int(
        session.scalar(
            select(func.sum(WebFeed.stored_bytes)).join(Subscription).where(Subscription.user_id == user_id)
        )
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
