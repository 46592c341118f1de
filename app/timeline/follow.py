"""Following, unfollowing and editing subscriptions. Each function touches only one account's rows."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime

from sqlalchemy import ColumnElement, and_, delete, insert, select, update
from sqlalchemy.orm import Session

from app.db.sql import among
from app.directory.browse.people import find_person, owners_of
from app.directory.subscription_sync import sync_accounts
from app.feeds.addresses import feed_address, named_person, platform_feed
from app.feeds.discovery import discover
from app.feeds.errors import ErrorCode, FeedError
from app.feeds.person_feeds import adopt_claimed
from app.feeds.quotas import count_new_follows, last_storage, measure_if_full, trim_followers
from app.feeds.store import allow_retry, ensure_feed
from app.hub import Hub
from app.models.directory import Person
from app.models.timeline import MAX_SUBSCRIPTIONS, PersonFollow, Subscription, latest_ids
from app.protocol.documents import MAX_FEEDS
from app.protocol.fields import quoted
from app.protocol.urls import parse_address, web_url
from app.timeline.folders import MAX_TITLE, clean_folder, clean_name
from app.timeline.subscriptions import Followed, count_follows, describe, find_subscription

AT_THE_LIMIT = f"An account can follow {MAX_SUBSCRIPTIONS:,} feeds; unfollow some first."
HUB_IS_FULL = "This hub has no room for more follows. Unfollow some feeds, or ask its owner to make room."
MAX_EXCLUDED = 2 * MAX_FEEDS  # of one person's feeds, past and present


def follow(hub: Hub, user_id: int, typed: str, title: str | None = None) -> Followed:
    """Follow the feed at an address, reading it if it is due, or follow the person `handle@server`.

    Following again only sets a given title, and retries a failing feed if that is allowed.
    """
    if address := named_person(typed, hub.settings.base_url):
        return _follow_person(hub, user_id, address[1], address[0], title)
    url, site_wide = platform_feed(feed_address(typed, hub.settings.base_url)), False
    with hub.db.read() as session:
        known = find_subscription(session, user_id, url)
    if known and known.feed_id and not known.server:
        allow_retry(hub, known.feed_id)
    try:
        if not (known and known.server):
            found = discover(hub, typed)
            url, site_wide = found.url, found.site_wide
    except FeedError:
        if not known:
            raise
    measure_if_full(hub, 1)
    with hub.db.write() as session:
        row = find_subscription(session, user_id, url)
        if row is None:
            _require_room(session, hub, user_id, 1)
            row = _subscribe(session, user_id, url, hub.now())
            if row.feed_id:
                trim_followers(session, row.feed_id, hub.settings.account_quota_mb, hub.now())
        elif row.server and row.feed_id and owners_of(session, [url]):  # drop the dependency on a redirect
            row.feed_id, row.url = None, url
        row.title, row.site_wide = clean_name(title, MAX_TITLE) or row.title, site_wide or row.site_wide
        return _describe_one(session, row)


def follow_person(hub: Hub, user_id: int, person: Person) -> None:
    _follow_person(hub, user_id, person.server.name, person.handle, None)


def unfollow(hub: Hub, user_id: int, id_or_address: str) -> Followed:
    """Unfollow one feed, by its id or address, or a person, by `handle@server`."""
    with hub.db.write() as session:
        if address := parse_address(id_or_address.strip()):
            to_person = select(Subscription).filter_by(user_id=user_id, server=address[1], handle=address[0])
            row = session.scalar(to_person.order_by(Subscription.id).limit(1))
        else:
            row = _find(session, user_id, id_or_address.strip())
        if row is None:
            raise _not_followed(id_or_address.strip())
        followed = _describe_one(session, row)
        if address:
            _unfollow_person(session, user_id, address[1], address[0])
        else:
            _unsubscribe(session, user_id, [followed.id])
    return followed


def unfollow_many(hub: Hub, user_id: int, ids: Collection[int]) -> int:
    """Unfollow feeds by id, and return how many of them were followed."""
    with hub.db.write() as session:
        return _unsubscribe(session, user_id, ids)


def unfollow_person(hub: Hub, user_id: int, server: str, handle: str) -> None:
    """Unfollow a person by name, since they may have left the directory."""
    with hub.db.write() as session:
        _unfollow_person(session, user_id, server, handle)


def edit_follow(hub: Hub, user_id: int, follow_id: int, title: str, folder: Sequence[str]) -> None:
    values = {"title": clean_name(title, MAX_TITLE), "folder": clean_folder(folder)}
    with hub.db.write() as session:
        edit = update(Subscription).where(_with_ids(user_id, [follow_id])).values(values)
        if not session.connection().execute(edit).rowcount:
            raise _not_followed(str(follow_id))
        _update_person_follows(session, user_id)


def change_many(
    hub: Hub,
    user_id: int,
    ids: Collection[int],
    *,
    folder: Sequence[str] | None = None,
    muted: bool | None = None,
) -> int:
    """Move subscriptions to a folder, or else mute or unmute them. Returns how many were changed."""
    values = {"folder": clean_folder(folder)} if folder is not None else {"muted": bool(muted)}
    with hub.db.write() as session:
        change = update(Subscription).where(_with_ids(user_id, ids)).values(values)
        count = session.connection().execute(change).rowcount
        _update_person_follows(session, user_id)
    return count


def find_follow(session: Session, user_id: int, id_or_address: str) -> int:
    """The public id of a followed feed, given that id or its address."""
    row = _find(session, user_id, id_or_address.strip())
    if row is None:
        raise _not_followed(id_or_address.strip())
    return row.public_id


def add_person_follow(
    session: Session, user_id: int, server: str, handle: str, now: datetime, excluded: Sequence[str] = ()
) -> None:
    """Follow a person's future feeds, filed with the first already followed. Call `sync_accounts` after."""
    names = {"user_id": user_id, "server": server, "handle": handle}
    if session.get(PersonFollow, names) is None:
        first = select(Subscription.folder).filter_by(**names).order_by(Subscription.id).limit(1)
        folder, backlog = session.scalar(first) or [], latest_ids(session).share
        kept = list(excluded[-MAX_EXCLUDED:])
        session.add(
            PersonFollow(**names, folder=folder, excluded=kept, created_at=now, backlog_through=backlog)
        )


