"""Reading one web feed whose lease is held, and storing what came of it."""

import random
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import datetime

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from app.directory.browse.shared_feeds import claimed_feeds
from app.fetch.errors import AddressRefusedError, FetchError, HostBusyError
from app.fetch.fetcher import FEED_TYPES, MAX_FEED_BYTES
from app.fetch.policy import Target
from app.fetch.reply import Reply, Validators
from app.hub import Hub
from app.models.reading import Follow, WebFeed, WebItem
from app.parsing.card_json import feed_to_json
from app.parsing.feed import parse_feed
from app.parsing.model import Feed, ParseError, WebPageError
from app.parsing.page import FeedLink, feed_links
from app.protocol.urls import host_of
from app.reading.copies import FeedState, is_followed
from app.reading.errors import Fault
from app.reading.items import store_items
from app.reading.official import official_domain
from app.reading.pace import LONGEST_INTERVAL, Pace, max_age, next_read
from app.reading.quotas import trim_feed
from app.reading.sources import follows_changed
from app.reading.streams import WEB_ITEMS, highest_ids


@dataclass(frozen=True)
class Failure:
    fault: Fault
    reason: str
    reply: Reply | None = None
    links: list[FeedLink] | None = None  # set when the address is a web page


@dataclass(frozen=True)
class Success:
    reply: Reply
    feed: Feed | None  # None when it has not changed


def fetch_feed(hub: Hub, copy: WebFeed, permit: Callable[[str], None] | None = None) -> Reply | Failure:
    """`permit` may refuse a redirect by raising. That, and a busy host, say nothing about the feed."""

    def check(target: Target) -> None:
        with hub.db.read() as session:
            if claimed_feeds(session, [target.href]).get(target.href, 0) is None:
                raise FetchError("it redirects to a feed that is not shown on this hub")
        if permit:
            permit(target.href)

    try:
        # Validators go only to the address that gave them: a 304 from elsewhere would vouch for our copy.
        return hub.fetcher.get(
            copy.url,
            MAX_FEED_BYTES,
            accept=FEED_TYPES,
            known=_known(copy),
            known_at=copy.read_url,
            check_redirect=check,
        )
    except HostBusyError:
        raise
    except FetchError as error:
        return Failure(
            Fault.BAD_REQUEST if isinstance(error, AddressRefusedError) else Fault.FETCH_FAILED, str(error)
        )


def store_read(hub: Hub, copy: WebFeed, fetched: Reply | Failure) -> WebFeed:
    """Parse, store, schedule the next read and end the lease. Returns the row that now holds the feed."""
    outcome = _understand(copy, fetched) if isinstance(fetched, Reply) else fetched
    with hub.db.write() as session:
        now, feed = hub.now(), session.get(WebFeed, copy.id)
        if feed is None:
            return copy
        if feed.digest != copy.digest:  # a restore or a move replaced the copy that this read asked about
            feed.holder = None
            return feed
        feed.holder, feed.moved_to, feed.page, feed.read_at = None, None, {}, now
        if isinstance(outcome, Failure):
            _store_failure(session, feed, outcome, now)
        elif outcome.reply.moved and outcome.reply.url != feed.url:
            feed = _move(session, feed, outcome, hub.settings.official_domains, now)
            trim_feed(session, feed, hub.settings.account_quota_mb, now)
        else:
            _store_success(session, feed, outcome, now)
            if outcome.feed:
                trim_feed(session, feed, hub.settings.account_quota_mb, now)
        return feed


def _known(copy: WebFeed) -> Validators:
    return Validators(copy.etag, copy.last_modified, copy.digest)


def _understand(copy: WebFeed, reply: Reply) -> Success | Failure:
    if reply.url == copy.read_url and reply.repeats(_known(copy)):
        return Success(reply, None)
    if not reply.ok:
        return Failure(Fault.FETCH_FAILED, reply.complaint, reply)
    try:
        return Success(reply, parse_feed(reply.body, reply.url, reply.content_type, cut=reply.cut))
    except WebPageError as error:
        return Failure(
            Fault.NO_FEED, str(error), reply, feed_links(reply.body, reply.url, reply.content_type)
        )
    except ParseError as error:
        return Failure(Fault.FETCH_FAILED if reply.cut else Fault.NO_FEED, str(error), reply)


