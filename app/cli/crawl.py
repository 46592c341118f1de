"""rssnetwork crawl"""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import click

from app.cli.opening import open_hub_for_crawl, update_export
from app.directory.crawl.run import crawl_servers
from app.directory.crawl.schedule import count_due, make_all_due
from app.directory.crawl.tally import Tally
from app.directory.notices import send_notices
from app.directory.publish import publish
from app.interpreter import tune_interpreter
from app.reading.quotas import measure_accounts, trim_unfollowed
from app.reading.rounds import adopt_listed_feeds, refresh_feeds
from app.upkeep.daily import tidy_if_due
from app.upkeep.export_record import clear_abandoned_exports
from app.upkeep.totals import record_totals

_BAR = 24


@click.command()
@click.option("--force", is_flag=True, help="Make every listed server due. Retry-After still holds.")
def command(force: bool) -> None:
    """Read every server and followed feed that is due."""
    hub, stop = open_hub_for_crawl(), threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    clear_abandoned_exports(hub.settings)
    tidy_if_due(hub, stop)  # with SCHEDULER=off, nothing else would
    tune_interpreter()
    if force:
        make_all_due(hub)
    due = count_due(hub)

    def show(tally: Tally) -> None:
        total = max(due, tally.servers, 1)
        bar = ("█" * (_BAR * tally.servers // total)).ljust(_BAR, "░")
        # The cursor goes back to the start, so that a warning overwrites the bar instead of joining it.
        click.echo(
            f"\x1b[K{bar} {tally.servers}/{total} servers, {tally.feeds:,} feeds\r", nl=False, err=True
        )

    with ThreadPoolExecutor(1) as pool:
        followed = pool.submit(refresh_feeds, hub, stop)
        try:
            tally = crawl_servers(hub, stop, show if sys.stderr.isatty() else None)
        except BaseException:
            stop.set()
            raise
    if sys.stderr.isatty():
        click.echo("\x1b[K", nl=False, err=True)
    click.echo(tally)
    if followed.result().feeds:
        click.echo(followed.result())
    if stop.is_set():
        raise click.Abort
    if not tally.servers:
        publish(hub)  # health and windows move even when nothing is due
    adopt_listed_feeds(hub)
    trim_unfollowed(hub)
    measure_accounts(hub)
    record_totals(hub)
    send_notices(hub)
    update_export(hub.settings)
