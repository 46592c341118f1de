"""Connections and transactions, alike on SQLite and PostgreSQL.

Reads come from one pool, whose every transaction is a read-only snapshot. Writes come from another, one at a
time. Nobody holds a connection of the first while waiting for the second, so neither can run dry for good.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, DisconnectionError
from sqlalchemy.orm import Session
from sqlalchemy.pool import ConnectionPoolEntry

from app.errors import HubError
from app.models.failures import DatabaseBusyError, is_locked
from app.models.write_lock import WriteLock
from app.settings import PREFIX

OLDEST_SQLITE = (3, 35)  # for RETURNING and MATERIALIZED
READ_CONNECTIONS = 16
REQUEST_TIMEOUT, JOB_TIMEOUT = 5, 60  # seconds to wait for a turn at writing

_WRITE_LOCK = 1  # a PostgreSQL advisory lock; app.models.leases uses the larger numbers
_PRAGMAS = (
    "foreign_keys = ON",
    "synchronous = NORMAL",  # under WAL a power cut can cost the last commits, but never the file
    "journal_size_limit = 67108864",
    "wal_autocheckpoint = 8000",
    "temp_store = MEMORY",
    "cache_size = -8000",  # in KiB, for each connection
)
_READ_PRAGMAS = ("query_only = ON", "temp_store = MEMORY", "cache_size = -4000")


def engine_options(url: str) -> dict[str, Any]:
    """For the engine that writes and migrates."""
    # The driver keeps each statement that it has prepared, and an INSERT of a thousand rows is large.
    pool = {"pool_size": 1, "max_overflow": 2, "hide_parameters": True, "insertmanyvalues_page_size": 50}
    if url.startswith("sqlite"):
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            needed = ".".join(map(str, OLDEST_SQLITE))
            raise HubError(
                f"The hub needs SQLite {needed} or newer, and this Python has {sqlite3.sqlite_version}."
            )
        return {"connect_args": {"isolation_level": None, "timeout": JOB_TIMEOUT}} | pool
    if find_spec("psycopg") is None:
        raise HubError("PostgreSQL needs the postgres extra: pip install '.[postgres]'")
    try:
        make_url(url)
    except (ArgumentError, ValueError) as error:  # whose own words would show the password
        raise HubError(
            f"{PREFIX}DATABASE_URL: must be postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
        ) from error
    arguments = {"connect_timeout": 10, "client_encoding": "utf8"}
    return {"connect_args": arguments, "isolation_level": "AUTOCOMMIT", "pool_pre_ping": True} | pool


def make_engine(url: str) -> Engine:
    return create_engine(url, **engine_options(url))


class Database:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.is_sqlite = engine.dialect.name == "sqlite"
        self.commits = 0  # lets this process notice its own writes without asking the database
        self.write_lock = WriteLock(self.file.parent if self.is_sqlite else None)
        # The web layer sets this, to give the session of the request that the thread is serving, if any.
        self.request_session: Callable[[], Session | None] = lambda: None

        # The connection last used has the warm cache.
        pool = {"pool_size": READ_CONNECTIONS, "max_overflow": 0, "pool_use_lifo": True}
        options = engine_options(engine.url.render_as_string(hide_password=False)) | pool
        self.snapshots = create_engine(engine.url, **options)
        event.listen(self.snapshots, "begin", self._begin_snapshot)
        if self.is_sqlite:
            event.listen(engine, "connect", lambda connection, _: _set(connection, _PRAGMAS))
            event.listen(self.snapshots, "connect", lambda connection, _: _set(connection, _READ_PRAGMAS))
            for each in (engine, self.snapshots):
                _reconnect_when_replaced(each, str(self.file))

    @property
    def file(self) -> Path:
        """SQLite's file."""
        return Path(str(self.engine.url.database))

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent view of the data, which blocks no writer. A request has one, until it waits."""
        if shared := self.request_session():
            yield shared
        else:
            with Session(self.snapshots) as session:
                yield session

    def end_snapshot(self) -> None:
        """Call before any wait. The request gives back its connection, and its next read starts afresh."""
        if session := self.request_session():
            session.close()

    @contextmanager
    def write(self, timeout: float | None = None) -> Iterator[Session]:
        """A transaction that no other writer runs beside, so what it has read stays true until it ends."""
        if timeout is None:
            timeout = REQUEST_TIMEOUT if self.request_session() else JOB_TIMEOUT
        self.end_snapshot()
        with self.write_lock.held(timeout) as seconds_left:
            with Session(self.engine, expire_on_commit=False) as session, session.begin():
                self._begin_write(session.connection(), max(int(seconds_left * 1000), 1))
                yield session
            self.commits += 1

    def close(self) -> None:
        """Connections are opened again as they are needed."""
        self.snapshots.dispose()
        self.engine.dispose()

    def _begin_snapshot(self, connection: Connection) -> None:
        connection.exec_driver_sql(
            "BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        )

    def _begin_write(self, connection: Connection, milliseconds: int) -> None:
        try:
            if self.is_sqlite:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {milliseconds}")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(
                    f"BEGIN; SET LOCAL lock_timeout = {milliseconds};"
                    f" SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
                )
        except DBAPIError as error:
            if is_locked(error):
                raise DatabaseBusyError from error
            raise


def _reconnect_when_replaced(engine: Engine, file: str) -> None:
    """A restore replaces a file that is lost or ruined. What was written to the old one would be lost too."""

    def inode() -> int | None:
        try:
            return os.stat(file).st_ino  # noqa: PTH116 (every request does this)
        except OSError:
            return None

    @event.listens_for(engine, "checkout")
    def check(_: object, record: ConnectionPoolEntry, __: object) -> None:
        if (present := inode()) and present != record.info.get("inode"):
            raise DisconnectionError

    @event.listens_for(engine, "connect")
    def remember(_: object, record: ConnectionPoolEntry) -> None:
        record.info["inode"] = inode()


def _set(connection: sqlite3.Connection, pragmas: tuple[str, ...]) -> None:
    for pragma in pragmas:
        connection.execute(f"PRAGMA {pragma}")
