"""A generated network, served from a process of its own so that it shares no lock with what is timed."""

import multiprocessing
import random
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import accumulate
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

from app.demo.loopback import LoopbackWeb
from app.demo.reader_server import ReaderServer, Shared
from app.protocol.documents import record_url
from app.settings import PREFIX

T = TypeVar("T")

SITES = 4999  # half of all articles are on the first 97
ITEMS_PER_FEED, BASENAMES = 50, ("saved", "tag-1")

# Made-up words, used as unevenly as real ones are (Zipf's law).
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
WORDS = ["".join(random.Random(n).choices(_SYLLABLES, k=2 + n % 3)) for n in range(20_000)]
_FREQUENCIES = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
# Enough real words for nine articles in ten to be told as English, and the tenth as German.
_OPENINGS = (
    "This is what they have said about it, and why you should know that there will be more of the same:",
    "Das ist es, was sie darüber gesagt haben, und warum wir wissen müssen, dass es nicht dabei bleibt:",
)


@dataclass(frozen=True)
class Shape:
    servers: int
    people: int = 10  # on each server
    items: int = ITEMS_PER_FEED

    @property
    def names(self) -> list[str]:
        return [f"reader-{number}.test" for number in range(self.servers)]

    @property
    def feed_urls(self) -> list[str]:
        people = [f"https://{name}/shares/person-{n}" for name in self.names for n in range(self.people)]
        return [f"{person}/{basename}.xml" for person in people for basename in BASENAMES]

    @property
    def shares(self) -> int:
        return self.servers * self.people * len(BASENAMES) * self.items


@dataclass(frozen=True)
class Network:
    shape: Shape
    environ: dict[str, str]
    _pipe: Connection

    @property
    def ca_bundle(self) -> str:
        return self.environ[f"{PREFIX}CA_BUNDLE"]

    def slow_down(self, latency: float, hanging: list[str]) -> None:
        self._ask(_slow_down, latency, hanging)

    def at_localhost(self, urls: list[str]) -> list[str]:
        """Other addresses for the same files, for a program that cannot be told where hosts are."""
        return self._ask(_at_localhost, urls)

    def take_feed_statuses(self) -> dict[int, int]:
        """How many requests for feeds got each status, since this was last asked."""
        return self._ask(_take_feed_statuses)

    def _ask(self, function: Callable[..., T], *arguments: object) -> T:
        self._pipe.send((function, arguments))
        return self._pipe.recv()


@contextmanager
def serving(shape: Shape) -> Iterator[Network]:
    ours, theirs = multiprocessing.Pipe()
    with tempfile.TemporaryDirectory() as folder:
        process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(shape, Path(folder), theirs)
        )
        process.start()
        try:
            yield Network(shape, ours.recv(), ours)
        finally:
            process.kill()
            process.join()


def _serve(shape: Shape, folder: Path, pipe: Connection) -> None:
    with LoopbackWeb(folder) as web:
        for name in shape.names:
            _publish(web, name, shape)
        pipe.send(web.environ)
        while True:
            function, arguments = pipe.recv()
            pipe.send(function(web, *arguments))


def _slow_down(web: LoopbackWeb, latency: float, hanging: list[str]) -> None:
    web.latency = latency
    for name in hanging:
        web.resources[record_url(name)].before = threading.Event().wait


def _at_localhost(web: LoopbackWeb, urls: list[str]) -> list[str]:
    aliases = {url.replace("//", f"//localhost:{web.port}/"): web.resources[url] for url in urls}
    web.resources |= aliases
    return list(aliases)


def _take_feed_statuses(web: LoopbackWeb) -> dict[int, int]:
    requests, web.requests = web.requests, []
    return dict(
        Counter(
            304 if headers.get("If-None-Match") == web.resources[url].headers["ETag"] else 200
            for url, headers, *_ in requests
            if url.endswith(".xml")
        )
    )


def _publish(web: LoopbackWeb, name: str, shape: Shape) -> None:
    server, chance, now = ReaderServer(web, name, f"https://{name}"), random.Random(name), datetime.now(UTC)
    for handle in (f"person-{number}" for number in range(shape.people)):
        server.person(handle).update(displayName=_words(chance, 2).title(), bio=_words(chance, 12))
        for basename in BASENAMES:
            # A few much-shared articles and a long tail.
            articles = {int(shape.shares * chance.random() ** 3) for _ in range(2 * shape.items)}
            picked = chance.sample(sorted(articles), min(shape.items, len(articles)))
            shares = (
                Shared(
                    f"https://news{n % (97 if n % 2 else SITES)}.example/{n}",
                    now - timedelta(days=25 * chance.random()),
                    *_text(n),
                )
                for n in picked
            )
            topic = chance.choices(WORDS[:2000], cum_weights=_FREQUENCIES[:2000])[0]
            title = f"{handle} · {topic}" if basename != "saved" else None
            server.write_feed(handle, *shares, basename=basename, title=title)
    server.publish()


@lru_cache(maxsize=50_000)
def _text(article: int) -> tuple[str, str]:
    chance = random.Random(article)
    return _words(chance, 8), f"{_OPENINGS[article % 10 == 0]} {_words(chance, 48)}"


def _words(chance: random.Random, count: int) -> str:
    return " ".join(chance.choices(WORDS, cum_weights=_FREQUENCIES, k=count))
