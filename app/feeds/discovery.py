"""Finding the feed behind whatever a person typed."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

from app.feeds.addresses import (
    addresses_under,
    feed_address,
    looks_like_feed,
    platform_feed,
    readable,
    usual_addresses,
)
from app.feeds.errors import NOT_SHOWN, ErrorCode, FeedError
from app.feeds.fetching import fetch_feed, stored_page
from app.feeds.icons import take_icon
from app.feeds.person_feeds import find_claims
from app.feeds.quotas import trim_total, trim_unfollowed
from app.feeds.refresh import store_read
from app.feeds.robots import Robots
from app.feeds.sections import (
    is_listing,
    is_own,
    is_site_wide,
    is_titled,
    is_wider,
    may_be_section,
    ranked,
    visible_on_site,
)
from app.feeds.store import FeedState, claim, ensure_feed, find_feed, is_due, is_followed, is_held
from app.fetch.errors import HostBusyError
from app.fetch.response import FetchResponse
from app.hub import Hub
from app.limits import parsing_slot
from app.models.feeds import WebFeed
from app.models.host_backoff import backoff_end
from app.parsing.page import FeedLink, Page
from app.protocol.fields import JsonObject
from app.protocol.json_types import Address, Shape
from app.protocol.urls import host_of, publisher_of

_LINKS_TRIED = 3
_SEARCH_SECONDS = 15  # no new read starts after this
_WAIT_SECONDS = 25


class OtherFeed(Shape):
    feed_url: Address
    title: str | None = None


@dataclass(frozen=True)
class Found:
    """A stored copy of a web feed, or else the id of a listed person's feed."""

    url: str
    copy: WebFeed | None = None
    shared_feed_id: int | None = None
    others: list[OtherFeed] = field(default_factory=list)  # the page's other feeds
    icon: str | None = None  # the page's
    site_wide: bool = False  # the page is a section, but the feed is the whole site's

    @property
    def about(self) -> JsonObject:
        return self.copy.about if self.copy else {}

    @property
    def read_url(self) -> str:
        return (self.copy and self.copy.read_url) or self.url


