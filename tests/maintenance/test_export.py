import os
import re
import shutil
from dataclasses import replace

import pytest

from app.maintenance.export import Exporter, ExportStats
from app.maintenance.export_folder import ExportFolder, clear_abandoned_exports
from app.models.state import mark_changed
from app.web.templating import asset_files
from tests.maintenance.populated import live_in
from tests.processes import HUB, eventually, free_port, get


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "www" / "hub"


def files(folder):
    return {f"/{path.relative_to(folder)}": path for path in folder.rglob("*") if path.is_file()}


def identities(folder):
    return {name: (path.stat().st_ino, path.stat().st_mtime_ns) for name, path in files(folder).items()}


def assert_mirrors(site, folder):
    for name, path in files(folder).items():
        response = site.client.get(name)
        assert (response.status_code, response.data) == (200, path.read_bytes()), name


def test_the_command_writes_what_the_site_serves_and_what_its_pages_need(site, folder):
    live_in(site)
    site.nudge(site.reader("pending.three.test"))
    site.wait(days=3)  # the command runs on the real clock

    result = site.run("export", folder)

    assert (result.returncode, result.stderr) == (0, "")
    assert {name for name in files(folder) if not name.startswith("/static/")} == {
        "/servers.json",
        "/people.json",
        "/status/pending.three.test.json",
        *(f"/status/reader.{name}.test.json" for name in ("one", "two")),
        *(f"/servers/reader.{name}.test.{kind}" for name in ("one", "two") for kind in ("json", "html")),
    }
    assert_mirrors(site, folder)
    needed = set(re.findall(r'"(/static/[^"#]+)', (folder / "servers/reader.one.test.html").read_text()))
    assert needed and needed <= set(files(folder))


def test_a_web_server_can_read_it_whatever_the_umask(site, folder):
    previous = os.umask(0o077)
    try:
        Exporter(site.app, folder).update()
    finally:
        os.umask(previous)
    for path in (folder.parent, *folder.parent.rglob("*")):
        assert path.stat().st_mode & 0o777 == (0o755 if path.is_dir() else 0o644)


@pytest.mark.parametrize("remembering", [True, False])
def test_only_what_changed_is_replaced_and_in_one_step(site, folder, remembering):
    one, _ = live_in(site)
    exporter = Exporter(site.app, folder)
    exporter.update()
    before, old_people = identities(folder), (folder / "people.json").read_bytes()
    site.nudge(one.share("cy"))

    with (folder / "people.json").open("rb") as half_read:
        (exporter if remembering else Exporter(site.app, folder)).update()
        assert half_read.read() == old_people

    after = identities(folder)
    assert {name for name in after if after[name] != before[name]} == {
        "/servers.json",
        "/people.json",
        "/servers/reader.one.test.json",
        "/servers/reader.one.test.html",
    }
    assert after["/servers.json"][1] // 10**9 > before["/servers.json"][1] // 10**9  # nginx's ETag moves
    assert_mirrors(site, folder)


