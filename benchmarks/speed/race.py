"""The hub against Miniflux, on the same feeds."""

import os
import shutil
import sys
from collections.abc import Callable
from contextlib import closing

from sqlalchemy import func, select

from app.accounts.credentials import create_token
from app.models.directory import Share
from app.parsing.opml import Outline, write_opml
from app.timeline.opml import import_opml
from benchmarks.speed import postgres
from benchmarks.speed.miniflux import Miniflux
from benchmarks.speed.network import Network, Shape, serving
from benchmarks.speed.rig import Client, Rig, Target, compare_rates, hub_for, report

_PAGE_SIZE = 30  # as the hub's timeline has


def against_miniflux(servers: int = 100) -> None:
    """Miniflux, then the hub: feeds a second in a crawl, and requests a second for a timeline under wrk"""
    program, server_programs = (
        shutil.which(os.environ.get("MINIFLUX") or "miniflux"),
        postgres.find_programs(),
    )
    if not program:
        print("  skipped: this needs miniflux on the path, or MINIFLUX=$(.ci/unpack-miniflux)")
        return
    if not server_programs:
        print("  skipped: this needs PostgreSQL's server")
        return
    with (
        serving(Shape(servers)) as network,
        hub_for(network) as rig,
        postgres.cluster(server_programs) as database,
    ):
        miniflux, feeds = Miniflux(program, database, network), network.shape.feed_urls
        followed = feeds[::10]
        others = [url for url in feeds if url not in followed]
        miniflux.subscribe(network.at_localhost(followed), network.at_localhost(others), _PAGE_SIZE)
        crawls = miniflux.crawl, lambda: rig.crawl("--force").seconds
        for what, status in (("first crawl", 200), ("recrawl", 304)):
            report(what, *(_feeds_a_second(network, crawl, status) for crawl in crawls), "feed/s")
        with rig.hub.db.read() as session:
            stored = miniflux.count_items(), session.scalar(select(func.count(Share.id)))
        if stored != (network.shape.shares,) * 2:
            sys.exit(f"Of {network.shape.shares} items, Miniflux stored {stored[0]} and the hub {stored[1]}.")
        if shutil.which("wrk"):
            _compare_timelines(miniflux, rig, followed)
        else:
            print("  timelines skipped: they need wrk")


def _feeds_a_second(network: Network, crawl: Callable[[], float], status: int) -> float:
    seconds, feeds = crawl(), len(network.shape.feed_urls)
    if (answers := network.take_feed_statuses()) != {status: feeds}:
        sys.exit(f"All {feeds} feeds should have answered {status}, but the counts are {answers}.")
    return feeds / seconds


def _compare_timelines(miniflux: Miniflux, rig: Rig, followed: list[str]) -> None:
    user_id, cookie = rig.signed_in("follower")
    import_opml(rig.hub, user_id, write_opml("Feeds", [Outline(url) for url in followed]))
    bearer = {"Authorization": f"Bearer {create_token(rig.hub, user_id, 'benchmark')}"}
    with miniflux.site(), rig.site() as client:
        newest = f"/v1/entries?order=published_at&direction=desc&limit={_PAGE_SIZE}"
        theirs = Target(miniflux.port, newest, miniflux.api_headers)
        ours = Target(client.port, f"/v1/me/web-feeds/items?limit={_PAGE_SIZE}", bearer)
        for target, name in ((theirs, "entries"), (ours, "items")):
            with closing(Client(target.port)) as probe:
                if len(probe.json(target.path, target.headers)[name]) != _PAGE_SIZE:
                    sys.exit(f"{target.path} did not give {_PAGE_SIZE} items.")
        page = Target(client.port, "/reading", {"Cookie": cookie})
        compare_rates("timeline page", Target(miniflux.port, "/unread", miniflux.sign_in()), page)
        compare_rates("timeline over the API", theirs, ours)
