"""Engines, transactions, locks and error classification, for both SQLite and PostgreSQL.

Reads use one pool, where every transaction is a read-only snapshot. Writes use another, one at a time. A
thread never holds a read connection while it waits for a write connection, so the pools cannot deadlock.
"""

import fcntl
import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

from sqlalchemy import Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, DisconnectionError, OperationalError
from sqlalchemy.orm import Session
from sqlalchemy.pool import ConnectionPoolEntry

from app.errors import BusyError, HubError
from app.limits import ConcurrencyLimit
from app.settings import PREFIX

OLDEST_SQLITE = (3, 35, 5)  # for RETURNING, MATERIALIZED, and a DROP COLUMN that is safe
READ_CONNECTIONS = 16
REQUEST_TIMEOUT, JOB_TIMEOUT = 5, 60  # seconds to wait for the write lock

_ADVISORY_WRITE_LOCK = 1  # PostgreSQL's lock key; app.models.leases uses the larger numbers
_PRAGMAS = (
    "foreign_keys = ON",
    "synchronous = NORMAL",  # under WAL a power cut can cost the last commits, but never the file
    "journal_size_limit = 67108864",
    "temp_store = MEMORY",
    "cache_size = -8000",  # in KiB, for each connection
)
_READ_PRAGMAS = ("query_only = ON", "temp_store = MEMORY", "cache_size = -4000")

_FILE_BYTES_PER_BATCH, _MAX_BATCHES = 16_000_000, 100  # a batch adds about 4 MB
_SLOW_COMMIT_SECONDS = REQUEST_TIMEOUT / 2
_CHECKPOINT_PAGES_PER_BATCH = 1000  # SQLite's default

_MAX_WAITING = 16
_POLL_SECONDS = 0.004

_IN_USE = (
    "A hub or another command is using the database. Stop it first, or what it writes would stay behind."
)
_BEING_COPIED = "The database is being copied to PostgreSQL. Try again when copy-to-postgres has ended."

# Faults of the database or its machine. Any other error is caused by one statement's values.
_SQLITE_OUTAGES = frozenset(
    getattr(sqlite3, f"SQLITE_{name}")
    for name in (
        "BUSY",
        "CANTOPEN",
        "CORRUPT",
        "FULL",
        "IOERR",
        "NOMEM",
        "NOTADB",
        "PERM",
        "PROTOCOL",
        "READONLY",
    )
)
# SQLSTATEs: connection, read-only standby, resources, locks, operator action, system, corruption.
_POSTGRES_OUTAGES = ("08", "25006", "53", "55P03", "57", "58", "XX")


class DatabaseBusyError(BusyError):
    def __init__(self) -> None:
        super().__init__(
            "The database is busy with another write, so nothing was changed. Try again shortly."
        )


