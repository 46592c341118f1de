"""The state file beside the config file: each person's history, and what was announced to each hub."""

import fcntl
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from app.errors import HubError
from app.protocol.article_key import key_of
from app.publisher.addresses import clean_address
from app.publisher.history import History, Outage, Snapshot
from app.publisher.shares import Share

_FORMAT = 3  # 3 added remarks, which earlier releases cannot read
_PERSON_PREFIX = "person "


class State:
    """A key-value store of JSON in SQLite, so writes are atomic and people are loaded one at a time."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def get(self, name: str) -> Any:
        text = self._text(name)
        return text and json.loads(text)

    def set(self, name: str, value: object) -> None:
        if value is None:
            self._connection.execute("DELETE FROM state WHERE name = ?", (name,))
        elif (text := json.dumps(value, separators=(",", ":"))) != self._text(name):
            self._connection.execute("REPLACE INTO state VALUES (?, ?)", (name, text))

    def handles(self) -> list[str]:
        rows = self._connection.execute("SELECT name FROM state WHERE name LIKE ?", (f"{_PERSON_PREFIX}%",))
        return [name.removeprefix(_PERSON_PREFIX) for (name,) in rows]

    def history(self, handle: str) -> History:
        sources, departed, earlier, outages = self.get(_PERSON_PREFIX + handle) or ({}, {}, {}, {})
        return History(
            _snapshots(sources),
            {key: (at, removed_at) for key, (at, removed_at) in departed.items()},
            _snapshots(earlier),
            {id: Outage(*outage) for id, outage in outages.items()},
        )

    def set_history(self, handle: str, history: History) -> None:
        self.set(_PERSON_PREFIX + handle, history if any(history) else None)

    def _text(self, name: str) -> str | None:
        row = self._connection.execute("SELECT value FROM state WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None


@contextmanager
def open_state(file: Path, dry_run: bool = False) -> Iterator[State]:
    """Lock and open the state file, waiting for any other run. A dry run gets a throwaway copy."""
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
            _migrate(connection, file)
            yield State(connection)
        except sqlite3.OperationalError as error:
            raise HubError(f"{file}: {error}.") from error
        except sqlite3.DatabaseError as error:
            fix = "Restore it, or delete it: the times of published shares are then read from the folder."
            raise HubError(f"{file} is damaged ({error}). {fix}") from error


def _migrate(connection: sqlite3.Connection, file: Path) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > _FORMAT:
        raise HubError(f"{file} was written by a newer version of rssnetwork. Upgrade this one.")
    if version < _FORMAT:
        with connection:
            connection.execute("BEGIN")
            connection.execute(
                "CREATE TABLE IF NOT EXISTS state (name TEXT PRIMARY KEY, value TEXT NOT NULL)"
            )
            if version < 2:
                _upgrade_from_1(State(connection))
            connection.execute(f"PRAGMA user_version = {_FORMAT}")


def _upgrade_from_1(state: State) -> None:
    """Add outages, and remove credentials that format 1 did not recognise. Share times are kept."""

    def cleaned(shares: list[Share]) -> list[Share]:
        return [each._replace(url=(url := clean_address(each.url)), key=key_of(url)) for each in shares]

    for handle in state.handles():
        sources, departed = state.get(_PERSON_PREFIX + handle)
        snapshots = {
            id: Snapshot(size, cleaned(current), cleaned(scrolled_off))
            for id, (size, current, scrolled_off, _) in _snapshots(sources).items()
        }
        state.set_history(handle, History(snapshots, departed, {}, {}))


def _snapshots(stored: dict[str, list[Any]]) -> dict[str, Snapshot]:
    return {
        id: Snapshot(size, _shares(current), _shares(scrolled_off), *rest)
        for id, (size, current, scrolled_off, *rest) in stored.items()
    }


def _shares(rows: list[list[Any]]) -> list[Share]:
    return [
        Share(key, url, title, excerpt, image, tuple(names), *rest)
        for key, url, title, excerpt, image, names, *rest in rows
    ]
