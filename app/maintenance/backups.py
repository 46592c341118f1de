"""SQLite backups, the expiry of old database files, and the disk space reserve.

A move to PostgreSQL leaves the SQLite file behind, and a lost database leaves a before-loss backup. Either
may be the only copy of its data. So such a file expires only after a command has loaded all of it into a hub
(it is then "superseded"), and only while it is unchanged and that hub is the one running here.
"""

import json
import logging
import os
import shutil
from contextlib import closing, suppress
from datetime import datetime, timedelta
from hashlib import file_digest
from os.path import relpath
from pathlib import Path

from sqlalchemy import func, make_url, select

from app.db.database import Database, UsageLock
from app.db.snapshots import (
    BACKUPS_FOLDER,
    DAILY_PATTERN,
    backups_folder,
    daily_backups,
    daily_name,
    take_snapshot,
)
from app.errors import HubError
from app.formatting import counted
from app.hub import Hub, make_data_dir
from app.models.accounts import User
from app.models.directory import Server, Share
from app.models.state import hub_state
from app.settings import Settings

log = logging.getLogger(__name__)

_SAFETY_COPY_LIFETIME = timedelta(days=90)  # for copies taken before an upgrade or a restore
_PARTIAL_FILE_LIFETIME = timedelta(days=1)
_RESERVE_BYTES = 256 * 1024
# Keyed by relative path, so that in a copy of the data folder it refers to that copy's files.
_SUPERSEDED_FILE = "superseded.json"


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
    """Count servers, shares and accounts, so that the owner notices a wrong or empty hub."""
    with database.read() as session:
        servers, shares, users = (
            session.scalar(select(func.count()).select_from(model)) or 0 for model in (Server, Share, User)
        )
    return f"{counted(servers, 'server')}, {counted(shares, 'share')} and {counted(users, 'account')}"


def keep_daily_backup(hub: Hub) -> None:
    """Take today's backup if it is missing. Old ones are deleted only after it is written and verified."""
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
    """Delete expired safety copies, and partial files left by a killed backup or restore."""
    folder = backups_folder(hub.db) if hub.db.is_sqlite else hub.settings.data_dir / BACKUPS_FOLDER
    lifetimes = {
        "before-upgrade-*": _SAFETY_COPY_LIFETIME,
        "before-restore-*": _SAFETY_COPY_LIFETIME,
        ".*.partial*": _PARTIAL_FILE_LIFETIME,
    }
    if not (hub.db.is_sqlite and hub.settings.backups):  # no new daily backups rotate these out
        lifetimes[DAILY_PATTERN] = _SAFETY_COPY_LIFETIME
    for pattern, lifetime in lifetimes.items():
        for path in folder.glob(pattern):
            if path.stat().st_mtime < (hub.now() - lifetime).timestamp():
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def mark_superseded(settings: Settings, file: Path, by: Database, now: datetime) -> None:
    """Record that the file's data is in the database `by`. Call while nothing has the file open."""
    with suppress(OSError):  # the file is then kept
        entry = {"digest": _digest(file), "hub_id": _hub_id(by), "at": now.isoformat()}
        record = _load_superseded(settings) | {relpath(file, settings.data_dir): entry}
        (settings.data_dir / _SUPERSEDED_FILE).write_text(json.dumps(record))


def mark_restored(settings: Settings, backup: Path, into: Database, now: datetime) -> None:
    """Mark any before-loss file with the same content as the restored backup as superseded."""
    with suppress(OSError):
        for file in _before_loss_files(into.file.parent):
            if _digest(file) == _digest(backup):
                mark_superseded(settings, file, into, now)


def remove_superseded(hub: Hub) -> None:
    """Delete expired superseded files, and warn about old database files that cannot expire."""
    settings, cutoff = hub.settings, hub.now() - _SAFETY_COPY_LIFETIME
    record = _load_superseded(settings)
    unexpired = {
        path: entry for path, entry in record.items() if datetime.fromisoformat(entry["at"]) > cutoff
    }
    for path in record.keys() - unexpired.keys():
        if record[path]["hub_id"] == _hub_id(hub.db):
            try:
                _remove_if_unchanged(hub, settings.data_dir / path, record[path]["digest"])
            except (HubError, OSError) as error:
                log.error("Could not remove %s: %s", settings.data_dir / path, error)

    if hub.db.is_sqlite:
        files = _before_loss_files(hub.db.file.parent)
    else:
        files = [*_before_loss_files(settings.data_dir), *settings.data_dir.glob("hub.sqlite")]
    for file in files:
        if file.stat().st_mtime < cutoff.timestamp() and relpath(file, settings.data_dir) not in unexpired:
            log.warning(
                "%s may be the only copy of its data, so it does not expire."
                " It may hold people who have left: delete it unless you need it.",
                file,
            )


def manage_disk_reserve(settings: Settings) -> None:
    """Keep a small reserve file, and delete it when the disk is full. Call before opening the database.

    That lets the site start and serve pages on a full disk. SQLite cannot even read until it has created a 32
    KB index file beside the database.
    """
    if not settings.database.startswith("sqlite"):
        return
    make_data_dir(settings)
    reserve = Path(f"{make_url(settings.database).database}.reserve")
    free = shutil.disk_usage(reserve.parent).free
    if free < _RESERVE_BYTES and reserve.exists():
        reserve.unlink(missing_ok=True)
        log.error("The disk of %s is full. Pages are served, but little can be stored.", reserve.parent)
    elif free > 16 * _RESERVE_BYTES and not reserve.exists():
        reserve.write_bytes(os.urandom(_RESERVE_BYTES))  # zeros take no space on a compressing file system


def _remove_if_unchanged(hub: Hub, file: Path, digest: str) -> None:
    if not file.exists() or (hub.db.is_sqlite and file.samefile(hub.db.file)):
        return
    # Taking the lock also moves any write-ahead log into the file.
    with closing(UsageLock(file, exclusive=True)):
        if _digest(file) == digest:
            for suffix in ("", "-wal", "-shm", ".reserve", ".lock"):
                Path(f"{file}{suffix}").unlink(missing_ok=True)
            log.info("Removed %s, whose data is in the present database", file)


def _before_loss_files(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{BACKUPS_FOLDER}/before-loss-*.sqlite"))


def _hub_id(database: Database) -> str | None:
    with database.read() as session:
        return hub_state(session).hub_id


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return file_digest(content, "sha256").hexdigest()


def _load_superseded(settings: Settings) -> dict[str, dict[str, str]]:
    try:
        return dict(json.loads((settings.data_dir / _SUPERSEDED_FILE).read_bytes()))
    except (OSError, ValueError):
        return {}