def _follow_person(hub: Hub, user_id: int, server: str, handle: str, title: str | None) -> Followed:
    """Follow a person and all their feeds, and return the first feed."""
    measure_if_full(hub, MAX_FEEDS)
    with hub.db.write() as session:
        person = find_person(session, server, handle)
        names = {"user_id": user_id, "server": server, "handle": handle}
        if person is None:
            raise FeedError(ErrorCode.NOT_FOUND, f"Nobody is listed here as {handle}@{server}.")
        if not person.all_feeds:
            raise FeedError(ErrorCode.NO_FEED, f"{person.display_name} has no feed to follow yet.")
        existing = set(session.scalars(select(Subscription.basename).filter_by(**names)))
        if new := [feed for feed in person.all_feeds if feed.basename not in existing]:
            _require_room(session, hub, user_id, len(new))
            add = insert(Subscription).values(
                **names, created_at=hub.now(), backlog_through=latest_ids(session).share
            )
            session.connection().execute(
                add, [{"basename": feed.basename, "url": feed.xml_url} for feed in new]
            )
        add_person_follow(session, user_id, server, handle, hub.now())
        _update_person_follows(session, user_id)
        sync_accounts(session, [user_id])
        first = session.scalars(
            select(Subscription).filter_by(**names, basename=person.all_feeds[0].basename)
        ).one()
        first.title = clean_name(title, MAX_TITLE) or first.title
        return _describe_one(session, first)


