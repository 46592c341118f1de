"""A feed that has no icon takes the one on its site's page."""

import threading
from contextlib import suppress

from sqlalchemy import exists, or_, select

from app.errors import BusyError
from app.fetch.errors import FetchError
from app.hub import Hub
from app.models.failures import DatabaseBusyError
from app.models.reading import Subscription, WebFeed
from app.parsing.page import Page, read_page
from app.protocol.names import registrable_domain
from app.protocol.urls import host_of, origin_of, publisher_of
from app.reading.addresses import readable
from app.reading.errors import ReadingError
from app.reading.pace import ICON_INTERVAL
from app.reading.rests import fetch_unless_resting
from app.reading.robots import Robots

_HEAD_BYTES = 256 * 1024
_FEEDS_PER_RUN = 30


def take_icon(hub: Hub, copy: WebFeed, page: Page) -> None:
    """Any page can name any feed, and its address may be a secret, so only the feed's home page counts."""
    home = _place(copy.about.get("siteUrl") or f"{origin_of(copy.read_url or copy.url)}/")
    if page.icon != copy.site_icon and _place(page.url) == home:
        with suppress(DatabaseBusyError):
            _store(hub, copy, page.icon)


def find_icons(hub: Hub, stop: threading.Event) -> None:
    """For followed feeds that were not found through their page, such as imported ones."""
    sought = WebFeed.icon_sought_at
    due = select(WebFeed).where(
        WebFeed.read_url.is_not(None),
        or_(sought.is_(None), sought < hub.now() - ICON_INTERVAL),
        exists().where(Subscription.feed_id == WebFeed.id),
    )
    with hub.db.read() as session:
        if session.scalar(due.limit(1)) is None:
            return
    with hub.db.write() as session:
        copies = session.scalars(due.order_by(WebFeed.id.desc()).limit(_FEEDS_PER_RUN)).all()
        for copy in copies:
            copy.icon_sought_at = hub.now()
    robots = Robots(hub)
    for copy in copies:
        if (site := _site_to_ask(copy)) and not stop.is_set():
            with suppress(FetchError, ReadingError, BusyError):
                reply = fetch_unless_resting(hub, site, _HEAD_BYTES, "text/html, */*;q=0.5", robots.require)
                _store(hub, copy, read_page(reply.body, reply.url, reply.content_type).icon)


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
            feed.site_icon, feed.icon_sought_at, feed.about = icon, hub.now(), feed.about | {"iconUrl": icon}


def _has_own_icon(copy: WebFeed) -> bool:
    return copy.about.get("iconUrl") not in (None, copy.site_icon)


def _place(url: str) -> str:
    return f"{publisher_of(url)}{url.removeprefix(origin_of(url)).rstrip('/')}/"
