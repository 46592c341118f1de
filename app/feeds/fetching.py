"""Fetching a web feed whose lease is held, and turning the response into an outcome to store.

Redirects can lead several stored feeds to one address. That address is requested once and the others reuse
the read, so each redirect target keeps its own back-off and schedule.
"""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from app.db.sql import is_due_time
from app.feeds.addresses import fetchable_url
from app.feeds.errors import ErrorCode, FeedError
from app.feeds.person_feeds import find_claims, normalise_shared_url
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

_MAX_REFRESH_PAGE_BYTES = 64 * 1024
_WAIT_SECONDS = 2 * DEADLINE_SECONDS  # for another feed's read of the same address


@dataclass(frozen=True)
class Success:
    url: str  # the final address, after redirects
    feed: Feed | None  # None when it has not changed
    validators: Validators
    schedule: FeedSchedule
    fresh_seconds: int  # what is left of its max-age
    downloaded_at: datetime | None
    moved_to: str | None = None
    reused: bool = False  # taken from another stored feed's read, without a request
    quota_reset_at: datetime | None = None  # if this read spent the last of its host's rate limit


@dataclass(frozen=True)
class Failure:
    code: ErrorCode
    reason: str
    url: str | None = None  # the address that responded, if any
    status: int | None = None
    retry_at: datetime | None = None
    page: JsonObject = field(default_factory=dict)  # when the address is a web page
    moved_to: str | None = None
    reused: bool = False


@dataclass(frozen=True)
class Postponed:
    """The read was put off, which is not a failure of the feed."""

    until: datetime
    reason: str


@dataclass(frozen=True)
class InDirectory:
    """The read led to a person's feed, which only the directory's crawler fetches."""

    url: str
    moved_to: str | None = None
    reused: bool = False


Outcome = Success | Failure | Postponed | InDirectory
Fetched = FetchResponse | Outcome  # a response is still to be parsed by `outcome_of`


def fetch_feed(hub: Hub, stored: WebFeed, check_url: Callable[[str], None] | None = None) -> Fetched:
    """Fetch a stored feed. `check_url` may raise to refuse a redirect.

    That error and HostBusyError propagate, since neither is the feed's failure.
    """
    try:
        return _FeedFetch(hub, stored, check_url).fetch()
    except HostBusyError:
        raise
    except FetchError as error:
        code = ErrorCode.BAD_REQUEST if isinstance(error, AddressRefusedError) else ErrorCode.FETCH_FAILED
        return Failure(code, str(error))


def validators_of(stored: WebFeed) -> Validators:
    return Validators(stored.etag, stored.last_modified, stored.digest)


def stored_page(data: JsonObject) -> Page:
    """Rebuild a Page from the JSON in `WebFeed.page`."""
    links, visible = ([FeedLink(**link) for link in data.get(name, ())] for name in ("links", "visible"))
    return Page(data["url"], links, visible, data.get("icon"))


def outcome_of(stored: WebFeed, response: FetchResponse, now: datetime) -> Success | Failure:
    """Parse a response, unless it is unchanged, into the outcome to store."""

    def failure(code: ErrorCode, reason: str) -> Failure:
        return Failure(
            code, reason, response.url, response.status, response.retry_at(now), moved_to=response.moved_to
        )

    if response.url == stored.read_url and response.is_unchanged(validators_of(stored)):
        return _success(stored, response, None, now)
    if not response.ok:
        return failure(ErrorCode.FETCH_FAILED, response.error_message)
    try:
        feed = parse_feed(response.body, response.url, response.content_type, cut=response.cut)
    except WebPageError as error:
        page = read_page(response.body, response.url, response.content_type)
        return replace(failure(ErrorCode.NO_FEED, str(error)), page=asdict(page) | {"moved": response.moved})
    except ParseError as error:
        return failure(ErrorCode.FETCH_FAILED if response.cut else ErrorCode.NO_FEED, str(error))
    return _success(stored, response, feed, now)


