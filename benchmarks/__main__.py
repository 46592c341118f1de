"""The hub against itself and an empty Flask app. Every result is a ratio of figures from this one run."""

import argparse
import os
import platform

from benchmarks.speed import crawling, pages, publishing, scale

SECTIONS = {
    "cached": pages.cached_pages,
    "busy": pages.pages_during_a_crawl,
    "people": crawling.many_people,
    "slow": crawling.slow_hosts,
    "follows": pages.many_follows,
    "queue": pages.long_queue,
    "publish": publishing.many_stars,
    "scale": scale.ten_times_the_network,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}")
    chosen = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(chosen) - SECTIONS.keys():
        parser.error(f"no such section: {', '.join(unknown)}")
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.machine()}")
    for name in chosen:
        print(f"\n{name}: {SECTIONS[name].__doc__}", flush=True)
        SECTIONS[name]()


main()
