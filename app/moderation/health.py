"""Data for the console's health page: failing servers and feeds, the scheduler, backups and disk use."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Literal

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.db.base import EPOCH
from app.db.snapshots import daily_backups, daily_name
from app.directory.browse.paging import Page, paged
from app.directory.browse.servers import LISTED
from app.directory.state_machine import State
from app.hub import Hub
from app.models.accounts import User
from app.models.directory import CrawlRun, Server, SharedFeed
from app.models.state import DailyTotals, hub_state
from app.moderation.rules import rules_editor
from app.settings import Settings

SchedulerState = Literal["running", "stalled", "off"]

STALLED_AFTER = timedelta(minutes=5)
BACKUP_OVERDUE_AFTER = timedelta(days=2)
_BACKUP_GRACE = timedelta(hours=2)  # after a start; enough for a second try
_LARGEST_SHOWN = 5


@dataclass(frozen=True)
class HealthReport:
    by_state: dict[str, int]
    failing_servers: Page[Server]
    failing_feeds: Page[SharedFeed]
    feed_servers: dict[int, str]  # the names of those feeds' servers, by id
    runs: Sequence[CrawlRun]
    totals: Sequence[DailyTotals]  # oldest first


@dataclass(frozen=True)
class DiskUse:
    database: int
    backups: int | None  # like `free`, None on PostgreSQL, whose disk the hub cannot see
    free: int | None
    servers: Sequence[Server]
    accounts: Sequence[User]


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


def missing_settings(session: Session, settings: Settings) -> list[str]:
    """The names of what the hub's owner has yet to set up."""
    chosen = {"contact": settings.contact, "webhook": settings.webhook_url, "rules": rules_editor(session)}
    return [name for name, value in chosen.items() if not value]


def scheduler_state(session: Session, hub: Hub) -> SchedulerState:
    """Whether the scheduler is running, stalled, or switched off in this process."""
    last = max(hub_state(session).ticked_at or EPOCH, hub.opened_at)
    if not hub.settings.scheduler:
        return "off"
    return "stalled" if hub.now() - last > STALLED_AFTER else "running"


def is_backup_overdue(hub: Hub) -> bool:
    """Whether the daily backup is late. Always False if this process is not meant to take it."""
    expected = hub.db.is_sqlite and hub.settings.backups and hub.settings.scheduler
    if not expected or hub.now() - hub.opened_at < _BACKUP_GRACE:
        return False
    oldest_allowed = daily_name(hub.now() - BACKUP_OVERDUE_AFTER)
    return not any(path.name >= oldest_allowed for path in daily_backups(hub.db))


def disk_use(session: Session, hub: Hub) -> DiskUse:
    servers = session.scalars(
        select(Server)
        .where(Server.stored_bytes > 0)
        .order_by(Server.stored_bytes.desc())
        .limit(_LARGEST_SHOWN)
    ).all()
    accounts = session.scalars(
        select(User).where(User.stored_bytes > 0).order_by(User.stored_bytes.desc()).limit(_LARGEST_SHOWN)
    ).all()
    if not hub.db.is_sqlite:
        return DiskUse(
            session.scalar(select(func.pg_database_size(func.current_database()))) or 0,
            None,
            None,
            servers,
            accounts,
        )
    folder = hub.db.file.parent
    database, backups = _total_size(folder, f"{hub.db.file.name}*"), _total_size(folder, "backups/*")
    return DiskUse(database, backups, shutil.disk_usage(folder).free, servers, accounts)


def _total_size(folder: Path, pattern: str) -> int:
    total = 0
    for file in folder.glob(pattern):
        with suppress(FileNotFoundError):
            total += file.stat().st_size
    return total
