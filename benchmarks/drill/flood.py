"""Every costly input that is inside the limits, all at once, at a hub whose memory is capped."""

import gzip
import os
import re
import signal
import socket
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import requests

from app.demo.loopback import LoopbackWeb
from app.demo.reader_server import ReaderServer
from benchmarks.drill.rig import Client, Rig, contents, require

CAP_MB = 512
_SLOWEST_PAGE_SECONDS = 15
_PASSWORD = "a long enough password"

Call = Callable[[Client], requests.Response]


def flood(rig: Rig) -> str:
    hub = rig.fresh_hub()
    rig.run(hub, "users", "add", "ada", "--password-stdin", typed=f"{_PASSWORD}\n")
    calls = _hostile_calls(rig.web)
    site, client = rig.serve(hub)
    [worker] = site.workers()
    reader, done = _signed_in(client.origin), threading.Event()
    calls += [("reading", lambda own: own.get("/reading", cookies=reader.cookies))] * 64
    rig.rng.shuffle(calls)

    with ThreadPoolExecutor(len(calls) + 2) as pool, ExitStack() as stack:
        stack.callback(done.set)
        memory, pages = pool.submit(_hold_to_the_cap, worker, done), pool.submit(_browse, client, done)
        outcomes = Counter[tuple[str, int]]()
        for locked_seconds in (0, 7):  # the second time, another program holds the write lock
            answers = [(kind, pool.submit(_status, call, client.origin)) for kind, call in calls]
            _stall(stack, client.origin)
            with closing(sqlite3.connect(hub / "hub.sqlite", isolation_level=None, timeout=60)) as other:
                other.execute("BEGIN IMMEDIATE")
                time.sleep(locked_seconds)
            outcomes.update((kind, answer.result()) for kind, answer in answers)
    require(memory.result() <= CAP_MB, f"the worker passed {CAP_MB} MB, and was killed")
    failed = {pair: count for pair, count in outcomes.items() if pair[1] in (0, 500)}
    require(not failed, f"some requests crashed or got no answer: {failed}")
    require(outcomes["reading", 200] == 128, "a signed-in page was refused")
    require(max(pages.result()) < _SLOWEST_PAGE_SECONDS, f"a page took {max(pages.result()):.1f} s")
    site.terminate()
    site.finish()
    _require_nothing_lost(rig, hub)
    statuses = Counter[int]()
    for (_, status), count in outcomes.items():
        statuses[status] += count
    return (
        f"{outcomes.total()} requests got {dict(sorted(statuses.items()))}. "
        f"The worker peaked at {memory.result()} MB,"
        f" the slowest of {len(pages.result())} pages took {max(pages.result()):.1f} s,"
        f" and the database is {(hub / 'hub.sqlite').stat().st_size >> 20} MB."
    )


def _hostile_calls(web: LoopbackWeb) -> list[tuple[str, Call]]:
    def nudge(server: ReaderServer) -> tuple[str, Call]:
        return "nudge", lambda client: client.nudge(server.name)

    def preview(url: str) -> tuple[str, Call]:
        return "preview", lambda client: client.get("/v1/web-feeds/preview", params={"url": url})

    calls = []
    for number, junk in enumerate((b"[[[[[[[[]]]]]]]],", b"0,", b'{"a":{"b":0}},' + b" " * 60) * 3):
        server = ReaderServer(web, f"junk{number}.test")
        head = b'{"version":1,"server":"%s","users":{"a":{"feeds":[' % server.name.encode()
        web.serve(
            server.roster_url,
            gzip.compress(head + junk * (16_700_000 // len(junk)) + b"0]}}}", 1),
            Content_Encoding="gzip",
        )
        calls.append(nudge(server))
    folding = ReaderServer(web, "folding.test")
    folding.roster["users"] = {
        f"p{n}": {"displayName": "\ufdfa" * 80, "bio": "\ufdfa" * 150} for n in range(10_000)
    }
    calls += [nudge(folding.publish()), *(nudge(ReaderServer(web, f"s{n}.wild.test")) for n in range(25))]

    rules = "".join(f"User-agent: *{n}\n" for n in range(2000)) + "".join(
        f"Disallow: /{n}\n" for n in range(2000)
    )
    entries = "".join(f'<entry><title>{n}</title><link href="{n}"/></entry>' for n in range(2000))
    for host in (f"https://site{n}.test" for n in range(8)):
        web.serve(f"{host}/robots.txt", rules)
        feed = f'<feed xmlns="http://www.w3.org/2005/Atom" xml:base="{host}/{"a" * 1980}/">{entries}</feed>'
        calls += [
            preview(web.serve(f"{host}/", "<!doctype html><p>Hello")),
            preview(web.serve(f"{host}/feed.xml", feed)),
            preview(web.serve(f"{host}/moved.xml", status=301, Location=f"/{'x' * 3000}")),
        ]
    calls += [("sign-in", lambda client: _sign_in(client, "wrong"))] * 110
    paths = [
        "/people.opml",
        "/people.json",
        *(f"/servers/{'reader.n1.test'[:n].upper()}{'reader.n1.test'[n:]}.opml" for n in range(8)),
    ]
    return calls + [("document", lambda client, path=path: client.get(path)) for path in paths * 2]


def _sign_in(client: Client, password: str) -> requests.Response:
    token = re.search(r'name="csrf_token" value="([^"]+)"', client.get("/login").text)[1]
    return client.post(
        "/login", data={"name": "ada", "password": password, "csrf_token": token}, allow_redirects=False
    )


def _signed_in(origin: str) -> Client:
    client = Client(origin)
    require(_sign_in(client, _PASSWORD).status_code == 303, "signing in failed")
    return client


def _status(call: Call, origin: str) -> int:
    try:
        with Client(origin) as client:
            return call(client).status_code
    except requests.RequestException:
        return 0


def _stall(stack: ExitStack, origin: str) -> None:
    for start in (b"POST /api/register HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{", b"GET / HT") * 96:
        stack.enter_context(socket.create_connection(("127.0.0.1", int(origin.rpartition(":")[2])))).sendall(
            start
        )


def _browse(client: Client, done: threading.Event) -> list[float]:
    seconds = []
    while not done.wait(0.1):
        began, path = time.monotonic(), ("/healthz", "/", "/trending")[len(seconds) % 3]
        require(client.get(path).status_code == 200, f"{path} did not answer 200")
        seconds.append(time.monotonic() - began)
    return seconds


def _hold_to_the_cap(worker: int, done: threading.Event) -> int:
    """Its peak in MB. It is killed past the cap, as a container's limit would have it."""
    peak = 0
    while peak <= CAP_MB and not done.wait(0.02):
        peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{worker}/status").read_text())[1]) >> 10
    if peak > CAP_MB:
        os.kill(worker, signal.SIGKILL)
    return peak


def _require_nothing_lost(rig: Rig, hub: Path) -> None:
    rig.run(hub, "crawl")
    held = contents(hub)
    lost = [name for name, rows in rig.new.items() if not set(rows) <= set(held[name])]
    require(not lost, f"the crawl that ran meanwhile ended unlike an undisturbed one, in {', '.join(lost)}")
