"""rssnetwork export"""

from pathlib import Path

import click

from app.factory import create_app
from app.settings import Settings, load_settings
from app.upkeep.export import Exported, Exporter
from app.web.context import hub_of


@click.command()
@click.argument("folder", type=click.Path(path_type=Path), metavar="DIR")
def command(folder: Path) -> None:
    """Write the public documents and server pages into DIR, as static files."""
    click.echo(export(load_settings(), folder))


def export(settings: Settings, folder: Path) -> Exported:
    app = create_app(settings)
    try:
        return Exporter(app, folder).update()
    finally:
        hub_of(app).close()
