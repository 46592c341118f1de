"""Who is cut off for keeping a thread waiting, and who is spared."""

import select
import socket
import time
from contextlib import ExitStack

from app.web import watchdog
from app.web.watchdog import CROWD, Progress, Watchdog
from tests.processes import eventually


def test_a_crowd_loses_the_idle_then_the_stalled_then_the_least_advanced(monkeypatch):
    now, cut = time.monotonic(), []
    crowd = {
        "far": Progress(now - 30, 9000, now + 60),
        "near": Progress(now - 20, 10, now + 60),
        "stalled": Progress(now - 10, 99_000, now - 9),
        "idle": Progress(now - 5),
        "new": Progress(now + 60),
    }
    guard = Watchdog(cut.append)
    for name, progress in crowd.items():
        guard.watch(name, 60, progress)
    for size, lost in ((4, ["idle"]), (2, ["idle", "stalled"]), (1, ["idle", "stalled", "near"])):
        monkeypatch.setattr(watchdog, "CROWD", size)
        eventually(lambda lost=lost: cut == lost)
    assert [name for name in crowd if guard.release(name)] == ["far", "new"]


def test_an_upload_outlasts_a_crowd_of_idle_clients(site):
    address, token = ("127.0.0.1", int(site.url.rpartition(":")[2])), site.bearer()["Authorization"]
    body = b"<opml>".ljust(40_000)
    head = f"POST /v1/me/web-feeds/opml HTTP/1.1\r\nAuthorization: {token}\r\nContent-Length: {len(body)}"
    with ExitStack() as stack:
        upload, *idle = (stack.enter_context(socket.create_connection(address, 30)) for _ in range(CROWD + 1))
        upload.sendall(f"{head}\r\n\r\n".encode() + body[:20_000])
        eventually(lambda: watchdog.watchdog._watched)
        for client in idle:
            client.sendall(b"POST /api/register HTTP/1.1\r\nContent-Length: 9\r\n\r\n{")
        [first, *_] = select.select([upload, *idle], [], [], 30)[0]
        assert (first is upload, first.recv(12)[-3:]) == (False, b"408")
        upload.sendall(body[20_000:])
        assert upload.recv(12).endswith(b" 200")
