import shutil

import pytest
import requests
from sqlalchemy import select, text

from app.db.base import Base
from app.db.database import Database, make_engine
from app.demo.reader_server import Shared
from app.directory.crawl.tasks import claim_tasks, count_due, make_all_due
from app.errors import HubError
from app.maintenance.backups import back_up
from app.maintenance.restore.run import restore
from app.models.directory import Share
from app.models.feeds import WebItem
from app.models.state import hub_state
from tests.db.future import add_migration
from tests.maintenance.damage import cut_short, edit, overwrite_a_table
from tests.maintenance.populated import BLOG, documents, live_in, rows, serve_blog
from tests.processes import HUB, eventually, free_port, get

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def file(tmp_path):
    return tmp_path / "hub's backup #1?.sqlite"


def put_back(site, file):
    site.wait(seconds=1)
    return restore(site.hub.settings, file, site.now)


def rows_in(path):
    database = Database(make_engine(f"sqlite:///{path}"))
    try:
        return rows(database)
    finally:
        database.close()


def but_for_due_times(site):
    stored, due = rows(site.hub.db), {"crawl_priority": None, "next_crawl_at": None}
    return stored | {"servers": [server._asdict() | due for server in stored["servers"]]}


def test_an_exact_restore_brings_everything_back_under_a_running_site(site, file):
    one, _ = live_in(site)
    public, stored = documents(site), but_for_due_times(site)
    assert "2 servers, 2 shares and 1 account" in site.run("backup", file).stdout
    site.rule("suspend", one, "Spam.")
    site.account("latecomer")
    assert documents(site) != public
    replaced = rows(site.hub.db)

    result = site.run("restore", "--exact", file)

    assert (result.returncode, result.stderr) == (0, "")
    eventually(lambda: documents(site) == public, patience=20)  # the cache would keep them for 60
    assert but_for_due_times(site) == stored
    assert count_due(site.hub) == 2
    [kept] = site.folder.glob("backups/*")
    assert str(kept) in result.stdout
    assert rows_in(kept) == replaced


def test_the_generation_rises_and_no_id_is_given_twice(site, file):
    back_up(site.hub.db, file)
    site.admit(site.reader())
    departed = site.account("departed").id
    with site.hub.db.read() as session:
        before = hub_state(session).generation
    put_back(site, file)
    with site.hub.db.read() as session:
        assert hub_state(session).generation > before
    assert site.account("newcomer").id > departed


def test_leases_in_the_backup_hold_nothing_up(site, file):
    site.admit(site.reader())
    make_all_due(site.hub)
    assert claim_tasks(site.hub, 1)
    back_up(site.hub.db, file)
    put_back(site, file)
    assert claim_tasks(site.hub, 1)


@pytest.mark.parametrize("model", [Share, WebItem])
def test_a_304_that_was_on_its_way_does_not_vouch_for_the_restored_items(site, file, model):
    def count():
        with site.hub.db.read() as session:
            return len(session.scalars(select(model.id)).all())

    one, _ = live_in(site)
    back_up(site.hub.db, file)
    one.share("ada", Shared("https://news.test/a"), Shared("https://news.test/b"))
    serve_blog(site.web, "first", "second")
    site.wait(days=2)
    site.crawl()
    newer = count()

    feed = site.web.resources[one.feed_url("ada") if model is Share else BLOG]

    def restore_once():
        feed.before = None
        put_back(site, file)

    feed.before = restore_once
    for _ in range(2):
        site.wait(days=2)
        site.crawl()
    assert feed.before is None
    assert count() == newer


SPOILERS = (
    (lambda path: path.write_text("not a database"), "not a SQLite database"),
    (lambda path: path.write_bytes(b""), "not a SQLite database"),
    (lambda path: edit(path, "DROP TABLE hub_state"), "some other SQLite database"),
    (cut_short, "is damaged"),
    (overwrite_a_table, "is damaged"),
    (lambda path: edit(path, "DROP TABLE person_follows"), "is damaged .it has no person_follows"),
    (lambda path: edit(path, "DELETE FROM users"), "is damaged .a row of credentials"),
    (lambda path: edit(path, "DELETE FROM alembic_version"), "is damaged"),
    (lambda path: edit(path, "UPDATE alembic_version SET version_num = '9999'"), "newer version of the hub"),
)


