"""Times bytes to finished cards against feedparser, on the same feeds in one run.

python benchmarks/parsing.py            # generated shared feeds, as the crawl reads them
python benchmarks/parsing.py FOLDER     # every XML feed in a folder
"""

import argparse
import io
import random
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from html import escape
from pathlib import Path

import feedparser

from app.parsing.feed import parse_feed
from app.parsing.model import ParseError
from app.parsing.xml_tree import READER

ADDRESS = "https://shares.example.org/shares/ada/saved.xml"
WORDS = ("tide", "harbour", "council", "orbit", "winter", "archive", "garden", "signal", "bridge", "letter")


def shared_item(rng: random.Random) -> str:
    number = rng.randrange(10**6)
    when = datetime(2026, 10, 1, tzinfo=UTC) - timedelta(seconds=number)
    title, summary = (" ".join(rng.choices(WORDS, k=count)) for count in (8, 60))
    html = f'<p>{summary} <a href="https://example.org/">source</a></p>'
    return (
        f"<item><title>{title}</title><link>https://shares.example.org/story/{number}.html</link>"
        f'<guid isPermaLink="false">{number}</guid><pubDate>{format_datetime(when)}</pubDate>'
        f"<description>{escape(html)}</description>"
        f"<reader:original>https://www.example.com/{number}?utm_source=feed</reader:original>"
        f"<reader:sharedAt>{when:%Y-%m-%dT%H:%M:%SZ}</reader:sharedAt></item>"
    )


def generated_feeds() -> list[bytes]:
    rng = random.Random(1)
    frame = f'<rss version="2.0" xmlns:reader="{READER}"><channel><title>Saved</title>{{}}</channel></rss>'
    return [frame.format("".join(shared_item(rng) for _ in range(50))).encode() for _ in range(40)]


def xml_feeds(folder: Path) -> list[bytes]:
    """feedparser has no JSON Feed, so only XML makes a fair race."""
    feeds = []
    for path in sorted(filter(Path.is_file, folder.iterdir())):
        body = path.read_bytes()
        try:
            if parse_feed(body, ADDRESS).format != "json":
                feeds.append(body)
        except ParseError as error:
            print(f"skipped {path.name}: {error}")
    return feeds


def cpu_seconds(parse: Callable[[bytes], object], feeds: list[bytes]) -> float:
    start = time.process_time()
    for body in feeds:
        parse(body)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--rounds", type=int, default=3, help="the best of this many counts (default 3)")
    arguments = parser.parse_args()
    feeds = xml_feeds(arguments.folder) if arguments.folder else generated_feeds()
    items = sum(len(parse_feed(body, ADDRESS).cards) for body in feeds)
    if not items:
        parser.error("the folder has no XML feed with items")

    racers: dict[str, Callable[[bytes], object]] = {
        "rssnetwork": lambda body: parse_feed(body, ADDRESS),
        "feedparser": lambda body: feedparser.parse(io.BytesIO(body)),
    }
    # Taking turns spreads a busy machine's noise over both.
    rounds = [[cpu_seconds(parse, feeds) for parse in racers.values()] for _ in range(arguments.rounds)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    print(f"{len(feeds)} feeds, {items} items, {sum(map(len, feeds)) / 1e6:.1f} MB")
    for name, seconds in zip(racers, (ours, theirs), strict=True):
        print(f"{name:<11}{seconds:8.3f} s{seconds / items * 1e6:9.1f} µs an item")
    print(f"{theirs / ours:.1f} times feedparser's speed")


if __name__ == "__main__":
    main()
