import threading
from contextlib import closing

import pytest
from sqlalchemy import text, update

from app.accounts.users import delete_own_account
from app.demo.reader_server import Shared
from app.errors import HubError
from app.hub import Hub
from app.maintenance.cleanup import clean_up_if_due
from app.maintenance.to_postgres import copy_to_postgres
from app.models.directory import Server, SharedFeed
from app.settings import load_settings
from tests import postgres
from tests.maintenance.populated import documents, live_in, rows
from tests.processes import GUNICORN, HUB, PATIENCE, eventually, free_port, get


@pytest.fixture
def source(make_site):
    return make_site(DATABASE_URL="")


@pytest.mark.postgres_only
def test_the_copy_is_the_same_hub_and_carries_on(source, make_site):
    live_in(source)
    with source.hub.db.write() as session:
        session.execute(update(Server).values(crawl_priority="waiting", staging_token="interrupted"))
        session.execute(update(SharedFeed).values(ends_early=True))
    departed = source.account("departed").id
    delete_own_account(source.hub, "departed")
    source.hub.close()
    with postgres.fresh_database() as url:
        result = source.run("copy-to-postgres", url)
        assert (result.returncode, result.stderr) == (0, "")
        copy = make_site(DATABASE_URL=url)

        assert rows(copy.hub.db) == rows(source.hub.db)
        assert documents(copy) == documents(source)
        assert "/people/reader.one.test/ada" in copy.client.get("/search?q=ada").text
        assert copy.account("newcomer").id > departed
        copy.admit(copy.reader("reader.three.test").share("cy", Shared("https://news.test/new")))
        assert sorted(copy.handles()) == ["ada", "bo", "cy"]
        assert "already names PostgreSQL" in copy.run("copy-to-postgres", url).stderr
        copy.hub.close()


@pytest.mark.postgres_only
@pytest.mark.parametrize("then", ["nothing", "used again", "another hub"])
def test_the_file_left_behind_expires_only_if_postgresql_has_all_of_it(source, site, caplog, then):
    live_in(source)
    source.hub.close()
    with postgres.fresh_database() as url:
        assert source.run("copy-to-postgres", url).returncode == 0
        if then == "used again":
            assert source.run("users", "token", "reader").returncode == 0
        url = site.environ["RSSNETWORK_DATABASE_URL"] if then == "another hub" else url
        settings = load_settings(source.environ | {"RSSNETWORK_DATABASE_URL": url})
        with closing(Hub(settings, lambda: source.now)) as hub:
            for days, stays in ((89, True), (2, then != "nothing")):
                source.wait(days=days)
                clean_up_if_due(hub, threading.Event())
                assert source.hub.db.file.exists() == stays
    assert (f"{source.hub.db.file} may be the only copy" in caplog.text) == stays


@pytest.mark.postgres_only
def test_a_database_in_use_is_left_alone(source, site):
    site.account()
    before = rows(site.hub.db)
    with pytest.raises(HubError, match="not empty: it has rows in users"):
        copy_to_postgres(source.hub.db, site.hub.db)
    assert rows(site.hub.db) == before


@pytest.mark.postgres_only
def test_so_is_another_programs(source):
    source.hub.close()
    with postgres.fresh_database() as url:
        postgres.execute(url, "CREATE TABLE invoices ()")
        assert "a table named invoices" in source.run("copy-to-postgres", url).stderr
        postgres.execute(url, "CREATE TABLE servers ()")  # it would fail had the hub made its tables


@pytest.mark.postgres_only
def test_a_copy_that_fails_half_way_leaves_nothing(source, site):
    live_in(source)
    with source.hub.db.write() as session:
        session.execute(text("UPDATE web_items SET sort_at = 'not a time'"))
    before = rows(site.hub.db)
    with pytest.raises(HubError, match="refused the rows of web_items"):
        copy_to_postgres(source.hub.db, site.hub.db)
    assert rows(site.hub.db) == before


@pytest.mark.postgres_only
@pytest.mark.parametrize(
    "command", [(*HUB, "serve"), (*GUNICORN, "--preload", "wsgi:app")], ids=["serve", "preloaded"]
)
def test_it_refuses_while_a_hub_runs_even_an_idle_one(source, launch, command):
    source.hub.close()
    hub = launch(source, *command, f"--bind=127.0.0.1:{(port := free_port())}")
    eventually(lambda: get(f"http://127.0.0.1:{port}/favicon.ico"))
    with postgres.fresh_database() as url:
        refused = source.run("copy-to-postgres", url)
        assert refused.returncode == 1
        assert "is using the database" in refused.stderr
        hub.kill_all()
        eventually(lambda: source.run("copy-to-postgres", url).returncode == 0)  # its worker ends too


@pytest.mark.postgres_only
def test_nothing_starts_while_the_copy_runs(source, site, launch, tmp_path):
    source.account()
    source.hub.close()
    assert source.run("backup", tmp_path / "backup").returncode == 0
    with site.hub.db.write() as session:  # the copy waits for this
        copy = launch(source, *HUB, "copy-to-postgres", site.environ["RSSNETWORK_DATABASE_URL"])
        eventually(lambda: session.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted")))
        for command in (
            ("users", "token", "ada"),
            ("restore", tmp_path / "backup"),
            ("serve", f"--bind=127.0.0.1:{free_port()}"),
        ):
            refused = source.run(*command)
            assert refused.returncode == 1
            assert "is being copied to PostgreSQL" in refused.stderr
    assert copy.wait(PATIENCE) == 0
    assert rows(site.hub.db) == rows(source.hub.db)
    assert source.run("users", "token", "ada").returncode == 0


@pytest.mark.postgres_only
def test_a_folder_with_no_hub_is_not_copied_as_an_empty_one(source):
    source.hub.close()
    source.hub.db.file.unlink()
    with postgres.fresh_database() as url:
        assert "There is no hub to copy" in source.run("copy-to-postgres", url).stderr
    assert not source.hub.db.file.exists()


def test_the_target_must_be_postgresql(site):
    result = site.run("copy-to-postgres", "hub.sqlite")
    assert result.returncode == 1
    assert result.stderr == "rssnetwork: The URL must be postgresql://USER:PASSWORD@HOST/DATABASE.\n"
