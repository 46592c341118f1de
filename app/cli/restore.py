"""rssnetwork restore"""

from collections.abc import Iterator
from pathlib import Path

import click

from app.accounts.users import NO_MODERATOR
from app.cli.opening import update_all_exports
from app.errors import HubError
from app.hub import system_clock
from app.settings import load_settings
from app.upkeep.restore.run import restore
from app.upkeep.restore.withdrawals import KeptOut

_MOST_NAMES = 20


@click.command()
@click.option("--exact", is_flag=True, help="Also bring back what has been withdrawn, to undo a mistake.")
@click.argument("file", type=click.Path(path_type=Path))
def command(file: Path, exact: bool) -> None:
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
        click.echo("\n".join(_describe(restored.kept_out)))
    if restored.lost_its_moderators:
        click.echo(NO_MODERATOR)
    if restored.replaced:
        click.echo(f"What it replaced is in {restored.replaced}.")
    update_all_exports(settings)


def _describe(kept_out: KeptOut) -> Iterator[str]:
    lines = [f"  {kind}: {_listed(names)}" for kind, names in kept_out.named.items()]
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


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(" ".join(name.split()) for name in sorted(names)[:_MOST_NAMES]) + more
