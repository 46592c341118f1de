"""The outcome of reading a web feed, in the form in which it is stored. Pure functions.

Redirects can lead several copies to one address. It is requested once, and the others borrow that read.

Requesting a web feed whose lease is held. Each redirect target keeps its own back-off and schedule.
"""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from app.db.sql import is_past
from app.feeds.addresses import readable
from app.feeds.errors import ErrorCode, FeedError
from app.feeds.person_feeds import find_claims, plain_spelling
from app.feeds.robots import Robots
from app.feeds.store import FeedState, find_feed, is_due, is_held
from app.fetch.errors import AddressRefusedError, FetchError, HostBusyError
from app.fetch.fetcher import DEADLINE_SECONDS, FEED_TYPES, MAX_FEED_BYTES
from app.fetch.response import FetchResponse, Validators
from app.fetch.schedule import LONGEST_WAIT, SHORTEST_INTERVAL, FeedSchedule, is_download_due, max_age
from app.hub import Hub
from app.models.feeds import WebFeed, WebItem
from app.models.host_backoff import backoff_end, backoff_reason
from app.models.timeline import Subscription
from app.parsing.feed import parse_feed, read_raw
from app.parsing.model import Feed, ParseError, WebPageError, card_from_json, feed_from_json
from app.parsing.page import FeedLink, Page, read_page
from app.protocol.fields import JsonObject
from app.protocol.urls import host_of


@dataclass(frozen=True)
class Success:
    url: str  # the address finally read
    feed: Feed | None  # None when it has not changed
    validators: Validators
    pace: FeedSchedule
    fresh_seconds: int  # what is left of its max-age
    downloaded_at: datetime | None
    moved_to: str | None = None
    borrowed: bool = False  # from another copy's read, with no request of its own


@dataclass(frozen=True)
class Failure:
    fault: ErrorCode
    reason: str
    url: str | None = None  # the address that answered, if any did
    status: int | None = None
    retry_at: datetime | None = None
    page: JsonObject = field(default_factory=dict)  # when the address is a web page
    moved_to: str | None = None
    borrowed: bool = False


@dataclass(frozen=True)
class Postponed:
    """The read was put off, which is not a failure of the feed."""

    until: datetime
    reason: str


@dataclass(frozen=True)
class InDirectory:
    """The read led to a person's feed, which only the crawl requests."""

    url: str
    moved_to: str | None = None
    borrowed: bool = False


Outcome = Success | Failure | Postponed | InDirectory


def validators_of(copy: WebFeed) -> Validators:
    return Validators(copy.etag, copy.last_modified, copy.digest)


def stored_page(shape: JsonObject) -> Page:
    links, visible = ([FeedLink(**link) for link in shape.get(name, ())] for name in ("links", "visible"))
    return Page(shape["url"], links, visible, shape.get("icon"))


def outcome_of(copy: WebFeed, reply: FetchResponse, now: datetime) -> Success | Failure:
    def failure(fault: ErrorCode, reason: str) -> Failure:
        return Failure(fault, reason, reply.url, reply.status, reply.retry_at(now), moved_to=reply.moved_to)

    if reply.url == copy.read_url and reply.repeats(validators_of(copy)):
        return _success(copy, reply, None, now)
    if not reply.ok:
        return failure(ErrorCode.FETCH_FAILED, reply.complaint)
    try:
        feed = parse_feed(reply.body, reply.url, reply.content_type, cut=reply.cut)
    except WebPageError as error:
        page = read_page(reply.body, reply.url, reply.content_type)
        return replace(failure(ErrorCode.NO_FEED, str(error)), page=asdict(page) | {"moved": reply.moved})
    except ParseError as error:
        return failure(ErrorCode.FETCH_FAILED if reply.cut else ErrorCode.NO_FEED, str(error))
    return _success(copy, reply, feed, now)


def _success(copy: WebFeed, reply: FetchResponse, feed: Feed | None, now: datetime) -> Success:
    pace, is_304 = FeedSchedule(**copy.pace), reply.status == 304
    # A 304 need not repeat the header.
    control = reply.headers.get("Cache-Control", f"max-age={pace.max_age_seconds}" if is_304 else "")
    if feed:
        pace = FeedSchedule(feed.ttl_minutes or 0, 0, sorted(feed.skip_hours), sorted(feed.skip_days))
    return Success(
        reply.url,
        feed,
        reply.validators(validators_of(copy)),
        replace(pace, max_age_seconds=max_age(control)),
        fresh_seconds=max_age(control, reply.headers.get("Age", "")),
        downloaded_at=copy.downloaded_at if is_304 else now,
        moved_to=reply.moved_to,
    )