def _subscribe(session: Session, user_id: int, url: str, now: datetime) -> Subscription:
    row, latest = Subscription(user_id=user_id, created_at=now), latest_ids(session)
    if owner := owners_of(session, [url]).get(url):
        (row.server, row.handle, row.basename), row.url, row.backlog_through = owner, url, latest.share
    else:
        row.feed_id, row.backlog_through = ensure_feed(session, url, now).id, latest.item
    session.add(row)
    if row.server:
        _update_person_follows(session, user_id)
    sync_accounts(session, [user_id])
    if row.feed_id:
        adopt_claimed(session, [row.feed_id], now)
    return row


def _unsubscribe(session: Session, user_id: int, ids: Collection[int]) -> int:
    """Delete subscriptions, and return how many.

    A followed person's feed is excluded from then on. Removing their last feed unfollows the person.
    """
    removal = delete(Subscription).where(_with_ids(user_id, ids))
    names = Subscription.server, Subscription.handle, Subscription.basename
    removed, by_person = session.connection().execute(removal.returning(*names)).all(), defaultdict(list)
    for server, handle, basename in removed:
        if basename is not None:
            by_person[server, handle].append(basename)
    for person in session.scalars(select(PersonFollow).filter_by(user_id=user_id)):
        if basenames := by_person.get((person.server, person.handle)):
            earlier = [each for each in person.excluded if each not in basenames]
            person.excluded = [*earlier, *basenames][-MAX_EXCLUDED:]
    _update_person_follows(session, user_id)
    sync_accounts(session, [user_id])
    return len(removed)


def _update_person_follows(session: Session, user_id: int) -> None:
    """Update the defaults for followed people's future feeds.

    They go to a folder that holds one of the person's feeds, and are muted only if all of those are.
    """
    session.flush()
    feeds = select(PersonFollow, Subscription.basename, Subscription.folder, Subscription.muted)
    feeds = feeds.join(Subscription, PersonFollow.has_subscription()).where(PersonFollow.user_id == user_id)
    by_person = defaultdict(list)
    for person, *feed in session.execute(feeds.order_by(Subscription.id)):
        by_person[person].append(feed)
    for person, person_feeds in by_person.items():
        basenames, folders, muted = zip(*person_feeds, strict=True)
        person.folder = person.folder if person.folder in folders else folders[0]
        person.muted = all(muted)
        person.excluded = [each for each in person.excluded if each not in basenames]


def _unfollow_person(session: Session, user_id: int, server: str, handle: str) -> None:
    for model in (Subscription, PersonFollow):
        session.connection().execute(delete(model).filter_by(user_id=user_id, server=server, handle=handle))


def _describe_one(session: Session, row: Subscription) -> Followed:
    session.flush()
    return describe(session, [row.id])[row.id]


def _require_room(session: Session, hub: Hub, user_id: int, more: int) -> None:
    """Count `more` new follows, or raise FeedError if the account or the hub is full."""
    following = count_follows(session, user_id)
    if following + more > MAX_SUBSCRIPTIONS:
        raise FeedError(ErrorCode.BAD_REQUEST, AT_THE_LIMIT)
    if more > last_storage(session, hub).follows_left_for(following):
        raise FeedError(ErrorCode.BAD_REQUEST, HUB_IS_FULL)
    count_new_follows(session, more)


def _with_ids(user_id: int, public_ids: Collection[int]) -> ColumnElement[bool]:
    return and_(Subscription.user_id == user_id, among(Subscription.public_id, public_ids))


def _find(session: Session, user_id: int, id_or_address: str) -> Subscription | None:
    if id_or_address.isascii() and id_or_address.isdigit():
        if len(id_or_address) >= 19:  # may not fit a 64-bit id
            return None
        return session.scalar(select(Subscription).where(_with_ids(user_id, [int(id_or_address)])))
    if (url := web_url(id_or_address)) and (found := find_subscription(session, user_id, url)):
        return found
    with suppress(FeedError):
        url = feed_address(id_or_address)
        return find_subscription(session, user_id, url) or find_subscription(
            session, user_id, platform_feed(url)
        )
    return None


def _not_followed(id_or_address: str) -> FeedError:
    return FeedError(
        ErrorCode.NOT_FOUND, f"You follow no feed with the id or address {quoted(id_or_address)}."
    )
