"""A feed that has no icon takes the one on its site's page."""

from contextlib import suppress
from datetime import datetime

from sqlalchemy import ColumnElement, exists, or_, select, update
from sqlalchemy.orm import Session, defer

from app.db.database import DatabaseBusyError
from app.db.sql import has_come
from app.errors import BusyError
from app.feeds.addresses import readable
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


def take_icon(hub: Hub, copy: WebFeed, page: Page) -> None:
    """Any page can name any feed, and its address may be a secret, so only the feed's home page counts."""
    home = _place(copy.about.get("siteUrl") or f"{origin_of(copy.read_url or copy.url)}/")
    if page.icon != copy.site_icon and _place(page.url) == home:
        with suppress(DatabaseBusyError):
            _store(hub, copy, page.icon)


def sites_to_ask(hub: Hub) -> dict[int, str]:
    """By feed id, for followed feeds that were not found through their page, such as imported ones."""
    now, followed = hub.now(), exists().where(Subscription.feed_id == WebFeed.id)
    due = select(WebFeed).where(_is_due(now), WebFeed.read_url.is_not(None), followed)
    due = due.options(defer(WebFeed.page)).order_by(WebFeed.icon_due_at.nulls_first()).limit(_FEEDS_PER_LOOK)
    while True:
        with hub.db.read() as session:
            sites = {copy.id: _site_to_ask(copy) for copy in session.scalars(due)}
        if needless := [feed_id for feed_id, site in sites.items() if site is None]:
            postpone = update(WebFeed).values(icon_due_at=now + ICON_INTERVAL)
            with hub.db.write() as session:
                session.execute(postpone.where(WebFeed.id.in_(needless)))
        if len(needless) < _FEEDS_PER_LOOK:
            return {feed_id: site for feed_id, site in sites.items() if site}


def claim_icons(session: Session, feed_ids: list[int], now: datetime) -> list[WebFeed]:
    """Whatever comes of a search, it is not repeated for ICON_INTERVAL."""
    claimed = []
    for copy in session.scalars(select(WebFeed).where(WebFeed.id.in_(feed_ids), _is_due(now))).all():
        until = backoff_end(session, host_of(_site_to_ask(copy) or copy.url), now)
        copy.icon_due_at = until or now + ICON_INTERVAL
        if until is None:
            claimed.append(copy)
    return claimed


def find_icon(hub: Hub, copy: WebFeed) -> None:
    if site := _site_to_ask(copy):
        with hub.fetcher.keep_alive(host_of(site)), suppress(FetchError, FeedError, BusyError):
            reply = fetch_page(hub, site, _HEAD_BYTES, "text/html, */*;q=0.5", Robots(hub).require)
            _store(hub, copy, read_page(reply.body, reply.url, reply.content_type).icon)


def _is_due(now: datetime) -> ColumnElement[bool]:
    return or_(WebFeed.icon_due_at.is_(None), has_come(WebFeed.icon_due_at, now, ICON_INTERVAL))


def _site_to_ask(copy: WebFeed) -> str | None:
    """Only the feed's own domain is asked, so that no feed can send the hub to a stranger's page."""
    site = readable(copy.about.get("siteUrl"))
    if site is None or site in (copy.url, copy.read_url) or _has_own_icon(copy):
        return None
    domains = {registrable_domain(host_of(url)) for url in (site, copy.read_url or copy.url)}
    return site if len(domains) == 1 else None


def _store(hub: Hub, copy: WebFeed, icon: str | None) -> None:
    if icon is None or _has_own_icon(copy):
        return
    with hub.db.write() as session:
        feed = session.get(WebFeed, copy.id)
        if feed and feed.read_url == copy.read_url and not _has_own_icon(feed):
            feed.site_icon, feed.about = icon, feed.about | {"iconUrl": icon}
            feed.icon_due_at = hub.now() + ICON_INTERVAL


def _has_own_icon(copy: WebFeed) -> bool:
    return copy.about.get("iconUrl") not in (None, copy.site_icon)


def _place(url: str) -> str:
    return f"{publisher_of(url)}{url.removeprefix(origin_of(url)).rstrip('/')}/"
