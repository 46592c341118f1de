"""Feed discovery: finding the feed for whatever address a person typed."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

from app.feeds.addresses import (
    addresses_under,
    feed_address,
    fetchable_url,
    looks_like_feed,
    platform_feed,
    usual_addresses,
)
from app.feeds.errors import NOT_SHOWN, ErrorCode, FeedError
from app.feeds.fetching import fetch_feed, stored_page
from app.feeds.icons import store_page_icon
from app.feeds.person_feeds import find_claims
from app.feeds.quotas import trim_total, trim_unfollowed
from app.feeds.refresh import store_read
from app.feeds.robots import Robots
from app.feeds.sections import (
    is_listing,
    is_site_wide,
    is_wider,
    may_be_section,
    rank_links,
    title_names_section,
    url_names_section,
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

_MAX_LINKS_TRIED = 3
_SEARCH_SECONDS = 15  # no new read starts after this
_WAIT_SECONDS = 25  # for another reader of the same feed


class OtherFeed(Shape):
    feed_url: Address
    title: str | None = None


@dataclass(frozen=True)
class Found:
    """The result of discovery: a stored web feed, or else the id of a listed person's feed."""

    url: str
    web_feed: WebFeed | None = None
    shared_feed_id: int | None = None
    others: list[OtherFeed] = field(default_factory=list)  # the page's other feeds
    icon: str | None = None  # the page's icon
    site_wide: bool = False  # the page is a section, but the feed is the whole site's

    @property
    def about(self) -> JsonObject:
        return self.web_feed.about if self.web_feed else {}

    @property
    def read_url(self) -> str:
        return (self.web_feed and self.web_feed.read_url) or self.url


def discover(hub: Hub, typed: str) -> Found:
    """Find the feed for an address, fetching whatever is due. Raises FeedError if there is none."""
    url = platform_feed(feed_address(typed, hub.settings.base_url))
    with hub.fetcher.keep_alive(host_of(url)):
        return _Search(hub).start(url)


