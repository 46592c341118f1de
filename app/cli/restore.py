"""rssnetwork restore"""

from pathlib import Path

import click

from app.errors import HubError
from app.hub import system_clock
from app.settings import load_settings
from app.upkeep.restore import restore


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
def command(file: Path) -> None:
    """Replace all data with the backup in FILE, keeping what it replaces. The site may be running."""
    try:
        restored = restore(load_settings(), file, system_clock())
    except HubError as error:
        raise HubError(f"{error} Nothing was restored.") from error
    click.echo(f"Restored {restored.contents} from {file}.")
    if restored.replaced:
        click.echo(f"What it replaced is in {restored.replaced}.")
    if restored.needs_restart:
        click.echo("The database was missing, or too damaged to open. If the hub is running, restart it.")
