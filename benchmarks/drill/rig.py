"""What the drill's sections share: hub processes, a hub that is due to crawl, and what it should end as."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import requests

from app.demo.loopback import LoopbackWeb
from app.directory.crawl.tasks import make_all_due
from app.directory.registration.nudge import nudge
from app.hub import Hub
from app.settings import load_settings
from benchmarks.drill.network import Network
from benchmarks.launching import COMMAND, environ_for, free_port

Contents = dict[str, list[tuple[object, ...]]]

_OF_PEOPLE = "JOIN people p ON p.id = person_id JOIN servers s ON s.id = p.server_id"
# By name, since ids depend on which server answered first. These three begin with the server's.
# Unpublished people are staged, or wait to be erased; "activity" shows that none is left after recovery.
PEOPLE = {
    "people": "SELECT s.name, handle, display_name, visible FROM people JOIN servers s ON s.id = server_id"
    " WHERE published OR visible",
    "feeds": f"SELECT s.name, handle, xml_url, f.title FROM shared_feeds f {_OF_PEOPLE} WHERE published",
    "listings": "SELECT name, server_json, people_json FROM listings JOIN servers s ON s.id = server_id",
}
_THE_REST = {
    "servers": "SELECT name, state, health, failures, people_count, holder, round_began_at FROM servers",
    "activity": "SELECT s.name, handle, active_at FROM people JOIN servers s ON s.id = server_id",
    "validators": "SELECT xml_url, etag, digest, error FROM shared_feeds",
    "shares": f"SELECT s.name, handle, h.url, h.title, shared_at FROM shares h {_OF_PEOPLE}",
    "articles": "SELECT key, title, people_count, server_count, last_shared_at, visible FROM articles",
    "trending": "SELECT name, content FROM documents",
}


class DrillError(Exception):
    """The hub did not keep a promise."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise DrillError(complaint)


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 90
    while not condition():
        require(time.monotonic() < deadline, f"gave up waiting for {what}")
        time.sleep(0.005)


def contents(folder: Path) -> Contents:
    """What a hub holds, once its database has passed every check that SQLite has."""
    try:
        with closing(sqlite3.connect(folder / "hub.sqlite", isolation_level=None, timeout=60)) as db:
            db.execute("BEGIN IMMEDIATE")
            require(db.execute("PRAGMA integrity_check").fetchall() == [("ok",)], "the database is damaged")
            require(not db.execute("PRAGMA foreign_key_check").fetchall(), "a row has lost its parent")
            for index in ("servers_fulltext", "people_fulltext", "article_terms_fulltext"):
                db.execute(f"INSERT INTO {index} ({index}, rank) VALUES ('integrity-check', 1)")
            return {name: sorted(db.execute(query), key=repr) for name, query in (PEOPLE | _THE_REST).items()}
    except sqlite3.Error as error:
        raise DrillError(f"the database is damaged: {error}") from error


class Process(subprocess.Popen[str]):
    """Its log comes through a pipe, which still works when the disk is full."""

    def __init__(self, arguments: tuple[str, ...], environ: dict[str, str]) -> None:
        command, pipe = [*COMMAND, *arguments], subprocess.PIPE
        super().__init__(
            command,
            env=environ,
            stdin=pipe,
            stdout=subprocess.DEVNULL,
            stderr=pipe,
            text=True,
            process_group=0,
        )
        self.log: list[str] = []
        self._reader = threading.Thread(target=self.log.extend, args=(self.stderr,), daemon=True)
        self._reader.start()

    def finish(self, typed: str = "") -> int:
        if not self.stdin.closed:
            with suppress(BrokenPipeError), self.stdin:
                self.stdin.write(typed)
        self.wait(120)
        self._reader.join()
        return self.returncode

    def workers(self) -> list[int]:
        found = []
        for status in Path("/proc").glob("[0-9]*/status"):
            with suppress(OSError):
                if f"\nPPid:\t{self.pid}\n" in status.read_text():
                    found.append(int(status.parent.name))
        return found


class Client(requests.Session):
    def __init__(self, origin: str) -> None:
        super().__init__()
        self.origin, self.trust_env = origin, False
        self.headers["Connection"] = "close"  # gunicorn may drop an idle one just as it is reused

    def request(self, method: str, url: str, **options: object) -> requests.Response:
        return super().request(method, self.origin + url, **options | {"timeout": 90})

    def nudge(self, name: str) -> requests.Response:
        return self.post("/api/register", json={"server": name})

    def is_up(self) -> bool:
        with suppress(requests.ConnectionError):
            return self.get("/servers.json") is not None
        return False


class Rig:
    """Every hub from `fresh_hub` holds the network's old edition, and is due to crawl the new one."""

    def __init__(self, folder: Path, web: LoopbackWeb, rng: random.Random) -> None:
        self.folder, self.web, self.rng, self.network = folder, web, rng, Network(web)
        self._processes: list[Process] = []
        self._baseline = folder / "baseline"
        self.network.publish(0)
        with closing(Hub(load_settings(self._environ(self._baseline)))) as hub:
            for server in self.network.servers:
                nudge(hub, server.name)
            self.run(self._baseline, "servers", "approve", *(server.name for server in self.network.servers))
            self.run(self._baseline, "crawl")
            make_all_due(hub)
        self.old = contents(self._baseline)

        self.network.publish(1)
        undisturbed = self.fresh_hub()
        crawl, began = self.start_crawl(undisturbed), time.monotonic()
        require(crawl.wait() == 0, "an undisturbed crawl failed")
        self.crawl_seconds = time.monotonic() - began
        self.new = contents(undisturbed)
        require(
            all(self.old[name] != self.new[name] for name in (*PEOPLE, "shares")), "the editions are alike"
        )

    def close(self) -> None:
        """Undo whatever a section left."""
        while self._processes:
            if (process := self._processes.pop()).poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.finish()
        self.network.publish(1)

    def fresh_hub(self, parent: Path | None = None) -> Path:
        folder = (parent or self.folder) / "hub"
        shutil.rmtree(folder, ignore_errors=True)
        return shutil.copytree(self._baseline, folder)

    def start(self, hub: Path, *arguments: str, **settings: str) -> Process:
        self._processes.append(Process(arguments, self._environ(hub, **settings)))
        return self._processes[-1]

    def run(self, hub: Path, *arguments: str, typed: str = "") -> Process:
        process = self.start(hub, *arguments)
        require(process.finish(typed) == 0, f"`{' '.join(arguments)}` failed: {process.log}")
        return process

    def start_crawl(self, hub: Path) -> Process:
        """Returns once its first request has arrived."""
        self.web.requests.clear()
        crawl = self.start(hub, "crawl")
        wait_for(lambda: self.web.requests, "the crawl to begin")
        return crawl

    def serve(self, hub: Path, **settings: str) -> tuple[Process, Client]:
        bind = f"127.0.0.1:{free_port()}"
        site, client = self.start(hub, "serve", "--bind", bind, **settings), Client(f"http://{bind}")
        wait_for(lambda: site.poll() is not None or client.is_up(), "the site to start")
        require(site.poll() is None, f"the site did not start: {site.log[-3:]}")
        return site, client

    def require_recovery(self, hub: Path, *options: str) -> None:
        self.run(hub, "crawl", *options)
        different = [name for name, rows in contents(hub).items() if rows != self.new[name]]
        require(not different, f"the next crawl ended unlike an undisturbed one, in {', '.join(different)}")

    def _environ(self, hub: Path, **settings: str) -> dict[str, str]:
        return environ_for(self.web.environ, DATA_DIR=str(hub), RATE_LIMITS="off", **settings)
