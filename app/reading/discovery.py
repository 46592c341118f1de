"""Finding the feed behind whatever a person typed."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from app.directory.browse.shared_feeds import claimed_feeds
from app.fetch.errors import HostBusyError
from app.fetch.reply import Reply
from app.hub import Hub
from app.models.failures import DatabaseBusyError
from app.models.reading import WebFeed
from app.protocol.fields import JsonObject, present
from app.protocol.urls import host_of
from app.reading.addresses import feed_address, looks_like_feed, usual_addresses
from app.reading.copies import FeedState, claim, ensure_copy, find_copy, is_due, is_followed, is_held, release
from app.reading.errors import Fault, ReadingError
from app.reading.quotas import trim_unfollowed
from app.reading.refresh import fetch_feed, store_read
from app.reading.robots import Robots
from app.workload import parsing

_LINKS_TRIED = 3
_SEARCH_SECONDS = 15  # no new read starts after this
_WAIT_SECONDS = 25


@dataclass(frozen=True)
class Found:
    """A stored copy of a web feed, or else the id of a listed person's feed."""

    url: str
    copy: WebFeed | None = None
    shared_feed_id: int | None = None
    others: list[JsonObject] = field(default_factory=list)  # the page's other feeds


def discover(hub: Hub, typed: str) -> Found:
    url = feed_address(typed)
    with hub.fetcher.keep_alive(host_of(url)):
        return _Search(hub).start(url)


class _Search:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._robots = hub, Robots(hub)
        self._give_up_at = time.monotonic() + _SEARCH_SECONDS

    def start(self, url: str) -> Found:
        if listed := self._listed(url):
            return listed
        given_as_feed = looks_like_feed(url) or self._is_known_feed(url)
        copy = self._current_copy(url, None if given_as_feed else self._unless_a_feed)
        if not copy.page or copy.read_url:
            return self._found(copy)
        self._robots.require(copy.page["url"])
        links = copy.page["links"]
        return self._first_named(links) if links else self._first_guessed(copy.page["url"])

    def _first_named(self, links: list[JsonObject]) -> Found:
        errors = []
        for link in links[:_LINKS_TRIED]:
            try:
                url = feed_address(link["url"])
                found = self._listed(url) or self._found(self._current_copy(url))
            except ReadingError as error:
                errors.append(error)
                if time.monotonic() > self._give_up_at:
                    break
            else:
                found.others.extend(_offered(other for other in links if other is not link))
                return found
        raise errors[0]

    def _first_guessed(self, page: str) -> Found:
        for url in usual_addresses(page):
            if time.monotonic() > self._give_up_at:
                break
            try:
                self._robots.require(url)
                return self._listed(url) or self._found(self._current_copy(url, self._robots.require))
            except ReadingError:
                if self._asked_for_a_rest(url):
                    raise
        raise ReadingError(
            Fault.NO_FEED, f"{page} is a web page that names no feed, and none is in the usual places."
        )

    def _listed(self, url: str) -> Found | None:
        with self._hub.db.read() as session:
            claimed = claimed_feeds(session, [url])
        if url in claimed and claimed[url] is None:
            raise ReadingError(Fault.NOT_FOUND, "That feed is not shown on this hub.")
        return Found(url, shared_feed_id=claimed[url]) if claimed else None

    def _found(self, copy: WebFeed) -> Found:
        if listed := self._listed(copy.url):  # a move may have led into the directory
            return listed
        if copy.read_url and copy.state != FeedState.GONE:
            return Found(copy.url, copy)
        retry = f" It can be tried again after {copy.next_read_at:%H:%M} UTC." if copy.next_read_at else ""
        fault = Fault(copy.error_code or Fault.FETCH_FAILED)
        problem = "has no feed" if fault == Fault.NO_FEED else "could not be read"
        raise ReadingError(fault, f"{copy.url} {problem}: {copy.error or 'it is still being read'}.{retry}")

    def _asked_for_a_rest(self, url: str) -> bool:
        with self._hub.db.read() as session:
            copy = find_copy(session, url, self._hub.now())
        return copy is not None and copy.last_status in (429, 503)

    def _is_known_feed(self, url: str) -> bool:
        with self._hub.db.read() as session:
            copy = find_copy(session, url, self._hub.now())
            return bool(copy and (copy.read_url or is_followed(session, copy)))

    def _unless_a_feed(self, url: str) -> None:
        if not looks_like_feed(url):
            self._robots.require(url)

    def _current_copy(self, url: str, permit: Callable[[str], None] | None = None) -> WebFeed:
        """The stored copy, read first if it is due. Whoever asks during that read waits for it."""
        hub, patience = self._hub, time.monotonic() + _WAIT_SECONDS
        while True:
            with hub.db.read() as session:
                copy = find_copy(session, url, hub.now())
            if copy and (not is_due(copy, hub.now()) or time.monotonic() > patience):
                return copy
            if copy and is_held(copy, hub.now()):
                hub.db.end_snapshot()
                time.sleep(0.1)
                hub.leases.free_abandoned(WebFeed)
                continue
            holder = hub.leases.holder()
            with hub.db.write() as session:
                copy = ensure_copy(session, url, hub.now())
                claimed = claim(copy, holder, hub.now())
            if claimed:
                return self._read(copy, permit)

    def _read(self, copy: WebFeed, permit: Callable[[str], None] | None) -> WebFeed:
        try:
            if permit:
                permit(copy.url)
            fetched = fetch_feed(self._hub, copy, permit)
            with parsing(len(fetched.body) if isinstance(fetched, Reply) else 0):
                stored = store_read(self._hub, copy, fetched)
            trim_unfollowed(self._hub)
            return stored
        except BaseException as error:
            try:
                release(self._hub, [copy.id], patience=0)
            except DatabaseBusyError:
                self._hub.leases.give_up(WebFeed, copy.id)
            if isinstance(error, HostBusyError):
                raise ReadingError(Fault.FETCH_FAILED, f"{copy.url} could not be read: {error}.") from error
            raise


def _offered(links: Iterable[JsonObject]) -> Iterator[JsonObject]:
    for link in links:
        with suppress(ReadingError):
            yield present(feedUrl=feed_address(link["url"]), title=link["title"])