def find_shared_read(session: Session, url: str, requester: WebFeed, now: datetime) -> WebFeed | None:
    """Another stored feed that is reading `url`, or whose last read of it is still fresh."""
    own = find_feed(session, url, now) if url != requester.url else None
    # find_feed returns a moved row only when the feed that it moved to is gone.
    is_usable = own and own.id != requester.id and (own.page or not own.moved_to)
    if own and is_usable and (is_held(own, now) or own.trying_successor or not is_due(own, now)):
        return own
    for other in session.scalars(select(WebFeed).where(WebFeed.led_to == url, WebFeed.id != requester.id)):
        due_at = other.led_to_due_at
        if not is_due_time(due_at, now, LONGEST_WAIT) if due_at else is_held(other, now):
            return other
    return None


def use_shared_read(
    session: Session, source: WebFeed, url: str, requester: WebFeed, now: datetime
) -> Outcome | None:
    """The outcome of `source`'s read, for `requester`. None if a quota has since trimmed its items."""
    due_at = source.led_to_due_at if source.led_to == url else source.next_read_at
    if source.page:
        page = source.page | {"moved": False}
        return Failure(ErrorCode.NO_FEED, "it is a web page, not a feed", page=page, reused=True)
    if source.state == FeedState.UNREAD:
        return Postponed(due_at or now, source.error or "it is still being read")
    if source.error_code or source.read_url is None:
        code = ErrorCode(source.error_code or ErrorCode.FETCH_FAILED)
        retry_at = due_at if source.backing_off else None
        ended_at = url if source.state == FeedState.GONE else source.led_to
        return Failure(code, source.error or "", ended_at, source.last_status, retry_at, reused=True)
    if source.in_directory:
        return InDirectory(source.read_url, reused=True)
    feed = None
    if (source.read_url, source.digest) != (requester.read_url, requester.digest) or source.digest is None:
        feed = stored_document(session, source)
        if len(feed.cards) < source.item_count:
            return None
    schedule, known = FeedSchedule(**source.schedule), validators_of(source)
    return Success(
        source.read_url, feed, known, schedule, schedule.max_age_seconds, source.downloaded_at, reused=True
    )


def stored_document(session: Session, stored: WebFeed) -> Feed:
    """Rebuild the document of the feed's last successful read from its stored items."""
    current = select(WebItem.card).where(WebItem.feed_id == stored.id, WebItem.position >= 0)
    cards = list(map(card_from_json, session.scalars(current.order_by(WebItem.position))))
    feed = feed_from_json(stored.about, cards)
    feed.moved_to, feed.expired = stored.successor, stored.state == FeedState.GONE
    return feed


