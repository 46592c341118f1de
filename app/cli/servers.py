"""The `servers` commands, for moderating from the shell."""

import click
from sqlalchemy import select

from app.cli.context import open_hub, shell_user
from app.directory.state_machine import State
from app.models.directory import Server
from app.moderation.actions import CollisionError, moderator_transaction
from app.moderation.decisions import Ruling, decide, existing_server
from app.protocol.urls import server_name

names_argument = click.argument("names", nargs=-1, required=True, metavar="NAME...")
reason_option = click.option("--reason", required=True, help="Why. It is public.")


@click.group()
def servers_command() -> None:
    """List servers, and decide on them."""


@servers_command.command("list")
def list_servers() -> None:
    """Show every server: name, state, health, people, and any reason."""
    with open_hub().db.read() as session:
        servers = session.scalars(select(Server).order_by(Server.name)).all()
    width = max((len(server.name) for server in servers), default=0)
    for server in servers:
        health = server.shown_health if server.state == State.LISTED else "-"
        why = " ".join((server.reason or server.flag or server.error or "").split())
        click.echo(
            f"{server.name:{width}}  {server.state:9}  {health:11}  {server.people_count:5}  {why}".rstrip()
        )
    if not servers:
        click.echo("No server has registered yet.", err=True)


@servers_command.command()
@names_argument
def approve(names: tuple[str, ...]) -> None:
    """List pending servers. They are due for a crawl at once."""
    _decide("approve", names)


@servers_command.command()
@names_argument
@reason_option
def reject(names: tuple[str, ...], reason: str) -> None:
    """Turn down pending servers."""
    _decide("reject", names, reason)


@servers_command.command()
@names_argument
def reopen(names: tuple[str, ...]) -> None:
    """Put rejected servers back in the queue."""
    _decide("reopen", names)


@servers_command.command()
@names_argument
@reason_option
def suspend(names: tuple[str, ...], reason: str) -> None:
    """Bar servers in any state until they are restored, erasing their people and shares."""
    _decide("suspend", names, reason)


@servers_command.command()
@names_argument
def restore(names: tuple[str, ...]) -> None:
    """Put suspended servers back as they were. Listed ones are due for a crawl at once."""
    _decide("restore", names)


@servers_command.command()
@names_argument
def retire(names: tuple[str, ...]) -> None:
    """Delist failing servers. A valid nudge lists one again, flagged."""
    _decide("retire", names)


@servers_command.command()
@names_argument
def undo(names: tuple[str, ...]) -> None:
    """Take back the latest decision on servers, within a day of it."""
    _decide("undo", names)


def _decide(verb: str, typed: tuple[str, ...], reason: str | None = None) -> None:
    """Apply a decision to all the servers or none, so that the command can be rerun after fixing a typo."""
    names, hub = dict.fromkeys(map(server_name, typed)), open_hub()
    try:
        with moderator_transaction(hub) as session:
            for name in names:
                decide(session, Ruling(verb, shell_user(), reason), name, hub.now())
            states = {name: existing_server(session, name).state for name in names}
    except CollisionError as error:
        raise CollisionError(f"{error} Nothing was changed.") from error
    for name, state in states.items():
        click.echo(f"{name}: {state}")
