"""The `users` commands, for managing accounts from the shell."""

import sys

import click

from app.accounts.credentials import create_token
from app.accounts.passwords import AccountError
from app.accounts.users import create_user, existing_user, remove_user, set_password
from app.cli.context import open_hub, shell_user

stdin_option = click.option("--password-stdin", is_flag=True, help="Read the password from standard input.")


@click.group()
def users_command() -> None:
    """Make and change accounts."""


@users_command.command()
@click.argument("name")
@click.option("--moderator", is_flag=True, help="Let the account use the console.")
@stdin_option
def add(name: str, moderator: bool, password_stdin: bool) -> None:
    """Make an account."""
    user = create_user(open_hub(), name, _read_password(password_stdin), shell_user() if moderator else None)
    click.echo(f"Added {user.name}{' as a moderator' if moderator else ''}.")


@users_command.command()
@click.argument("name")
@click.option("--read-only", is_flag=True, help="Do not let it follow, unfollow or import.")
@click.option("--share", is_flag=True, help="Let it change the public profile, and share in its name.")
def token(name: str, read_only: bool, share: bool) -> None:
    """Print a new API token, and nothing else."""
    hub = open_hub()
    with hub.db.read() as session:
        user = existing_user(session, name)
    click.echo(create_token(hub, user.id, "Made on the command line", read_only, share))


@users_command.command()
@click.argument("name")
@stdin_option
@click.option("--revoke", is_flag=True, expose_value=False, help="Changes nothing: it always revokes.")
def password(name: str, password_stdin: bool) -> None:
    """Reset a password. That ends the account's sessions, tokens, apps and secret feed addresses."""
    hub = open_hub()
    with hub.db.read() as session:
        existing_user(session, name)  # before asking for a password
    revoked = set_password(hub, name, _read_password(password_stdin))
    click.echo(f"Changed the password of {name}.")
    if revoked:
        click.echo(f"Revoked {revoked}.")


@users_command.command()
@click.argument("name")
def remove(name: str) -> None:
    """Delete an account, with its profile, follows and tokens."""
    remove_user(open_hub(), name, shell_user())
    click.echo(f"Removed {name}.")


def _read_password(from_stdin: bool) -> str:
    if from_stdin or not sys.stdin.isatty():
        try:
            return sys.stdin.buffer.readline().decode().rstrip("\r\n")
        except UnicodeDecodeError as error:
            raise AccountError("The password is not UTF-8 text.") from error
    return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
