"""What ten times the shares does to the crawl's memory, and to pages that miss the cache."""

import random
from contextlib import ExitStack

from benchmarks.speed.network import WORDS, Shape, serving
from benchmarks.speed.rig import Client, hub_for, p95, report

_SAMPLES = 120


def ten_times_the_network() -> None:
    """100,000 shares, then 1,000,000; pages are the p95 of requests that all miss the cache"""
    with ExitStack() as stack:
        crawls, rigs = [], []
        for servers in (100, 1000):
            rigs.append(stack.enter_context(hub_for(stack.enter_context(serving(Shape(servers))))))
            crawls.append(rigs[-1].crawl())
            print(f"  {crawls[-1].summary}", flush=True)
        report("peak memory of the first crawl", *(crawl.megabytes for crawl in crawls), "MB")
        clients = [stack.enter_context(rig.site()) for rig in rigs]
        compare_pages(clients, [rig.network.shape for rig in rigs])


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
        "search, any word": [f"/search?q={chance.choice(WORDS)}" for _ in servers],
        "search, half a word": [f"/search?q={word[: chance.randint(1, 4)]}" for word in WORDS[:_SAMPLES]],
    }
