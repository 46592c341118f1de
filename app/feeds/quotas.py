"""Storage quotas for web feeds: per feed, per account, for unfollowed feeds, and in total."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

from sqlalchemy import ColumnElement, Text, bindparam, cast, delete, exists, func, select, text, true, update
from sqlalchemy.orm import Session, aliased

from app.db.sql import among
from app.directory.subscription_sync import add_missing_subscriptions, missing_subscriptions
from app.fetch.schedule import SHORTEST_INTERVAL
from app.hub import Hub
from app.models.accounts import User
from app.models.feeds import WebFeed, WebItem
from app.models.leases import is_free
from app.models.state import HubState, hub_state
from app.models.timeline import Subscription
from app.parsing.model import MAX_STORED_BYTES
from app.settings import DEFAULT_WEB_FEEDS_QUOTA_MB

DEFAULT_TOTAL_BYTES = DEFAULT_WEB_FEEDS_QUOTA_MB * 10**6
KEPT_FREE_BYTES = 10**9  # on SQLite's disk, for everything but web feeds; at most a tenth of the disk
SMALL_ACCOUNT = 100  # follows

_BYTES_PER_FOLLOW = 1000
_BYTES_PER_FEED = 5000  # a stored feed's own row, allowing for two long addresses
_BYTES_PER_SUBSCRIPTION = _BYTES_PER_FEED + _BYTES_PER_FOLLOW
_ITEMS_PER_WRITE = 4000
_BYTES_PER_WRITE = 10_000_000
# A stored feed's size has two parts: its row, which followers need, and its items and page, which can go.
_ROW_BYTES = func.length(cast(WebFeed.about, Text)) + _BYTES_PER_FEED
_PAGE_BYTES = func.length(cast(WebFeed.page, Text)) - len("{}")
_CONTENT_BYTES = WebFeed.stored_bytes + _PAGE_BYTES


class Storage(NamedTuple):
    """The bytes that all web feeds use, and their limit."""

    used: int
    subscriptions: int  # the part that cannot be trimmed: the rows of follows and of followed feeds
    limit: int
    is_disk_short: bool  # low disk space has put the limit below the setting

    @property
    def follows_left(self) -> int:
        """How many more follows fit. They may fill half the limit, which leaves room for their items."""
        return max(self.limit // 2 - self.subscriptions, 0) // _BYTES_PER_SUBSCRIPTION

    def follows_left_for(self, following: int) -> int:
        """How many more fit for an account with `following` follows.

        Another quarter of the limit is reserved for small accounts, so that large ones are refused first.
        """
        reserved = (self.limit * 3 // 4 - self.subscriptions) // _BYTES_PER_SUBSCRIPTION
        return max(self.follows_left, min(reserved, SMALL_ACCOUNT - following))


def last_storage(session: Session, hub: Hub) -> Storage:
    """The last measurement. One is taken after feeds grow, and every ten minutes."""
    state = hub_state(session)
    return _storage_with_limit(session, hub, state.web_feed_bytes, state.subscription_bytes)


def measure_storage(hub: Hub) -> Storage:
    """Measure and record usage. Scans every feed's row, so keep it out of pages and write transactions."""
    total = select(func.sum(_ROW_BYTES + _CONTENT_BYTES), func.sum(_ROW_BYTES).filter(~_is_unfollowed()))
    with hub.db.read() as session:
        follows = (session.scalar(select(func.count(Subscription.id))) or 0) * _BYTES_PER_FOLLOW
        used, subscriptions = (int(size or 0) + follows for size in session.execute(total).one())
        storage, state = _storage_with_limit(session, hub, used, subscriptions), hub_state(session)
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
    """Measure again if `wanted` follows seem not to fit, since some may have been removed."""
    with hub.db.read() as session:
        is_full = last_storage(session, hub).follows_left < wanted
    if is_full:
        measure_storage(hub)


def count_new_follows(session: Session, count: int) -> None:
    """Add follows to the recorded usage. Each counts as a new feed until the next measurement."""
    hub_state(session).subscription_bytes += count * _BYTES_PER_SUBSCRIPTION


