"""rssnetwork check"""

import click

from app.cli.opening import open_hub_or_temporary
from app.directory.registration.check import check_server
from app.errors import HubError
from app.protocol.names import server_name
from app.words import counted

_MOST_WARNINGS = 100_000  # a terminal has room for them all; this only bounds memory


@click.command()
@click.argument("server")
def command(server: str) -> None:
    """Try a server's registration without storing anything."""
    name = server_name(server)
    checkup = check_server(open_hub_or_temporary(), name, _MOST_WARNINGS)
    for error in checkup.errors:
        click.echo(f"error: {error}")
    for warning in checkup.found.warnings:
        click.echo(f"warning: {warning}")
    for sample in checkup.samples:
        click.echo(f"feed: {sample.url}: {sample.verdict}")
    if checkup.errors:
        raise HubError(f"{name} cannot register: {counted(len(checkup.errors), 'error')}.")
    if checkup.found.roster:
        people = counted(checkup.people, "person", "people")
        click.echo(f"{name} publishes {people} and {counted(checkup.feeds, 'feed')}.")
    click.echo(" ".join(filter(None, (checkup.verdict, checkup.forecast))))
