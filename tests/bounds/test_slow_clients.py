"""Who is cut off for keeping a thread waiting, and who is spared."""

import select
import socket
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from app.web import bodies, slow_clients
from app.web.slow_clients import MAX_SLOW_CLIENTS, Client, Progress, Watchdog
from jobs.gunicorn_options import threads
from tests.processes import HUB, PATIENCE, eventually, free_port, get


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
        monkeypatch.setattr(slow_clients, "MAX_SLOW_CLIENTS", size)
        eventually(lambda lost=lost: cut == lost)
    assert [name for name in crowd if guard.release(name)] == ["far", "new"]


def test_an_upload_outlasts_a_crowd_of_idle_clients(site, monkeypatch):
    monkeypatch.setattr(bodies, "BODY_SECONDS", PATIENCE)
    address, token = ("127.0.0.1", int(site.url.rpartition(":")[2])), site.bearer()["Authorization"]
    body = b"<opml>".ljust(40_000)
    head = f"POST /v1/me/web-feeds/opml HTTP/1.1\r\nAuthorization: {token}\r\nContent-Length: {len(body)}"
    with ExitStack() as stack:
        upload, *idle = (
            stack.enter_context(socket.create_connection(address, PATIENCE))
            for _ in range(MAX_SLOW_CLIENTS + 1)
        )
        upload.sendall(f"{head}\r\n\r\n".encode() + body[:20_000])
        for client in idle:
            client.sendall(b"POST /api/register HTTP/1.1\r\nContent-Length: 9\r\n\r\n{")
        [first, *_] = select.select([upload, *idle], [], [], PATIENCE)[0]
        assert (first is upload, first.recv(12)[-3:]) == (False, b"408")
        upload.sendall(body[20_000:])
        assert upload.recv(12).endswith(b" 200")


@pytest.mark.parametrize(("slowest", "arrives"), [(1, True), (1e12, False)])
def test_a_reader_must_keep_up_a_rate_however_steadily_it_reads(monkeypatch, slowest, arrives):
    monkeypatch.setattr(slow_clients, "SEND_SECONDS", PATIENCE if arrives else 0.3)
    monkeypatch.setattr(slow_clients, "MIN_BYTES_PER_SECOND", slowest)
    (ours, theirs), answer, received = socket.socketpair(), bytes(range(256)) * 20_000, bytearray()

    def read():
        with suppress(OSError):
            while piece := theirs.recv(65536):
                received.extend(piece)
                time.sleep(0.02)

    with theirs:
        (reader := threading.Thread(target=read)).start()
        with Client(ours) as client, suppress(BrokenPipeError):
            client.sendall(answer)
        reader.join()
    assert answer.startswith(received)
    assert (received == answer) == arrives


@pytest.mark.parametrize(
    ("writes", "packets"),
    [([b"head", b"one", b"two"], [b"headone", b"two"]), ([b"head"], [b"head"]), ([], [])],
)
def test_headers_go_with_the_start_of_the_body_or_alone_if_there_is_none(writes, packets):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        with Client(ours) as client, client.one_response():
            for data in writes:
                client.sendall(data)
        assert list(iter(lambda: theirs.recv(99), b"")) == packets


def test_a_file_comes_after_its_headers():
    ours, theirs = socket.socketpair()
    with theirs, Client(ours) as client, client.one_response(), Path(__file__).open("rb") as file:
        client.sendall(b"head")
        client.sendfile(file, offset=0, count=6)
        assert theirs.recv(99) == b'head"""Who'


def test_the_error_page_after_a_failed_response_is_sent_at_once():
    ours, theirs = socket.socketpair()
    with theirs, Client(ours) as client:
        with suppress(LookupError), client.one_response():
            raise LookupError
        client.sendall(b"500")
        assert theirs.recv(99, socket.MSG_DONTWAIT) == b"500"


def test_slow_readers_leave_threads_for_pages(site, launch):
    server, port = site.reader(), free_port()
    links = [{"url": f"https://a.test/{n}/{'x' * 2000}"} for n in range(4)]
    server.roster["users"] = {f"p{n}": {"links": links} for n in range(700)}
    site.admit(server.publish())
    launch(site, *HUB, "serve", "--bind", f"127.0.0.1:{port}")
    assert len(eventually(lambda: get(f"http://127.0.0.1:{port}/people.json")).content) > 5_000_000
    with ExitStack() as stack:
        clients = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE))
            for _ in range(threads)
        ]
        for client in clients:
            client.sendall(b"GET /people.json HTTP/1.1\r\nHost: x\r\n\r\n")
        hung_up = select.poll()
        for client in clients:
            hung_up.register(client, select.POLLHUP)
        eventually(lambda: len(hung_up.poll(0)) >= threads - MAX_SLOW_CLIENTS)
        assert get(f"http://127.0.0.1:{port}/healthz").ok