def find_shared_read(session: Session, url: str, borrower: WebFeed, now: datetime) -> WebFeed | None:
    """Another copy that is reading the address now, or whose read of it is not yet due to be repeated."""
    own = find_feed(session, url, now) if url != borrower.url else None
    # find_copy returns a moved row only when the copy that it moved to is gone.
    is_usable = own and own.id != borrower.id and (own.page or not own.moved_to)
    if own and is_usable and (is_held(own, now) or own.trying_successor or not is_due(own, now)):
        return own
    for other in session.scalars(select(WebFeed).where(WebFeed.led_to == url, WebFeed.id != borrower.id)):
        due_at = other.led_to_due_at
        if not is_past(due_at, now, LONGEST_WAIT) if due_at else is_held(other, now):
            return other
    return None


def use_shared_read(
    session: Session, lender: WebFeed, url: str, borrower: WebFeed, now: datetime
) -> Outcome | None:
    """The outcome of the lender's read; None when a quota has since removed some of its items."""
    due_at = lender.led_to_due_at if lender.led_to == url else lender.next_read_at
    if lender.page:
        page = lender.page | {"moved": False}
        return Failure(ErrorCode.NO_FEED, "it is a web page, not a feed", page=page, borrowed=True)
    if lender.state == FeedState.UNREAD:
        return Postponed(due_at or now, lender.error or "it is still being read")
    if lender.error_code or lender.read_url is None:
        fault, retry_at = (
            ErrorCode(lender.error_code or ErrorCode.FETCH_FAILED),
            due_at if lender.resting else None,
        )
        ended_at = url if lender.state == FeedState.GONE else lender.led_to
        return Failure(fault, lender.error or "", ended_at, lender.last_status, retry_at, borrowed=True)
    if lender.in_directory:
        return InDirectory(lender.read_url, borrowed=True)
    feed = None
    if (lender.read_url, lender.digest) != (borrower.read_url, borrower.digest) or lender.digest is None:
        feed = stored_document(session, lender)
        if len(feed.cards) < lender.item_count:
            return None
    pace, known = FeedSchedule(**lender.pace), validators_of(lender)
    return Success(
        lender.read_url, feed, known, pace, pace.max_age_seconds, lender.downloaded_at, borrowed=True
    )


def stored_document(session: Session, copy: WebFeed) -> Feed:
    """What its last good read gave, without the items that had left by then."""
    current = select(WebItem.card).where(WebItem.feed_id == copy.id, WebItem.position >= 0)
    cards = list(map(card_from_json, session.scalars(current.order_by(WebItem.position))))
    feed = feed_from_json(copy.about, cards)
    feed.moved_to, feed.expired = copy.successor, copy.state == FeedState.GONE
    return feed


Fetched = FetchResponse | Outcome

_MAX_REFRESH_PAGE_BYTES = 64 * 1024
_WAIT_SECONDS = 2 * DEADLINE_SECONDS


def fetch_feed(hub: Hub, copy: WebFeed, permit: Callable[[str], None] | None = None) -> Fetched:
    """`permit` may refuse a redirect by raising. Neither that nor a busy host is the feed's failure."""
    try:
        return _Read(hub, copy, permit).fetch()
    except HostBusyError:
        raise
    except FetchError as error:
        fault = ErrorCode.BAD_REQUEST if isinstance(error, AddressRefusedError) else ErrorCode.FETCH_FAILED
        return Failure(fault, str(error))


