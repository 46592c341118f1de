"""A database as the released code left it. released_0001.json holds its rows, and what one account saw."""

import json
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, text

from app.db.schema import MIGRATIONS, migrate

RELEASED = json.loads(Path(__file__).with_name("released_0001.json").read_text(encoding="utf-8"))


def upgrade_from_release(site):
    write_release(site)
    migrate(site.hub.db)
    site.now = datetime.fromisoformat(RELEASED["adaSaw"]["now"])


@contextmanager
def empty_schema(site, revision):
    """Replace the site's database with an empty one of that revision. Yields a connection to fill it."""
    database = site.hub.db
    site.hub.close()
    if database.is_sqlite:
        database.file.unlink()
    with database.engine.connect() as connection:
        if not database.is_sqlite:
            connection.execute(text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
        _upgrade(connection, revision)
        yield connection
        connection.commit()


def write_release(site, upgraded_to=None):
    """Puts that database in place of the site's."""
    database = site.hub.db
    with empty_schema(site, "0001") as connection:
        _load(connection, database.is_sqlite)
    if upgraded_to:
        with database.engine.connect() as connection:
            _upgrade(connection, upgraded_to)
            connection.commit()


def _upgrade(connection, revision):
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS))
    command.upgrade(config, revision)


def as_released(site):
    """The site's directory, less the columns that the release did not have."""
    tables = {}
    with site.hub.db.engine.connect() as connection:
        for name in ("servers", "people", "shared_feeds", "articles", "shares"):
            names = ", ".join(RELEASED["tables"][name][0]).replace("reach", "max_score AS reach")
            source = "articles JOIN article_terms USING (id)" if name == "articles" else name
            rows = connection.execute(text(f"SELECT {names} FROM {source}")).mappings()
            tables[name] = [
                {
                    key: json.dumps(value) if isinstance(value, list | dict) else value
                    for key, value in row.items()
                }
                for row in rows
            ]
    return tables


def _load(connection, is_sqlite):
    tables = MetaData()
    tables.reflect(connection, only=list(RELEASED["tables"]))
    for name, rows in RELEASED["tables"].items():
        table = tables.tables[name]
        decoded = {column.name for column in table.columns if str(column.type) == "JSON"}
        connection.execute(table.delete())
        for row in rows:
            connection.execute(
                table.insert(), {k: json.loads(v) if k in decoded else v for k, v in row.items()}
            )
        if rows and "id" in table.columns and not is_sqlite:
            connection.execute(
                text(f"SELECT setval(pg_get_serial_sequence('{name}', 'id'), max(id)) FROM {name}")
            )
