"""What most commands begin with."""

import getpass
import logging
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from app.audit import Actor, Source
from app.errors import HubError
from app.hub import Hub
from app.models.schema import known_revisions, refuse_newer, stored_revision
from app.models.state import hub_state
from app.settings import Settings, load_settings
from app.upkeep.export_record import clear_abandoned_exports

log = logging.getLogger(__name__)


def open_hub() -> Hub:
    """If the command changes what is public, the export folder follows: the site may be stopped."""
    hub = _open(load_settings())
    before = _generation(hub)
    click.get_current_context().call_on_close(
        lambda: update_all_exports(hub.settings) if hub.db.commits and _generation(hub) != before else None
    )
    return hub


def open_hub_for_crawl() -> Hub:
    """The crawl updates the export folder itself, whoever changed the directory."""
    return _open(load_settings())


def update_all_exports(settings: Settings) -> None:
    clear_abandoned_exports(settings)
    update_export(settings)


def update_export(settings: Settings) -> None:
    if settings.export_dir:
        from app.cli.export import export  # it brings in Flask, which most commands need not load

        try:
            export(settings, settings.export_dir)
        except (HubError, OSError) as error:
            raise HubError(f"That is done, but the export folder could not be updated: {error}") from error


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


def _generation(hub: Hub) -> int:
    with hub.db.read() as session:
        return hub_state(session).generation


def shell_user() -> Actor:
    try:
        return Actor(Source.COMMAND_LINE, getpass.getuser())
    except (KeyError, OSError):  # a container's user may have no name
        return Actor(Source.COMMAND_LINE, "the owner")
