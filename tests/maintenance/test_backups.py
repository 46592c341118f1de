import logging
import os
import shutil
import sqlite3
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from app.db.schema import migrate
from app.errors import HubError
from app.maintenance.backups import back_up
from app.maintenance.cleanup import clean_up_if_due
from app.models.moderation import ReasonPreset
from app.models.state import hub_state, mark_changed
from tests.db.future import add_migration
from tests.maintenance.damage import edit, overwrite_a_table
from tests.processes import eventually


def tidy(site):
    clean_up_if_due(site.hub, threading.Event())
    return sorted(path.name for path in site.folder.glob("backups/*"))


def fill_the_disk(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**10, free=1000))


@pytest.mark.sqlite_only
def test_a_backup_is_one_moment_of_a_hub_that_is_writing(site, tmp_path):
    stop, seen = threading.Event(), set()

    def write():
        while not stop.is_set():
            with site.hub.db.write() as session:
                session.add(ReasonPreset(text="x" * 5000))
                mark_changed(session)

    def back_up_and_check():
        back_up(site.hub.db, tmp_path / "copy")
        with closing(sqlite3.connect(tmp_path / "copy")) as copy:
            assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            counts = "SELECT generation, (SELECT count(*) FROM reason_presets WHERE text LIKE 'xx%')"
            generation, added = copy.execute(f"{counts} FROM hub_state").fetchone()
        assert generation == added
        seen.add(generation)
        return len(seen) == 5

    writer = threading.Thread(target=write)
    writer.start()
    try:
        eventually(back_up_and_check)
    finally:
        stop.set()
        writer.join()
    assert [(path.name, path.stat().st_mode & 0o777) for path in tmp_path.iterdir()] == [("copy", 0o600)]


