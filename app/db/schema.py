"""Schema versions, and running the Alembic migrations."""

import fcntl
import logging
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, func, inspect, select, text

from app.db.database import JOB_TIMEOUT, Database, make_engine
from app.db.snapshots import backups_folder, daily_backups, take_snapshot
from app.errors import HubError

MIGRATIONS = Path(str(files("migrations")))
_MIGRATION_LOCK = 2  # a PostgreSQL advisory lock key

log = logging.getLogger(__name__)


def known_revisions() -> list[str]:
    """Revision ids, oldest first. They are read from file names, so that commands need not import Alembic."""
    return sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def comparison_filters(connection: Connection) -> dict[str, Any]:
    """Alembic's filters. Migrations make full-text indexes by hand, and one foreign key on SQLite only."""
    is_sqlite = connection.dialect.name == "sqlite"
    return {
        "include_name": lambda name, *_: "_fulltext" not in (name or ""),
        "include_object": lambda _, name, *__: is_sqlite or name != "fk_shares_article_id",
    }


def refuse_newer(revision: str | None, what: str) -> None:
    if revision is not None and revision not in known_revisions():
        raise HubError(
            f"{what} was written by a newer version of the hub (schema {revision}; this one knows up to"
            f" {known_revisions()[-1]}). Upgrade the hub, or restore a backup that this version made."
        )


def stored_revision(url: str) -> str | None:
    """The database's schema revision, or None if there is no hub there. Creates nothing."""
    with closing(Database(make_engine(url))) as database:
        if database.is_sqlite and not database.file.exists():
            return None
        with database.engine.connect() as connection:
            return _revision(connection)


def migrate(database: Database, save_first: bool = True) -> None:
    """Upgrade the database to the latest schema. With `save_first`, a SQLite file is backed up first."""
    with database.engine.connect() as connection:
        if _revision(connection) == known_revisions()[-1]:
            return
        with _migration_lock(database, connection):
            revision = _revision(connection)
            refuse_newer(revision, "The database")
            if revision == known_revisions()[-1]:
                return
            if not database.is_sqlite:
                _require_utf8(connection)
            elif revision is None:
                _preserve_backup_of_lost_database(database)
            elif save_first:
                copy = backups_folder(database) / f"before-upgrade-from-{revision}.sqlite"
                take_snapshot(database, copy)
                # A warning, because commands, including `serve`, log nothing less while they migrate.
                log.warning("Saved the database as %s before migrating it", copy)
            _upgrade(database, connection)


def _preserve_backup_of_lost_database(database: Database) -> None:
    """Keep the newest daily backup under another name, or the empty hub's own would soon rotate it out."""
    newest = next(iter(daily_backups(database)), None)
    if newest is None:
        return
    kept = newest.with_name(newest.name.replace("daily", "before-loss"))
    if not kept.exists():
        try:
            kept.hardlink_to(newest)  # takes no disk space
        except OSError:
            shutil.copy(newest, kept)
    log.warning(
        "%s was missing, so the hub starts empty. To get its data back: rssnetwork restore %s",
        database.file,
        kept,
    )


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def _require_utf8(connection: Connection) -> None:
    if (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
        raise HubError(
            f"The database's encoding is {encoding}, and the hub needs UTF8:"
            " createdb --encoding=UTF8 --template=template0 NAME"
        )


@contextmanager
def _migration_lock(database: Database, connection: Connection) -> Iterator[None]:
    """Let one process migrate at a time, since several workers may start at once."""
    if database.is_sqlite:
        with database.file.with_name("migration.lock").open("wb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            with database.write_lock.held(JOB_TIMEOUT):
                yield
    else:
        connection.execute(select(func.pg_advisory_lock(_MIGRATION_LOCK)))
        try:
            yield
        finally:
            connection.execute(select(func.pg_advisory_unlock(_MIGRATION_LOCK)))


def _upgrade(database: Database, connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    if database.is_sqlite:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        # A batch migration drops and remakes a table, which would cascade to its children.
        connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
    try:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if database.is_sqlite else "BEGIN")
        command.upgrade(config, "head")
        connection.commit()
    finally:
        connection.rollback()
        if database.is_sqlite:
            connection.exec_driver_sql("PRAGMA foreign_keys = ON")
