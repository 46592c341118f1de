"""A generated network, served from a process of its own so that it shares no lock with what is timed."""

import multiprocessing
import random
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import accumulate
from multiprocessing.connection import Connection
from pathlib import Path

from app.demo.loopback import LoopbackWeb
from app.demo.reader_server import ReaderServer, Shared

ITEMS_A_FEED, BASENAMES = 50, ("saved", "tag-1")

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
    items: int = ITEMS_A_FEED

    @property
    def names(self) -> list[str]:
        return [f"reader-{number}.test" for number in range(self.servers)]

    @property
    def shares(self) -> int:
        return self.servers * self.people * len(BASENAMES) * self.items


@dataclass(frozen=True)
class Network:
    shape: Shape
    environ: dict[str, str]
    _pipe: Connection

    def slow_down(self, latency: float, hanging: list[str]) -> None:
        self._pipe.send((latency, hanging))
        self._pipe.recv()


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
        servers = {name: _publish(web, name, shape) for name in shape.names}
        pipe.send(web.environ)
        while True:
            web.latency, hanging = pipe.recv()
            for name in hanging:
                web.resources[servers[name].record_url].before = threading.Event().wait
            pipe.send(None)


def _publish(web: LoopbackWeb, name: str, shape: Shape) -> ReaderServer:
    server, chance, now = ReaderServer(web, name, f"https://{name}"), random.Random(name), datetime.now(UTC)
    for handle in (f"person-{number}" for number in range(shape.people)):
        server.person(handle).update(displayName=_words(chance, 2).title(), bio=_words(chance, 12))
        for basename in BASENAMES:
            # A few much-shared articles and a long tail.
            articles = {int(shape.shares * chance.random() ** 3) for _ in range(2 * shape.items)}
            picked = chance.sample(sorted(articles), min(shape.items, len(articles)))
            shares = (
                Shared(
                    f"https://news{n % 97}.example/{n}", now - timedelta(days=25 * chance.random()), *_text(n)
                )
                for n in picked
            )
            topic = chance.choices(WORDS[:2000], cum_weights=_FREQUENCIES[:2000])[0]
            title = f"{handle} · {topic}" if basename != "saved" else None
            server.write_feed(handle, *shares, basename=basename, title=title)
    return server.publish()


@lru_cache(maxsize=50_000)
def _text(article: int) -> tuple[str, str]:
    chance = random.Random(article)
    return _words(chance, 8), f"{_OPENINGS[article % 10 == 0]} {_words(chance, 48)}"


def _words(chance: random.Random, count: int) -> str:
    return " ".join(chance.choices(WORDS, cum_weights=_FREQUENCIES, k=count))
