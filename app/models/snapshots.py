"""Consistent copies of a SQLite database, taken while it is in use."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from app.errors import HubError
from app.models.database import Database


def backups_folder(database: Database) -> Path:
    folder = database.file.parent / "backups"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def take_snapshot(database: Database, target: Path) -> None:
    """Write one self-contained file. A failure leaves whatever was at `target` as it was."""
    handle, partial = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with closing(sqlite3.connect(database.file)) as source, closing(sqlite3.connect(partial)) as copy:
            source.backup(copy)  # in one step, so it sees one moment
            copy.execute("PRAGMA journal_mode = DELETE")
        os.fsync(handle)
        Path(partial).replace(target)
    except sqlite3.Error as error:
        raise HubError(f"Could not write {target}: {error}") from error
    finally:
        os.close(handle)
        Path(partial).unlink(missing_ok=True)
