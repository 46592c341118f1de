"""The --bind option of the commands that serve."""

import re
import socket

import click

from app.settings import DEFAULT_BIND


def _available(context: click.Context, parameter: click.Parameter, bind: str) -> str:
    """gunicorn would retry for five seconds, and say so six times."""
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:]+)\]|([\w.-]+)):([0-9]{1,5})", bind)
    if not match or int(match[3]) > 65535:
        raise click.BadParameter(f"{bind!r} is not HOST:PORT, such as {DEFAULT_BIND}.")
    try:
        family = socket.AF_INET6 if match[1] else socket.AF_INET
        socket.create_server((match[1] or match[2], int(match[3])), family=family).close()
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise click.BadParameter(f"cannot listen on {bind}: {cause}.") from error
    return bind


bind_option = click.option(
    "--bind",
    default=DEFAULT_BIND,
    show_default=True,
    metavar="HOST:PORT",
    callback=_available,
    help="Where to listen.",
)