class Database:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.is_sqlite = engine.dialect.name == "sqlite"
        self.commits = 0  # lets this process notice its own writes without asking the database
        self._max_batches = _MAX_BATCHES
        self.write_lock = WriteLock(self.file if self.is_sqlite else None)
        # Set by the web layer. Returns the session of the current thread's request, if any.
        self.request_session: Callable[[], Session | None] = lambda: None

        # The connection last used has the warm cache.
        pool = {"pool_size": READ_CONNECTIONS, "max_overflow": 0, "pool_use_lifo": True}
        options = engine_options(engine.url.render_as_string(hide_password=False)) | pool
        self.snapshots = create_engine(engine.url, **options)
        event.listen(self.snapshots, "begin", self._begin_snapshot)
        if self.is_sqlite:
            event.listen(engine, "connect", lambda connection, _: _set_pragmas(connection, _PRAGMAS))
            event.listen(
                self.snapshots, "connect", lambda connection, _: _set_pragmas(connection, _READ_PRAGMAS)
            )
            for each in (engine, self.snapshots):
                _reconnect_when_replaced(each, str(self.file))

    @property
    def file(self) -> Path:
        """The SQLite file."""
        return Path(str(self.engine.url.database))

    @property
    def batches_per_write(self) -> int:
        """How many batches of bulk work one transaction should hold, unless `write_lock.is_wanted`.

        SQLite writes each page that a transaction touches, whole, and rows land all over the indexes. So the
        cost per row stays the same only if transactions grow with the file.
        """
        with suppress(OSError):
            if self.is_sqlite:
                size = min(self.file.stat().st_size, shutil.disk_usage(self.file).free // 2)
                return min(max(size // _FILE_BYTES_PER_BATCH, 1), self._max_batches)
        return 1

    @contextmanager
    def read(self) -> Iterator[Session]:
        """A consistent snapshot that blocks no writer. A request reuses one until `end_snapshot`."""
        if shared := self.request_session():
            yield shared
        else:
            with Session(self.snapshots) as session:
                yield session

    def end_snapshot(self) -> None:
        """Return the request's connection to the pool; its next read starts afresh. Call before any wait."""
        if session := self.request_session():
            session.close()

    @contextmanager
    def write(self, timeout: float | None = None) -> Iterator[Session]:
        """An exclusive write transaction: what it reads stays true until it ends."""
        if timeout is None:
            timeout = REQUEST_TIMEOUT if self.request_session() else JOB_TIMEOUT
        self.end_snapshot()
        with self.write_lock.held(timeout) as seconds_left:
            with Session(self.engine, expire_on_commit=False) as session, session.begin():
                self._begin_write(session.connection(), max(int(seconds_left * 1000), 1))
                yield session
                ended = time.monotonic()
            self.commits += 1
            # Other writers wait for the checkpoint after a commit, so a slow disk gets smaller ones.
            if time.monotonic() - ended > _SLOW_COMMIT_SECONDS:
                self._max_batches = max(self.batches_per_write // 2, 1)

    def close(self) -> None:
        """Close all connections. They are reopened on demand."""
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
                # A page that several transactions wrote is copied to the database only once.
                pages = _CHECKPOINT_PAGES_PER_BATCH * self.batches_per_write
                connection.exec_driver_sql(f"PRAGMA wal_autocheckpoint = {pages}")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(
                    f"BEGIN; SET LOCAL lock_timeout = {milliseconds};"
                    f" SELECT pg_advisory_xact_lock({_ADVISORY_WRITE_LOCK})"
                )
        except DBAPIError as error:
            if is_locked(error):
                raise DatabaseBusyError from error
            raise


class WriteLock:
    """Serialises writes across threads and processes.

    `file` is the SQLite file. It is None for PostgreSQL, which queues processes itself.
    """

    def __init__(self, file: Path | None) -> None:
        self._folder = file and file.parent
        self._log = file and f"{file.resolve()}-wal"
        self._threads = ConcurrencyLimit(1, max_waiting=_MAX_WAITING, error=lambda _: DatabaseBusyError())

    @property
    def is_wanted(self) -> bool:
        """Whether another writer is waiting, so that the holder should commit."""
        return self._threads.users() > 1 or self._another_process_waits()

    @contextmanager
    def held(self, timeout: float) -> Iterator[float]:
        """Hold the lock, and yield the seconds left of the timeout. Raises DatabaseBusyError on timeout."""
        deadline = time.monotonic() + timeout
        with self._threads.slot(timeout=timeout), ExitStack() as stack:
            if self._folder:
                self._lock_folder(stack.enter_context(_opened(self._folder)), deadline)
            yield max(deadline - time.monotonic(), 0)

    def _lock_folder(self, folder: int, deadline: float) -> None:
        """Unlike SQLite's own lock, this also covers the checkpoint after a commit.

        Before 3.51.3, a commit during another connection's checkpoint can lose pages (the WAL-reset bug).
        """
        if self._another_process_waits():  # it polls, and would otherwise starve
            time.sleep(2 * _POLL_SECONDS)
        while not _try_lock(folder, fcntl.LOCK_EX):
            if time.monotonic() >= deadline:
                raise DatabaseBusyError
            with self._lock_on_log(fcntl.LOCK_SH):
                time.sleep(_POLL_SECONDS)

    def _another_process_waits(self) -> bool:
        with self._lock_on_log(fcntl.LOCK_EX) as is_taken:
            return is_taken

    @contextmanager
    def _lock_on_log(self, mode: int) -> Iterator[bool]:
        """Try to lock the write-ahead log, and yield whether another process is in the way.

        Waiting processes show themselves by a shared lock on it. SQLite itself never locks that file.
        """
        with ExitStack() as stack:
            is_taken = False
            with suppress(FileNotFoundError):
                if self._log:
                    is_taken = not _try_lock(stack.enter_context(_opened(self._log)), mode)
            yield is_taken


class UsageLock:
    """A lock that every process using a SQLite file shares, so that one can ask for exclusive use.

    It is held from creation until `close`, also by any worker forked meanwhile. Taking it never waits.
    """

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
        if not _try_lock(self._file.fileno(), fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH):
            self.close()
            raise HubError(_IN_USE if exclusive else _BEING_COPIED)

    def close(self) -> None:
        if self._file:
            self._file.close()

    __del__ = close


def engine_options(url: str) -> dict[str, Any]:
    """Options for the engine that writes and migrates."""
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
    except (ArgumentError, ValueError) as error:  # its message would show the password
        raise HubError(
            f"{PREFIX}DATABASE_URL: must be postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
        ) from error
    arguments = {"connect_timeout": 10, "client_encoding": "utf8"}
    return {"connect_args": arguments, "isolation_level": "AUTOCOMMIT", "pool_pre_ping": True} | pool


def make_engine(url: str) -> Engine:
    return create_engine(url, **engine_options(url))


def is_outage(error: BaseException) -> bool:
    """Whether the database itself failed, so that trying other rows would fail too."""
    if not isinstance(error, DBAPIError):
        return isinstance(error, DatabaseBusyError)
    code = _error_code(error)
    if isinstance(code, str):
        return code.startswith(_POSTGRES_OUTAGES)
    # psycopg gives no code for a connection that it has lost, or never had.
    return code in _SQLITE_OUTAGES if code else isinstance(error, OperationalError)


def is_locked(error: DBAPIError) -> bool:
    return _error_code(error) in (sqlite3.SQLITE_BUSY, "55P03")


def is_disk_full(error: DBAPIError) -> bool:
    return _error_code(error) in (sqlite3.SQLITE_FULL, "53100")


def describe_failure(error: DBAPIError) -> str:
    """Describe a database error in one line for the hub's owner, with no SQL in it."""
    cause = str(error.orig).strip().partition("\n")[0]
    hint = (
        ". Is the disk full?" if _error_code(error) == sqlite3.SQLITE_IOERR else ""
    )  # how SQLite reports a quota
    return f"The database failed: {cause}{hint}"


def _reconnect_when_replaced(engine: Engine, file: str) -> None:
    """Reconnect when a restore has replaced a lost or corrupt file. Writes to the old file would be lost."""

    def inode() -> int | None:
        try:
            return os.stat(file).st_ino  # noqa: PTH116 (every request does this)
        except OSError:
            return None

    @event.listens_for(engine, "checkout")
    def check(_: object, record: ConnectionPoolEntry, __: object) -> None:
        if (current := inode()) and current != record.info.get("inode"):
            raise DisconnectionError

    @event.listens_for(engine, "connect")
    def remember(_: object, record: ConnectionPoolEntry) -> None:
        record.info["inode"] = inode()


def _set_pragmas(connection: sqlite3.Connection, pragmas: tuple[str, ...]) -> None:
    for pragma in pragmas:
        connection.execute(f"PRAGMA {pragma}")


def _error_code(error: DBAPIError) -> int | str | None:
    extended: int | None = getattr(error.orig, "sqlite_errorcode", None)
    return extended & 0xFF if extended else getattr(error.orig, "sqlstate", None)


@contextmanager
def _opened(path: Path | str) -> Iterator[int]:
    """A handle to lock. It creates no file, which could not be done on a full disk."""
    handle = os.open(path, os.O_RDONLY)
    try:
        yield handle
    finally:
        os.close(handle)


def _try_lock(handle: int, mode: int) -> bool:
    try:
        fcntl.flock(handle, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
