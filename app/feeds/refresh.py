"""Storing the outcome of a web feed's read, and scheduling the next."""

import random
from dataclasses import asdict, replace
from datetime import datetime, timedelta

from sqlalchemy import update
from sqlalchemy.orm import Session

from app.feeds.addresses import fetchable_url
from app.feeds.errors import ErrorCode
from app.feeds.fetching import (
    Failure,
    Fetched,
    InDirectory,
    Outcome,
    Postponed,
    Success,
    outcome_of,
    stored_document,
    stored_page,
)
from app.feeds.person_feeds import adopt, end_adoption
from app.feeds.quotas import measure_feeds, trim_feed
from app.feeds.sections import is_listing, is_site_wide, named_feed
from app.feeds.store import (
    FeedState,
    find_destination,
    is_followed,
    leave_forwarding,
    move_follows,
    move_items,
    store_items,
)
from app.fetch.response import FetchResponse, Validators
from app.fetch.schedule import SHORTEST_INTERVAL, FeedSchedule, next_read
from app.hub import Hub
from app.models.feeds import WebFeed
from app.models.host_backoff import back_off
from app.models.timeline import Subscription, latest_ids
from app.parsing.model import feed_to_json
from app.protocol.fields import without_none
from app.protocol.urls import host_of

# The host's other feeds get this head start after a back-off, so one that always gets 429 cannot block them.
_HEAD_START = timedelta(minutes=10)
# A back-off this short is a host pacing its readers, so the feed that it refused waits only for that.
_SHORT_BACKOFF = timedelta(minutes=5)


def store_read(hub: Hub, leased: WebFeed, fetched: Fetched) -> WebFeed:
    """Parse, store, schedule the next read and release the lease. Returns the row that holds the feed."""
    outcome = outcome_of(leased, fetched, hub.now()) if isinstance(fetched, FetchResponse) else fetched
    with hub.db.write() as session:
        now, feed = hub.now(), session.get(WebFeed, leased.id)
        if feed is None:
            return leased
        feed.holder = feed.led_to = None
        if feed.digest != leased.digest:  # a restore or a move replaced the stored feed during the read
            return feed
        if isinstance(outcome, Success) and outcome.quota_reset_at:
            back_off(session, host_of(outcome.url), outcome.quota_reset_at, now)
        writer = _OutcomeWriter(hub, session, now)
        if feed.trying_successor:
            return writer.successor(feed, outcome)
        if isinstance(outcome, Postponed):
            return writer.postponement(feed, outcome)
        if isinstance(outcome, InDirectory):
            return writer.in_directory(feed, outcome)
        return (
            writer.failure(feed, outcome) if isinstance(outcome, Failure) else writer.success(feed, outcome)
        )


