"""The --bind option of the commands that serve.

What most commands begin with.
"""

import getpass
import logging
import re
import socket
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from app.audit import Actor, Channel
from app.db.schema import known_revisions, refuse_newer, stored_revision
from app.errors import HubError
from app.hub import Hub
from app.maintenance.export_folder import clear_abandoned_exports
from app.models.state import hub_state
from app.settings import DEFAULT_BIND, Settings, load_settings

log = logging.getLogger(__name__)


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
        try:
            export_once(settings, settings.export_dir)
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
        return Actor(Channel.COMMAND_LINE, getpass.getuser())
    except (KeyError, OSError):  # a container's user may have no name
        return Actor(Channel.COMMAND_LINE, "the owner")


def export_once(settings: Settings, folder: Path) -> str:
    """Returns what was done. The imports bring in Flask, which most commands need not load."""
    from app.factory import create_app
    from app.maintenance.export import Exporter
    from app.web.context import hub_of

    app = create_app(settings)
    try:
        return str(Exporter(app, folder).update())
    finally:
        hub_of(app).close()
