import re

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text

from app.db.base import Base
from app.db.database import Database, make_engine
from app.db.schema import MIGRATIONS, comparison_filters, known_revisions, migrate
from app.errors import HubError
from tests import postgres
from tests.db.future import add_migration
from tests.maintenance.populated import live_in, rows


def user_columns(database):
    return {column["name"] for column in inspect(database.engine).get_columns("users")}


def test_models_and_migrations_agree(site):
    with site.hub.db.engine.connect() as connection:
        options = comparison_filters(connection) | {"compare_type": True, "compare_server_default": True}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), Base.metadata) == []


@pytest.mark.sqlite_only
def test_they_agree_on_which_tables_never_reuse_ids(site):
    """Alembic's comparison does not look at this."""
    with site.hub.db.read() as session:
        made = session.scalars(text("SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%'")).all()
    tables = Base.metadata.sorted_tables
    assert set(made) == {table.name for table in tables if table.kwargs.get("sqlite_autoincrement")}


def test_file_names_give_the_revisions_in_order():
    newest_first = [script.revision for script in ScriptDirectory(str(MIGRATIONS)).walk_revisions()]
    assert known_revisions() == newest_first[::-1]


@pytest.mark.parametrize("file", sorted(MIGRATIONS.glob("versions/*.py")), ids=lambda file: file.stem)
def test_no_migration_imports_the_application(file):
    """Its effect would change whenever the application did."""
    assert not re.findall(
        r"^\s*(?:from|import) (?:app|jobs)\b.*", file.read_text(encoding="utf-8"), re.MULTILINE
    )


def test_an_upgrade_keeps_every_row(site, monkeypatch, tmp_path):
    live_in(site)
    before = rows(site.hub.db)
    add_migration(monkeypatch, tmp_path, site.hub.db.is_sqlite)
    migrate(site.hub.db)
    assert "motto" in user_columns(site.hub.db)
    assert before["subscriptions"]
    assert rows(site.hub.db) == before


@pytest.mark.sqlite_only
def test_a_backup_is_taken_before_an_upgrade_and_only_then(site, monkeypatch, tmp_path):
    site.account()
    migrate(site.hub.db)
    assert not list(site.folder.glob("backups/*"))
    name = f"before-upgrade-from-{known_revisions()[-1]}.sqlite"
    add_migration(monkeypatch, tmp_path)
    migrate(site.hub.db)
    saved = Database(make_engine(f"sqlite:///{site.folder}/backups/{name}"))
    assert "motto" not in user_columns(saved)
    assert rows(saved) == rows(site.hub.db)
    saved.close()


def test_a_failed_upgrade_changes_nothing(site, monkeypatch, tmp_path):
    site.account()
    before = rows(site.hub.db)
    add_migration(monkeypatch, tmp_path, site.hub.db.is_sqlite, last_step="1 / 0")
    with pytest.raises(ZeroDivisionError):
        migrate(site.hub.db)
    assert "motto" not in user_columns(site.hub.db)
    assert rows(site.hub.db) == before


def test_a_newer_database_is_refused_in_one_line(site):
    with site.hub.db.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    result = site.run("servers", "list")
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert "newer version of the hub (schema 9999" in line


@pytest.mark.postgres_only
def test_a_database_that_is_not_utf8_is_refused(make_site):
    with (
        postgres.fresh_database("ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0") as url,
        pytest.raises(HubError, match="encoding is SQL_ASCII, and the hub needs UTF8"),
    ):
        make_site(DATABASE_URL=url)
