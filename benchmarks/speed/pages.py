"""How quickly pages are served: from the cache, beside a crawl, and with long lists behind them."""

import shutil
import sys
import time
from collections.abc import Callable

from flask import Flask

from app.directory.crawl.tasks import count_due
from app.parsing.opml import Outline, write_opml
from app.timeline.opml import import_opml
from benchmarks.launching import free_port
from benchmarks.speed.network import Shape, serving
from benchmarks.speed.rig import Rig, Target, compare_rates, hub_for, listening, p95, report

CACHED = ("/", "/people", "/servers.json", "/trending.json")

empty_app = Flask(__name__)
empty_app.get("/")(lambda: "ok")


def cached_pages(servers: int = 100) -> None:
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
    with serving(Shape(servers)) as network, hub_for(network) as rig:
        rig.crawl()
        empty, signed_in = Target(port, "/", {}), {"Cookie": rig.signed_in("visitor")[1]}
        with listening([*gunicorn, f"{__name__}:empty_app"], port), rig.site() as client:
            for path in CACHED:
                compare_rates(path, empty, Target(client.port, path, {}))
            for path in ("/", "/trending"):
                compare_rates(f"{path}, signed in", empty, Target(client.port, path, signed_in))


def pages_during_a_crawl(servers: int = 100) -> None:
    """p95 with 2 ms between requests: when idle, then while the scheduler reads the network"""
    with (
        serving(Shape(servers)) as network,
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
        feeds = [Outline(url) for url in network.shape.feed_urls]
        cookies = []
        for follows in (20, 2000):
            user_id, cookie = rig.signed_in(f"follows-{follows}")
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
            times += _private_p95(rig, "/admin", rig.signed_in("moderator")[1])
    report("/admin", *times, "ms")


def _private_p95(rig: Rig, path: str, *cookies: str) -> list[float]:
    """The accounts take turns, so that a noisy moment falls on each."""
    times: dict[str, list[float]] = {cookie: [] for cookie in cookies}
    with rig.site() as client:
        for cookie in cookies * 210:
            client.headers["Cookie"] = cookie
            times[cookie].append(client.milliseconds(path))
    return [p95(samples[10:]) for samples in times.values()]
