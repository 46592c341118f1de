"""Stopping the hub in the middle of a crawl, politely and not."""

import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress

import requests

from benchmarks.drill.rig import (
    PEOPLE,
    Client,
    Contents,
    DrillError,
    Process,
    Rig,
    contents,
    require,
    wait_for,
)

_STOP_SECONDS = 15


def kill_during_crawls(rig: Rig, kills: int) -> str:
    moments: Counter[str] = Counter()
    while moments.total() < kills:
        hub = rig.fresh_hub()
        crawl = rig.start_crawl(hub)
        time.sleep(rig.rng.uniform(0, rig.crawl_seconds))
        crawl.kill()
        if crawl.finish() == -signal.SIGKILL:  # otherwise it had finished, and this one does not count
            left = contents(hub)
            _require_old_or_new(rig, left)
            moments["before" if left["people"] == rig.old["people"] else _progress(rig, left)] += 1
            rig.require_recovery(hub)
    return (
        f"{kills} kills: {moments['before']} before any server was stored, {moments['people']} among the"
        f" servers' people, {moments['shares']} among their shares and {moments['after']} after."
        " Each left a sound database with every server's people wholly old or wholly new,"
        " and each next crawl ended equal to an undisturbed one."
    )


def terminate_during_crawls(rig: Rig) -> str:
    """Half of the servers hang on their feeds, and the site also has a nudge waiting on one that hangs."""
    release, hanging = threading.Event(), set()

    def hang(url: str) -> None:
        rig.web.resources[url].before = lambda: (hanging.add(url), release.wait(60))

    seconds = {}
    for command in ("crawl", "serve"):
        release.clear()
        hanging.clear()
        slow = rig.network.servers[::2]
        for server in slow:
            for handle in server.roster["users"]:
                hang(server.feed_url(handle))
        hub = rig.fresh_hub()
        process, client = rig.serve(hub) if command == "serve" else (rig.start_crawl(hub), None)
        wait_for(lambda slow=slow: len(hanging) >= 2 * len(slow), "the slow servers to hang")
        if client:
            record = rig.web.serve(slow[0].record_url.replace(slow[0].name, "slow.test"), status=404)
            hang(record)
            threading.Thread(target=_nudge, args=(client, "slow.test"), daemon=True).start()
            wait_for(lambda record=record: record in hanging, "the nudge to hang")
        seconds[command] = _time_to_stop(process)
        release.set()
        _require_old_or_new(rig, contents(hub))
        # A read that reached its deadline meanwhile has failed, and rightly waits for the next day.
        rig.require_recovery(hub, *(["--force"] if client else []))
    return (
        f"With reads hanging, `crawl` exited in {seconds['crawl']:.1f} s and `serve` in"
        f" {seconds['serve']:.1f} s. The next full crawl ended equal to an undisturbed one."
    )


def _nudge(client: Client, name: str) -> None:
    with suppress(requests.ConnectionError):
        client.nudge(name)


def _time_to_stop(process: Process) -> float:
    began = time.monotonic()
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise DrillError(f"it was still running {_STOP_SECONDS} s after SIGTERM") from error
    return time.monotonic() - began


def _require_old_or_new(rig: Rig, left: Contents) -> None:
    for server in rig.network.servers:
        now, old, new = (
            [row for table in PEOPLE for row in each[table] if row[0] == server.name]
            for each in (left, rig.old, rig.new)
        )
        require(now in (old, new), f"the people of {server.name} are partly old and partly new")


def _progress(rig: Rig, left: Contents) -> str:
    return next((table for table in ("people", "shares") if left[table] != rig.new[table]), "after")
