"""rssnetwork copy-to-postgres"""

from contextlib import closing

import click

from app.errors import HubError
from app.hub import Hub
from app.models.database import Database, make_engine
from app.models.schema import stored_revision
from app.settings import PREFIX, load_settings
from app.upkeep.backups import describe_contents
from app.upkeep.leftovers import mark_superseded
from app.upkeep.to_postgres import copy_to_postgres

_SETTING = f"{PREFIX}DATABASE_URL"


@click.command()
@click.argument("url")
def command(url: str) -> None:
    """Copy this SQLite hub into the empty PostgreSQL database at URL.

    It refuses while the site or another command is running.
    """
    if not url.startswith(("postgresql://", "postgres://")):
        raise HubError("The URL must be postgresql://USER:PASSWORD@HOST/DATABASE.")
    settings = load_settings()
    if not settings.database.startswith("sqlite"):
        raise HubError(
            f"{_SETTING} already names PostgreSQL. Unset it, so that the SQLite hub is the source."
        )
    target = Database(make_engine(load_settings({_SETTING: url}).database))
    click.get_current_context().call_on_close(target.engine.dispose)
    if stored_revision(settings.database) is None:
        raise HubError(f"There is no hub to copy in {settings.data_dir}. Is {PREFIX}DATA_DIR set?")
    with closing(Hub(settings, exclusive=True)) as hub:
        copy_to_postgres(hub.db, target)
        hub.disconnect()
        mark_superseded(settings, hub.db.file, target, hub.now())
    click.echo(f"Copied {describe_contents(target)}. Set {_SETTING} to that URL, and start the hub.")
