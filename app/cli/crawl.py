"""The `crawl` command."""

import signal
import sys

import click

from app.cli.context import open_hub_for_crawl, update_export
from app.directory.crawl.tasks import count_due, make_all_due
from app.directory.crawl.writer import CrawlStats
from app.interpreter import tune_interpreter
from app.maintenance.export_folder import clear_abandoned_exports
from jobs.tasks import JOBS, Context

_BAR_WIDTH = 24


@click.command()
@click.option("--force", is_flag=True, help="Make every listed server due. Retry-After still holds.")
def crawl_command(force: bool) -> None:
    """Read every server and followed feed that is due."""
    hub = open_hub_for_crawl()
    clear_abandoned_exports(hub.settings)
    tune_interpreter()
    if force:
        make_all_due(hub)
    due = count_due(hub)

    def show_progress(stats: CrawlStats) -> None:
        total = max(due, stats.servers, 1)
        bar = ("█" * (_BAR_WIDTH * stats.servers // total)).ljust(_BAR_WIDTH, "░")
        # The cursor goes back to the start, so that a warning overwrites the bar instead of joining it.
        click.echo(
            f"\x1b[K{bar} {stats.servers}/{total} servers, {stats.feeds:,} feeds\r", nl=False, err=True
        )

    def report(line: object) -> None:
        if sys.stderr.isatty():
            click.echo("\x1b[K", nl=False, err=True)
        click.echo(line)

    context = Context(hub, export=lambda: update_export(hub.settings), report=report, is_scheduled=False)
    if sys.stderr.isatty():
        context.on_progress = show_progress
    for signum in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signum, lambda *_: context.stop.set())
    for job in JOBS:
        job.run(context)
        if context.stop.is_set():
            raise click.Abort
