"""What ten times the shares does to the crawl, and to pages that miss the cache."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from app.parsing.opml import Outline, write_opml
from app.timeline.opml import import_opml
from benchmarks.speed import postgres
from benchmarks.speed.network import SITES, WORDS, Network, Shape, serving
from benchmarks.speed.rig import Client, Rig, Timing, hub_for, p95, report

_SAMPLES = 120
_SERVERS = 100, 1000
_LARGE_POSTGRES = (
    "shared_buffers=2GB",
    "max_wal_size=16GB",
    "checkpoint_timeout=30min",
)  # as docs/deploying.md says


def ten_times_the_network() -> None:
    """100,000 shares, then 1,000,000; pages are the p95 of requests that all miss the cache"""
    with ExitStack() as stack:
        rigs = [stack.enter_context(hub_for(stack.enter_context(serving(Shape(n))))) for n in _SERVERS]
        _compare_crawls([rig.crawl() for rig in rigs])
        _compare_sites(rigs)


def ten_times_on_postgres() -> None:
    """the same on PostgreSQL"""
    if not (programs := postgres.find_programs()):
        print("  skipped: this needs PostgreSQL's server")
        return
    with ExitStack() as stack:
        networks = [stack.enter_context(serving(Shape(n))) for n in _SERVERS]
        for settings in ((), _LARGE_POSTGRES):
            print(f"  With {', '.join(settings) or 'its default settings'}:", flush=True)
            with ExitStack() as hubs:
                crawled = [hubs.enter_context(_on_postgres(each, programs, settings)) for each in networks]
                _compare_crawls([crawl for _, crawl in crawled])
                if not settings:
                    _compare_sites([rig for rig, _ in crawled])


@contextmanager
def _on_postgres(network: Network, programs: Path, settings: tuple[str, ...]) -> Iterator[tuple[Rig, Timing]]:
    """A hub after its first crawl, and what that took."""
    with postgres.cluster(programs, *settings) as database:
        url = database.url.replace("postgres:", "postgresql:").removesuffix("&sslmode=disable")
        with hub_for(network, DATABASE_URL=url) as rig:
            before, crawl = database.megabytes_written(), rig.crawl()
            yield rig, crawl._replace(written=database.megabytes_written() - before)


def _compare_sites(rigs: list[Rig]) -> None:
    with ExitStack() as stack:
        clients = [stack.enter_context(rig.site()) for rig in rigs]
        compare_pages(clients, [rig.network.shape for rig in rigs])
        _time_suggestions(clients[1])
        for client, rig in zip(clients, rigs, strict=True):
            user_id, client.headers["Cookie"] = rig.signed_in("follower")
            import_opml(
                rig.hub, user_id, write_opml("Feeds", map(Outline, rig.network.shape.feed_urls[:2000:10]))
            )
        for path in ("/reading/popular", "/discover"):
            turns = [[client.milliseconds(path) for client in clients] for _ in range(_SAMPLES)]
            report(f"{path}, 200 follows", *map(p95, map(list, zip(*turns, strict=True))), "ms")


def _compare_crawls(crawls: list[Timing]) -> None:
    report("first crawl", *(crawl.seconds for crawl in crawls), "s")
    report("written to the disk", *(crawl.written for crawl in crawls), "MB")
    report("peak memory", *(crawl.megabytes for crawl in crawls), "MB")


def _time_suggestions(client: Client) -> None:
    """Medians on one hub: /trending that misses the cache, then a file in which half the sites are shared."""
    sites = (f"https://www.news{number}.example/" for number in range(0, 2 * SITES, 5))
    file = write_opml("Feeds", (Outline(f"{site}feed.xml", "A site", (), site) for site in sites))
    turns = [
        (client.milliseconds(f"/trending?again={number}"), client.milliseconds("/v1/suggestions", file))
        for number in range(_SAMPLES)
    ]
    report("/trending, then 2,000 lines of OPML", *map(median, zip(*turns, strict=True)), "ms")


def compare_pages(clients: list[Client], shapes: list[Shape]) -> None:
    paths = [_paths(client, shape) for client, shape in zip(clients, shapes, strict=True)]
    for kind in paths[0]:
        times: list[list[float]] = [[], []]
        # The two hubs take turns, so that a noisy moment falls on both.
        for number in range(-10, _SAMPLES):
            for client, own, samples in zip(clients, paths, times, strict=True):
                path = own[kind][number % len(own[kind])]
                elapsed = client.milliseconds(f"{path}{'&' if '?' in path else '?'}miss={number}")
                samples.extend([elapsed] * (number >= 0))
        report(kind, *map(p95, times), "ms")


def _paths(client: Client, shape: Shape) -> dict[str, list[str]]:
    chance, trending = random.Random(1), client.json("/trending.json")["articles"]
    servers = chance.choices(shape.names, k=_SAMPLES)
    return {
        "/": ["/"],
        "/trending": [
            f"/trending?window={window}&{query}"
            for window in ("day", "week", "month")
            for query in ("", "order=shared", "language=de")
        ],
        "the most shared article": [f"/articles/{trending[0]['articleKey']}"],
        "/people, any page": [
            f"/people?page={chance.randrange(shape.servers * shape.people // 30)}" for _ in servers
        ],
        "a person": [f"/people/{server}/person-{chance.randrange(shape.people)}" for server in servers],
        "/people in a language": [f"/people?language=de&page={number}" for number in range(1, 6)],
        "/latest": ["/latest", "/latest?language=de"],
        "/topics": ["/topics", "/topics?language=de"],
        "the widest topic": [
            f"/topics/{WORDS[0]}?{query}" for query in ("", "show=latest", "show=people", "language=de")
        ],
        "a publisher": [
            f"/publishers/news{n}.example?{query}" for n in range(20) for query in ("", "order=latest")
        ],
        "/trending from a publisher": [f"/trending?publisher=news{n}.example" for n in range(20)],
        "/servers": [f"/servers?order={order}" for order in ("people", "name", "newest")],
        "a server": [f"/servers/{server}.html" for server in servers],
        "search, the commonest words": [f"/search?q={word}" for word in WORDS[:20]],
        "search, two common words": [f"/search?q={'+'.join(chance.sample(WORDS[:50], 2))}" for _ in servers],
        "search, words that never meet": ["/search?q=what+wissen"],
        "search, any word": [f"/search?q={chance.choice(WORDS)}" for _ in servers],
        "search, half a word": [f"/search?q={word[: chance.randint(1, 4)]}" for word in WORDS[:_SAMPLES]],
    }