@pytest.mark.sqlite_only
def test_targets_that_cannot_take_a_backup_are_refused(site, tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(site.hub.db.file)
    os.mkfifo(tmp_path / "pipe")
    for target, complaint in (
        (tmp_path / "link", "is the database itself"),
        (site.folder / "hub.sqlite-wal", "is the database itself"),
        (tmp_path, "is not a file"),
        (tmp_path / "pipe", "is not a file"),
        (tmp_path / "absent" / "copy", "Could not write .*absent/copy: No such file"),
    ):
        with pytest.raises(HubError, match=complaint):
            back_up(site.hub.db, target)

    (tmp_path / "copy").write_text("the last backup")
    fill_the_disk(monkeypatch)
    with pytest.raises(HubError, match="too full"):
        back_up(site.hub.db, tmp_path / "copy")
    assert (tmp_path / "copy").read_text() == "the last backup"


@pytest.mark.sqlite_only
def test_the_newest_daily_backups_are_kept(make_site):
    site, made = make_site(BACKUPS="2"), []
    for _ in range(4):
        made.append(f"daily-{site.now:%Y-%m-%d}.sqlite")
        assert tidy(site) == made[-2:]
        site.wait(days=1)
    assert tidy(make_site(BACKUPS="0")) == []


@pytest.mark.sqlite_only
def test_a_failed_daily_backup_keeps_the_last_and_is_tried_an_hour_later(make_site, monkeypatch, caplog):
    site = make_site(BACKUPS="1")
    first = tidy(site)
    site.wait(days=1)
    with monkeypatch.context() as patch:
        fill_the_disk(patch)
        assert tidy(site) == first
    assert "The daily backup failed" in caplog.text
    assert tidy(site) == first
    site.wait(hours=1)
    assert tidy(site) == [f"daily-{site.now:%Y-%m-%d}.sqlite"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "spoil", [overwrite_a_table, lambda path: edit(path, "DELETE FROM users")], ids=["page", "orphan"]
)
def test_a_damaged_database_never_takes_the_place_of_a_sound_backup(make_site, spoil, caplog):
    site = make_site(BACKUPS="1")
    site.bearer()
    [name] = tidy(site)
    sound = site.folder / "backups" / name
    content = sound.read_bytes()
    site.hub.close()
    spoil(site.hub.db.file)
    site.wait(days=1)

    assert tidy(site) == [name]
    assert "The database is damaged" in caplog.text
    with pytest.raises(HubError, match="The database is damaged"):
        back_up(site.hub.db, sound)
    assert sound.read_bytes() == content


@pytest.mark.sqlite_only
def test_an_upgrade_says_where_the_way_back_is(site, monkeypatch, tmp_path, caplog):
    caplog.set_level(logging.WARNING, "app")  # as in a command, and `serve` migrates as one
    add_migration(monkeypatch, tmp_path)
    migrate(site.hub.db)
    [copy] = site.folder.glob("backups/before-upgrade-*")
    assert str(copy) in caplog.text


@pytest.mark.sqlite_only
def test_old_safety_copies_and_unfinished_files_go_but_the_owners_stay(make_site):
    site = make_site(BACKUPS="0")
    (site.folder / "backups" / ".restore.a.partial").mkdir(parents=True)
    safety = ["before-restore-1.sqlite", "before-upgrade-from-0001.sqlite"]
    for name in (*safety, ".daily.b.partial", "mine.sqlite"):
        (site.folder / "backups" / name).touch()
    site.wait(days=89)
    assert tidy(site) == [*safety, "mine.sqlite"]
    site.wait(days=2)
    assert tidy(site) == ["mine.sqlite"]


@pytest.mark.postgres_only
@pytest.mark.parametrize("command", ["backup", "restore"])
def test_on_postgresql_the_commands_point_to_its_own_tools(site, tmp_path, command):
    result = site.run(command, tmp_path / "copy")
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert "pg_dump" in line
    assert not (tmp_path / "copy").exists()
    assert tidy(site) == []


@pytest.mark.sqlite_only
def test_a_hub_that_lost_its_database_never_rotates_away_the_last_good_backup(make_site, caplog):
    site = make_site(BACKUPS="1")
    site.account()
    [last_good] = tidy(site)
    site.hub.close()
    site.hub.db.file.unlink()
    migrate(site.hub.db)
    site.wait(days=100)
    kept = site.folder / "backups" / last_good.replace("daily", "before-loss")
    assert tidy(site) == [kept.name, f"daily-{site.now:%Y-%m-%d}.sqlite"]
    assert f"rssnetwork restore {kept}" in caplog.text
    with closing(sqlite3.connect(kept)) as copy:
        assert copy.execute("SELECT name FROM users").fetchall() == [("ada",)]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("restored", ["that copy", "an older one", "that copy, and lost again"])
def test_the_last_good_backup_expires_once_its_data_is_live_again(make_site, tmp_path, caplog, restored):
    def lose_the_database():
        site.hub.close()
        site.hub.db.file.unlink()
        migrate(site.hub.db)

    site = make_site(BACKUPS="1")
    back_up(site.hub.db, older := tmp_path / "older")
    site.account()
    tidy(site)
    lose_the_database()
    [kept] = site.folder.glob("backups/before-loss-*")
    assert site.run("restore", older if restored == "an older one" else kept).returncode == 0
    if "lost again" in restored:
        lose_the_database()
    site.wait(days=89)
    assert kept.name in tidy(site)
    site.wait(days=2)
    left = [name for name in tidy(site) if name.startswith("before-loss")]
    assert (left == []) if restored == "that copy" else (kept.name in left)
    assert (f"{kept} may be the only copy" in caplog.text) == bool(left)


@pytest.mark.sqlite_only
def test_healthz_and_the_console_tell_of_backups_that_keep_failing(make_site, monkeypatch):
    site = make_site(SCHEDULER="on")
    moderator = site.signed_in(moderator=True)

    def after(days):
        site.wait(days=days)
        tidy(site)
        with site.hub.db.write() as session:
            hub_state(session).ticked_at = site.now
        health = site.json("/healthz")
        return health["status"], health.get("backup"), "overdue" in moderator.get("/admin/health").text

    well = ("ok", None, False)
    assert after(1) == well
    with monkeypatch.context() as patches:
        fill_the_disk(patches)
        assert [after(2), after(1)] == [well, ("degraded", "overdue", True)]
    assert after(1) == well


def test_daily_backups_expire_once_the_hub_makes_no_more(make_site):
    """On PostgreSQL these are what was left behind by the move."""
    site = make_site(BACKUPS="0")
    (site.folder / "backups").mkdir()
    for name in ("daily-2026-01-01.sqlite", "mine.sqlite"):
        (site.folder / "backups" / name).touch()
    site.wait(days=89)
    assert len(tidy(site)) == 2
    site.wait(days=2)
    assert tidy(site) == ["mine.sqlite"]
