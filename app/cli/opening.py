"""What most commands begin with."""

import getpass

import click

from app.audit import Actor, Source
from app.hub import Hub
from app.settings import load_settings


def open_hub() -> Hub:
    hub = Hub(load_settings())
    click.get_current_context().call_on_close(hub.close)
    return hub


def shell_user() -> Actor:
    try:
        return Actor(Source.COMMAND_LINE, getpass.getuser())
    except (KeyError, OSError):  # a container's user may have no name
        return Actor(Source.COMMAND_LINE, "the owner")
