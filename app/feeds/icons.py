"""Site icons. A feed without an icon of its own uses the one on its site's page."""

from contextlib import suppress
from datetime import datetime

from sqlalchemy import ColumnElement, exists, or_, select, update
from sqlalchemy.orm import Session, defer

from app.db.database import DatabaseBusyError
from app.db.sql import due_condition
from app.errors import BusyError
from app.feeds.addresses import fetchable_url
from app.feeds.errors import FeedError
from app.feeds.robots import Robots, fetch_page
from app.fetch.errors import FetchError
from app.fetch.schedule import ICON_INTERVAL
from app.hub import Hub
from app.models.feeds import WebFeed
from app.models.host_backoff import backoff_end
from app.models.timeline import Subscription
from app.parsing.page import Page, read_page
from app.protocol.urls import host_of, origin_of, publisher_of, registrable_domain

_HEAD_BYTES = 256 * 1024
_FEEDS_PER_LOOK = 200


def store_page_icon(hub: Hub, feed: WebFeed, page: Page) -> None:
    """Store the page's icon for the feed, if it is the feed's home page.

    No other page counts, since any page can link to any feed, and its address may be a secret.
    """
    home = _comparable_url(feed.about.get("siteUrl") or f"{origin_of(feed.read_url or feed.url)}/")
    if page.icon != feed.site_icon and _comparable_url(page.url) == home:
        with suppress(DatabaseBusyError):
            _store_icon(hub, feed, page.icon)


def due_icon_pages(hub: Hub) -> dict[int, str]:
    """The site pages to fetch icons from, by feed id.

    These are for followed feeds that were not found through their page, such as imported ones.
    """
    now, followed = hub.now(), exists().where(Subscription.feed_id == WebFeed.id)
    due = select(WebFeed).where(_is_due(now), WebFeed.read_url.is_not(None), followed)
    due = due.options(defer(WebFeed.page)).order_by(WebFeed.icon_due_at.nulls_first()).limit(_FEEDS_PER_LOOK)
    while True:
        with hub.db.read() as session:
            sites = {feed.id: _icon_page(feed) for feed in session.scalars(due)}
        if skipped := [feed_id for feed_id, site in sites.items() if site is None]:
            postpone = update(WebFeed).values(icon_due_at=now + ICON_INTERVAL)
            with hub.db.write() as session:
                session.execute(postpone.where(WebFeed.id.in_(skipped)))
        if len(skipped) < _FEEDS_PER_LOOK:
            return {feed_id: site for feed_id, site in sites.items() if site}


def claim_icons(session: Session, feed_ids: list[int], now: datetime) -> list[WebFeed]:
    """Claim the due icon lookups among these feeds. Success or not, the next is after ICON_INTERVAL."""
    claimed = []
    for feed in session.scalars(select(WebFeed).where(WebFeed.id.in_(feed_ids), _is_due(now))).all():
        until = backoff_end(session, host_of(_icon_page(feed) or feed.url), now)
        feed.icon_due_at = until or now + ICON_INTERVAL
        if until is None:
            claimed.append(feed)
    return claimed


def find_icon(hub: Hub, feed: WebFeed) -> None:
    """Fetch the feed's site page and store its icon."""
    if site := _icon_page(feed):
        with hub.fetcher.keep_alive(host_of(site)), suppress(FetchError, FeedError, BusyError):
            response = fetch_page(hub, site, _HEAD_BYTES, "text/html, */*;q=0.5", Robots(hub).require)
            _store_icon(hub, feed, read_page(response.body, response.url, response.content_type).icon)


def _is_due(now: datetime) -> ColumnElement[bool]:
    return or_(WebFeed.icon_due_at.is_(None), due_condition(WebFeed.icon_due_at, now, ICON_INTERVAL))


def _icon_page(feed: WebFeed) -> str | None:
    """The page to fetch an icon from.

    It must be on the feed's own domain, so that no feed can send the hub to a third party's page.
    """
    site = fetchable_url(feed.about.get("siteUrl"))
    if site is None or site in (feed.url, feed.read_url) or _has_own_icon(feed):
        return None
    domains = {registrable_domain(host_of(url)) for url in (site, feed.read_url or feed.url)}
    return site if len(domains) == 1 else None


def _store_icon(hub: Hub, feed: WebFeed, icon: str | None) -> None:
    if icon is None or _has_own_icon(feed):
        return
    with hub.db.write() as session:
        current = session.get(WebFeed, feed.id)
        if current and current.read_url == feed.read_url and not _has_own_icon(current):
            current.site_icon, current.about = icon, current.about | {"iconUrl": icon}
            current.icon_due_at = hub.now() + ICON_INTERVAL


def _has_own_icon(feed: WebFeed) -> bool:
    return feed.about.get("iconUrl") not in (None, feed.site_icon)


def _comparable_url(url: str) -> str:
    return f"{publisher_of(url)}{url.removeprefix(origin_of(url)).rstrip('/')}/"
