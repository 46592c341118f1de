"""Whether sharing on the hub itself costs more as more people do it."""

import json
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection

from sqlalchemy import insert

from app.accounts.credentials import create_token
from app.directory.aggregate import aggregate
from app.hub import Hub
from app.models.accounts import User
from app.models.sharing import LocalProfile, LocalShare
from app.protocol.article_key import key_of
from app.settings import load_settings
from app.sharing.own_server import follow_settings, sync_dirty_profiles
from benchmarks.launching import COMMAND, environ_for, free_port
from benchmarks.speed.network import WORDS
from benchmarks.speed.rig import listening, report

_SHARES_EACH, _SAMPLES = 50, 100


def many_sharers() -> None:
    """100 people with 5,000 shares, then 10,000 with 500,000; medians, with the two hubs taking turns"""
    with ExitStack() as stack:
        hubs = [_serve(stack, people) for people in (100, 10_000)]
        for what, request in (
            ("a share", lambda hub, n: hub.share(n, "Science")),
            ("a share under a new topic", lambda hub, n: hub.share(-n - 1, f"Topic {n}")),
            ("shares.json, unchanged (304)", lambda hub, n: hub.roster(conditional=True)),
            (
                "the same, just after a share",
                lambda hub, n: hub.share(n + 1000, "Science") and hub.roster(True),
            ),
            ("shares.json, whole", lambda hub, n: hub.roster(conditional=False)),
        ):
            times = [[request(hub, number) for hub in hubs] for number in range(_SAMPLES + 10)][10:]
            report(what, *map(statistics.median, zip(*times, strict=True)), "ms")
        report("its size, compressed", *(hub.size / 1000 for hub in hubs), "KB")


class _Site:
    def __init__(self, port: int, tokens: list[str]) -> None:
        self._port, self._tokens, self._etag, self.size = port, tokens, "", 0

    def share(self, number: int, topic: str) -> float:
        body = {
            "url": f"https://new.example/{number}",
            "title": "News",
            "remark": "Worth it",
            "topics": [topic],
        }
        token = self._tokens[number % len(self._tokens)]
        return self._time("POST", "/v1/me/shares", {"Authorization": f"Bearer {token}"}, json.dumps(body))

    def roster(self, conditional: bool) -> float:
        return self._time("GET", "/shares/shares.json", {"If-None-Match": self._etag} if conditional else {})

    def _time(self, method: str, path: str, headers: dict[str, str], body: str | None = None) -> float:
        with closing(HTTPConnection("127.0.0.1", self._port)) as connection:
            began = time.perf_counter()
            connection.request(method, path, body, headers | {"Accept-Encoding": "gzip"})
            response = connection.getresponse()
            content = response.read()
            elapsed = time.perf_counter() - began
        if response.status not in (200, 304):
            raise SystemExit(f"{path} answered {response.status}.")
        if method == "GET" and content:
            self._etag, self.size = response.headers["ETag"], len(content)
        return elapsed * 1000


def _serve(stack: ExitStack, people: int) -> _Site:
    folder, port = stack.enter_context(tempfile.TemporaryDirectory()), free_port()
    own = {"BASE_URL": "https://hub.example", "SCHEDULER": "off", "RATE_LIMITS": "off", "BACKUPS": "0"}
    environ = environ_for({}, DATA_DIR=folder, **own)
    with closing(Hub(load_settings(environ))) as hub:
        _fill(hub, people)
        tokens = [create_token(hub, id, "benchmark", can_share=True) for id in range(1, 51)]
    stack.enter_context(listening([*COMMAND, "serve", "--bind", f"127.0.0.1:{port}"], port, environ))
    return _Site(port, tokens)


def _fill(hub: Hub, people: int) -> None:
    """Profiles and shares are stored directly, and the hub's own code then copies them to the directory."""
    now = hub.now().replace(microsecond=0)
    listed = {"state": "listed", "state_since": now, "created_at": now, "was_approved": True}
    with hub.db.write() as session:
        for id in range(1, people + 1):
            session.execute(insert(User).values(id=id, name=f"u{id}", password_hash="", created_at=now))
            names = {"handle": f"person-{id}", "display_name": f"Person {id}"}
            session.execute(insert(LocalProfile).values(id=id, user_id=id, **names, **listed))
            # Each article is shared by two people.
            articles = {f"https://news{n}.example/{id // 2}": n for n in range(_SHARES_EACH)}
            rows = [
                {
                    "url": url,
                    "key": key_of(url),
                    "title": " ".join(WORDS[n : n + 7]),
                    "topics": ["Science"] * (n < 5),
                }
                for url, n in articles.items()
            ]
            session.connection().execute(
                insert(LocalShare).values(profile_id=id, provisional=False, shared_at=now), rows
            )
    follow_settings(hub)
    sync_dirty_profiles(hub)
    aggregate(hub)
