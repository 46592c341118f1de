"""A lock that every process shares while it uses a SQLite database, so that one can ask to be alone."""

import fcntl
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from app.errors import HubError

_IN_USE = (
    "A hub or another command is using the database. Stop it first, or what it writes would stay behind."
)
_BEING_COPIED = "The database is being copied to PostgreSQL. Try again when copy-to-postgres has ended."


class UsageLock:
    """Held from its creation until `close`, and by any worker forked meanwhile. It never waits."""

    def __init__(self, database: Path, exclusive: bool = False) -> None:
        self._file: BinaryIO | None = None
        # Not the database's own file: closing any handle on that drops SQLite's locks.
        path = f"{database.resolve()}.lock"
        try:
            self._file = os.fdopen(os.open(path, os.O_RDONLY | os.O_CREAT, 0o644), "rb")
        except OSError:
            if exclusive:
                raise
            return  # the site must start even on a full disk
        try:
            fcntl.flock(self._file, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise HubError(_IN_USE if exclusive else _BEING_COPIED) from None
        if exclusive and _has_connections(database):
            self.close()
            raise HubError(_IN_USE)

    def close(self) -> None:
        if self._file:
            self._file.close()

    __del__ = close


def _has_connections(database: Path) -> bool:
    """An older version that is still running does not take the lock."""
    if not database.exists():
        return False
    with closing(sqlite3.connect(database, timeout=0)) as connection:
        try:
            connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
        except sqlite3.Error as error:
            return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
    return False
