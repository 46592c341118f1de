import os
import re
import shutil

import pytest

from app.models.state import mark_changed
from app.upkeep.export import Exported, Exporter
from app.upkeep.export_folder import ExportFolder
from app.web.assets import asset_files
from tests.upkeep.lived_in import live_in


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
        assert exporter.update() == Exported()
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
