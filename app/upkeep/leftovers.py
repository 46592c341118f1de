"""The SQLite file that a move to PostgreSQL leaves, and the last backup of a database that was lost.

Either may be the only copy of its data. So one expires only after a command has put all of it into a hub,
and only while it is unchanged and that hub is the one that runs here.
"""

import json
import logging
from contextlib import closing, suppress
from datetime import datetime
from hashlib import file_digest
from os.path import relpath
from pathlib import Path

from app.errors import HubError
from app.hub import Hub
from app.models.database import Database
from app.models.snapshots import BACKUPS_FOLDER
from app.models.state import hub_state
from app.models.usage_lock import UsageLock
from app.settings import Settings
from app.upkeep.backups import SAFETY_COPIES

_RECORD = "superseded.json"  # by path, relative so that a copy of the data folder speaks of its own files

log = logging.getLogger(__name__)


def mark_superseded(settings: Settings, file: Path, by: Database, now: datetime) -> None:
    """Call while nothing has the file open."""
    with suppress(OSError):  # it is then kept
        entry = {"digest": _digest(file), "hub_id": _hub_id(by), "at": now.isoformat()}
        record = _load(settings) | {relpath(file, settings.data_dir): entry}
        (settings.data_dir / _RECORD).write_text(json.dumps(record))


def mark_restored(settings: Settings, backup: Path, into: Database, now: datetime) -> None:
    """The backup may be a before-loss file under another name."""
    with suppress(OSError):
        for file in _before_loss(into.file.parent):
            if _digest(file) == _digest(backup):
                mark_superseded(settings, file, into, now)


def remove_leftovers(hub: Hub) -> None:
    settings, cutoff = hub.settings, hub.now() - SAFETY_COPIES
    record = _load(settings)
    waiting = {path: entry for path, entry in record.items() if datetime.fromisoformat(entry["at"]) > cutoff}
    for path in record.keys() - waiting.keys():
        if record[path]["hub_id"] == _hub_id(hub.db):
            try:
                _remove_if_unchanged(hub, settings.data_dir / path, record[path]["digest"])
            except (HubError, OSError) as error:
                log.error("Could not remove %s: %s", settings.data_dir / path, error)

    if hub.db.is_sqlite:
        files = _before_loss(hub.db.file.parent)
    else:
        files = [*_before_loss(settings.data_dir), *settings.data_dir.glob("hub.sqlite")]
    for file in files:
        if file.stat().st_mtime < cutoff.timestamp() and relpath(file, settings.data_dir) not in waiting:
            log.warning(
                "%s may be the only copy of its data, so it does not expire."
                " It may hold people who have left: delete it unless you need it.",
                file,
            )


def _remove_if_unchanged(hub: Hub, file: Path, digest: str) -> None:
    if not file.exists() or (hub.db.is_sqlite and file.samefile(hub.db.file)):
        return
    # Taking the lock also moves any write-ahead log into the file.
    with closing(UsageLock(file, exclusive=True)):
        if _digest(file) == digest:
            for suffix in ("", "-wal", "-shm", ".reserve", ".lock"):
                Path(f"{file}{suffix}").unlink(missing_ok=True)
            log.info("Removed %s, whose data is in the present database", file)


def _before_loss(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{BACKUPS_FOLDER}/before-loss-*.sqlite"))


def _hub_id(database: Database) -> str | None:
    with database.read() as session:
        return hub_state(session).hub_id


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return file_digest(content, "sha256").hexdigest()


def _load(settings: Settings) -> dict[str, dict[str, str]]:
    try:
        return dict(json.loads((settings.data_dir / _RECORD).read_bytes()))
    except (OSError, ValueError):
        return {}
