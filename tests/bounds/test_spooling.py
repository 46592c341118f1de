"""Large uploads and rosters arrive on disk, and take their turn only once they are whole."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from app.errors import BusyError
from app.limits import LARGE_ROSTERS, LARGE_UPLOADS, ROSTER_DISK, UPLOAD_DISK, Spool
from tests.bounds.test_mcp import call
from tests.processes import PATIENCE, eventually

OPML, UPLOAD = "/v1/me/web-feeds/opml", b"<opml>".ljust(300_000)


@pytest.fixture(autouse=True)
def _all_disk_is_given_back(monkeypatch):
    monkeypatch.setattr(UPLOAD_DISK, "size", 3)
    monkeypatch.setattr(ROSTER_DISK, "size", 2)
    for limit in (LARGE_UPLOADS, LARGE_ROSTERS):
        monkeypatch.setattr(limit, "timeout", 0.01)
    yield
    eventually(lambda: UPLOAD_DISK.users() == ROSTER_DISK.users() == 0)


def large(site, name, padding=600_000):
    server = site.reader(name)
    server.roster["padding"] = "x" * padding
    return server.publish()


def test_stalled_uploads_hold_no_slot(site):
    address, headers = ("127.0.0.1", int(site.url.rpartition(":")[2])), site.bearer()
    with ExitStack() as stack:
        for _ in range(2):
            client = stack.enter_context(socket.create_connection(address, PATIENCE))
            client.sendall(b"POST %s HTTP/1.1\r\nContent-Length: 900000\r\n\r\n%s" % (OPML.encode(), UPLOAD))
        eventually(lambda: UPLOAD_DISK.users() == 2)
        assert site.client.post(OPML, data=UPLOAD, headers=headers).status_code == 200


def test_uploads_take_only_so_much_disk(site):
    answer = site.client.post(OPML, data=UPLOAD * 11, headers=site.bearer())
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")


def test_a_large_upload_waits_on_no_other_host(site, web):
    headers, follow = site.bearer(), call("follow_web_feed", url="blog.test")
    batch = [call("import_opml", opml=UPLOAD.decode()), follow]
    imported, followed = site.client.post("/me/mcp", json=batch, headers=headers).json
    assert not imported["result"]["isError"]
    assert ("256 KB" in followed["error"]["message"], web.requests) == (True, [])


def test_a_stalled_roster_holds_no_slot(site, web):
    slow, quick, release = large(site, "slow.test"), large(site, "quick.test"), threading.Event()

    def stall():
        yield b"HTTP/1.1 200 OK\r\nContent-Length: 2000000\r\n\r\n" + b" " * 900_000
        release.wait(PATIENCE)

    web.resources[slow.roster_url].raw = stall
    with ThreadPoolExecutor() as pool:
        pool.submit(site.app.test_client().post, "/api/register", json={"server": slow.name})
        try:
            eventually(lambda: ROSTER_DISK.users() == 1)
            assert site.nudge(quick).status_code == 202
        finally:
            release.set()
    assert len(web.requests_for(quick.roster_url)) == 1


def test_without_room_on_disk_a_nudge_is_refused_and_the_crawl_goes_on(site):
    site.admit(site.reader("large.test"))
    server = large(site, "large.test", 2_500_000).share("alice")
    assert site.nudge(server).status_code == 429
    assert (site.crawl(force=True).servers_failed, site.handles()) == (0, ["alice"])


def test_a_disk_that_fails_is_not_blamed_on_the_sender(tmp_path):
    spool = Spool(UPLOAD_DISK, tmp_path / "missing", 1)
    with closing(spool), pytest.raises(BusyError, match="disk"):
        spool.write(b"large")
