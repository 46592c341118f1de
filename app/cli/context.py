"""Helpers that commands share: the --bind option, opening the hub, and updating the export."""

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


def _check_bind(context: click.Context, parameter: click.Parameter, bind: str) -> str:
    """Check that the address can be bound. gunicorn would retry for five seconds and log six errors."""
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
    callback=_check_bind,
    help="Where to listen.",
)


def open_hub() -> Hub:
    """Open the hub. If the command changes public data, export on exit, since the site may be stopped."""
    hub = _open(load_settings())
    before = _generation(hub)
    click.get_current_context().call_on_close(
        lambda: update_all_exports(hub.settings) if hub.db.commits and _generation(hub) != before else None
    )
    return hub


def open_hub_for_crawl() -> Hub:
    """Open the hub with no export update on exit, since the crawl runs the export job itself."""
    return _open(load_settings())


def update_all_exports(settings: Settings) -> None:
    """Clear abandoned export folders and update the configured one."""
    clear_abandoned_exports(settings)
    update_export(settings)


def update_export(settings: Settings) -> None:
    if settings.export_dir:
        try:
            export_once(settings, settings.export_dir)
        except (HubError, OSError) as error:
            raise HubError(f"That is done, but the export folder could not be updated: {error}") from error


def open_hub_or_temporary() -> Hub:
    """Open the hub without creating or migrating a database. If it would need either, use an empty one."""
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


def shell_user() -> Actor:
    """The audit log's actor for a command: the operating system user."""
    try:
        return Actor(Channel.COMMAND_LINE, getpass.getuser())
    except (KeyError, OSError):  # a container's user may have no name
        return Actor(Channel.COMMAND_LINE, "the owner")


def export_once(settings: Settings, folder: Path) -> str:
    """Export into `folder` and return a summary. The imports are local because they load Flask."""
    from app.factory import create_app
    from app.maintenance.export import Exporter
    from app.web.context import hub_of

    app = create_app(settings)
    try:
        return str(Exporter(app, folder).update())
    finally:
        hub_of(app).close()


def _open(settings: Settings) -> Hub:
    hub = Hub(settings)
    click.get_current_context().call_on_close(hub.close)
    return hub


def _generation(hub: Hub) -> int:
    with hub.db.read() as session:
        return hub_state(session).generation