def discover(hub: Hub, typed: str) -> Found:
    url = platform_feed(feed_address(typed))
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
        copy = self._current_copy(url, None if given_as_feed else self._check_robots_unless_feed)
        if not copy.page or copy.read_url:
            return self._found(copy)
        self._robots.require(copy.page["url"])
        page = stored_page(copy.page)
        found = self._from_feed_links(page) if page.links else self._by_guessing(page)
        if found.copy is None:
            return found
        take_icon(self._hub, found.copy, page)
        site_wide = is_site_wide(url, page.url, found.read_url, found.about.get("siteUrl"))
        return replace(found, icon=page.icon, site_wide=site_wide)

    def _from_feed_links(self, page: Page) -> Found:
        links = ranked(page.links, page.url)
        if links[0].is_comments or not is_own(links[0].url, page.url):
            # Many category pages link only to the site's feed, though they have one of their own.
            guesses = addresses_under(page.url)
            if not is_listing(page.url):
                guesses = guesses[:1] if may_be_section(page.url) else []
            for found in self._each_feed(_own_visible(page), guesses):
                if not is_wider(page.url, found.read_url, found.about.get("siteUrl")):
                    return replace(found, others=_offered(links))
        errors = []
        for link in links[:_LINKS_TRIED]:
            try:
                url = feed_address(link.url)
                found = self._listed(url) or self._found(self._current_copy(url))
            except FeedError as error:
                errors.append(error)
                if time.monotonic() > self._give_up_at:
                    break
            else:
                return replace(found, others=_offered([other for other in links if other is not link]))
        raise errors[0]

    def _by_guessing(self, page: Page) -> Found:
        near = visible_on_site(page)
        for found in chain(
            self._each_feed(_own_visible(page), addresses_under(page.url)),
            self._each_feed(near, usual_addresses(page.url)),
        ):
            return found
        far = [link for link in page.visible if link not in near and not link.is_comments]
        for found in self._each_feed(far, []):
            site = found.about.get("siteUrl")
            if publisher_of(site) == publisher_of(page.url) if site else len(far) == 1:
                return found
        raise FeedError(
            ErrorCode.NO_FEED,
            f"{page.url} is a web page that names no feed, and none is in the usual places.",
        )

    def _each_feed(self, links: list[FeedLink], guesses: list[str]) -> Iterator[Found]:
        """The feeds among them, except comment feeds, which is what an article's path usually has."""
        linked = filter(None, (readable(link.url) for link in links[:_LINKS_TRIED]))
        for url in (*linked, *guesses):
            if time.monotonic() > self._give_up_at:
                return
            try:
                if url in guesses:
                    self._robots.require(url)
                permit = self._robots.require if url in guesses else None
                found = self._listed(url) or self._found(self._current_copy(url, permit))
            except FeedError:
                if self._is_rate_limited(url):
                    raise
            else:
                is_at_the_top = url.count("/") == 3
                if is_at_the_top or not FeedLink(found.url, found.about.get("title")).is_comments:
                    yield found

    def _listed(self, url: str | None) -> Found | None:
        with self._hub.db.read() as session:
            claim = find_claims(session, [url]).get(url or "")
        if claim and claim.feed_id is None:
            raise FeedError(ErrorCode.NOT_FOUND, NOT_SHOWN)
        return Found(claim.url, shared_feed_id=claim.feed_id) if claim else None

    def _found(self, copy: WebFeed) -> Found:
        if listed := self._listed(copy.moved_to or copy.url):  # a move may have led into the directory
            return listed
        if listed := self._listed(copy.read_url):
            return replace(listed, url=copy.url)
        if copy.in_directory:
            raise FeedError(ErrorCode.NOT_FOUND, NOT_SHOWN)
        # A feed that its publisher has ended can still be previewed.
        if copy.read_url and not (copy.state == FeedState.GONE and copy.error_code):
            return Found(copy.url, copy)
        retry = f" It can be tried again after {copy.next_read_at:%H:%M} UTC." if copy.next_read_at else ""
        fault = ErrorCode(copy.error_code or ErrorCode.FETCH_FAILED)
        problem = "has no feed" if fault == ErrorCode.NO_FEED else "could not be read"
        raise FeedError(fault, f"{copy.url} {problem}: {copy.error or 'it is still being read'}.{retry}")

    def _is_rate_limited(self, url: str) -> bool:
        with self._hub.db.read() as session:
            copy = find_feed(session, url, self._hub.now())
            is_backed_off = backoff_end(session, host_of(url), self._hub.now()) is not None
        return is_backed_off or (copy is not None and copy.last_status in (429, 503))

    def _is_known_feed(self, url: str) -> bool:
        with self._hub.db.read() as session:
            copy = find_feed(session, url, self._hub.now())
            return bool(copy and (copy.read_url or is_followed(session, copy)))

    def _check_robots_unless_feed(self, url: str) -> None:
        if not looks_like_feed(url):
            self._robots.require(url)

    def _current_copy(self, url: str, permit: Callable[[str], None] | None = None) -> WebFeed:
        """The stored copy, read first if it is due. Whoever asks during that read waits for it."""
        hub, wait_until = self._hub, time.monotonic() + _WAIT_SECONDS
        while True:
            with hub.db.read() as session:
                copy = find_feed(session, url, hub.now())
            if copy and (not is_due(copy, hub.now()) or time.monotonic() > wait_until):
                return copy
            if copy and is_held(copy, hub.now()):
                hub.db.end_snapshot()
                time.sleep(0.1)
                hub.leases.free_abandoned(WebFeed)
                continue
            holder = hub.leases.holder()
            with hub.db.write() as session:
                copy = ensure_feed(session, url, hub.now())
                claimed = claim(copy, holder, hub.now())
            if claimed:
                if copy.trying_successor:
                    self._read(copy, None)
                elif not (copy := self._read(copy, permit)).trying_successor:
                    return copy

    def _read(self, copy: WebFeed, permit: Callable[[str], None] | None) -> WebFeed:
        try:
            if permit:
                permit(copy.url)
            fetched = fetch_feed(self._hub, copy, permit)
            with parsing_slot(len(fetched.body) if isinstance(fetched, FetchResponse) else 0):
                stored = store_read(self._hub, copy, fetched)
            trim_unfollowed(self._hub)
            trim_total(self._hub, sparing=stored.id)
            return stored
        except BaseException as error:
            self._hub.leases.release(WebFeed, [copy.id], timeout=0)
            if isinstance(error, HostBusyError):
                raise FeedError(ErrorCode.FETCH_FAILED, f"{copy.url} could not be read: {error}.") from error
            raise


def _own_visible(page: Page) -> list[FeedLink]:
    return [link for link in visible_on_site(page) if is_own(link.url, page.url) or is_titled(link, page.url)]


def _offered(links: list[FeedLink]) -> list[OtherFeed]:
    return [OtherFeed(url, link.title) for link in links if (url := readable(link.url))]
