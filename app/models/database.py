"""Connections and transactions, alike on SQLite and PostgreSQL.

Connections commit each statement by itself. A transaction exists only inside `read` or `write`, so none
is left open by accident, least of all during a fetch.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.orm import Session

from app.errors import HubError
from app.settings import PREFIX

_BUSY_SECONDS = 60
_WRITE_LOCK = 1  # a PostgreSQL advisory lock; app.models.leases uses the larger numbers
_PRAGMAS = (
    "foreign_keys = ON",
    "synchronous = NORMAL",  # under WAL a power cut can cost the last commits, but never the file
    "journal_size_limit = 67108864",
    "wal_autocheckpoint = 8000",
    "temp_store = MEMORY",
    "cache_size = -8000",  # in KiB, for each connection
)


def engine_options(url: str) -> dict[str, Any]:
    if url.startswith("sqlite"):
        arguments = {"isolation_level": None, "timeout": _BUSY_SECONDS}
        pool = {"max_overflow": -1, "pool_size": 8, "pool_use_lifo": True}  # the last used has the warm cache
        return {"connect_args": arguments, "hide_parameters": True} | pool
    if find_spec("psycopg") is None:
        raise HubError("PostgreSQL needs the postgres extra: pip install '.[postgres]'")
    try:
        make_url(url)
    except (ArgumentError, ValueError) as error:  # whose own words would show the password
        raise HubError(
            f"{PREFIX}DATABASE_URL: must be postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
        ) from error
    return {
        "connect_args": {"connect_timeout": 10, "client_encoding": "utf8"},
        "isolation_level": "AUTOCOMMIT",
        "pool_size": 8,
        "max_overflow": 24,
        "pool_pre_ping": True,
        "hide_parameters": True,
    }


def make_engine(url: str) -> Engine:
    return create_engine(url, **engine_options(url))


def describe_failure(error: DBAPIError) -> str:
    """One line for the hub's owner, with no SQL in it."""
    cause = str(error.orig).strip().partition("\n")[0]
    hint = ". Is the disk full?" if cause == "disk I/O error" else ""  # all SQLite says of a quota
    return f"The database failed: {cause}{hint}"


class Database:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.is_sqlite = engine.dialect.name == "sqlite"
        self.commits = 0  # lets this process notice its own writes without asking the database
        # SQLite makes a waiting writer poll, so a busy crawl could starve it. Our own threads queue here.
        self._writer = threading.Lock()
        if self.is_sqlite:
            event.listen(engine, "connect", _set_pragmas)

    @property
    def file(self) -> Path:
        """SQLite's file."""
        return Path(str(self.engine.url.database))

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent view of the data, which blocks no writer."""
        with Session(self.engine) as session:
            begin = "BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
            session.connection().exec_driver_sql(begin)
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """A transaction that no other writer runs beside, so what it has read stays true until it ends."""
        with self._writer:
            with Session(self.engine, expire_on_commit=False) as session, session.begin():
                connection = session.connection()
                if self.is_sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                else:
                    connection.exec_driver_sql("BEGIN")
                    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")
                yield session
            self.commits += 1


def _set_pragmas(connection: sqlite3.Connection, record: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
