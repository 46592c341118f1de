"""Telling a database's failures apart, by their codes."""

import sqlite3

from sqlalchemy.exc import DBAPIError, OperationalError

from app.errors import BusyError

# What is wrong with the database or its machine. Anything else is the fault of one statement's values.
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
# SQLSTATEs: connections, a read-only standby, resources, locks, the operator, the system, and damage.
_POSTGRES_OUTAGES = ("08", "25006", "53", "55P03", "57", "58", "XX")


class DatabaseBusyError(BusyError):
    def __init__(self) -> None:
        super().__init__(
            "The database is busy with another write, so nothing was changed. Try again shortly."
        )


def is_outage(error: BaseException) -> bool:
    """Whether trying other rows instead would fail too."""
    if not isinstance(error, DBAPIError):
        return isinstance(error, DatabaseBusyError)
    code = _code(error)
    if isinstance(code, str):
        return code.startswith(_POSTGRES_OUTAGES)
    # psycopg gives no code for a connection that it has lost, or never had.
    return code in _SQLITE_OUTAGES if code else isinstance(error, OperationalError)


def is_locked(error: DBAPIError) -> bool:
    return _code(error) in (sqlite3.SQLITE_BUSY, "55P03")


def is_disk_full(error: DBAPIError) -> bool:
    return _code(error) in (sqlite3.SQLITE_FULL, "53100")


def describe_failure(error: DBAPIError) -> str:
    """One line for the hub's owner, with no SQL in it."""
    cause = str(error.orig).strip().partition("\n")[0]
    hint = ". Is the disk full?" if _code(error) == sqlite3.SQLITE_IOERR else ""  # all SQLite says of a quota
    return f"The database failed: {cause}{hint}"


def _code(error: DBAPIError) -> int | str | None:
    extended: int | None = getattr(error.orig, "sqlite_errorcode", None)
    return extended & 0xFF if extended else getattr(error.orig, "sqlstate", None)
