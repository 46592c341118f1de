"""Backups of a SQLite hub: those asked for, and those that the hub keeps by itself."""

import logging
import shutil
from datetime import timedelta
from pathlib import Path

from sqlalchemy import func, select

from app.errors import HubError
from app.hub import Hub
from app.models.accounts import User
from app.models.database import Database
from app.models.directory import Server, Share
from app.models.snapshots import (
    BACKUPS_FOLDER,
    DAILY_PATTERN,
    backups_folder,
    daily_backups,
    daily_name,
    take_snapshot,
)
from app.settings import Settings
from app.words import counted

SAFETY_COPIES = timedelta(days=90)  # those taken before an upgrade or a restore
_UNFINISHED = timedelta(days=1)

log = logging.getLogger(__name__)


def require_sqlite(settings: Settings) -> None:
    if not settings.database.startswith("sqlite"):
        raise HubError(
            "This hub's data is in PostgreSQL, where backups are pg_dump's job and restoring is pg_restore's:"
            " pg_dump --format=custom --file=FILE DATABASE"
        )


def back_up(database: Database, target: Path) -> None:
    target, own = target.resolve(), database.file.resolve()
    if str(target) in (str(own), f"{own}-wal", f"{own}-shm"):
        raise HubError(f"{target} is the database itself. Name another file.")
    if target.exists() and not target.is_file():
        raise HubError(f"{target} is not a file. Name the file to write, such as hub-backup.sqlite.")
    take_snapshot(database, target, only_if_sound=True)


def describe_contents(database: Database) -> str:
    """Enough for the owner to notice that it is the wrong hub, or an empty one."""
    with database.read() as session:
        servers, shares, users = (
            session.scalar(select(func.count()).select_from(model)) or 0 for model in (Server, Share, User)
        )
    return f"{counted(servers, 'server')}, {counted(shares, 'share')} and {counted(users, 'account')}"


def keep_daily_backup(hub: Hub) -> None:
    """An old one goes only once today's is whole and sound."""
    if not (hub.db.is_sqlite and hub.settings.backups):
        return
    today = backups_folder(hub.db) / daily_name(hub.now())
    if not today.exists():
        take_snapshot(hub.db, today, only_if_sound=True)
        log.info("Saved the daily backup as %s", today)
    earlier = [path for path in daily_backups(hub.db) if path != today]
    for path in earlier[hub.settings.backups - 1 :]:
        path.unlink()


def remove_old_copies(hub: Hub) -> None:
    """Safety copies, and whatever a killed backup or restore left half written."""
    folder = backups_folder(hub.db) if hub.db.is_sqlite else hub.settings.data_dir / BACKUPS_FOLDER
    lifetimes = {
        "before-upgrade-*": SAFETY_COPIES,
        "before-restore-*": SAFETY_COPIES,
        ".*.partial*": _UNFINISHED,
    }
    if not (hub.db.is_sqlite and hub.settings.backups):  # no new ones push these out
        lifetimes[DAILY_PATTERN] = SAFETY_COPIES
    for pattern, lifetime in lifetimes.items():
        for path in folder.glob(pattern):
            if path.stat().st_mtime < (hub.now() - lifetime).timestamp():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