def test_what_is_gone_is_removed_and_other_peoples_files_are_not(site, folder):
    one, _ = live_in(site)
    pending = site.reader("pending.three.test")
    site.nudge(pending)
    Exporter(site.app, folder).update()
    asset = next(iter(asset_files()))
    theirs = ["index.html", "servers/map.html", "servers/mine.test.json", "servers/mine.test.html"]
    for name in (*theirs, "status/uptime.json", f"static/0123456789/{asset}"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("{}")
    shutil.copy(folder / "servers/reader.one.test.json", folder / "servers/a-copy.json")
    ExportFolder(folder).write(f"/static/e3b0c44298/{asset}", [b""])  # an earlier release's
    before = set(files(folder))

    site.rule("suspend", one, "Spam.")
    pending.record["listed"] = False
    site.nudge(pending.publish())
    Exporter(site.app, folder).update()

    assert before - set(files(folder)) == {
        "/servers/reader.one.test.json",
        "/servers/reader.one.test.html",
        "/status/pending.three.test.json",
        f"/static/e3b0c44298/{asset}",
    }
    assert b"suspended" in (folder / "status/reader.one.test.json").read_bytes()


def test_keeping_it_current_is_cheap_and_mends_a_lost_file(site, folder):
    live_in(site)
    exporter = Exporter(site.app, folder)
    exporter.update()
    with site.recording() as idle:
        assert exporter.update() == ExportStats()
    assert sum(sql.startswith("SELECT") for sql, _ in idle) == 1

    (folder / "servers.json").unlink()
    with site.hub.db.write() as session:
        mark_changed(session)
    with site.recording() as mending:
        assert exporter.update().written == 1
    assert not any("people_json" in sql for sql, _ in idle + mending)


def test_a_failed_write_leaves_the_old_file_and_no_draft(folder):
    def failing():
        yield b"half"
        raise OSError("No space left on device")

    ExportFolder(folder).write("/people.json", [b"whole"])
    with pytest.raises(OSError, match="No space"):
        ExportFolder(folder).write("/people.json", failing())
    assert [(path.name, path.read_bytes()) for path in folder.iterdir()] == [("people.json", b"whole")]


def test_a_name_too_long_for_a_file_does_not_stop_the_rest(site, folder, caplog):
    name = ".".join(["a" * 61] * 4) + ".test"
    site.web.certified_as[name] = "*" + name[61:]
    assert site.nudge(site.reader(name, shares_url="https://shares.long.test")).status_code == 202
    Exporter(site.app, folder).update()
    assert "too long for a file" in caplog.text
    assert (folder / "servers.json").exists()


@pytest.fixture
def run_with(site, monkeypatch):
    """Runs a command with the export setting at a value."""

    def run(folder, *command):
        monkeypatch.setitem(site.environ, "RSSNETWORK_EXPORT_DIR", str(folder))
        result = site.run(*command)
        assert result.returncode == 0, result.stderr
        return result

    return run


@pytest.mark.parametrize("moved", [False, True], ids=["removed", "changed"])
def test_a_folder_that_is_no_longer_maintained_loses_the_hubs_files_and_no_others(
    site, folder, run_with, moved
):
    live_in(site)
    run_with(folder, "crawl")
    theirs = {"/index.html", "/servers.json", "/servers/reader.two.test.html", "/static/logo.svg"}
    for name in theirs:
        (folder / name[1:]).write_text("The owner's own")
    (folder / "servers/reader.one.test.json").rename(folder / ".rssnetwork-draft")  # as a kill leaves it
    new = folder.with_name("new") if moved else ""

    assert f"Removed the export in {folder}" in run_with(new, "crawl").stderr

    assert set(files(folder)) == theirs
    assert not (folder / "status").exists()
    assert not moved or b'"ada"' in (new / "people.json").read_bytes()
    run_with(new, "export", folder)  # the owner's own copy is theirs to keep
    run_with(new, "crawl")
    assert (folder / "people.json").exists()


def test_the_site_keeps_the_folder_without_a_scheduler_and_clears_it_on_starting(site, folder, launch):
    one, _ = live_in(site)
    hub = launch(site, *HUB, "serve", f"--bind=127.0.0.1:{free_port()}", EXPORT_DIR=folder)
    eventually((folder / "people.json").exists)
    site.rule("suspend", one, "Spam.")
    eventually(lambda: b'"ada"' not in (folder / "people.json").read_bytes())
    hub.kill_all()

    launch(site, *HUB, "serve", f"--bind=127.0.0.1:{(port := free_port())}")
    eventually(lambda: get(f"http://127.0.0.1:{port}/healthz"))
    assert not list(folder.iterdir())


def test_a_decision_reaches_the_folder_while_the_site_is_stopped(site, folder, run_with):
    one, _ = live_in(site)
    run_with(folder, "crawl")
    run_with(folder, "servers", "suspend", one.name, "--reason", "Spam.")
    assert not any(b'"ada"' in path.read_bytes() for path in files(folder).values())
    run_with("", "users", "token", "reader")  # a shell that lacks the setting says nothing of the site
    assert b'"bo"' in (folder / "people.json").read_bytes()


@pytest.mark.parametrize("moved", [False, True], ids=["removed", "changed"])
@pytest.mark.parametrize("command", ["suspend", pytest.param("restore", marks=pytest.mark.sqlite_only)])
def test_a_command_that_changes_the_directory_clears_the_old_folder(
    site, folder, run_with, tmp_path, moved, command
):
    if command == "restore":
        run_with("", "backup", tmp_path / "empty")
    one, _ = live_in(site)
    run_with(folder, "crawl")
    suspend, restore = ("servers", "suspend", one.name, "--reason", "Spam."), ("restore", tmp_path / "empty")
    run_with(new := folder.with_name("new") if moved else "", *(suspend if command == "suspend" else restore))
    assert not files(folder)
    assert not moved or b'"ada"' not in (new / "people.json").read_bytes()


def test_the_site_refills_its_folder_when_a_shell_without_the_setting_clears_it(site, folder):
    live_in(site)
    clear_abandoned_exports(replace(site.hub.settings, export_dir=folder))
    exporter = Exporter(site.app, folder)
    exporter.update()
    before = set(files(folder))
    clear_abandoned_exports(site.hub.settings)
    exporter.update()
    assert set(files(folder)) == before


def test_another_name_for_the_folder_or_a_copy_of_the_hub_clears_nothing(site, folder, tmp_path):
    settings = replace(site.hub.settings, export_dir=folder)
    clear_abandoned_exports(settings)
    Exporter(site.app, folder).update()
    before = identities(folder)
    (tmp_path / "link").symlink_to(folder)
    clear_abandoned_exports(replace(settings, export_dir=tmp_path / "link"))
    clear_abandoned_exports(
        replace(site.hub.settings, data_dir=shutil.copytree(site.folder, tmp_path / "staging"))
    )
    assert identities(folder) == before


def test_a_folder_that_cannot_be_cleared_is_tried_again(site, folder, monkeypatch, caplog):
    def refuse(*_):
        raise OSError(30, "Read-only file system")

    clear_abandoned_exports(replace(site.hub.settings, export_dir=folder))
    Exporter(site.app, folder).update()
    with monkeypatch.context() as patch:
        patch.setattr(ExportFolder, "remove_all_but", refuse)
        clear_abandoned_exports(site.hub.settings)
    assert f"outdated export in {folder}: Read-only" in caplog.text
    clear_abandoned_exports(site.hub.settings)
    assert not files(folder)


def test_what_a_release_left_in_the_usual_folder_goes_if_it_is_this_hubs(site, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("app.maintenance.export_folder._USUAL_FOLDER", folder)
    live_in(site)
    Exporter(site.app, folder).update()  # unrecorded, as a release did it
    clear_abandoned_exports(replace(site.hub.settings, data_dir=tmp_path, base_url="https://other.test"))
    assert (folder / "people.json").exists()
    clear_abandoned_exports(site.hub.settings)
    assert not files(folder)


def test_a_file_that_cannot_be_renewed_goes_rather_than_keep_someone_hidden(site, folder, monkeypatch):
    def refuse(*_):
        raise OSError("No space left on device")

    live_in(site)
    exporter = Exporter(site.app, folder)
    exporter.update()
    site.restrict("person", "ada@reader.one.test")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(ExportFolder, "write", refuse)
        exporter.update()
    assert (folder / "servers/reader.two.test.html").exists()
    assert not any(b'"ada"' in path.read_bytes() for path in files(folder).values())
    exporter.update()
    assert b'"bo"' in (folder / "people.json").read_bytes()
