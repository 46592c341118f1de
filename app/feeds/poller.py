"""The poller: the fetch pool's work source for followed feeds and their icons.

Accounts take turns, so that none holds up another.
"""

import logging
import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import NamedTuple

from sqlalchemy import case, exists, func, or_, select
from sqlalchemy.orm import Session

from app.db.database import is_outage
from app.db.sql import due_condition
from app.directory.browse.people import directory_feed_ids
from app.errors import BusyError
from app.feeds.errors import ErrorCode
from app.feeds.fetching import Failure, Fetched, Postponed, fetch_feed
from app.feeds.icons import claim_icons, due_icon_pages, find_icon
from app.feeds.person_feeds import adopt_claimed, find_claims
from app.feeds.quotas import trim_total
from app.feeds.refresh import store_read
from app.feeds.store import claim, is_held
from app.fetch.errors import CRASHED, HostBusyError
from app.fetch.pool import FetchPool, WorkSource
from app.fetch.schedule import LONGEST_WAIT, SHORTEST_INTERVAL, FeedSchedule, first_allowed
from app.formatting import counted
from app.hub import Hub
from app.models.accounts import User
from app.models.feeds import WebFeed
from app.models.leases import is_free
from app.models.timeline import Subscription
from app.protocol.urls import host_of

_MAX_READS_PER_ACCOUNT = 8
_LOOK_AHEAD = 100  # feeds per account
_SCAN_SECONDS = 1.0
_ADOPTED_PER_WRITE = 20
_BYTES_BETWEEN_CHECKS = 20_000_000  # of the quota; other writers use the disk too

log = logging.getLogger(__name__)


@dataclass
class PollStats:
    feeds: int = 0
    feeds_failed: int = 0

    def __str__(self) -> str:
        return f"Read {counted(self.feeds, 'followed feed')} ({self.feeds_failed:,} failed)."


class _Due(NamedTuple):
    feed_id: int
    user_id: int | None  # None for an icon lookup; these count as one account, which goes last
    host: str


def adopt_listed_feeds(hub: Hub) -> None:
    """Adopt web feeds that were read or followed before the directory listed them, or while withheld."""
    as_web_feed = exists().where(Subscription.feed_id == WebFeed.id, Subscription.server.is_(None))
    candidates = select(WebFeed.id, WebFeed.url, WebFeed.read_url, WebFeed.in_directory).where(
        or_(
            *(
                url.contains(marker, autoescape=True)
                for url in (WebFeed.url, WebFeed.read_url)
                for marker in ("/shares/", "%")
            )
        ),
        or_(~WebFeed.in_directory, as_web_feed),
    )
    with hub.db.read() as session:
        rows = session.execute(candidates).all()
        claims = find_claims(session, [url for row in rows for url in (row.url, row.read_url)])
    feed_ids = [
        row.id
        for row in rows
        if (found := claims.get(row.url) or claims.get(row.read_url))
        and (found.feed_id or not row.in_directory)
    ]
    for start in range(0, len(feed_ids), _ADOPTED_PER_WRITE):
        with hub.db.write() as session:
            adopt_claimed(session, feed_ids[start : start + _ADOPTED_PER_WRITE], hub.now())


