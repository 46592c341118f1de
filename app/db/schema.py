"""Bringing a database up to this release's schema."""

import fcntl
import logging
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path

from sqlalchemy import Connection, func, inspect, select, text

from app.db.database import JOB_TIMEOUT, Database, make_engine
from app.db.snapshots import backups_folder, daily_backups, take_snapshot
from app.errors import HubError

MIGRATIONS = Path(str(files("migrations")))
_MIGRATION_LOCK = 2

log = logging.getLogger(__name__)


def known_revisions() -> list[str]:
    """Oldest first. Files are named for their revision, which spares each command importing Alembic."""
    return sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def refuse_newer(revision: str | None, what: str) -> None:
    if revision is not None and revision not in known_revisions():
        raise HubError(
            f"{what} was written by a newer version of the hub (schema {revision}; this one knows up to"
            f" {known_revisions()[-1]}). Upgrade the hub, or restore a backup that this version made."
        )


def stored_revision(url: str) -> str | None:
    """None where there is no hub. It creates nothing."""
    with closing(Database(make_engine(url))) as database:
        if database.is_sqlite and not database.file.exists():
            return None
        with database.engine.connect() as connection:
            return _revision(connection)


def migrate(database: Database, save_first: bool = True) -> None:
    with database.engine.connect() as connection:
        if _revision(connection) == known_revisions()[-1]:
            return
        with _alone(database, connection):
            revision = _revision(connection)
            refuse_newer(revision, "The database")
            if revision == known_revisions()[-1]:
                return
            if not database.is_sqlite:
                _require_utf8(connection)
            elif revision is None:
                _keep_what_was_lost(database)
            elif save_first:
                copy = backups_folder(database) / f"before-upgrade-from-{revision}.sqlite"
                take_snapshot(database, copy)
                # Commands, `serve` among them, migrate while they show only warnings.
                log.warning("Saved the database as %s before migrating it", copy)
            _upgrade(database, connection)


def _keep_what_was_lost(database: Database) -> None:
    """An empty hub's daily backups would soon push out those of the database that was there before."""
    newest = next(iter(daily_backups(database)), None)
    if newest is None:
        return
    kept = newest.with_name(newest.name.replace("daily", "before-loss"))
    if not kept.exists():
        try:
            kept.hardlink_to(newest)  # which needs no room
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
def _alone(database: Database, connection: Connection) -> Iterator[None]:
    """Several workers may start at once."""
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
