"""The `backup`, `restore`, `export` and `copy-to-postgres` commands."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import click

from app.accounts.users import NO_MODERATOR
from app.cli.context import export_once, open_hub, update_all_exports
from app.db.database import Database, make_engine
from app.db.schema import stored_revision
from app.errors import HubError
from app.hub import Hub, system_clock
from app.maintenance.backups import back_up, describe_contents, mark_superseded, require_sqlite
from app.maintenance.restore.run import restore
from app.maintenance.restore.withdrawals import KeptOut
from app.maintenance.to_postgres import copy_to_postgres
from app.settings import PREFIX, load_settings

_MAX_NAMES_SHOWN = 20
_DATABASE_SETTING = f"{PREFIX}DATABASE_URL"


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
def backup_command(file: Path) -> None:
    """Write a consistent copy of all data to FILE. The site may be running."""
    require_sqlite(load_settings())
    hub = open_hub()
    back_up(hub.db, file)
    click.echo(f"Saved {describe_contents(hub.db)} in {file}.")


@click.command()
@click.option("--exact", is_flag=True, help="Also bring back what has been withdrawn, to undo a mistake.")
@click.argument("file", type=click.Path(path_type=Path))
def restore_command(file: Path, exact: bool) -> None:
    """Replace all data with the backup in FILE, keeping what it replaces. The site may be running.

    Whatever has been revoked, deleted, suspended, hidden or taken back since the backup stays so.
    """
    settings = load_settings()
    try:
        restored = restore(settings, file, system_clock(), exact)
    except HubError as error:
        raise HubError(f"{error} Nothing was restored.") from error
    click.echo(f"Restored {restored.contents} from {file}. Every listed server is due for a crawl.")
    if not exact:
        click.echo("\n".join(_describe_kept_out(restored.kept_out)))
    if restored.lost_its_moderators:
        click.echo(NO_MODERATOR)
    if restored.replaced:
        click.echo(f"What it replaced is in {restored.replaced}.")
    update_all_exports(settings)


@click.command()
@click.argument("folder", type=click.Path(path_type=Path), metavar="DIR")
def export_command(folder: Path) -> None:
    """Write the public documents and server pages into DIR, as static files."""
    click.echo(export_once(load_settings(), folder))


@click.command()
@click.argument("url")
def copy_to_postgres_command(url: str) -> None:
    """Copy this SQLite hub into the empty PostgreSQL database at URL.

    It refuses while the site or another command is running.
    """
    if not url.startswith(("postgresql://", "postgres://")):
        raise HubError("The URL must be postgresql://USER:PASSWORD@HOST/DATABASE.")
    settings = load_settings()
    if not settings.database.startswith("sqlite"):
        raise HubError(
            f"{_DATABASE_SETTING} already names PostgreSQL. Unset it, so that the SQLite hub is the source."
        )
    target = Database(make_engine(load_settings({_DATABASE_SETTING: url}).database))
    click.get_current_context().call_on_close(target.engine.dispose)
    if stored_revision(settings.database) is None:
        raise HubError(f"There is no hub to copy in {settings.data_dir}. Is {PREFIX}DATA_DIR set?")
    with closing(Hub(settings, exclusive=True)) as hub:
        copy_to_postgres(hub.db, target)
        hub.disconnect()
        mark_superseded(settings, hub.db.file, target, hub.now())
    click.echo(f"Copied {describe_contents(target)}. Set {_DATABASE_SETTING} to that URL, and start the hub.")


def _describe_kept_out(kept_out: KeptOut) -> Iterator[str]:
    lines = [f"  {kind}: {_join_names(names)}" for kind, names in kept_out.named.items()]
    lines += [f"  {kind}: {count:,}" for kind, count in kept_out.counted.items() if count]
    if lines:
        yield "Kept out, as withdrawn since the backup (--exact brings them back):"
        yield from lines
    if not kept_out.same_hub:
        yield "The database that was here was a new one or another hub's, so nothing was kept out."
    elif kept_out.unreadable:
        yield (
            f"The present database could not tell about {', '.join(kept_out.unreadable)}."
            " Repeat any such revocation, deletion or suspension made since the backup."
        )
    elif not lines:
        yield "Nothing has been withdrawn since the backup."


def _join_names(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES_SHOWN:,} more" if len(names) > _MAX_NAMES_SHOWN else ""
    return ", ".join(" ".join(name.split()) for name in sorted(names)[:_MAX_NAMES_SHOWN]) + more
