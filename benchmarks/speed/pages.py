"""How quickly pages are served: from the cache, beside a crawl, and with long lists behind them."""

import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

from flask import Flask

from app.accounts.users import create_user, sign_in
from app.directory.crawl.schedule import count_due
from app.factory import create_app
from app.parsing.opml import Outline, write_opml
from app.reading.opml_transfer import import_opml
from app.web.sessions import COOKIE
from benchmarks.launching import free_port
from benchmarks.speed.network import BASENAMES, Shape, serving
from benchmarks.speed.rig import OWNER, Rig, hub_for, listening, p95, report

CACHED = ("/", "/people", "/servers.json", "/trending.json")
_PASSWORD = "for the benchmark"

empty_app = Flask(__name__)
empty_app.get("/")(lambda: "ok")


def cached_pages() -> None:
    """requests a second under wrk: an empty Flask app on gunicorn, then the hub"""
    if not shutil.which("wrk"):
        print("  skipped: this needs wrk")
        return
    port = free_port()
    gunicorn = [
        sys.executable,
        "-m",
        "gunicorn",
        "--no-control-socket",
        "--threads=8",
        f"--bind=127.0.0.1:{port}",
    ]
    with serving(Shape(100)) as network, hub_for(network) as rig:
        rig.crawl()
        with listening([*gunicorn, f"{__name__}:empty_app"], port), rig.site() as client:
            for path in CACHED:
                # The two take turns, and the median leaves out a noisy moment.
                turns = [
                    (_requests_a_second(port, "/"), _requests_a_second(client.port, path)) for _ in range(5)
                ]
                report(path, *map(statistics.median, zip(*turns, strict=True)), "req/s")


def pages_during_a_crawl() -> None:
    """p95 with 2 ms between requests: when idle, then while the scheduler reads 100,000 shares"""
    with (
        serving(Shape(100)) as network,
        hub_for(network, approved=False) as rig,
        rig.site(SCHEDULER="on") as client,
    ):

        def browse(going_on: Callable[[], bool]) -> dict[str, list[float]]:
            times: dict[str, list[float]] = {"ordinary requests": [], "requests that miss the cache": []}
            ordinary, missing = times.values()
            while going_on():
                for path in ("/", "/people", "/trending", "/servers"):
                    for cached in CACHED * 10:
                        ordinary.append(client.milliseconds(cached))
                        time.sleep(0.002)
                    missing.append(client.milliseconds(f"{path}?miss={time.time()}"))
            return times

        began = time.monotonic()
        rig.approve()
        busy = browse(lambda: count_due(rig.hub) > 0)
        print(f"  the crawl took {time.monotonic() - began:.0f} s")
        time.sleep(5)  # its last ranking
        until = time.monotonic() + 15
        idle = browse(lambda: time.monotonic() < until)
    for kind in busy:
        report(kind, p95(idle[kind]), p95(busy[kind]), "ms")


def many_follows() -> None:
    """p95 of the timeline: with 20 follows, then with 2,000"""
    with serving(Shape(100)) as network, hub_for(network, approved=False) as rig:
        shape = network.shape
        people = [f"https://{name}/shares/person-{n}" for name in shape.names for n in range(shape.people)]
        feeds = [Outline(f"{person}/{basename}.xml") for person in people for basename in BASENAMES]
        cookies = []
        for follows in (20, 2000):
            user_id, cookie = _signed_in(rig, f"follows-{follows}")
            import_opml(rig.hub, user_id, write_opml("Feeds", feeds[:follows]))
            cookies.append(cookie)
        for kind in ("web feeds", "listed people's feeds"):
            rig.crawl()
            report(kind, *_private_p95(rig, "/reading", *cookies), "ms")
            if kind == "web feeds":
                rig.approve()  # the same addresses now belong to the directory


def long_queue() -> None:
    """p95 of the console's queue: with 50 applications, then with 1,000"""
    times = []
    for servers in (50, 1000):
        with serving(Shape(servers, items=1)) as network, hub_for(network, approved=False) as rig:
            times += _private_p95(rig, "/admin", _signed_in(rig, "moderator")[1])
    report("/admin", *times, "ms")


def _requests_a_second(port: int, path: str) -> float:
    command = ["wrk", "-t1", "-c16", "-d2s", "-H", "Accept-Encoding: gzip", f"http://127.0.0.1:{port}{path}"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in output:
        sys.exit(f"{path} failed under load.")
    return float(re.findall(r"Requests/sec:\s+([\d.]+)", output)[0])


def _signed_in(rig: Rig, name: str) -> tuple[int, str]:
    """A new account's id and session cookie."""
    user, app = create_user(rig.hub, name, _PASSWORD, OWNER), create_app(rig.hub.settings)
    session = {"_user_id": sign_in(rig.hub, name, _PASSWORD)}
    return user.id, f"{COOKIE}={app.session_interface.get_signing_serializer(app).dumps(session)}"


def _private_p95(rig: Rig, path: str, *cookies: str) -> list[float]:
    """The accounts take turns, so that a noisy moment falls on each."""
    times: dict[str, list[float]] = {cookie: [] for cookie in cookies}
    with rig.site() as client:
        for cookie in cookies * 210:
            client.headers["Cookie"] = cookie
            times[cookie].append(client.milliseconds(path))
    return [p95(samples[10:]) for samples in times.values()]
