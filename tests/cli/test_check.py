import tempfile

import pytest
from sqlalchemy import inspect

from app.db.database import make_engine
from app.db.schema import known_revisions, stored_revision
from app.settings import load_settings
from tests import postgres
from tests.db.future import add_migration
from tests.maintenance.populated import BLOG, rows, serve_blog


def test_every_dropped_entry_is_listed_and_nothing_is_stored(site, run):
    reader = site.reader().share("alice")
    reader.roster["users"] |= {f"Bad{n}": {} for n in range(300)}
    outcome = run("check", reader.publish().name)
    assert sum(line.startswith('warning: shares.json: users["Bad') for line in outcome.out) == 300
    assert (outcome.code, site.status(reader)) == (0, None)


def test_every_error_is_listed(site, run):
    reader = site.reader()
    reader.profile |= {"version": 2, "name": ""}
    reader.roster["users"] = None
    outcome = run("check", reader.publish().name)
    named = [line.split()[1:3] for line in outcome.out]
    assert named == [["server.json:", '"version"'], ["server.json:", '"name"'], ["shares.json:", '"users"']]
    assert (outcome.code, run("check", "not a name").code) == (1, 1)


@pytest.mark.parametrize("command", ["check", "preview", "key"])
def test_where_there_is_no_hub_none_is_made(site, web, run, monkeypatch, tmp_path, command):
    serve_blog(web, "first")
    argument = site.reader().share("alice").name if command == "check" else BLOG
    (empty := tmp_path / "empty").mkdir()
    monkeypatch.setenv("RSSNETWORK_DATA_DIR", str(empty / "instance"))
    monkeypatch.setenv("RSSNETWORK_DATABASE_URL", "")
    monkeypatch.setattr(tempfile, "tempdir", str(empty))
    outcome = run(command, argument)
    assert (outcome.code, bool(outcome.out), list(empty.iterdir())) == (0, True, [])


@pytest.mark.postgres_only
def test_an_empty_postgresql_database_stays_empty(site, run, monkeypatch):
    name = site.reader().share("alice").name
    with postgres.fresh_database() as url:
        monkeypatch.setenv("RSSNETWORK_DATABASE_URL", url)
        assert run("check", name).code == 0
        engine = make_engine(load_settings().database)
        assert inspect(engine).get_table_names() == []
        engine.dispose()


def test_a_hubs_database_is_consulted_and_left_as_it_was(site, run, monkeypatch, tmp_path):
    name = site.reader().share("alice").name
    site.restrict("block", name)
    before = rows(site.hub.db)
    monkeypatch.setenv("RSSNETWORK_DATABASE_URL", site.hub.settings.database)
    monkeypatch.setenv("RSSNETWORK_DATA_DIR", str(tmp_path / "absent"))
    assert "does not accept registrations" in run("check", name).out[0]
    assert (rows(site.hub.db), (tmp_path / "absent").exists()) == (before, False)


def test_an_older_database_is_not_migrated(site, run, monkeypatch, tmp_path, caplog):
    name, revision = site.reader().share("alice").name, known_revisions()[-1]
    add_migration(monkeypatch, tmp_path)
    assert run("check", name).code == 0
    assert stored_revision(site.hub.settings.database) == revision
    assert "not consulted" in caplog.text
