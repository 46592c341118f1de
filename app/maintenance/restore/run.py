"""Validates a backup and puts it in place of the database, while the site may be running.

The work is done on a draft, which is a migrated copy of the backup. The current database is never opened as a
hub, since it may be corrupt or from a newer version.
"""

import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from sqlalchemy.exc import DBAPIError

from app.accounts.users import has_moderator
from app.db.base import Base
from app.db.database import JOB_TIMEOUT, Database, UsageLock, make_engine
from app.db.schema import migrate, refuse_newer
from app.db.snapshots import backups_folder, find_damage, require_room, take_snapshot
from app.directory.crawl.tasks import make_all_due
from app.directory.dirty import any_dirty
from app.directory.trends.articles import recompute_articles
from app.directory.trends.ranking import store_rankings
from app.directory.trends.topics import recompute_interests
from app.errors import HubError
from app.hub import Hub, make_data_dir
from app.maintenance.backups import describe_contents, mark_restored, require_sqlite
from app.maintenance.restore.history import CurrentDatabase, open_current
from app.maintenance.restore.withdrawals import KeptOut, keep_out_withdrawn
from app.settings import Settings
from app.sharing.own_server import sync_dirty_profiles

_MAGIC = b"SQLite format 3\0"
_PAGES_PER_STEP = 16  # fewer than an empty hub has, so there is always a pause before the last step


class Restored(NamedTuple):
    contents: str
    kept_out: KeptOut
    lost_its_moderators: bool
    replaced: Path | None  # where the replaced database is kept


def restore(settings: Settings, backup: Path, now: datetime, exact: bool = False) -> Restored:
    """Restore a backup. Unless `exact`, whatever has been withdrawn since it was taken stays withdrawn."""
    require_sqlite(settings)
    make_data_dir(settings)
    live = Database(make_engine(settings.database))
    folder = backups_folder(live)
    kept = folder / f"before-restore-{now:%Y-%m-%dT%H%M%S.%f}.sqlite"
    if live.file.exists() and live.file.samefile(backup):
        raise HubError(f"{backup} is the database itself. Name a backup.")
    require_room(folder, backup.stat().st_size)
    with (
        closing(UsageLock(live.file)),
        tempfile.TemporaryDirectory(dir=folder, prefix=".restore.", suffix=".partial") as scratch,
    ):
        draft = Path(scratch, "hub.sqlite")
        _prepare_draft(backup, draft)
        draft_settings = replace(settings, database_url=f"sqlite:///{draft}")

        def compare() -> Restored:
            take_snapshot(live, kept)
            _carry_over_sequences(kept, draft)
            try:
                with open_current(kept, draft.parent) as current:
                    restored = _finish_draft(draft_settings, current, exact, now)
            except (DBAPIError, ValueError) as error:  # SQLite's checks do not look inside values
                if not exact:
                    cause = str(getattr(error, "orig", error))[:200]
                    raise HubError(
                        f"Could not compare the backup with the present database ({cause})."
                        " --exact restores it without that."
                    ) from error
                restored = _finish_draft(draft_settings, None, exact, now)
            _carry_over_state(kept, draft, now)
            return restored._replace(replaced=kept)

        with live.write_lock.held(JOB_TIMEOUT):
            if _can_be_overwritten(live.file):
                restored = _overwrite(live.file, draft, compare)
            else:
                restored = _finish_draft(draft_settings, None, exact, now)
                _carry_over_state(None, draft, now)
                restored = restored._replace(replaced=kept if live.file.exists() else None)
                _swap_files(live.file, draft, kept)
        with closing(live):
            mark_restored(settings, backup, live, now)
        return restored


def _prepare_draft(backup: Path, draft: Path) -> None:
    _copy_and_check(backup, draft)
    with closing(Database(make_engine(f"sqlite:///{draft}"))) as database:
        migrate(database, save_first=False)
        _require_every_table(draft, backup)
        with database.engine.connect() as connection:
            # Clear leases. A holder from the time of the backup may be alive, but is not reading these rows.
            for table in ("servers", "web_feeds"):
                connection.exec_driver_sql(f"UPDATE {table} SET holder = NULL WHERE holder IS NOT NULL")
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")


def _copy_and_check(backup: Path, copy: Path) -> None:
    """Copy the backup and check the copy. The backup itself is only read."""
    with backup.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise HubError(f"{backup} is not a backup of a hub: it is not a SQLite database.")
    try:
        with (
            closing(_open_read_only(backup.resolve())) as source,
            closing(sqlite3.connect(copy)) as connection,
        ):
            source.backup(connection)
            _check_backup(connection, backup)
    except sqlite3.OperationalError as error:
        raise HubError(f"Could not read {backup}: {error}.") from error
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        raise _damaged(backup, str(error)) from error


