"""Everything at once, for minutes: pages, nudges, moderation, reading and crawls from two processes."""

import itertools
import re
import statistics
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests

from app.protocol.article_key import article_key
from benchmarks.drill.network import PEOPLE, STORIES, WORDS, story_url
from benchmarks.drill.rig import Client, Rig, contents, require

_PASSWORD = "a long enough password"
_FLAT = 1.1  # the last fifth of the time against the third


class _Traffic:
    def __init__(self, rig: Rig) -> None:
        self.rig, self.rng, self.hub = rig, rig.rng, rig.fresh_hub()
        rig.run(self.hub, "users", "add", "mod", "--moderator", typed=_PASSWORD)
        self.site, first = rig.serve(self.hub, EXPORT_DIR=str(self.hub / "export"))
        self._origin, self._editions = first.origin, itertools.count(2)
        self.answers: list[tuple[int, str]] = []
        self.done: Counter[str] = Counter()
        self.command_log: list[str] = []

    def client(self, signed_in: bool = False) -> Client:
        def note(response: requests.Response, **_: object) -> None:
            self.answers.append((response.status_code, response.request.path_url))

        client = Client(self._origin)
        client.hooks["response"].append(note)
        if signed_in:
            self._submit(client, "/login", name="mod", password=_PASSWORD)
        return client

    def browse(self, client: Client) -> None:
        server, pick = self.rng.choice(self.rig.network.servers).name, self.rng.choice
        lists = ("/", "/people", "/servers", "/trending", "/people.json", "/servers.json", "/trending.json")
        paths = (
            pick(lists),
            f"/servers/{server}.{pick(('html', 'json'))}",
            f"/people/{server}/person-{self.rng.randrange(PEOPLE)}",
            f"/articles/{article_key(story_url(self.rng.randrange(STORIES)))}",
            f"/search?q={pick(WORDS)}+{pick(WORDS)}",
        )
        client.get(pick(paths))

    def nudge(self, client: Client) -> None:
        server = self.rng.choice(self.rig.network.servers)
        self.rig.network.publish_one(server, next(self._editions))
        self.done["nudges"] += client.nudge(server.name).status_code == 200

    def moderate(self, client: Client) -> None:
        """In the console, with the revision that its page gives."""
        name = self.rng.choice(self.rig.network.servers[1:]).name
        for verb, state in (("suspend", "suspended"), ("restore", "listed")):
            seen = re.search(rf"{re.escape(name)}:\d+", client.get(f"/admin/servers/{name}").text)
            require(seen, f"the console offers no decision on {name}")
            self._submit(client, "/admin/decide", verb=verb, server=seen[0], reason="A drill.")
            self.done["decisions"] += client.get(f"/status/{name}.json").json()["status"] == state

    def read(self, client: Client) -> None:
        server = self.rng.choice(self.rig.network.servers).name
        verb = self.rng.choice(("follow", "unfollow"))
        self._submit(client, f"/reading/people/{server}/person-12/{verb}")
        client.get("/reading")

    def command(self, _: Client) -> None:
        """Other processes, whose writes compete with the site's."""
        name = self.rig.network.servers[0].name
        for arguments in (
            ("crawl", "--force"),
            ("servers", "suspend", name, "--reason", "A drill."),
            ("servers", "restore", name),
            ("backup", str(self.hub / "copy.sqlite")),
        ):
            self.command_log += self.rig.run(self.hub, *arguments).log
            self.done["commands"] += 1
        self.rig.web.requests.clear()

    def _submit(self, client: Client, path: str, **fields: str) -> None:
        token = re.search(r'name="csrf_token" value="([^"]+)"', client.get("/account").text)
        require(token, "no page gave a CSRF token")
        answer = client.post(path, data=fields | {"csrf_token": token[1]}, allow_redirects=False)
        require(answer.status_code not in (400, 403, 422), f"{path} answered {answer.status_code}")


def soak(rig: Rig, seconds: float) -> str:
    traffic, stop = _Traffic(rig), threading.Event()

    def repeat(action: Callable[[Client], None], pause: float, signed_in: bool = False) -> None:
        try:
            client = traffic.client(signed_in)
            while not stop.wait(pause):
                action(client)
        finally:
            stop.set()

    actors = [(traffic.browse, 0.02)] * 4 + [(traffic.nudge, 1), (traffic.command, 3)]
    actors += [(traffic.moderate, 2, True), (traffic.read, 0.5, True)]
    [worker], megabytes, ends = traffic.site.workers(), [], time.monotonic() + seconds
    with ThreadPoolExecutor(len(actors)) as pool:
        running = [pool.submit(repeat, *actor) for actor in actors]
        try:
            while not stop.wait(seconds / 300) and time.monotonic() < ends:
                require(traffic.site.workers() == [worker], "the site's worker died")
                megabytes.append(_resident_megabytes(worker))
        finally:
            stop.set()
    for actor in running:
        actor.result()

    log, done = traffic.site.log + traffic.command_log, traffic.done
    errors = Counter(answer for answer in traffic.answers if answer[0] >= 500)
    complaints = [line for line in log if re.search("locked|ERROR|Traceback", line)]
    require(not errors and not complaints, f"5xx: {errors.most_common(3)}; in the logs: {complaints[:3]}")
    crawls = sum(" INFO Read " in line for line in traffic.site.log)
    require(crawls and len(+done) == 3, f"some of the traffic had no effect: {done}, {crawls} crawls")
    contents(traffic.hub)
    step = len(megabytes) // 5
    fifths = [statistics.median(megabytes[n * step : (n + 1) * step]) for n in range(5)]
    memory = ", ".join(f"{size:.0f}" for size in fifths)
    require(fifths[4] <= _FLAT * fifths[2], f"memory kept growing: {memory} MB")
    return (
        f"In {seconds:.0f} s, {len(traffic.answers):,} requests, {done['nudges']} nudges, {done['decisions']}"
        f" decisions, {crawls} crawls in the site and {done['commands']} commands beside it gave no 5xx"
        f" and no error in any log. The worker's memory in each fifth of the time: {memory} MB."
    )


def _resident_megabytes(pid: int) -> float:
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
