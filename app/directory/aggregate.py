"""The aggregate step: updating server health, recomputing whatever is dirty, and storing the rankings.

It runs after changes, and also every few minutes because health and trending windows depend on the clock.
"""

import math
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from app.db.database import DatabaseBusyError
from app.directory.dirty import any_dirty, any_dirty_articles
from app.directory.transitions import age_servers
from app.directory.trends.articles import recompute_articles
from app.directory.trends.ranking import store_rankings
from app.directory.trends.topics import recompute_interests
from app.hub import Hub
from app.models.directory import Server, Share
from app.models.state import HubState, hub_state

AGGREGATE_EVERY = timedelta(minutes=4)  # with a tick each minute, nothing lags by more than five
SMALL_HUB_SHARES = 2000

_MID_CRAWL_SECONDS = 1


def aggregate(hub: Hub, *, keep_a_recent_ranking: bool = False, mid_crawl: bool = False) -> None:
    """Run the whole step.

    `keep_a_recent_ranking` skips the ranking if it is recent and nothing has changed since, as after a crawl
    that got only 304s. `mid_crawl` limits the time spent on totals that the crawl may well change again.
    """
    with hub.db.write() as session:
        age_servers(session, hub.now())
    seconds = _MID_CRAWL_SECONDS if mid_crawl else math.inf
    recompute_articles(hub, seconds)
    recompute_interests(hub, seconds)
    if not (keep_a_recent_ranking and _ranking_is_current(hub)):
        store_rankings(hub)


def aggregate_after_change(hub: Hub) -> None:
    """Aggregate after a committed change. If the database is busy, leave it to the next tick."""
    with hub.db.read() as session:
        articles_dirty = any_dirty_articles(session)
    with suppress(DatabaseBusyError):
        if articles_dirty:
            aggregate(hub)
        else:
            recompute_interests(hub)


def aggregate_after_share(hub: Hub) -> None:
    """Like `aggregate_after_change`, on a small hub. A large one leaves it to `aggregate_if_dirty`.

    The share itself is already shown. Only topics and rankings wait, whose cost grows with the network.
    """
    with hub.db.read() as session:
        is_small = (session.scalar(select(func.max(Share.id))) or 0) <= SMALL_HUB_SHARES
    if is_small:
        aggregate_after_change(hub)


def aggregate_if_dirty(hub: Hub) -> bool:
    """Aggregate whatever waits, unless a crawl is under way and will do it. Returns whether it did."""
    with hub.db.read() as session:
        is_wanted = any_dirty(session) and not _is_crawling(session)
    if is_wanted:
        aggregate_after_change(hub)
    return is_wanted


def aggregate_if_due(hub: Hub) -> None:
    if not _is_recent(hub, _state(hub)):
        with hub.db.read() as session:
            mid_crawl = _is_crawling(session)
        aggregate(hub, mid_crawl=mid_crawl)


def _is_crawling(session: Session) -> bool:
    return bool(session.scalar(select(exists().where(Server.holder > 0))))


def _ranking_is_current(hub: Hub) -> bool:
    state = _state(hub)
    unchanged = state.generation == state.ranked_generation + 1  # storing a ranking is itself one change
    return unchanged and _is_recent(hub, state)


def _state(hub: Hub) -> HubState:
    with hub.db.read() as session:
        return hub_state(session)


def _is_recent(hub: Hub, state: HubState) -> bool:
    return state.published_at is not None and timedelta() <= hub.now() - state.published_at < AGGREGATE_EVERY
