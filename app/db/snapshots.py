"""Consistent copies of a SQLite database, taken while it is in use."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

from app.db.database import Database
from app.errors import HubError

BACKUPS_FOLDER = "backups"
DAILY_PATTERN = "daily-????-??-??.sqlite"


def backups_folder(database: Database) -> Path:
    folder = database.file.parent / BACKUPS_FOLDER
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def daily_name(day: datetime) -> str:
    """The file name of a day's backup. The names sort by date."""
    return f"daily-{day:%Y-%m-%d}.sqlite"


def daily_backups(database: Database) -> list[Path]:
    """The daily backup files, newest first."""
    return sorted(database.file.parent.glob(f"{BACKUPS_FOLDER}/{DAILY_PATTERN}"), reverse=True)


def take_snapshot(database: Database, target: Path, only_if_sound: bool = False) -> None:
    """Copy the database to one self-contained, owner-only file. A failure leaves `target` as it was.

    SQLite copies corrupt pages without noticing, so pass `only_if_sound` for a copy that replaces another.
    """
    try:
        require_room(target.parent, database.file.stat().st_size)
        _write(database.file, target, only_if_sound)
    except (sqlite3.Error, OSError) as error:
        raise HubError(f"Could not write {target}: {getattr(error, 'strerror', None) or error}") from error


def require_room(folder: Path, size: int) -> None:
    """Raise HubError unless `size` bytes are free. A full disk would fail the running hub's writes."""
    if (free := shutil.disk_usage(folder).free) < size:
        raise HubError(
            f"The disk of {folder} is too full for a copy of the database:"
            f" it needs {size / 1e6:,.1f} MB and has {free / 1e6:,.1f} MB."
        )


def find_damage(connection: sqlite3.Connection) -> str | None:
    """Run SQLite's integrity and foreign key checks, and describe the first problem, if any."""
    try:
        (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            return str(verdict).splitlines()[-1]
        if orphan := connection.execute("PRAGMA foreign_key_check").fetchone():
            return f"a row of {orphan[0]} refers to one that is missing from {orphan[2]}"
    except sqlite3.OperationalError:
        raise  # a disk error, not corrupt data
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        return str(error)
    return None


def _write(file: Path, target: Path, only_if_sound: bool) -> None:
    handle, partial = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name[:40]}.", suffix=".partial")
    try:
        with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(partial)) as copy:
            source.backup(copy)  # in one step, so the copy is consistent
            copy.execute("PRAGMA journal_mode = DELETE")
            if only_if_sound and (finding := find_damage(copy)):
                raise HubError(
                    f"The database is damaged ({finding}), so {target} was not written. Restore a backup."
                )
        os.fsync(handle)
        Path(partial).replace(target)
    finally:
        os.close(handle)
        Path(partial).unlink(missing_ok=True)