class Poller(WorkSource):
    min_workers = max_workers = 32  # each makes one read, and spends most of it waiting

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._waiting: list[_Due] = []
        self._running: dict[int, _Due] = {}
        self._started: Counter[int | None] = Counter()  # reads started, per account
        self._next_scan_at = 0.0
        self._is_changed = False  # a read has finished or been skipped, so another read may start
        self._has_grown = False
        self._bytes_until_check = 0  # bytes that may be stored before the total is checked again
        self.total = PollStats()

    def advance(self, pool: FetchPool) -> bool:
        is_changed, self._is_changed = self._is_changed, False
        if time.monotonic() >= self._next_scan_at or (is_changed and not (self._waiting or self._running)):
            self._waiting = self._find_due()
            self._next_scan_at, is_changed = time.monotonic() + _SCAN_SECONDS, True
        if is_changed and (chosen := self._choose(pool.free_workers(self))):
            self._start(pool, chosen)
        if not (has_work := bool(self._waiting or self._running)):
            self._trim()
        return has_work

    def close(self) -> None:
        self._hub.leases.release(WebFeed, [id for id, due in self._running.items() if due.user_id])
        self._trim()
        if self.total.feeds:
            log.info("%s", self.total)

    def _find_due(self) -> list[_Due]:
        """List each account's longest unread feed, then each one's second, and so on; then the icons."""
        self._hub.leases.free_abandoned(WebFeed)
        now = self._hub.now()
        # A feed that its host refused keeps its place at the front. Refused there too, it goes to the back,
        # so that one which is always refused cannot block the rest.
        keeps_place = WebFeed.backing_off & (WebFeed.failures % 2 == 1)
        read_at = case((keeps_place, None), else_=WebFeed.read_at)
        order = read_at.nulls_first(), keeps_place.desc(), WebFeed.id
        turn = func.row_number().over(partition_by=Subscription.user_id, order_by=order)
        due = (
            select(WebFeed.id, Subscription.user_id, WebFeed.url, turn.label("turn"))
            .add_columns(func.row_number().over(order_by=order).label("place"))
            .join_from(WebFeed, Subscription)
            .join(User)
            .where(
                due_condition(WebFeed.next_read_at, now, LONGEST_WAIT), is_free(WebFeed, now), ~User.disabled
            )
            .subquery()
        )
        with self._hub.db.read() as session:
            rows = session.execute(
                select(due).where(due.c.turn <= _LOOK_AHEAD).order_by(due.c.turn, due.c.place).limit(5000)
            )
            feeds = [_Due(feed_id, user_id, host_of(url)) for feed_id, user_id, url, *_ in rows]
        return feeds + [_Due(id, None, host_of(site)) for id, site in due_icon_pages(self._hub).items()]

    def _choose(self, limit: int) -> list[_Due]:
        """Pick reads to start, one per host. Accounts with the fewest running, then started, go first."""
        load = Counter(due.user_id for due in self._running.values())
        hosts = {due.host for due in self._running.values()}
        chosen: dict[int, _Due] = {}
        for due in sorted(
            self._waiting,
            key=lambda due: (due.user_id is None, load[due.user_id], self._started[due.user_id]),
        ):
            if len(chosen) >= limit:
                break
            is_taken = due.host in hosts or due.feed_id in chosen or due.feed_id in self._running
            if not is_taken and load[due.user_id] < _MAX_READS_PER_ACCOUNT:
                chosen[due.feed_id] = due
                hosts.add(due.host)
                load[due.user_id] += 1
                self._started[due.user_id] += 1
        self._waiting = [due for due in self._waiting if due.feed_id not in chosen]
        return list(chosen.values())

    def _start(self, pool: FetchPool, chosen: list[_Due]) -> None:
        holder = self._hub.leases.holder()
        with self._hub.db.write() as session:
            now = self._hub.now()
            feeds = _claim_feeds(session, [due.feed_id for due in chosen if due.user_id], holder, now)
            icon_ids = [due.feed_id for due in chosen if not due.user_id]
            icons = claim_icons(session, icon_ids, now) if icon_ids else []
        for feed in feeds:
            pool.submit(self, partial(self._fetch, feed), partial(self._store_result, feed))
        for feed in icons:
            pool.submit(self, partial(self._find_icon, feed), self._finish)
        started = {feed.id for feed in (*feeds, *icons)}
        self._running |= {due.feed_id: due for due in chosen if due.feed_id in started}
        if len(started) < len(chosen):
            pool.deliver(self, self._note_change)

    def _fetch(self, feed: WebFeed) -> Fetched | None:
        """Runs on a worker. Returns None to leave the feed due."""
        try:
            return fetch_feed(self._hub, feed)
        except (HostBusyError, BusyError):
            return None
        except Exception:
            log.exception("Reading a feed on %s crashed", host_of(feed.url))
            return Failure(ErrorCode.FETCH_FAILED, CRASHED)

    def _find_icon(self, feed: WebFeed) -> int:
        """Runs on a worker. Returns the feed's id."""
        try:
            find_icon(self._hub, feed)
        except Exception:
            log.exception("Looking for the icon of a feed on %s crashed", host_of(feed.url))
        return feed.id

    def _store_result(self, feed: WebFeed, fetched: Fetched | None) -> None:
        if fetched is None:
            self._hub.leases.release(WebFeed, [feed.id])
        else:
            stored = self._store(feed, fetched)
            replaced = _size_of(feed) if stored.id == feed.id else 0  # a move leaves the old row behind
            growth = max(_size_of(stored) - replaced, 0)
            self._bytes_until_check -= growth
            self._has_grown = self._has_grown or growth > 0
            if self._bytes_until_check < 0:
                self._trim()
            # A feed whose successor is to be tried counts once that is done.
            if not (isinstance(fetched, Postponed) or stored.trying_successor):
                self.total.feeds += 1
                self.total.feeds_failed += stored.error_code is not None
        self._finish(feed.id)

    def _finish(self, feed_id: int) -> None:
        del self._running[feed_id]
        self._note_change()

    def _note_change(self) -> None:
        self._is_changed = True

    def _trim(self) -> None:
        if self._has_grown:
            self._bytes_until_check = min(trim_total(self._hub), _BYTES_BETWEEN_CHECKS)
            self._has_grown = False

    def _store(self, feed: WebFeed, fetched: Fetched) -> WebFeed:
        try:
            return store_read(self._hub, feed, fetched)
        except Exception as error:
            if is_outage(error):
                raise
            # Only the host is logged: a private feed's address is its password.
            log.exception("Storing a feed on %s crashed", host_of(feed.url))
            return store_read(self._hub, feed, Failure(ErrorCode.FETCH_FAILED, CRASHED))


def _claim_feeds(session: Session, feed_ids: list[int], holder: int, now: datetime) -> list[WebFeed]:
    due = select(WebFeed).where(
        WebFeed.id.in_(feed_ids), due_condition(WebFeed.next_read_at, now, LONGEST_WAIT)
    )
    feeds, claimed = session.scalars(due).all(), []
    in_directory = directory_feed_ids(session, (feed.url for feed in feeds))
    for feed in feeds:
        if feed.url in in_directory:  # it is withheld, or about to be adopted
            feed.next_read_at = now + SHORTEST_INTERVAL
        elif claim(feed, holder, now):
            claimed.append(feed)
        elif not is_held(feed, now):
            feed.next_read_at = first_allowed(FeedSchedule(**feed.schedule), now)
    return claimed


def _size_of(feed: WebFeed) -> int:
    return feed.stored_bytes + len(str((feed.about, feed.page)))