class _FeedFetch:
    """One fetch of a feed. Each address on the way is checked before it is requested."""

    def __init__(self, hub: Hub, stored: WebFeed, check_url: Callable[[str], None] | None) -> None:
        self._hub, self._stored, self._check_url = hub, stored, check_url
        self._outcome: Outcome | None = None  # set when the fetch stops without a further request

    def fetch(self) -> Fetched:
        stored, url = self._stored, self._stored.url
        if stored.trying_successor and stored.successor:
            url = stored.successor
            self._require_searchable_page()
        if self._stops_at(url):
            return self._result(None)
        # Validators go only to the address that issued them: a 304 from elsewhere means nothing.
        response = self._hub.fetcher.get(
            url,
            MAX_FEED_BYTES,
            accept=FEED_TYPES,
            known=None if is_download_due(stored.downloaded_at, self._hub.now()) else validators_of(stored),
            known_at=stored.read_url,
            check_redirect=lambda target: self._stops_at(target.href, redirected=True),
            upgrade=True,
            refresh=_meta_refresh,
        )
        return self._result(response) if self._outcome else response

    def _result(self, redirect: FetchResponse | None) -> Outcome:
        assert self._outcome
        if not isinstance(self._outcome, Postponed):
            return replace(self._outcome, moved_to=redirect.moved_to if redirect else None)
        # The feed's own address has been requested, so its own minimum interval applies too.
        soonest = self._hub.now() + SHORTEST_INTERVAL if redirect else self._outcome.until
        return replace(self._outcome, until=max(self._outcome.until, soonest))

    def _require_searchable_page(self) -> None:
        try:
            if self._stored.page:
                Robots(self._hub).require(self._stored.page["url"])
        except FeedError as error:
            raise FetchError(str(error)) from error

    def _stops_at(self, url: str, redirected: bool = False) -> bool:
        """Whether to stop before requesting `url`, with `_outcome` set. Waits for other readers of it."""
        hub, stored = self._hub, self._stored
        if stored.trying_successor and url in (stored.url, stored.page.get("url", stored.read_url)):
            raise FetchError("it leads back to the address that named it")
        if self._is_in_directory(url):
            return True
        if self._check_url and (redirected or stored.trying_successor):
            self._check_url(url)
        deadline = time.monotonic() + _WAIT_SECONDS
        while not self._try_reserve(url):
            if time.monotonic() > deadline:
                self._outcome = Postponed(hub.now() + SHORTEST_INTERVAL, "it is still being read")
                break
            hub.db.end_snapshot()
            time.sleep(0.1)
            with hub.db.read() as session:
                due_at = session.scalar(select(WebFeed.next_read_at).where(WebFeed.id == stored.id))
            if due_at and due_at > hub.now() + SHORTEST_INTERVAL / 2:  # the other feed has moved here
                self._outcome = Postponed(due_at, "it has just been read")
                break
        return self._outcome is not None

    def _try_reserve(self, url: str) -> bool:
        """Reuse a read of `url`, postpone it or reserve it. False while another feed is reading it."""
        with self._hub.db.read() as session:
            can_proceed = self._check_address(session, url)
        if not can_proceed or self._outcome or url == self._stored.url:
            return can_proceed
        # Check again in the transaction that reserves the address, or two redirects could both fetch it.
        with self._hub.db.write() as session:
            can_proceed = self._check_address(session, url)
            if can_proceed and not self._outcome:
                session.execute(update(WebFeed).where(WebFeed.id == self._stored.id).values(led_to=url))
        return can_proceed

    def _is_in_directory(self, url: str) -> bool:
        stored = self._stored
        with self._hub.db.read() as session:
            if claim := find_claims(session, [url]).get(url):
                if claim.feed_id is None and stored.trying_successor and not stored.in_directory:
                    raise FetchError("it names a feed that is not shown on this hub")
                self._outcome = InDirectory(claim.url)
            elif stored.in_directory and stored.read_url in (url, normalise_shared_url(url)):
                # Its owner has left. As with their other followers, it is not fetched until they return.
                named = exists().where(Subscription.feed_id == stored.id, Subscription.server.is_not(None))
                self._outcome = InDirectory(stored.read_url) if session.scalar(select(named)) else None
        return self._outcome is not None

    def _check_address(self, session: Session, url: str) -> bool:
        """Set `_outcome` if `url` has a reusable read or a back-off. False while it is being read."""
        stored, now = self._stored, self._hub.now()
        if source := find_shared_read(session, url, stored, now):
            # A feed that is trying its successor has finished with its own address.
            if is_held(source, now) and (source.led_to == url or not source.trying_successor):
                return False
            self._outcome = use_shared_read(session, source, url, stored, now)
        if not self._outcome and (until := backoff_end(session, host_of(url), now)):
            self._outcome = Postponed(until, backoff_reason(host_of(url)))
        return True


def _success(stored: WebFeed, response: FetchResponse, feed: Feed | None, now: datetime) -> Success:
    schedule, is_304 = FeedSchedule(**stored.schedule), response.status == 304
    # A 304 need not repeat the header.
    cache_control = response.headers.get(
        "Cache-Control", f"max-age={schedule.max_age_seconds}" if is_304 else ""
    )
    if feed:
        schedule = FeedSchedule(feed.ttl_minutes or 0, 0, sorted(feed.skip_hours), sorted(feed.skip_days))
    return Success(
        response.url,
        feed,
        response.validators(validators_of(stored)),
        replace(schedule, max_age_seconds=max_age(cache_control)),
        fresh_seconds=max_age(cache_control, response.headers.get("Age", "")),
        downloaded_at=stored.downloaded_at if is_304 else now,
        moved_to=response.moved_to,
        quota_reset_at=response.quota_reset_at(now),
    )


def _meta_refresh(response: FetchResponse) -> str | None:
    """The target of a small page's meta refresh, which is how static hosts redirect."""
    if (
        not response.ok
        or len(response.body) > _MAX_REFRESH_PAGE_BYTES
        or b"refresh" not in response.body.lower()
    ):
        return None
    try:
        read_raw(response.body, response.url, response.content_type)  # a feed may quote such a page
    except WebPageError:
        target = fetchable_url(read_page(response.body, response.url, response.content_type).refresh)
        return None if target == response.url else target
    except ParseError:
        pass
    return None