class _Search:
    """One discovery run, with its deadline and robots.txt rules."""

    def __init__(self, hub: Hub) -> None:
        self._hub, self._robots = hub, Robots(hub)
        self._deadline = time.monotonic() + _SEARCH_SECONDS

    def start(self, url: str) -> Found:
        if listed := self._find_in_directory(url):
            return listed
        given_as_feed = looks_like_feed(url) or self._is_known_feed(url)
        feed = self._fresh_feed(url, None if given_as_feed else self._check_robots_unless_feed)
        if not feed.page or feed.read_url:
            return self._result_for(feed)
        self._robots.require(feed.page["url"])
        page = stored_page(feed.page)
        found = self._from_feed_links(page) if page.links else self._by_guessing(page)
        if found.web_feed is None:
            return found
        store_page_icon(self._hub, found.web_feed, page)
        site_wide = is_site_wide(url, page.url, found.read_url, found.about.get("siteUrl"))
        return replace(found, icon=page.icon, site_wide=site_wide)

    def _from_feed_links(self, page: Page) -> Found:
        links = rank_links(page.links, page.url)
        if links[0].is_comments or not url_names_section(links[0].url, page.url):
            # Many category pages link only to the site's feed, though they have one of their own.
            guesses = addresses_under(page.url)
            if not is_listing(page.url):
                guesses = guesses[:1] if may_be_section(page.url) else []
            for found in self._each_feed(_section_links(page), guesses):
                if not is_wider(page.url, found.read_url, found.about.get("siteUrl")):
                    return replace(found, others=_other_feeds(links))
        errors = []
        for link in links[:_MAX_LINKS_TRIED]:
            try:
                url = feed_address(link.url)
                found = self._find_in_directory(url) or self._result_for(self._fresh_feed(url))
            except FeedError as error:
                errors.append(error)
                if time.monotonic() > self._deadline:
                    break
            else:
                return replace(found, others=_other_feeds([other for other in links if other is not link]))
        raise errors[0]

    def _by_guessing(self, page: Page) -> Found:
        on_site = visible_on_site(page)
        for found in chain(
            self._each_feed(_section_links(page), addresses_under(page.url)),
            self._each_feed(on_site, usual_addresses(page.url)),
        ):
            return found
        off_site = [link for link in page.visible if link not in on_site and not link.is_comments]
        for found in self._each_feed(off_site, []):
            site = found.about.get("siteUrl")
            if publisher_of(site) == publisher_of(page.url) if site else len(off_site) == 1:
                return found
        raise FeedError(
            ErrorCode.NO_FEED,
            f"{page.url} is a web page that names no feed, and none is in the usual places.",
        )

    def _each_feed(self, links: list[FeedLink], guesses: list[str]) -> Iterator[Found]:
        """Yield the links and guesses that are feeds. Skips comment feeds, which articles often have."""
        linked = filter(None, (fetchable_url(link.url) for link in links[:_MAX_LINKS_TRIED]))
        for url in (*linked, *guesses):
            if time.monotonic() > self._deadline:
                return
            try:
                if url in guesses:
                    self._robots.require(url)
                check_url = self._robots.require if url in guesses else None
                found = self._find_in_directory(url) or self._result_for(self._fresh_feed(url, check_url))
            except FeedError:
                if self._is_rate_limited(url):
                    raise
            else:
                is_at_root = url.count("/") == 3
                if is_at_root or not FeedLink(found.url, found.about.get("title")).is_comments:
                    yield found

    def _find_in_directory(self, url: str | None) -> Found | None:
        """The person's feed at this address, if the directory has one. Raises if it is withheld."""
        with self._hub.db.read() as session:
            listing = find_claims(session, [url]).get(url or "")
        if listing and listing.feed_id is None:
            raise FeedError(ErrorCode.NOT_FOUND, NOT_SHOWN)
        return Found(listing.url, shared_feed_id=listing.feed_id) if listing else None

    def _result_for(self, feed: WebFeed) -> Found:
        """The result for a stored feed. Raises FeedError if it is withheld or could not be read."""
        # A move may have led into the directory.
        if listed := self._find_in_directory(feed.moved_to or feed.url):
            return listed
        if listed := self._find_in_directory(feed.read_url):
            return replace(listed, url=feed.url)
        if feed.in_directory:
            raise FeedError(ErrorCode.NOT_FOUND, NOT_SHOWN)
        # A feed that its publisher has ended can still be previewed.
        if feed.read_url and not (feed.state == FeedState.GONE and feed.error_code):
            return Found(feed.url, feed)
        retry = f" It can be tried again after {feed.next_read_at:%H:%M} UTC." if feed.next_read_at else ""
        code = ErrorCode(feed.error_code or ErrorCode.FETCH_FAILED)
        problem = "has no feed" if code == ErrorCode.NO_FEED else "could not be read"
        raise FeedError(code, f"{feed.url} {problem}: {feed.error or 'it is still being read'}.{retry}")

    def _is_rate_limited(self, url: str) -> bool:
        with self._hub.db.read() as session:
            feed = find_feed(session, url, self._hub.now())
            is_backed_off = backoff_end(session, host_of(url), self._hub.now()) is not None
        return is_backed_off or (feed is not None and feed.last_status in (429, 503))

    def _is_known_feed(self, url: str) -> bool:
        with self._hub.db.read() as session:
            feed = find_feed(session, url, self._hub.now())
            return bool(feed and (feed.read_url or is_followed(session, feed)))

    def _check_robots_unless_feed(self, url: str) -> None:
        if not looks_like_feed(url):
            self._robots.require(url)

    def _fresh_feed(self, url: str, check_url: Callable[[str], None] | None = None) -> WebFeed:
        """The stored feed, fetched first if it is due. Concurrent callers wait for that fetch."""
        hub, wait_until = self._hub, time.monotonic() + _WAIT_SECONDS
        while True:
            with hub.db.read() as session:
                feed = find_feed(session, url, hub.now())
            if feed and (not is_due(feed, hub.now()) or time.monotonic() > wait_until):
                return feed
            if feed and is_held(feed, hub.now()):
                hub.db.end_snapshot()
                time.sleep(0.1)
                hub.leases.free_abandoned(WebFeed)
                continue
            holder = hub.leases.holder()
            with hub.db.write() as session:
                feed = ensure_feed(session, url, hub.now())
                claimed = claim(feed, holder, hub.now())
            if claimed:
                if feed.trying_successor:
                    self._read(feed, None)
                elif not (feed := self._read(feed, check_url)).trying_successor:
                    return feed

    def _read(self, feed: WebFeed, check_url: Callable[[str], None] | None) -> WebFeed:
        try:
            if check_url:
                check_url(feed.url)
            fetched = fetch_feed(self._hub, feed, check_url)
            with parsing_slot(len(fetched.body) if isinstance(fetched, FetchResponse) else 0):
                updated = store_read(self._hub, feed, fetched)
            trim_unfollowed(self._hub)
            trim_total(self._hub, keep=updated.id)
            return updated
        except BaseException as error:
            self._hub.leases.release(WebFeed, [feed.id], timeout=0)
            if isinstance(error, HostBusyError):
                raise FeedError(ErrorCode.FETCH_FAILED, f"{feed.url} could not be read: {error}.") from error
            raise


def _section_links(page: Page) -> list[FeedLink]:
    return [
        link
        for link in visible_on_site(page)
        if url_names_section(link.url, page.url) or title_names_section(link, page.url)
    ]


def _other_feeds(links: list[FeedLink]) -> list[OtherFeed]:
    return [OtherFeed(url, link.title) for link in links if (url := fetchable_url(link.url))]
