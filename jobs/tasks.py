"""The jobs. Each looks for due work, so running one too often, or in two processes, does no harm."""

import logging
import threading
from collections.abc import Callable
from typing import NamedTuple

from flask import Flask

from app.directory.crawl.run import crawl_servers
from app.directory.crawl.schedule import count_due
from app.directory.notices import send_notices
from app.directory.publish import publish_if_due
from app.hub import Hub
from app.interpreter import short_switch_interval
from app.models.state import hub_state
from app.reading.icons import find_icons
from app.reading.quotas import measure_accounts, trim_unfollowed
from app.reading.rounds import adopt_listed_feeds, refresh_feeds
from app.upkeep.daily import tidy_if_due
from app.upkeep.export import Exporter
from app.upkeep.totals import record_totals_if_due
from app.web.context import hub_of

log = logging.getLogger(__name__)


class Job(NamedTuple):
    name: str
    every_seconds: int
    run: Callable[[], object]


def jobs_for(app: Flask, stop: threading.Event) -> list[Job]:
    hub = hub_of(app)
    folder = hub.settings.export_dir
    exporting = [Job("export", 2, Exporter(app, folder).update)] if folder else []
    if folder and not hub.settings.scheduler:
        return exporting  # the site still takes nudges and decisions, which the folder must follow
    return [
        Job("crawl", 2, lambda: _crawl(hub, stop)),
        Job("feeds", 2, lambda: _feeds(hub, stop)),
        Job("publish", 60, lambda: _publish(hub)),
        Job("notices", 5, lambda: send_notices(hub)),
        Job("adoption", 60, lambda: adopt_listed_feeds(hub)),
        Job("icons", 60, lambda: find_icons(hub, stop)),
        Job("quotas", 60, lambda: trim_unfollowed(hub)),
        Job("sizes", 600, lambda: measure_accounts(hub)),
        Job("totals", 60, lambda: record_totals_if_due(hub)),
        Job("tidy", 600, lambda: tidy_if_due(hub, stop)),
        *exporting,
    ]


def _crawl(hub: Hub, stop: threading.Event) -> None:
    if count_due(hub):  # an idle tick should neither log nor retune the interpreter
        with short_switch_interval():
            log.info("%s", crawl_servers(hub, stop))


def _feeds(hub: Hub, stop: threading.Event) -> None:
    if (tally := refresh_feeds(hub, stop)).feeds:
        log.info("%s", tally)


def _publish(hub: Hub) -> None:
    with hub.db.write() as session:
        hub_state(session).ticked_at = hub.now()
    publish_if_due(hub)
