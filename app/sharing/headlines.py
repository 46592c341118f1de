"""Reading articles' own pages, for a headline that sharers dispute or that a share lacks."""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import ColumnElement, case, literal, select, update
from sqlalchemy.orm import Session, aliased

from app.db.base import Instant
from app.db.sql import among, due_condition
from app.directory.aggregate import aggregate_after_change
from app.directory.dirty import mark_articles_dirty
from app.directory.trends.articles import queue_pages
from app.errors import BusyError
from app.feeds.addresses import fetchable_url
from app.feeds.errors import ErrorCode, FeedError
from app.feeds.robots import Robots, fetch_page
from app.fetch.errors import AddressRefusedError, FetchError, RedirectError
from app.fetch.fetcher import MAX_FEED_BYTES
from app.fetch.pool import FetchPool, WorkSource
from app.hub import Hub
from app.limits import parsing_slot
from app.models.directory import Article, ArticlePage
from app.models.sharing import LocalProfile, LocalShare
from app.parsing.article_page import PageCard, read_article_page
from app.parsing.cards import address_as_title
from app.protocol.urls import host_of, origin_of, registrable_domain
from app.sharing.own_server import sync_dirty_profiles, sync_profile

RETRY_AFTER = timedelta(hours=6)
MAX_ATTEMPTS = 3  # only a host that could not answer is asked again

_LOOK_AHEAD = 2000
_SHARES_AT_ONCE = 20  # republished under one write lock
_ACCEPT = "text/html, application/xhtml+xml;q=0.9, */*;q=0.5"

log = logging.getLogger(__name__)


class _UnavailableError(Exception):
    """The page cannot be had just now. If the host is the cause, its other pages wait too."""

    def __init__(self, is_whole_host: bool = True) -> None:
        self.is_whole_host = is_whole_host


def complete_card(session: Session, share: LocalShare, now: datetime) -> None:
    """Replace a provisional card with its page's, or have the page read."""
    session.flush()
    queue_pages(session, [share.key], now)
    if page := session.get(ArticlePage, share.key):
        _take_card(share, page)


def withdraw_headlines(
    session: Session, profile: LocalProfile, now: datetime, key: str | None = None
) -> None:
    """Before one or all of a profile's shares are erased, take their words off any copies."""
    own = aliased(LocalShare)
    copies = select(LocalShare).join(own, (own.key == LocalShare.key) & (own.title == LocalShare.title))
    copies = copies.where(own.profile_id == profile.id, ~own.provisional, LocalShare.provisional)
    shares = session.scalars(copies.where(own.key == key) if key else copies).all()
    for share in shares:
        share.title, share.excerpt, share.image_url = address_as_title(share.url), None, None
        complete_card(session, share, now)
    _republish(session, shares, now)