def _require_every_table(copy: Path, backup: Path) -> None:
    """Check that the migrated copy has every table and column."""
    with closing(sqlite3.connect(copy)) as connection:
        for table in Base.metadata.sorted_tables:
            stored = connection.execute("SELECT name FROM pragma_table_info(?)", [table.name])
            if missing := set(table.columns.keys()) - {name for (name,) in stored}:
                raise _damaged(backup, f"it has no {table.name}.{min(missing)}")


def _open_read_only(file: Path) -> sqlite3.Connection:
    """Open without side effects. Reading a plain copy of hub.sqlite would create a WAL file beside it."""
    has_log = any(Path(f"{file}{suffix}").exists() for suffix in ("-wal", "-journal"))
    return sqlite3.connect(f"{file.as_uri()}?{'mode=ro' if has_log else 'immutable=1'}", uri=True)


def _check_backup(connection: sqlite3.Connection, backup: Path) -> None:
    tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    if not {"alembic_version", "hub_state"} <= tables:
        raise HubError(f"{backup} is not a backup of a hub: it is some other SQLite database.")
    stamp = connection.execute("SELECT version_num FROM alembic_version, hub_state").fetchone()
    if stamp is None:
        raise _damaged(backup, "it does not say which version wrote it")
    refuse_newer(stamp[0], str(backup))
    if finding := find_damage(connection):
        raise _damaged(backup, finding)


def _damaged(backup: Path, finding: str) -> HubError:
    return HubError(f"{backup} is damaged ({finding}). Try an earlier backup.")


def _finish_draft(
    draft_settings: Settings, current: CurrentDatabase | None, exact: bool, now: datetime
) -> Restored:
    """Remove what was withdrawn and recompute totals and rankings, so that none of it shows even briefly."""
    with closing(Hub(draft_settings, lambda: now)) as hub:
        with hub.db.write() as session:
            had_moderator = has_moderator(session)
            kept_out = keep_out_withdrawn(session, current, exact, hub.now())
            lost_its_moderators = had_moderator and not has_moderator(session)
            is_outdated = any_dirty(session)
        sync_dirty_profiles(hub)
        if is_outdated:
            recompute_articles(hub)
            recompute_interests(hub)
            store_rankings(hub)
        make_all_due(hub)  # to notice whoever has left meanwhile
        return Restored(describe_contents(hub.db), kept_out, lost_its_moderators, None)


def _can_be_overwritten(file: Path) -> bool:
    """False if the file is missing, too corrupt to open, or empty, as a running site recreates a lost one."""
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


def _overwrite(file: Path, draft: Path, finish_draft: Callable[[], Restored]) -> Restored:
    """Copy the draft over the file in one transaction, so other processes see all old or all new data."""
    finished: list[Restored] = []

    def between_steps(status: int, *_: int) -> None:
        # SQLite's write lock is ours from the first step on, so no later withdrawal can be missed.
        if status == sqlite3.SQLITE_OK and not finished:
            finished.append(finish_draft())

    try:
        with closing(sqlite3.connect(draft)) as source, closing(sqlite3.connect(file)) as target:
            source.backup(target, pages=_PAGES_PER_STEP, progress=between_steps)
    except sqlite3.Error as error:
        raise HubError(f"Could not write {file}: {error}.") from error
    return finished[0]


def _carry_over_sequences(replaced: Path, draft: Path) -> None:
    """Keep id sequences from going back: running processes, apps and cursors remember ids."""
    sequences = []
    with closing(sqlite3.connect(replaced)) as old, suppress(sqlite3.DatabaseError):
        sequences = old.execute("SELECT name, seq FROM sqlite_sequence").fetchall()
    with closing(sqlite3.connect(draft)) as new, new:
        highest = dict(new.execute("SELECT name, seq FROM sqlite_sequence"))
        highest |= {name: max(used, highest.get(name, 0)) for name, used in sequences}
        new.execute("DELETE FROM sqlite_sequence")
        new.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", highest.items())


def _carry_over_state(replaced: Path | None, draft: Path, now: datetime) -> None:
    """Keep the cache generation and the last tick from going back under a running site."""
    state = None
    if replaced:
        with closing(sqlite3.connect(replaced)) as old, suppress(sqlite3.DatabaseError):
            state = old.execute("SELECT generation + 1, ticked_at, tidied_at FROM hub_state").fetchone()
    with closing(sqlite3.connect(draft)) as new, new:
        if state:
            new.execute(
                "UPDATE hub_state SET generation = max(generation, ?), ticked_at = ?, tidied_at = ?", state
            )
        else:  # the clock has risen faster than any lost counter
            new.execute("UPDATE hub_state SET generation = max(generation, ?)", [int(now.timestamp() * 1000)])
        new.execute("UPDATE hub_state SET ranked_generation = generation")  # voids a ranking under way


def _swap_files(file: Path, draft: Path, kept: Path) -> None:
    for suffix in ("", "-wal", "-shm"):  # a log left behind would be replayed into the new file
        with suppress(FileNotFoundError):
            Path(f"{file}{suffix}").replace(f"{kept}{suffix}").touch()  # its retention starts now
    draft.replace(file)
