"""What most commands begin with."""

import getpass
import logging
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from app.audit import Actor, Source
from app.hub import Hub
from app.models.schema import known_revisions, refuse_newer, stored_revision
from app.settings import Settings, load_settings

log = logging.getLogger(__name__)


def open_hub() -> Hub:
    return _open(load_settings())


def open_hub_or_temporary() -> Hub:
    """For commands that must not create or migrate a database. An empty hub stands in until they end."""
    settings = load_settings()
    revision = stored_revision(settings.database)
    refuse_newer(revision, "The database")
    is_current = revision == known_revisions()[-1]
    if revision and not is_current:
        log.warning("The hub's database is from an older version, so it is not consulted")
    if not (is_current and settings.data_dir.exists()):
        folder = click.get_current_context().with_resource(TemporaryDirectory(prefix="rssnetwork-"))
        url = settings.database if is_current else None
        settings = replace(settings, data_dir=Path(folder), database_url=url)
    return _open(settings)


def _open(settings: Settings) -> Hub:
    hub = Hub(settings)
    click.get_current_context().call_on_close(hub.close)
    return hub


def shell_user() -> Actor:
    try:
        return Actor(Source.COMMAND_LINE, getpass.getuser())
    except (KeyError, OSError):  # a container's user may have no name
        return Actor(Source.COMMAND_LINE, "the owner")
