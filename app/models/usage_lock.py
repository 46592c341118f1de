"""A lock that every process shares while it uses a SQLite database, so that one can ask to be alone."""

import fcntl
import os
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

    def close(self) -> None:
        if self._file:
            self._file.close()

    __del__ = close