class _OutcomeWriter:
    """Writes each kind of outcome. Each public method returns the row that then holds the feed."""

    def __init__(self, hub: Hub, session: Session, now: datetime) -> None:
        self._settings, self._session, self._now = hub.settings, session, now

    def postponement(self, feed: WebFeed, wait: Postponed) -> WebFeed:
        feed.next_read_at = wait.until
        if feed.state == FeedState.UNREAD and feed.moved_to is None:
            feed.error, feed.error_code = wait.reason, ErrorCode.FETCH_FAILED
        return feed

    def success(self, feed: WebFeed, read: Success) -> WebFeed:
        if feed.page:
            feed.successor, feed.page = None, {}
        if read.moved_to and read.moved_to != feed.url:
            return self._move(feed, read.moved_to, read)
        self._update(feed, read)
        if feed.successor and feed.state == FeedState.OK:
            feed.trying_successor, feed.next_read_at = True, self._now
        return feed

    def in_directory(self, feed: WebFeed, read: InDirectory) -> WebFeed:
        session, now = self._session, self._now
        feed.successor, feed.page = None, {}
        if read.moved_to and read.moved_to != feed.url:
            old, feed = feed, find_destination(session, feed, read.moved_to, read.reused, now)
            move_follows(session, old, feed, move_items(session, old, feed, now), is_merge=False)
            leave_forwarding(session, old, feed, now)
            measure_feeds(session, [feed.id])
        self._mark_ok(feed, FeedSchedule(), FeedSchedule())
        adopt(session, feed, read.url, now)
        return feed

    def failure(self, feed: WebFeed, failure: Failure) -> WebFeed:
        now, followed = self._now, is_followed(self._session, feed)
        if feed.page and not failure.page:
            feed.successor = None
        feed.state, feed.error, feed.error_code = FeedState.FAILING, failure.reason, failure.code
        feed.moved_to, feed.page, feed.read_at, feed.last_status = None, failure.page, now, failure.status
        # A web page that nobody follows does not count as a failing feed.
        feed.failures = 0 if failure.page and not followed else feed.failures + 1
        feed.backing_off = failure.retry_at is not None or failure.status == 429
        feed.next_read_at = self._next_read_at(feed, failure)
        if failure.url not in (None, feed.url) and not failure.reused:
            feed.led_to = failure.url
            feed.led_to_due_at = max(failure.retry_at or now, now + SHORTEST_INTERVAL)
        # Behind a temporary redirect, only the redirect's target is gone.
        if failure.status == 410 and failure.url and failure.url in (feed.url, failure.moved_to):
            feed.state, feed.next_read_at = FeedState.GONE, None
        if failure.page:
            named = fetchable_url(named_feed(stored_page(failure.page))) if followed else None
            # A feed that worked may serve a page by accident, so that must be seen twice.
            if named and (named == feed.successor or _is_permanently_a_page(feed)):
                feed.trying_successor, feed.next_read_at = True, now
            feed.successor = named
        return feed

    def successor(self, feed: WebFeed, read: Outcome) -> WebFeed:
        """Store the result of trying the address that a feed or its page names. A failure moves nothing."""
        feed.trying_successor = False
        feed.next_read_at = self._next_read_at(feed, read if isinstance(read, Failure) else None)
        if isinstance(read, InDirectory):
            named, is_move = feed.successor, not feed.page or _is_permanently_a_page(feed)
            moved_to = (read.moved_to or named) if is_move else None
            stored = self.in_directory(feed, replace(read, moved_to=moved_to))
            feed.successor = None if is_move else named
            return stored
        if not isinstance(read, Success):
            if feed.page:
                feed.error = (
                    f"it is a web page, and the feed that it names was not read: {read.reason.rstrip('.')}"
                )
            return feed
        site_url = read.feed.site_url if read.feed else feed.about.get("siteUrl")
        site_wide = bool(feed.page) and is_site_wide(feed.url, feed.page["url"], read.url, site_url)
        if feed.page and not _is_permanently_a_page(feed):
            # Use its items without moving, so that the feed recovers if its own address works again.
            if not (site_wide and is_listing(feed.url)):
                named = feed.successor
                self._update(feed, read)
                feed.successor, feed.page = named, {}
            return feed
        if read.feed and fetchable_url(read.feed.moved_to) == feed.url:  # each names the other
            return feed
        if site_wide:
            feed.page = feed.page | {"siteWide": True}
            self._session.execute(update(Subscription).filter_by(feed_id=feed.id).values(site_wide=True))
        return self._move(feed, read.moved_to or feed.successor or read.url, read)

    def _next_read_at(self, feed: WebFeed, failure: Failure | None) -> datetime:
        retry_at = failure.retry_at if failure else None
        moment = next_read(FeedSchedule(**feed.schedule), feed.failures, retry_at, self._now, random.random())
        if failure and failure.status == 429 and failure.url and not failure.reused:
            until = back_off(self._session, host_of(failure.url), retry_at, self._now)
            if feed.failures > 1:
                return max(moment, until + _HEAD_START)
            if feed.failures == 1 and until <= self._now + _SHORT_BACKOFF:
                return until
        return moment

    def _move(self, old: WebFeed, url: str, read: Success) -> WebFeed:
        """Move a feed to `url`. One already there keeps its items and schedule unless it was due."""
        session, now = self._session, self._now
        new = find_destination(session, old, url, read.reused, now)
        is_first_read = new.read_url is None
        if is_first_read and read.feed is None:  # the new address leads to the document that is stored
            document = stored_document(session, old)
            is_whole = len(document.cards) == old.item_count
            read = replace(read, feed=document, validators=read.validators if is_whole else Validators())
        end_adoption(session, old)
        history = move_items(session, old, new, now)
        if is_first_read or (not read.reused and (read.feed or new.digest == old.digest)):
            new.page = {}
            self._update(new, read, history if is_first_read else None)
        move_follows(session, old, new, history, is_merge=not is_first_read or old.read_url is None)
        leave_forwarding(session, old, new, now)
        trim_feed(session, new, self._settings.account_quota_mb, now)
        return new

    def _mark_ok(self, feed: WebFeed, schedule: FeedSchedule, remaining: FeedSchedule) -> None:
        """Record a successful read. `remaining` is `schedule` minus the time spent in caches."""
        feed.state, feed.failures, feed.error, feed.error_code = FeedState.OK, 0, None, None
        feed.moved_to, feed.led_to, feed.backing_off, feed.read_at = None, None, False, self._now
        feed.schedule = asdict(schedule)
        feed.next_read_at = next_read(remaining, 0, None, self._now, random.random())

    def _update(self, feed: WebFeed, read: Success, history: int | None = None) -> None:
        """Store a successful read's items, metadata and validators."""
        session, now = self._session, self._now
        if parsed := read.feed:
            end_adoption(session, feed)
            feed.item_count = store_items(session, feed, parsed, read.url, now, history)
            if feed.read_url is None:  # the items of a first read do not count as new
                followers = update(Subscription).filter_by(feed_id=feed.id)
                session.execute(followers.values(backlog_through=latest_ids(session).item))
            if feed.read_url != read.url:
                feed.site_icon = feed.icon_due_at = None
            feed.about, feed.read_url = without_none(iconUrl=feed.site_icon) | feed_to_json(parsed), read.url
            named = fetchable_url(parsed.moved_to)
            feed.successor = None if named in (feed.url, read.url) else named
        feed.etag, feed.last_modified, feed.digest = read.validators
        feed.downloaded_at = read.downloaded_at
        remaining = replace(read.schedule, max_age_seconds=read.fresh_seconds)
        self._mark_ok(feed, read.schedule, remaining)
        if read.url != feed.url and not read.reused:
            feed.led_to, feed.led_to_due_at = read.url, next_read(remaining, 0, None, now, 0)
        if parsed and parsed.expired and read.url == feed.url:
            feed.state, feed.next_read_at, feed.error = FeedState.GONE, None, "its publisher has ended it"
        if parsed:
            trim_feed(session, feed, self._settings.account_quota_mb, now)


def _is_permanently_a_page(feed: WebFeed) -> bool:
    return feed.read_url is None or bool(feed.page.get("moved"))