class _Read:
    def __init__(self, hub: Hub, copy: WebFeed, permit: Callable[[str], None] | None) -> None:
        self._hub, self._copy, self._permit = hub, copy, permit
        self._outcome: Outcome | None = None  # why no further request is made

    def fetch(self) -> Fetched:
        copy, url = self._copy, self._copy.url
        if copy.trying_successor and copy.successor:
            url = copy.successor
            self._require_searchable_page()
        if self._stops_at(url):
            return self._result(None)
        # Validators go only to the address that gave them: a 304 from elsewhere says nothing of our copy.
        reply = self._hub.fetcher.get(
            url,
            MAX_FEED_BYTES,
            accept=FEED_TYPES,
            known=None if is_download_due(copy.downloaded_at, self._hub.now()) else validators_of(copy),
            known_at=copy.read_url,
            check_redirect=lambda target: self._stops_at(target.href, redirected=True),
            upgrade=True,
            refresh=_meta_refresh,
        )
        return self._result(reply) if self._outcome else reply

    def _result(self, redirect: FetchResponse | None) -> Outcome:
        assert self._outcome
        if not isinstance(self._outcome, Postponed):
            return replace(self._outcome, moved_to=redirect.moved_to if redirect else None)
        # The feed's own address has been requested, so its own minimum interval applies too.
        soonest = self._hub.now() + SHORTEST_INTERVAL if redirect else self._outcome.until
        return replace(self._outcome, until=max(self._outcome.until, soonest))

    def _require_searchable_page(self) -> None:
        try:
            if self._copy.page:
                Robots(self._hub).require(self._copy.page["url"])
        except FeedError as error:
            raise FetchError(str(error)) from error

    def _stops_at(self, url: str, redirected: bool = False) -> bool:
        hub, copy = self._hub, self._copy
        if copy.trying_successor and url in (copy.url, copy.page.get("url", copy.read_url)):
            raise FetchError("it leads back to the address that named it")
        if self._is_in_directory(url):
            return True
        if self._permit and (redirected or copy.trying_successor):
            self._permit(url)
        give_up_at = time.monotonic() + _WAIT_SECONDS
        while not self._is_decided(url):
            if time.monotonic() > give_up_at:
                self._outcome = Postponed(hub.now() + SHORTEST_INTERVAL, "it is still being read")
                break
            hub.db.end_snapshot()
            time.sleep(0.1)
            with hub.db.read() as session:
                due_at = session.scalar(select(WebFeed.next_read_at).where(WebFeed.id == copy.id))
            if due_at and due_at > hub.now() + SHORTEST_INTERVAL / 2:  # that read has moved here
                self._outcome = Postponed(due_at, "it has just been read")
                break
        return self._outcome is not None

    def _is_decided(self, url: str) -> bool:
        """False while another copy is reading the address."""
        with self._hub.db.read() as session:
            is_decided = self._check_address(session, url)
        if not is_decided or self._outcome or url == self._copy.url:
            return is_decided
        # Checking again in the transaction that records the address stops two redirects both fetching it.
        with self._hub.db.write() as session:
            is_decided = self._check_address(session, url)
            if is_decided and not self._outcome:
                session.execute(update(WebFeed).where(WebFeed.id == self._copy.id).values(led_to=url))
        return is_decided

    def _is_in_directory(self, url: str) -> bool:
        copy = self._copy
        with self._hub.db.read() as session:
            if claim := find_claims(session, [url]).get(url):
                if claim.feed_id is None and copy.trying_successor and not copy.in_directory:
                    raise FetchError("it names a feed that is not shown on this hub")
                self._outcome = InDirectory(claim.url)
            elif copy.in_directory and copy.read_url in (url, plain_spelling(url)):
                # Its owner has left. As for their other followers, it is not fetched until they return.
                named = exists().where(Subscription.feed_id == copy.id, Subscription.server.is_not(None))
                self._outcome = InDirectory(copy.read_url) if session.scalar(select(named)) else None
        return self._outcome is not None

    def _check_address(self, session: Session, url: str) -> bool:
        copy, now = self._copy, self._hub.now()
        if lender := find_shared_read(session, url, copy, now):
            # A lender that is trying its successor has finished with its own address.
            if is_held(lender, now) and (lender.led_to == url or not lender.trying_successor):
                return False
            self._outcome = use_shared_read(session, lender, url, copy, now)
        if not self._outcome and (until := backoff_end(session, host_of(url), now)):
            self._outcome = Postponed(until, backoff_reason(host_of(url)))
        return True


def _meta_refresh(reply: FetchResponse) -> str | None:
    """A static host cannot redirect, so it serves a small page with a meta refresh."""
    if not reply.ok or len(reply.body) > _MAX_REFRESH_PAGE_BYTES or b"refresh" not in reply.body.lower():
        return None
    try:
        read_raw(reply.body, reply.url, reply.content_type)  # a feed may well quote such a page
    except WebPageError:
        target = readable(read_page(reply.body, reply.url, reply.content_type).refresh)
        return None if target == reply.url else target
    except ParseError:
        pass
    return None
