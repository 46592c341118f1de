"""The entry point: a lazily loaded command group. Any failure prints one line and exits non-zero."""

import importlib
import logging
import sys

import click

from app import __version__
from app.errors import HubError
from app.interpreter import collect_less_often
from app.logs import set_up_logging

# The module of app.cli that holds each command.
COMMANDS = {
    "serve": "serve",
    "demo": "serve",
    "crawl": "crawl",
    "servers": "servers",
    "check": "diagnostics",
    "users": "users",
    "key": "diagnostics",
    "preview": "diagnostics",
    "publish": "publish",
    "export": "maintenance",
    "backup": "maintenance",
    "restore": "maintenance",
    "copy-to-postgres": "maintenance",
}


class _LazyGroup(click.Group):
    """Imports each command, a function named NAME_command, only when it is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"app.cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name.replace('-', '_')}_command")
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="rssnetwork")
def cli() -> None:
    """Run an RSS Network hub, or publish to one. `serve --help` lists a hub's settings."""


def main() -> None:
    collect_less_often()
    set_up_logging(logging.WARNING)
    try:
        sys.exit(cli(prog_name="rssnetwork", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("Stopped.", 130)
    except Exception as error:
        _fail(_explain(error), 1)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, HubError | OSError):
        return str(error)
    from sqlalchemy.exc import DBAPIError  # imported late, as several commands never load it

    from app.db.database import describe_failure

    if isinstance(error, DBAPIError):
        return describe_failure(error)
    logging.getLogger(__name__).error("The command crashed", exc_info=error)
    sys.exit(1)


def _fail(message: str, code: int) -> None:
    click.echo(f"rssnetwork: {' '.join(message.splitlines())}", err=True)
    sys.exit(code)
