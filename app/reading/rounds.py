"""Reading the followed feeds that are due, taking accounts in turn so that none can hold up the others."""

import logging
import queue
import threading
import time
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import exists, func, or_, select

from app.directory.browse.shared_feeds import claimed_feeds
from app.errors import BusyError
from app.fetch.errors import CRASHED, HostBusyError
from app.hub import Hub
from app.models.accounts import User
from app.models.due import has_come
from app.models.failures import is_outage
from app.models.leases import is_free
from app.models.reading import Subscription, WebFeed
from app.protocol.urls import host_of
from app.reading.adoption import adopt_claimed, find_claims
from app.reading.copies import claim, is_held, release
from app.reading.errors import Fault
from app.reading.fetching import Fetched, fetch_feed
from app.reading.outcomes import Failure, Postponed
from app.reading.pace import LONGEST_WAIT, SHORTEST_INTERVAL, Pace, first_allowed
from app.reading.quotas import trim_total
from app.reading.refresh import store_read
from app.words import counted

FEEDS_AT_ONCE = 32
FEEDS_AT_ONCE_FOR_AN_ACCOUNT = 8
_LOOK_AHEAD = 100  # feeds per account
_LOOK_SECONDS = 1.0
_ADOPTED_PER_WRITE = 20
_BYTES_BETWEEN_CHECKS = 20_000_000  # since other writers use the disk too

log = logging.getLogger(__name__)


@dataclass
class FeedTally:
    feeds: int = 0
    feeds_failed: int = 0

    def __str__(self) -> str:
        return f"Read {counted(self.feeds, 'followed feed')} ({self.feeds_failed:,} failed)."


class _Due(NamedTuple):
    feed_id: int
    user_id: int
    host: str


