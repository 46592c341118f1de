"""The state file beside the operator's: each person's history, and what has been announced to whom."""

import fcntl
import json
import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from app.errors import HubError
from app.publishing.history import Held, History
from app.publishing.shares import Share

_FORMAT = 1
_PERSON = "person "


class State:
    """JSON values by name, in SQLite: a write is whole or absent, and one person at a time is in memory."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def get(self, name: str) -> Any:
        text = self._text(name)
        return text and json.loads(text)

    def set(self, name: str, value: object) -> None:
        if (text := json.dumps(value, separators=(",", ":"))) != self._text(name):
            self._connection.execute("REPLACE INTO state VALUES (?, ?)", (name, text))

    def history(self, handle: str) -> History:
        sources, departed = self.get(_PERSON + handle) or ({}, {})
        held = {
            id: Held(size, _shares(current), _shares(old)) for id, (size, current, old) in sources.items()
        }
        return History(held, {key: (at, went) for key, (at, went) in departed.items()})

    def set_history(self, handle: str, history: History) -> None:
        self.set(_PERSON + handle, history)

    def forget_all_but(self, handles: Collection[str]) -> None:
        for (name,) in self._connection.execute("SELECT name FROM state").fetchall():
            if name.startswith(_PERSON) and name.removeprefix(_PERSON) not in handles:
                self._connection.execute("DELETE FROM state WHERE name = ?", (name,))

    def _text(self, name: str) -> str | None:
        row = self._connection.execute("SELECT value FROM state WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None


@contextmanager
def open_state(file: Path, dry_run: bool = False) -> Iterator[State]:
    """Waits for any other run to end. A dry run gets a copy, which is thrown away."""
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(closing(sqlite3.connect("", isolation_level=None)))
            if file.exists() or not dry_run:
                lock = stack.enter_context(os.fdopen(os.open(file, os.O_RDWR | os.O_CREAT, 0o600)))
                fcntl.flock(lock, fcntl.LOCK_EX)
                stored = stack.enter_context(closing(sqlite3.connect(file, isolation_level=None)))
                if dry_run:
                    stored.backup(connection)
                else:
                    connection = stored
            _prepare(connection, file)
            yield State(connection)
        except sqlite3.OperationalError as error:
            raise HubError(f"{file}: {error}.") from error
        except sqlite3.DatabaseError as error:
            mend = "Restore it, or delete it: the times of published shares are then read from the folder."
            raise HubError(f"{file} is damaged ({error}). {mend}") from error


def _prepare(connection: sqlite3.Connection, file: Path) -> None:
    (written_as,) = connection.execute("PRAGMA user_version").fetchone()
    if written_as > _FORMAT:
        raise HubError(f"{file} was written by a newer version of rssnetwork. Upgrade this one.")
    if written_as < _FORMAT:
        connection.execute("CREATE TABLE IF NOT EXISTS state (name TEXT PRIMARY KEY, value TEXT NOT NULL)")
        connection.execute(f"PRAGMA user_version = {_FORMAT}")


def _shares(rows: list[list[Any]]) -> list[Share]:
    return [
        Share(key, url, title, excerpt, image, tuple(names), *rest)
        for key, url, title, excerpt, image, names, *rest in rows
    ]
