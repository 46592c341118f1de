"""The health of the hub, and of the servers that it reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.directory.browse.paging import Page, paged
from app.directory.browse.servers import LISTED
from app.directory.moderation.wording import rules_editor
from app.directory.states import State
from app.hub import Hub
from app.models.base import EPOCH
from app.models.directory import CrawlRun, Server, SharedFeed
from app.models.snapshots import daily_backups, daily_name
from app.models.state import DailyTotals, hub_state
from app.settings import Settings

SchedulerState = Literal["running", "stalled", "off"]

STALLED_AFTER = timedelta(minutes=5)
BACKUP_OVERDUE_AFTER = timedelta(days=2)
_BACKUP_GRACE = timedelta(hours=2)  # after a start; enough for a second try


@dataclass(frozen=True)
class HealthReport:
    by_state: dict[str, int]
    failing_servers: Page[Server]
    failing_feeds: Page[SharedFeed]
    feed_servers: dict[int, str]  # the names of those feeds' servers, by id
    runs: Sequence[CrawlRun]
    totals: Sequence[DailyTotals]  # oldest first


def health_report(session: Session, servers_page: int, feeds_page: int) -> HealthReport:
    by_state = dict(session.execute(select(Server.state, func.count()).group_by(Server.state)).all())
    failing = select(Server).where(LISTED, Server.failures > 0).order_by(Server.last_good_at, Server.id)
    troubled = (
        SharedFeed.server_id.in_(select(Server.id).where(LISTED)),
        SharedFeed.troubled,
        SharedFeed.error.is_not(None),
    )
    feeds = paged(
        session, select(SharedFeed).where(*troubled).order_by(SharedFeed.server_id, SharedFeed.id), feeds_page
    )
    owners = select(Server.id, Server.name).where(Server.id.in_({feed.server_id for feed in feeds.items}))
    return HealthReport(
        by_state={state: by_state.get(state, 0) for state in State},
        failing_servers=paged(session, failing, servers_page),
        failing_feeds=feeds,
        feed_servers=dict(session.execute(owners).all()),
        runs=session.scalars(select(CrawlRun).order_by(CrawlRun.started_at.desc()).limit(10)).all(),
        totals=session.scalars(
            select(DailyTotals).where(DailyTotals.day > EPOCH).order_by(DailyTotals.day)
        ).all(),
    )


def still_unset(session: Session, settings: Settings) -> list[str]:
    """What a new hub's owner has yet to set up."""
    chosen = {"contact": settings.contact, "webhook": settings.webhook_url, "rules": rules_editor(session)}
    return [name for name, value in chosen.items() if not value]


def scheduler_state(session: Session, hub: Hub) -> SchedulerState:
    """Running or stalled; or off, when this process leaves the work to something else."""
    last = max(hub_state(session).ticked_at or EPOCH, hub.opened_at)
    if not hub.settings.scheduler:
        return "off"
    return "stalled" if hub.now() - last > STALLED_AFTER else "running"


def is_backup_overdue(hub: Hub) -> bool:
    """Only where this process is meant to make the daily backups."""
    expected = hub.db.is_sqlite and hub.settings.backups and hub.settings.scheduler
    if not expected or hub.now() - hub.opened_at < _BACKUP_GRACE:
        return False
    oldest_allowed = daily_name(hub.now() - BACKUP_OVERDUE_AFTER)
    return not any(path.name >= oldest_allowed for path in daily_backups(hub.db))
