"""Deciding whether a file is a backup that this version can restore."""

import sqlite3
from contextlib import closing
from pathlib import Path

from app.errors import HubError
from app.models.base import Base
from app.models.schema import refuse_newer
from app.models.snapshots import find_damage

_MAGIC = b"SQLite format 3\0"


def copy_checked(backup: Path, copy: Path) -> None:
    """The copy is what gets checked, and the backup itself is only ever read."""
    with backup.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise HubError(f"{backup} is not a backup of a hub: it is not a SQLite database.")
    try:
        with closing(_open_to_read(backup.resolve())) as source, closing(sqlite3.connect(copy)) as connection:
            source.backup(connection)
            _check(connection, backup)
    except sqlite3.OperationalError as error:
        raise HubError(f"Could not read {backup}: {error}.") from error
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        raise _damaged(backup, str(error)) from error


def require_every_table(copy: Path, backup: Path) -> None:
    """For a copy that has been migrated."""
    with closing(sqlite3.connect(copy)) as connection:
        for table in Base.metadata.sorted_tables:
            stored = connection.execute("SELECT name FROM pragma_table_info(?)", [table.name])
            if missing := set(table.columns.keys()) - {name for (name,) in stored}:
                raise _damaged(backup, f"it has no {table.name}.{min(missing)}")


def _open_to_read(file: Path) -> sqlite3.Connection:
    """Even to read a plain copy of hub.sqlite, SQLite would make a log beside it, in a folder not ours."""
    has_log = any(Path(f"{file}{suffix}").exists() for suffix in ("-wal", "-journal"))
    return sqlite3.connect(f"{file.as_uri()}?{'mode=ro' if has_log else 'immutable=1'}", uri=True)


def _check(connection: sqlite3.Connection, backup: Path) -> None:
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
