"""The background jobs. The scheduler repeats each one, and `rssnetwork crawl` runs them once, in order.

Each looks for due work, so running one too often, or in two processes, does no harm.
"""

import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

from app.directory.aggregate import aggregate, aggregate_if_dirty, aggregate_if_due
from app.directory.crawl.crawler import Crawler
from app.directory.crawl.writer import CrawlStats
from app.directory.webhook import send_notifications
from app.feeds.poller import Poller, adopt_listed_feeds
from app.feeds.quotas import measure_accounts, trim_unfollowed
from app.fetch.pool import FetchPool
from app.hub import Hub
from app.interpreter import short_switch_interval
from app.maintenance.cleanup import clean_up_if_due, record_totals, record_totals_if_due
from app.models.state import hub_state
from app.sharing.headlines import PageReader
from app.sharing.own_server import follow_settings, sync_dirty_profiles


@dataclass
class Context:
    """What a job needs from its runner, which is the scheduler or the crawl command."""

    hub: Hub
    is_scheduled: bool = True  # False for the crawl command, which must leave everything up to date
    export: Callable[[], object] = lambda: None  # needs Flask, which the command loads only on demand
    on_progress: Callable[[CrawlStats], None] = lambda stats: None
    report: Callable[[object], None] = lambda line: None
    stop: threading.Event = field(default_factory=threading.Event)


class Job(NamedTuple):
    name: str
    every_seconds: float  # from the end of one run to the start of the next
    run: Callable[[Context], object]


def _fetch(context: Context) -> None:
    crawler, poller = Crawler(context.hub, context.on_progress), Poller(context.hub)
    with short_switch_interval() if context.is_scheduled else nullcontext():
        FetchPool([crawler, poller]).run(context.stop)
    context.report(crawler.total)
    if poller.total.feeds:
        context.report(poller.total)
    if not (context.is_scheduled or crawler.total.servers or context.stop.is_set()):
        aggregate(context.hub)  # server health and ranking windows age even when nothing is due


def _aggregate(context: Context) -> None:
    if context.is_scheduled:
        with context.hub.db.write() as session:
            hub_state(session).ticked_at = context.hub.now()
    aggregate_if_due(context.hub)


def _sync_profiles(context: Context) -> None:
    hub, began = context.hub, time.monotonic()
    if context.is_scheduled:  # a restore may have brought back what the settings switch off
        follow_settings(hub)
    sync_dirty_profiles(hub, batches=10 if context.is_scheduled else None)
    if aggregate_if_dirty(hub) and context.is_scheduled:
        context.stop.wait(4 * (time.monotonic() - began))  # so that constant sharing leaves the process free


def _record_totals(context: Context) -> None:
    (record_totals_if_due if context.is_scheduled else record_totals)(context.hub)


JOBS = [
    Job("cleanup", 600, lambda context: clean_up_if_due(context.hub, context.stop)),
    Job("fetch", 2, _fetch),
    Job("profiles", 0.5, _sync_profiles),
    Job("headlines", 1, lambda context: FetchPool([PageReader(context.hub)]).run(context.stop)),
    Job("aggregate", 60, _aggregate),
    Job("adoption", 60, lambda context: adopt_listed_feeds(context.hub)),
    Job("quotas", 60, lambda context: trim_unfollowed(context.hub)),
    Job("sizes", 600, lambda context: measure_accounts(context.hub)),
    Job("totals", 60, _record_totals),
    Job("notifications", 5, lambda context: send_notifications(context.hub)),
    Job("export", 2, lambda context: context.export()),
]
