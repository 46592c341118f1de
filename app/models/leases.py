"""Leases on rows, so that no two processes read the same server or feed.

A process holds a lock for as long as it lives: on a file beside SQLite's, or in PostgreSQL. Whoever can
take that lock knows that the holder is dead, and frees its leases without waiting for them to run out.
"""

import fcntl
import secrets
import threading
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, func, or_, select, update
from sqlalchemy.exc import DBAPIError

from app.db.database import Database, DatabaseBusyError
from app.models.directory import Server
from app.models.feeds import WebFeed

Leased = type[Server] | type[WebFeed]


def is_free(table: Leased, now: datetime) -> ColumnElement[bool]:
    """The SQL condition that a row has no lease, or an expired one."""
    return or_(table.holder.is_(None), table.held_until < now)


class Leases:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._holder: int | None = None
        self._connection: Connection | None = None
        self._held = ExitStack()
        self._lock = threading.Lock()
        self._unreleased: dict[Leased, set[int]] = {Server: set(), WebFeed: set()}

    def holder(self) -> int:
        """This process's holder id. It is chosen on first use, which comes after any fork."""
        with self._lock:
            if self._holder is None or not self._still_connected():
                self._release_process_lock()  # first, so that the next call retries if locking fails
                self._holder = self._take_process_lock()
            return self._holder

    def release(self, table: Leased, ids: Iterable[int], timeout: float | None = None) -> None:
        """Give up leases, leaving the rows due. If the database is busy, `free_abandoned` does it later."""
        self._unreleased[table].update(ids)
        if pending := self._unreleased[table].copy():
            with suppress(DatabaseBusyError):
                with self._database.write(timeout) as session:
                    mine = table.id.in_(pending), table.holder == self._holder
                    session.execute(update(table).where(*mine).values(holder=None))
                self._unreleased[table] -= pending

    def free_abandoned(self, table: Leased) -> None:
        """Free the leases of dead processes, and any that this process failed to release."""
        self.release(table, ())
        with self._database.read() as session:
            holders = session.scalars(select(table.holder).where(table.holder > 0).distinct()).all()
        dead = [
            holder for holder in holders if holder and holder != self._holder and not self._is_alive(holder)
        ]
        if dead:
            with self._database.write() as session:
                session.execute(update(table).where(table.holder.in_(dead)).values(holder=None))

    def remove_leftover_files(self) -> None:
        """Delete the lock files of processes that died holding no lease, which nothing else checks."""
        for path in self._lock_folder.glob("[0-9a-f]*") if self._database.is_sqlite else ():
            with suppress(FileNotFoundError, ValueError):
                if time.time() - path.stat().st_mtime > 60:  # a new file may be about to be locked
                    self._is_alive(int(path.name, 16))

    def close(self) -> None:
        with self._lock:
            self._release_process_lock()

    def _release_process_lock(self) -> None:
        self._holder = self._connection = None
        with suppress(DBAPIError):
            self._held.close()

    def _take_process_lock(self) -> int:
        holder = 2**32 + secrets.randbits(60)
        if self._database.is_sqlite:
            path = self._lock_file(holder)
            path.parent.mkdir(exist_ok=True)
            fcntl.flock(self._held.enter_context(path.open("wb")), fcntl.LOCK_EX)
            self._held.callback(path.unlink, missing_ok=True)
        else:
            self._connection = self._held.enter_context(self._database.engine.connect())
            self._connection.detach()  # closing it must end the session, not return it to the pool
            # The lock lasts for the session, so a connection pooler must run in session mode.
            self._connection.execute(select(func.pg_advisory_lock(holder)))
        return holder

    def _still_connected(self) -> bool:
        """Whether the lock's connection is up. A PostgreSQL restart drops it, and the process looks dead."""
        try:
            return self._connection is None or bool(self._connection.scalar(select(1)))
        except DBAPIError:
            return False

    def _is_alive(self, holder: int) -> bool:
        """Whether the holder still has its lock. A dead holder's lock file is deleted."""
        if not self._database.is_sqlite:
            with self._database.read() as session:
                return not session.scalar(select(func.pg_try_advisory_xact_lock_shared(holder)))
        path = self._lock_file(holder)
        try:
            with path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            return False
        path.unlink(missing_ok=True)
        return False

    def _lock_file(self, holder: int) -> Path:
        return self._lock_folder / f"{holder:x}"

    @property
    def _lock_folder(self) -> Path:
        return self._database.file.parent / "locks"