def _store_success(session: Session, feed: WebFeed, read: Success, now: datetime) -> None:
    reply, pace = read.reply, Pace(**feed.pace)
    if parsed := read.feed:
        store_items(session, feed.id, parsed, host_of(reply.url), is_followed(session, feed), now)
        if feed.read_url is None:  # what a feed holds at its first read is not news
            _change_follows(session, feed.id, backlog_through=highest_ids(session)[WEB_ITEMS.number])
        feed.about, feed.read_url = feed_to_json(parsed), reply.url
        pace = Pace(parsed.ttl_minutes or 0, 0, sorted(parsed.skip_hours), sorted(parsed.skip_days))
    if reply.status != 304 or "Cache-Control" in reply.headers:
        pace = replace(pace, max_age_seconds=max_age(reply.headers.get("Cache-Control", "")))
    feed.etag, feed.last_modified, feed.digest = reply.validators(_known(feed))
    feed.state, feed.failures, feed.error, feed.error_code = FeedState.OK, 0, None, None
    feed.pace, feed.next_read_at = asdict(pace), next_read(pace, 0, None, now, random.random())


def _change_follows(session: Session, of_feed: int, **values: int) -> None:
    change = update(Follow).where(Follow.feed_id == of_feed).values(values).returning(Follow.user_id)
    follows_changed(session, session.connection().scalars(change).all())


def _store_failure(session: Session, feed: WebFeed, failure: Failure, now: datetime) -> None:
    reply = failure.reply
    feed.state, feed.error, feed.error_code = FeedState.FAILING, failure.reason, failure.fault
    feed.failures, feed.last_status = feed.failures + 1, reply.status if reply else None
    if reply and failure.links is not None:
        feed.page = {"url": reply.url, "links": [asdict(link) for link in failure.links]}
        if not is_followed(session, feed):
            feed.failures = 0  # a page that someone typed is not failing to be a feed
    retry_at = reply.retry_at(now) if reply else None
    feed.resting = retry_at is not None or feed.last_status == 429
    feed.next_read_at = next_read(Pace(**feed.pace), feed.failures, retry_at, now, random.random())
    # Behind a temporary redirect, it is only the stand-in that has gone.
    if reply and reply.status == 410 and (reply.moved or reply.url == feed.url):
        feed.state, feed.next_read_at = FeedState.GONE, None


def _move(session: Session, old: WebFeed, read: Success, official: tuple[str, ...], now: datetime) -> WebFeed:
    """Followers move. A feed already at the new address keeps its own items and schedule."""
    new = session.scalar(select(WebFeed).where(WebFeed.url == read.reply.url))
    if new is None:
        new = WebFeed(url=read.reply.url, created_at=now)
        session.add(new)
        session.flush()
    # Anyone can redirect to any feed, and must not plant items among its followers or under an official name.
    host = host_of(new.url)
    trusted = host == host_of(old.url) or not (is_followed(session, new) or official_domain(host, official))
    both = select(Follow.user_id).where(Follow.feed_id == new.id).correlate(None)
    session.execute(delete(Follow).where(Follow.feed_id == old.id, Follow.user_id.in_(both)))
    if new.read_url:  # its items are the ones that they have had, under other ids
        _change_follows(session, old.id, backlog_through=highest_ids(session)[WEB_ITEMS.number])
    follows_changed(session, session.scalars(both))
    _change_follows(session, old.id, feed_id=new.id)

    if new.read_url is None:
        carried = update(WebItem).where(WebItem.feed_id == old.id).values(feed_id=new.id)
        session.execute(carried if trusted else carried.where(WebItem.read_from == host))
        new.about, new.read_url, new.pace = old.about, old.read_url, old.pace
        new.etag, new.last_modified, new.digest = _known(old)
        new.moved_to, new.page, new.read_at = None, {}, now
        _store_success(session, new, read, now)
    session.execute(delete(WebItem).where(WebItem.feed_id == old.id))

    session.execute(update(WebFeed).where(WebFeed.moved_to == old.url).values(moved_to=new.url))
    old.state, old.about, old.read_url, old.pace = FeedState.UNREAD, {}, None, {}
    old.etag = old.last_modified = old.digest = old.error = old.error_code = None
    old.stored_bytes = 0
    old.moved_to, old.failures, old.next_read_at = new.url, 0, now + LONGEST_INTERVAL
    return new
