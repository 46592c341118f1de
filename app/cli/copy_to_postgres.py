"""rssnetwork copy-to-postgres"""

import click

from app.cli.opening import open_hub
from app.errors import HubError
from app.models.database import Database, make_engine
from app.settings import PREFIX, load_settings
from app.upkeep.backups import describe_contents
from app.upkeep.to_postgres import copy_to_postgres

_SETTING = f"{PREFIX}DATABASE_URL"


@click.command()
@click.argument("url")
def command(url: str) -> None:
    """Copy this SQLite hub into the empty PostgreSQL database at URL.

    Stop the site first, or what it writes from now on stays behind.
    """
    if not url.startswith(("postgresql://", "postgres://")):
        raise HubError("The URL must be postgresql://USER:PASSWORD@HOST/DATABASE.")
    if not load_settings().database.startswith("sqlite"):
        raise HubError(
            f"{_SETTING} already names PostgreSQL. Unset it, so that the SQLite hub is the source."
        )
    target = Database(make_engine(load_settings({_SETTING: url}).database))
    click.get_current_context().call_on_close(target.engine.dispose)
    copy_to_postgres(open_hub().db, target)
    click.echo(f"Copied {describe_contents(target)}. Set {_SETTING} to that URL, and start the hub.")