def adopt_listed_feeds(hub: Hub) -> None:
    """For feeds that were read or followed before the directory had them, or while it withheld them."""
    as_web_feed = exists().where(Subscription.feed_id == WebFeed.id, Subscription.server.is_(None))
    candidates = select(WebFeed.id, WebFeed.url, WebFeed.read_url, WebFeed.in_directory).where(
        or_(
            *(
                url.contains(sign, autoescape=True)
                for url in (WebFeed.url, WebFeed.read_url)
                for sign in ("/shares/", "%")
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


def refresh_feeds(hub: Hub, stop: threading.Event | None = None) -> FeedTally:
    return _Round(hub, stop or threading.Event()).run()


class _Round:
    """Threads fetch; the calling thread parses and writes."""

    def __init__(self, hub: Hub, stop: threading.Event) -> None:
        self._hub, self._stop = hub, stop
        self._waiting: list[_Due] = []
        self._reading: dict[int, _Due] = {}
        self._inbox: queue.SimpleQueue[tuple[WebFeed, Fetched | None]] = queue.SimpleQueue()
        self._served: Counter[int] = Counter()  # reads begun, by account
        self._tally = FeedTally()
        self._has_grown = False
        self._room = 0  # how much more may be stored before the total is checked again

    def run(self) -> FeedTally:
        look_at = 0.0
        try:
            while not self._stop.is_set():
                if time.monotonic() >= look_at or not (self._waiting or self._reading):
                    self._waiting, look_at = self._find_due(), time.monotonic() + _LOOK_SECONDS
                    if not (self._waiting or self._reading):
                        break
                self._start(self._choose())
                if self._reading:
                    self._store_one()
        finally:
            if self._reading:
                release(self._hub, list(self._reading))
        if self._has_grown:
            trim_total(self._hub)
        return self._tally

    def _find_due(self) -> list[_Due]:
        """Every account's most overdue feed, then every account's second, and so on."""
        self._hub.leases.free_abandoned(WebFeed)
        now = self._hub.now()
        # When a host's back-off ends, the feed that got the 429 goes last.
        order = WebFeed.next_read_at, WebFeed.resting, WebFeed.id
        turn = func.row_number().over(partition_by=Subscription.user_id, order_by=order)
        due = (
            select(WebFeed.id, Subscription.user_id, WebFeed.url, turn.label("turn"))
            .join_from(WebFeed, Subscription)
            .join(User)
            .where(has_come(WebFeed.next_read_at, now, LONGEST_WAIT), is_free(WebFeed, now), ~User.disabled)
            .subquery()
        )
        with self._hub.db.read() as session:
            rows = session.execute(
                select(due).where(due.c.turn <= _LOOK_AHEAD).order_by(due.c.turn).limit(5000)
            )
            return [_Due(feed_id, user_id, host_of(url)) for feed_id, user_id, url, _ in rows]

    def _choose(self) -> dict[int, _Due]:
        """One feed per host at a time. Accounts with the fewest reads running, then started, go first."""
        load = Counter(due.user_id for due in self._reading.values())
        hosts = {due.host for due in self._reading.values()}
        chosen: dict[int, _Due] = {}
        for due in sorted(self._waiting, key=lambda due: (load[due.user_id], self._served[due.user_id])):
            if len(self._reading) + len(chosen) == FEEDS_AT_ONCE:
                break
            if due.host not in hosts and load[due.user_id] < FEEDS_AT_ONCE_FOR_AN_ACCOUNT:
                chosen[due.feed_id] = due
                hosts.add(due.host)
                load[due.user_id] += 1
                self._served[due.user_id] += 1
        self._waiting = [due for due in self._waiting if due.feed_id not in chosen]
        return chosen

    def _start(self, chosen: dict[int, _Due]) -> None:
        if not chosen:
            return
        holder, claimed = self._hub.leases.holder(), []
        with self._hub.db.write() as session:
            now = self._hub.now()
            feeds = session.scalars(
                select(WebFeed).where(
                    WebFeed.id.in_(chosen), has_come(WebFeed.next_read_at, now, LONGEST_WAIT)
                )
            ).all()
            in_directory = claimed_feeds(session, (feed.url for feed in feeds))
            for feed in feeds:
                if feed.url in in_directory:  # it is withheld, or about to be adopted
                    feed.next_read_at = now + SHORTEST_INTERVAL
                elif claim(feed, holder, now):
                    claimed.append(feed)
                elif not is_held(feed, now):
                    feed.next_read_at = first_allowed(Pace(**feed.pace), now)
        for feed in claimed:
            self._reading[feed.id] = chosen[feed.id]
            threading.Thread(target=self._fetch, args=(feed,), name="feeds", daemon=True).start()

    def _fetch(self, feed: WebFeed) -> None:
        try:
            self._inbox.put((feed, fetch_feed(self._hub, feed)))
        except (HostBusyError, BusyError):
            self._inbox.put((feed, None))
        except Exception:
            log.exception("Reading a feed on %s crashed", host_of(feed.url))
            self._inbox.put((feed, Failure(Fault.FETCH_FAILED, CRASHED)))

    def _store_one(self) -> None:
        try:
            feed, fetched = self._inbox.get(timeout=0.2)
        except queue.Empty:
            return
        if fetched is None:
            release(self._hub, [feed.id])
        else:
            stored = self._store(feed, fetched)
            growth = max(_size_of(stored) - _size_of(feed), 0)
            self._room, self._has_grown = self._room - growth, self._has_grown or growth > 0
            if self._room < 0:
                self._room = min(trim_total(self._hub), _BYTES_BETWEEN_CHECKS)
            # A feed whose successor is to be tried counts once that is done.
            if not (isinstance(fetched, Postponed) or stored.trying_successor):
                self._tally.feeds += 1
                self._tally.feeds_failed += stored.error_code is not None
        del self._reading[feed.id]

    def _store(self, feed: WebFeed, fetched: Fetched) -> WebFeed:
        try:
            return store_read(self._hub, feed, fetched)
        except Exception as error:
            if is_outage(error):
                raise
            # The host alone is logged: a private feed's address is its password.
            log.exception("Storing a feed on %s crashed", host_of(feed.url))
            return store_read(self._hub, feed, Failure(Fault.FETCH_FAILED, CRASHED))


def _size_of(feed: WebFeed) -> int:
    return feed.stored_bytes + len(str((feed.about, feed.page)))
