"""rssnetwork backup"""

from pathlib import Path

import click

from app.cli.opening import open_hub
from app.settings import load_settings
from app.upkeep.backups import back_up, describe_contents, require_sqlite


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
def command(file: Path) -> None:
    """Write a consistent copy of all data to FILE. The site may be running."""
    require_sqlite(load_settings())
    hub = open_hub()
    back_up(hub.db, file)
    click.echo(f"Saved {describe_contents(hub.db)} in {file}.")