class PageReader(WorkSource):
    """The fetch pool's work source for queued pages. It reads one page of a host at a time."""

    min_workers = max_workers = 8

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._waiting: dict[str, list[tuple[str, str]]] = {}  # keys and addresses, by host
        self._running: set[str] = set()
        self._has_changes = False

    def advance(self, pool: FetchPool) -> bool:
        if not (self._waiting or self._running):
            self._apply_changes()
            self._find_due()
        for host in [each for each in self._waiting if each not in self._running][: pool.free_workers(self)]:
            key, url = self._waiting[host].pop()
            if not self._waiting[host]:
                del self._waiting[host]
            if self._claim(key):
                self._running.add(host)
                pool.submit(self, partial(self._read, url), partial(self._store, key, host))
        return bool(self._waiting or self._running)

    def close(self) -> None:
        """Nothing to release: a claim is a postponement, so an interrupted read is tried again later."""

    def _find_due(self) -> None:
        due = select(ArticlePage.key, ArticlePage.url).where(self._is_due())
        with self._hub.db.read() as session:
            for key, url in session.execute(due.order_by(ArticlePage.due_at).limit(_LOOK_AHEAD)):
                self._waiting.setdefault(host_of(url), []).append((key, url))  # the newest is read first

    def _is_due(self) -> ColumnElement[bool]:
        return due_condition(ArticlePage.due_at, self._hub.now(), RETRY_AFTER)

    def _claim(self, key: str) -> bool:
        with self._hub.db.write() as session:
            return self._count_attempt(session, [key]) > 0

    def _count_attempt(self, session: Session, keys: list[str]) -> int:
        retry_at = case(
            (ArticlePage.attempts < MAX_ATTEMPTS - 1, literal(self._hub.now() + RETRY_AFTER, Instant))
        )
        attempt = update(ArticlePage).values(attempts=ArticlePage.attempts + 1, due_at=retry_at)
        return (
            session.connection().execute(attempt.where(among(ArticlePage.key, keys), self._is_due())).rowcount
        )

    def _read(self, url: str) -> PageCard | _UnavailableError | None:
        """Runs on a worker."""
        try:
            return _fetch_card(self._hub, url)
        except (AddressRefusedError, RedirectError):
            return None
        except FeedError as error:  # from robots.txt
            return _UnavailableError() if error.code == ErrorCode.FETCH_FAILED else None
        except _UnavailableError as error:
            return _UnavailableError(error.is_whole_host)
        except (FetchError, BusyError):
            return _UnavailableError()
        except Exception:
            log.exception("Reading an article's page on %s crashed", host_of(url))
            return None

    def _store(self, key: str, host: str, card: PageCard | _UnavailableError | None) -> None:
        self._running.remove(host)
        with self._hub.db.write() as session:
            if isinstance(card, _UnavailableError):
                if card.is_whole_host:
                    self._count_attempt(session, [each for each, _ in self._waiting.pop(host, ())])
            elif page := session.get(ArticlePage, key):
                page.due_at = None
                if card:
                    page.title, page.excerpt, page.image_url, page.is_open_graph = card
                    _spread(session, page, self._hub.now())
                    self._has_changes = True
                else:
                    queue_pages(session, [key], self._hub.now())

    def _apply_changes(self) -> None:
        if self._has_changes:
            self._has_changes = False
            sync_dirty_profiles(self._hub)
            aggregate_after_change(self._hub)


def _fetch_card(hub: Hub, address: str) -> PageCard | None:
    url, robots = fetchable_url(address), Robots(hub)

    def check(href: str) -> None:
        if origin_of(href) == hub.settings.base_url:
            raise AddressRefusedError("it is the hub's own")
        robots.require(href)

    if url is None:
        return None
    with hub.fetcher.keep_alive(host_of(url)):
        response = fetch_page(hub, url, MAX_FEED_BYTES, _ACCEPT, check)
    if response.status == 429 or response.status >= 500:
        raise _UnavailableError(response.status == 429 or bool(response.retry_at(hub.now())))
    on_site = registrable_domain(host_of(response.url)) == registrable_domain(host_of(url))
    if response.status != 200 or not on_site:
        return None
    with parsing_slot(len(response.body)):
        return read_article_page(response.body, response.url, response.content_type, asked=url)


def _take_card(share: LocalShare, page: ArticlePage) -> None:
    if page.title and (page.is_open_graph or share.title == address_as_title(share.url)):
        share.title, share.excerpt, share.image_url = page.title, page.excerpt, page.image_url
        share.provisional = False


def _spread(session: Session, page: ArticlePage, now: datetime) -> None:
    """Give a page's card to its provisional shares, and queue its article."""
    shares = session.scalars(
        select(LocalShare).where(LocalShare.key == page.key, LocalShare.provisional)
    ).all()
    for share in shares:
        _take_card(share, page)
    _republish(session, shares, now)
    mark_articles_dirty(session, select(Article.id).where(Article.key == page.key))


def _republish(session: Session, shares: Sequence[LocalShare], now: datetime) -> None:
    """Copy a few changed shares to the directory, and queue the profiles of any others."""
    for share in shares[:_SHARES_AT_ONCE]:
        sync_profile(session, session.get_one(LocalProfile, share.profile_id), now, share.key)
    others = among(LocalProfile.id, {share.profile_id for share in shares[_SHARES_AT_ONCE:]})
    session.connection().execute(update(LocalProfile).where(others).values(dirty=True))