def test_what_is_not_a_sound_backup_is_refused_and_changes_nothing(site, file):
    site.bearer()
    before = rows(site.hub.db)
    for spoil, complaint in SPOILERS:
        back_up(site.hub.db, file)
        spoil(file)
        with pytest.raises(HubError, match=complaint):
            put_back(site, file)
    with pytest.raises(HubError, match="is the database itself"):
        put_back(site, site.hub.db.file)
    assert rows(site.hub.db) == before
    assert not list(site.folder.glob("backups/*"))


@pytest.mark.parametrize("stopped", [True, False], ids=["stopped", "with its log"])
def test_a_plain_copy_of_the_database_is_read_without_writing_beside_it(site, file, stopped):
    """Its folder may be one that the hub's user can only read."""
    site.account()
    before = rows(site.hub.db)
    if stopped:
        site.hub.close()
    for part in site.folder.glob("hub.sqlite*"):
        shutil.copy(part, f"{file}{part.name.removeprefix('hub.sqlite')}")
    copied = set(file.parent.iterdir())
    site.account("latecomer")
    put_back(site, file)
    assert rows(site.hub.db) == before
    assert set(file.parent.iterdir()) == copied


def test_an_older_backup_is_migrated_and_itself_left_alone(site, file, monkeypatch, tmp_path, caplog):
    site.account()
    back_up(site.hub.db, file)
    original = file.read_bytes()
    add_migration(monkeypatch, tmp_path)
    put_back(site, file)
    with site.hub.db.read() as session:
        assert session.execute(text("SELECT name, motto FROM users")).all() == [("ada", None)]
    assert file.read_bytes() == original
    assert "before migrating" not in caplog.text


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: edit(path, "UPDATE alembic_version SET version_num = '9999'"),
        overwrite_a_table,
        cut_short,
        lambda path: path.write_text("not a database"),
        lambda path: path.write_text(""),
        lambda path: path.unlink(),
    ],
    ids=["newer", "damaged", "cut", "junk", "empty", "lost"],
)
def test_it_is_the_way_back_from_a_database_that_cannot_be_used(site, file, spoil):
    site.account()
    back_up(site.hub.db, file)
    before = rows(site.hub.db)
    site.hub.close()
    spoil(site.hub.db.file)
    existed = site.hub.db.file.exists()

    restored = put_back(site, file)

    assert restored.replaced.exists() if existed else restored.replaced is None
    assert rows(site.hub.db) == before
    with site.hub.db.read() as session:
        assert session.scalar(text("PRAGMA journal_mode")) == "wal"


def test_damage_to_any_table_leaves_the_way_back_open(site, file):
    live_in(site)
    back_up(site.hub.db, file)
    for name in (*Base.metadata.tables, "alembic_version", "sqlite_sequence"):
        site.hub.close()
        overwrite_a_table(site.hub.db.file, name)
        assert put_back(site, file).contents == "2 servers, 2 shares and 1 account", name


def test_a_comparison_that_fails_changes_nothing_and_names_the_way_round(site, file):
    site.account()
    back_up(site.hub.db, file)
    site.account("latecomer")
    edit(site.hub.db.file, "UPDATE hub_state SET restore_history = '{not json'")
    before, refused = rows(site.hub.db), site.run("restore", file)
    assert refused.returncode == 1
    assert refused.stderr.endswith("--exact restores it without that. Nothing was restored.\n")
    assert rows(site.hub.db) == before
    assert "1 account" in site.run("restore", "--exact", file).stdout


def test_a_running_site_moves_to_the_file_that_replaces_a_lost_one(site, file, launch):
    live_in(site)
    back_up(site.hub.db, file)
    site.admit(site.reader("reader.three.test").share("cy"))
    site.hub.close()
    launch(site, *HUB, "serve", f"--bind=127.0.0.1:{(port := free_port())}")
    url = f"http://127.0.0.1:{port}"
    assert '"cy"' in eventually(lambda: get(f"{url}/people.json")).text
    assert requests.post(f"{url}/api/register", json={"server": site.reader("a.test").name}).ok
    site.hub.db.file.unlink()

    assert site.run("restore", file).returncode == 0

    eventually(lambda: '"cy"' not in get(f"{url}/people.json").text, patience=20)
    assert requests.post(f"{url}/api/register", json={"server": site.reader("b.test").name}).ok
    assert "b.test" in site.run("servers", "list").stdout
    assert site.run("backup", file).returncode == 0  # which checks it for damage
