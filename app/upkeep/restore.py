"""Putting a backup in place of the database, under a site that may be running.

It never opens the present database as a hub: that one may be damaged, or from a newer version.
"""

import sqlite3
import tempfile
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from app.errors import HubError
from app.hub import make_data_dir
from app.models.database import JOB_PATIENCE, Database, make_engine
from app.models.schema import migrate
from app.models.snapshots import backups_folder, require_room, take_snapshot
from app.settings import Settings
from app.upkeep.backup_check import copy_checked, require_every_table
from app.upkeep.backups import describe_contents, require_sqlite

_PAGES_PER_STEP = 16  # fewer than an empty hub has, so there is always a pause before the last step


class Restored(NamedTuple):
    contents: str
    replaced: Path | None  # where the database that was there is kept
    needs_restart: bool = False  # a running site would go on using the file that it has open


def restore(settings: Settings, backup: Path, now: datetime) -> Restored:
    require_sqlite(settings)
    make_data_dir(settings)
    live = Database(make_engine(settings.database))
    folder = backups_folder(live)
    kept = folder / f"before-restore-{now:%Y-%m-%dT%H%M%S.%f}.sqlite"
    if live.file.exists() and live.file.samefile(backup):
        raise HubError(f"{backup} is the database itself. Name a backup.")
    require_room(folder, backup.stat().st_size)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".restore.", suffix=".partial") as scratch:
        draft = Path(scratch, "hub.sqlite")
        contents = _prepare(backup, draft)
        if _can_be_overwritten(live.file):
            _overwrite(live, draft, kept)
            return Restored(contents, kept)
        existed = live.file.exists()
        _swap_files(live.file, draft, kept)
        return Restored(contents, kept if existed else None, needs_restart=True)


def _prepare(backup: Path, draft: Path) -> str:
    copy_checked(backup, draft)
    database = Database(make_engine(f"sqlite:///{draft}"))
    try:
        migrate(database, save_first=False)
        require_every_table(draft, backup)
        with database.engine.connect() as connection:
            # A process that held these when the backup was taken may live on, but is not reading them now.
            for table in ("servers", "web_feeds"):
                connection.exec_driver_sql(f"UPDATE {table} SET holder = NULL WHERE holder IS NOT NULL")
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        return describe_contents(database)
    finally:
        database.close()


def _can_be_overwritten(file: Path) -> bool:
    """False for a file that is lost, or too damaged to open. An empty one is what a site makes of a loss."""
    if not file.exists():
        return False
    try:
        with closing(sqlite3.connect(file, timeout=60)) as connection:
            if connection.execute("SELECT count(*) FROM sqlite_master").fetchone() == (0,):
                return False
            connection.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError as error:
        raise HubError(f"Could not open {file}: {error}.") from error
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return False
    return True


def _overwrite(live: Database, draft: Path, kept: Path) -> None:
    """One write transaction, so other processes see all of the old data or all of the new."""

    def between_steps(status: int, *_: int) -> None:
        # The write lock is ours from the first step on, so nothing can change after it has been saved.
        if status == sqlite3.SQLITE_OK and not kept.exists():
            take_snapshot(live, kept)
            _carry_over(kept, source)

    try:
        with (
            live.write_lock.held(JOB_PATIENCE),
            closing(sqlite3.connect(draft)) as source,
            closing(sqlite3.connect(live.file)) as target,
        ):
            source.backup(target, pages=_PAGES_PER_STEP, progress=between_steps)
    except sqlite3.Error as error:
        raise HubError(f"Could not write {live.file}: {error}.") from error


def _carry_over(replaced: Path, draft: sqlite3.Connection) -> None:
    """What running processes remember must not go backwards: the caches' generation, ids, the last tick."""
    state, sequences = None, []
    with closing(sqlite3.connect(replaced)) as old, suppress(sqlite3.DatabaseError):
        state = old.execute("SELECT generation + 1, ticked_at, tidied_at FROM hub_state").fetchone()
        sequences = old.execute("SELECT name, seq FROM sqlite_sequence").fetchall()
    with draft:
        if state:
            draft.execute(
                "UPDATE hub_state SET generation = max(generation, ?), ticked_at = ?, tidied_at = ?", state
            )
            draft.execute("UPDATE hub_state SET ranked_generation = generation")  # voids a ranking under way
        highest = dict(draft.execute("SELECT name, seq FROM sqlite_sequence"))
        highest |= {name: max(used, highest.get(name, 0)) for name, used in sequences}
        draft.execute("DELETE FROM sqlite_sequence")
        draft.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", highest.items())


def _swap_files(file: Path, draft: Path, kept: Path) -> None:
    for suffix in ("", "-wal", "-shm"):  # a log left behind would be replayed into the new file
        with suppress(FileNotFoundError):
            Path(f"{file}{suffix}").replace(f"{kept}{suffix}").touch()  # its retention starts now
    draft.replace(file)
