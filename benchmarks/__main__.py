"""The hub against Miniflux, an empty Flask app and itself. Every result is a ratio from this one run."""

import argparse
import os
import platform

from benchmarks.speed import crawling, pages, publishing, race, scale, sharing

SECTIONS = {
    "miniflux": race.against_miniflux,
    "cached": pages.cached_pages,
    "busy": pages.pages_during_a_crawl,
    "people": crawling.many_people,
    "slow": crawling.slow_hosts,
    "follows": pages.many_follows,
    "queue": pages.long_queue,
    "publish": publishing.many_stars,
    "sharing": sharing.many_sharers,
    "scale": scale.ten_times_the_network,
    "scale-postgres": scale.ten_times_on_postgres,
}
_RESIZABLE = ("miniflux", "cached", "busy", "slow")


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}")
    parser.add_argument("--servers", type=int, default=100, help=f"for {', '.join(_RESIZABLE)} (default 100)")
    arguments = parser.parse_args()
    if arguments.servers < 1:
        parser.error("--servers must be at least 1")
    chosen = arguments.sections or list(SECTIONS)
    if unknown := set(chosen) - SECTIONS.keys():
        parser.error(f"no such section: {', '.join(unknown)}")
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.machine()}")
    for name in chosen:
        print(f"\n{name}: {SECTIONS[name].__doc__}", flush=True)
        SECTIONS[name](*([arguments.servers] if name in _RESIZABLE else []))


main()
