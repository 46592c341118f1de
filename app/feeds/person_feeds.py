"""Web feeds that turn out to be a person's shared feed.

Such a feed is adopted: it stores no items, and its followers see the directory's shares instead.
"""

from collections.abc import Collection
from datetime import datetime
from posixpath import normpath
from typing import NamedTuple
from urllib.parse import unquote

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from app.db.sql import among
from app.directory.browse.people import directory_feed_ids, owners_of
from app.directory.subscription_sync import sync_accounts
from app.feeds.addresses import may_be_shared
from app.feeds.quotas import measure_feeds
from app.feeds.store import store_items
from app.models.feeds import WebFeed, WebItem
from app.models.timeline import Subscription, latest_ids
from app.parsing.model import Feed
from app.protocol.urls import origin_of


class Claim(NamedTuple):
    """A person's feed in the directory."""

    url: str  # as the roster spells it
    feed_id: int | None  # the SharedFeed's id; None while it is withheld


def find_claims(session: Session, urls: Collection[str | None]) -> dict[str, Claim]:
    """The directory's feed for each of these addresses that has one, however it is spelled."""
    plain = {url: normalise_shared_url(url) for url in urls if url and may_be_shared(url)}
    claimed = directory_feed_ids(session, {*plain, *plain.values()})
    spellings = {url: url if url in claimed else plain[url] for url in plain}
    return {url: Claim(each, claimed[each]) for url, each in spellings.items() if each in claimed}


def normalise_shared_url(url: str) -> str:
    """Normalise a shared feed's address. It is a static file, so queries, escapes and "//" do not matter."""
    origin = origin_of(url)
    path = normpath("/" + unquote(url.removeprefix(origin).partition("?")[0]).lstrip("/"))
    return origin + path if path.endswith(".xml") and path.isprintable() else url


def adopt_claimed(session: Session, feed_ids: Collection[int], now: datetime) -> None:
    """Adopt each of these stored feeds whose address, or redirect target, is in the directory."""
    addresses = select(WebFeed.id, WebFeed.url, WebFeed.read_url).where(among(WebFeed.id, feed_ids))
    rows = session.execute(addresses).all()
    claims = find_claims(session, [url for _, *urls in rows for url in urls])
    for feed_id, url, read_url in rows:
        if claim := claims.get(url) or claims.get(read_url or ""):
            adopt(session, session.get_one(WebFeed, feed_id), claim.url, now)


def adopt(session: Session, feed: WebFeed, url: str, now: datetime) -> None:
    """Point a stored feed and its subscriptions at the person's feed at `url`.

    A stored feed with exactly that address is deleted. Any other is still polled, since its redirect may end.
    """
    if not feed.in_directory:
        session.execute(delete(WebItem).where(WebItem.feed_id == feed.id, WebItem.shares_url.is_not(None)))
        store_items(session, feed, Feed(format="rss", title=""), url, now)
        measure_feeds(session, [feed.id])
    feed.in_directory, feed.read_url, feed.about, feed.item_count = True, url, {}, 0
    feed.etag = feed.last_modified = feed.digest = feed.site_icon = None
    if owner := owners_of(session, [url]).get(url):
        _point_subscriptions(session, feed, owner, is_direct=feed.url == url)
        if feed.url == url:
            session.flush()
            session.connection().execute(delete(WebFeed).where(WebFeed.id == feed.id))


def end_adoption(session: Session, feed: WebFeed) -> None:
    """Undo `adopt`. Call when a stored feed's address serves an ordinary feed."""
    if feed.in_directory:
        feed.in_directory = False
        unnamed = dict.fromkeys(("server", "handle", "basename", "url", "newest_id"))
        change = update(Subscription).filter_by(feed_id=feed.id).returning(Subscription.user_id)
        change = change.values(**unnamed, backlog_through=latest_ids(session).item, seen_through=0)
        session.flush()
        sync_accounts(session, session.connection().scalars(change).all())


def _point_subscriptions(
    session: Session, feed: WebFeed, owner: tuple[str, str, str], is_direct: bool
) -> None:
    rows = session.scalars(select(Subscription).where(Subscription.feed_id == feed.id)).all()
    user_ids, latest = [row.user_id for row in rows], latest_ids(session)
    server, handle, basename = owner
    named = Subscription.server == server, Subscription.handle == handle, Subscription.basename == basename
    to_owner = among(Subscription.user_id, user_ids), *named
    existing = dict(session.execute(select(Subscription.user_id, Subscription.id).where(*to_owner)).all())
    for row in rows:
        if existing.get(row.user_id, row.id) == row.id:
            if row.user_id not in existing:
                row.server, row.handle, row.basename = owner
                row.backlog_through, row.seen_through = latest.share, 0
            row.feed_id, row.url = None if is_direct else feed.id, feed.url
        elif is_direct:
            session.delete(row)
        else:  # the account has those shares through its other subscription
            row.server = row.handle = row.basename = row.url = None
            row.backlog_through, row.seen_through, row.newest_id = latest.item, 0, None
    sync_accounts(session, user_ids)