def trim_total(hub: Hub, keep: int | None = None) -> int:
    """Trim all web feeds to their total limit, and return the bytes still free.

    The stored feed with the id `keep` is not deleted, since someone is about to view it.
    """
    storage = measure_storage(hub)
    if storage.used <= storage.limit:
        return storage.limit - storage.used
    trim_unfollowed(hub, storage.limit // 10, keep)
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
                _trim_content(session, feed_ids, min(excess, _BYTES_PER_WRITE), hub.now())
                session.execute(update(User).where(User.id == user_id).values(trimmed_at=hub.now()))


def trim_feed(session: Session, feed: WebFeed, account_quota_mb: int, now: datetime) -> None:
    """Apply the per-feed and per-account quotas. Call after storing the feed's items."""
    before = feed.stored_bytes
    measure_feeds(session, [feed.id])
    session.refresh(feed, ["stored_bytes"])
    if feed.stored_bytes > MAX_STORED_BYTES:
        _remove_oldest(session, [feed.id], feed.stored_bytes - MAX_STORED_BYTES)
    if feed.stored_bytes > before:
        trim_followers(session, feed.id, account_quota_mb, now)


def trim_followers(session: Session, feed_id: int, account_quota_mb: int, now: datetime) -> None:
    """Apply the account quota when a feed grows or is followed, unless any follower is under quota."""
    excess = Counter[int]()
    for user_id in session.scalars(select(Subscription.user_id).where(Subscription.feed_id == feed_id)).all():
        excess[user_id] = _used_by(session, user_id) - account_quota_mb * 10**6
        if excess[user_id] <= 0:
            return
    if excess:
        user_id, least = excess.most_common()[-1]
        other = aliased(Subscription)
        is_sole_follower = ~exists().where(other.feed_id == Subscription.feed_id, other.user_id != user_id)
        own_feeds = session.scalars(
            select(WebFeed.id).join(Subscription).where(Subscription.user_id == user_id, is_sole_follower)
        )
        _remove_oldest(session, [feed_id, *own_feeds], least)
        session.execute(update(User).where(User.id.in_(excess)).values(trimmed_at=now))


def trim_account(hub: Hub, user_id: int) -> None:
    """Apply the account quota to feeds that no read has trimmed: imported, or left by another follower."""
    quota, other = hub.settings.account_quota_mb * 10**6, aliased(Subscription)
    has_room = select(other.id).join(User).where(User.id != user_id, User.stored_bytes <= quota)
    own_feeds = (
        select(WebFeed.id).join(Subscription).where(Subscription.user_id == user_id, WebFeed.stored_bytes > 0)
    )
    own_feeds = own_feeds.where(~has_room.where(other.feed_id == WebFeed.id).exists())
    while True:
        with hub.db.read() as session:
            excess, feed_ids = _used_by(session, user_id) - quota, list(session.scalars(own_feeds))
        if excess <= 0 or not feed_ids:
            return
        with hub.db.write() as session:
            _remove_oldest(session, feed_ids, min(excess, _BYTES_PER_WRITE))
            used = _used_by(session, user_id)
            trimmed = update(User).where(User.id == user_id).values(stored_bytes=used, trimmed_at=hub.now())
            session.execute(trimmed)
        if used - quota >= excess:
            return


def trim_unfollowed(hub: Hub, limit: int | None = None, keep: int | None = None) -> None:
    """Delete unfollowed feeds, least recently read first, down to their quota or the given limit."""
    size = _ROW_BYTES + _CONTENT_BYTES
    limit = hub.settings.unfollowed_quota_mb * 10**6 if limit is None else limit
    while True:
        with hub.db.read() as session:
            excess = int(session.scalar(select(func.sum(size)).where(_is_unfollowed())) or 0) - limit
            if excess <= 0:
                return
            deletable = select(WebFeed.id, size).where(
                _is_unfollowed(), is_free(WebFeed, hub.now()), WebFeed.id != keep
            )
            oldest = deletable.order_by(func.coalesce(WebFeed.read_at, WebFeed.created_at), WebFeed.id)
            ids = _first_to_reach(
                session.execute(oldest.limit(_ITEMS_PER_WRITE)).all(), min(excess, _BYTES_PER_WRITE)
            )
        if not ids:
            return
        with hub.db.write() as session:
            session.connection().execute(delete(WebFeed).where(WebFeed.id.in_(ids), _is_unfollowed()))


def measure_accounts(hub: Hub) -> None:
    """Record each account's usage, then apply every quota. A feed counts in full for each follower."""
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


def measure_feeds(session: Session, feed_ids: list[int]) -> None:
    """Recompute these feeds' `stored_bytes`."""
    total = select(func.coalesce(func.sum(WebItem.size), 0)).where(WebItem.feed_id == WebFeed.id)
    connection = session.connection()
    connection.execute(
        update(WebFeed).where(among(WebFeed.id, feed_ids)).values(stored_bytes=total.scalar_subquery())
    )


def _storage_with_limit(session: Session, hub: Hub, used: int, subscriptions: int) -> Storage:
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


def _fair_cuts(session: Session, excess: int) -> list[tuple[int, list[int], int]]:
    """(user id, feed ids, bytes to trim) per account, bringing the largest accounts down to one level.

    A feed counts against the follower who stores least, so nobody can have it trimmed by following it.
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


def _trim_content(session: Session, feed_ids: list[int], excess: int, now: datetime) -> None:
    """Drop the links stored from web pages, which the next read restores; after those, old items.

    A read that is under way needs its page, which therefore goes in a later trim.
    """
    connection = session.connection()
    pages = select(WebFeed.id, _PAGE_BYTES).where(among(WebFeed.id, feed_ids), _PAGE_BYTES > 0)
    free = pages.where(is_free(WebFeed, now)).order_by(
        WebFeed.trying_successor, _PAGE_BYTES.desc(), WebFeed.id
    )
    if not (ids := _first_to_reach(connection.execute(free).all(), excess)):
        _remove_oldest(session, feed_ids, excess - sum(size for _, size in connection.execute(pages)))
        return
    dropped = update(WebFeed).where(among(WebFeed.id, ids))
    # These were due only for the feed that they name. Left due, they would be read and dropped without end.
    waiting = dropped.where(WebFeed.trying_successor)
    connection.execute(waiting.values(trying_successor=False, next_read_at=now + SHORTEST_INTERVAL))
    connection.execute(dropped.values(page={}))


def _add_waiting_feeds(hub: Hub) -> None:
    """Subscribe to followed people's new feeds, for which there was no room when they appeared."""
    with hub.db.read() as session:
        any_waiting = session.execute(missing_subscriptions(true()).limit(1)).first() is not None
    while any_waiting:
        with hub.db.write() as session:
            any_waiting = add_missing_subscriptions(session, true()) > 0


def _is_unfollowed() -> ColumnElement[bool]:
    return ~exists().where(Subscription.feed_id == WebFeed.id)


def _used_by(session: Session, user_id: int) -> int:
    total = select(func.sum(WebFeed.stored_bytes)).join(Subscription).where(Subscription.user_id == user_id)
    return int(session.scalar(total) or 0)


def _remove_oldest(session: Session, feed_ids: list[int], excess: int) -> None:
    """Delete about `excess` bytes of items, oldest first.

    Histories go first, so that a move cannot push out a feed's own items; then items that have left the feed.
    """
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
