"""Requesting a web feed whose lease is held. Each redirect target keeps its own back-off and schedule."""

import time
from collections.abc import Callable
from dataclasses import replace

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from app.fetch.errors import AddressRefusedError, FetchError, HostBusyError
from app.fetch.fetcher import DEADLINE_SECONDS, FEED_TYPES, MAX_FEED_BYTES
from app.fetch.reply import Reply
from app.fetch.schedule import SHORTEST_INTERVAL, is_download_due
from app.hub import Hub
from app.models.host_backoff import backoff_end, backoff_reason
from app.models.reading import Subscription, WebFeed
from app.parsing.feed import read_raw
from app.parsing.model import ParseError, WebPageError
from app.parsing.page import read_page
from app.protocol.urls import host_of
from app.reading.addresses import readable
from app.reading.adoption import find_claims, plain_spelling
from app.reading.borrowing import borrow, find_lender
from app.reading.copies import is_held
from app.reading.errors import Fault, ReadingError
from app.reading.outcomes import Failure, InDirectory, Outcome, Postponed, validators_of
from app.reading.robots import Robots

Fetched = Reply | Outcome

_MAX_REFRESH_PAGE_BYTES = 64 * 1024
_WAIT_SECONDS = 2 * DEADLINE_SECONDS


def fetch_feed(hub: Hub, copy: WebFeed, permit: Callable[[str], None] | None = None) -> Fetched:
    """`permit` may refuse a redirect by raising. Neither that nor a busy host is the feed's failure."""
    try:
        return _Read(hub, copy, permit).fetch()
    except HostBusyError:
        raise
    except FetchError as error:
        fault = Fault.BAD_REQUEST if isinstance(error, AddressRefusedError) else Fault.FETCH_FAILED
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

    def _result(self, redirect: Reply | None) -> Outcome:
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
        except ReadingError as error:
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
        if lender := find_lender(session, url, copy, now):
            # A lender that is trying its successor has finished with its own address.
            if is_held(lender, now) and (lender.led_to == url or not lender.trying_successor):
                return False
            self._outcome = borrow(session, lender, url, copy, now)
        if not self._outcome and (until := backoff_end(session, host_of(url), now)):
            self._outcome = Postponed(until, backoff_reason(host_of(url)))
        return True


def _meta_refresh(reply: Reply) -> str | None:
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
